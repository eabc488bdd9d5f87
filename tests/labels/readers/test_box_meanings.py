"""Labelled boxes mean what their formats say: crowds, groups, missing boxes, angles, sideways photos and flags."""

import exports
import numpy as np
import pandas as pd
import polars as pl
import pytest
from exports import save
from PIL import Image, ImageOps

from visualgebra import DataError, Index, Labels
from visualgebra.cli.labelling import read_labels_and_answers
from visualgebra.cli.main import parse_arguments

NAN = np.nan


def coco(*annotations, images=("a.jpg",), size=(100, 100), **of_images):
    listed = [{"id": n, "file_name": name, "width": size[0], "height": size[1]} for n, name in enumerate(images)]
    return {
        "images": [image | {key: values[n] for key, values in of_images.items()} for n, image in enumerate(listed)],
        "categories": [{"id": 0, "name": "dog"}, {"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [10, 20, 30, 40], **each} for each in annotations],
    }


def cvat(shapes):
    return f'<annotations><image name="a.jpg" width="100" height="100">{shapes}</image></annotations>'


def check(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_crowd_has_no_size_or_place(tmp_path):
    content = coco({"iscrowd": 1}, {"iscrowd": 0}, {"attributes": {"is_crowd": True}}, {})
    labels = Labels.read(save(tmp_path / "l.json", content))
    assert (labels.boxes.crowd.tolist(), labels.concepts) == ([1, 0, 1, 0], ["dog"])
    check(labels.boxes.areas, [NAN, 0.12, NAN, 0.12])
    check(labels.boxes.centres[:2], [[NAN, NAN], [0.25, 0.4]])


def test_open_images_groups_flags_and_rejected_boxes(tmp_path):
    header = "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsTruncated,IsGroupOf\n"
    rows = "a,dog,1,0,.5,0,.5,1,0,1\nb,dog,1,0,.5,0,.5,-1,-1,-1\nb,cat,1,0,.5,0,.5,0,1,0\nb,cat,0,.5,1,0,1,0,0,0\n"
    boxes = save(tmp_path / "boxes.csv", header + rows)
    labels = Labels.read(boxes)
    assert labels.boxes.crowd.tolist() == [6, 1, 0]
    check([labels.boxes.flags[name] for name in ("occluded", "truncated")], [[1, NAN, 0], [0, NAN, 1]])
    check(labels.truth("count(cat) = 1"), [NAN, 1])
    check([labels.truth(f"count(dog) {how}") for how in (">= 6", ">= 7", "= 1")], [[1, NAN], [NAN, NAN], [0, NAN]])
    checked = save(tmp_path / "checked.csv", "ImageID,LabelName,Confidence\na,cat,1\nb,bird,1\nc,cat,0\n")
    for files in ([boxes, checked], [checked, boxes]):
        check(Labels.read(files).select("abc").truth("count(cat) = 1"), [NAN, 1, 0])


def test_lvis_is_complete_for_each_category_unless_it_says_not(tmp_path):
    annotations = [{"image_id": image, "category_id": kind} for image in (0, 1) for kind in (0, 1)]
    lists = {"neg_category_ids": [[], [], [0]], "not_exhaustive_category_ids": [[], [0], []]}
    path = save(tmp_path / "annotations" / "lvis.json", coco(*annotations, images=["a.jpg", "b.jpg", "c.jpg"], **lists))
    for labels in (Labels.read(path), Labels.read(tmp_path), Labels.read([path, path])):
        assert [labels.boxes.complete(name).tolist() for name in ("dog", "cat")] == [[True, False, True], [True] * 3]
        check(labels.truth("count(dog) >= 2"), [0, NAN, 0])
        check(labels.truth("count(cat) = 1"), [1, 1, NAN])
    assert labels.take(np.array([1, 0])).boxes.complete("dog").tolist() == [False, True]


def test_a_cvat_group_is_one_object_of_each_class(tmp_path):
    parts = [("dog", 10, 1, 0), ("dog", 50, 1, 1), ("cat", 30, 1, 0), ("dog", 70, 0, 0), ("dog", 80, 0, 0)]
    shape = '<box label="{0}" xtl="{1}" ytl="0" xbr="{4}" ybr="10" group_id="{2}" occluded="{3}"/>'
    labels = Labels.read(save(tmp_path / "l.xml", cvat("".join(shape.format(*p, p[1] + 10) for p in parts))))
    check(labels.boxes.corners[:, ::2], [[0.1, 0.6], [0.3, 0.4], [0.7, 0.8], [0.8, 0.9]])
    check(labels.boxes.flags["occluded"], [1, 0, 0, 0])


def test_cvats_angle_turns_a_box_and_not_an_outline(tmp_path):
    turned = {"bbox": [10, 45, 80, 10], "attributes": {"rotation": 90.0}, "segmentation": []}
    labels = Labels.read(save(tmp_path / "l.json", coco(turned, turned | {"segmentation": [[10, 45, 90, 55, 9, 9]]})))
    check(labels.boxes.corners, [[0.45, 0.1, 0.55, 0.9], [0.1, 0.45, 0.9, 0.55]])


def sideways(path, orientation):
    """Save a photo with a white box at (16, 8, 64, 32) of its stored pixels, and return where it is shown."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image, exif = Image.new("L", (200, 100)), Image.Exif()
    image.paste(255, (16, 8, 64, 32))
    exif[0x0112] = orientation
    image.save(path, exif=exif, quality=100)
    shown = ImageOps.exif_transpose(Image.open(path))
    return np.divide(shown.point(lambda value: value > 128).getbbox(), 2 * shown.size)


@pytest.mark.parametrize("orientation", [1, 5, 6, 7, 8])
def test_boxes_on_a_sideways_photos_stored_pixels_are_turned_with_it(tmp_path, orientation):
    expected = sideways(tmp_path / "val" / "a.jpg", orientation)
    path = save(tmp_path / "annotations" / "x_val.json", coco({"bbox": [16, 8, 48, 24]}, size=(200, 100)))
    table = pd.DataFrame([["a.jpg", 200, 100, "dog", 16, 8, 64, 32]], columns=HEADER)
    for labels in (Labels.read(path), Labels.read(tmp_path), Labels.from_frame(table, images=tmp_path)):
        check(labels.boxes.corners, [expected])


def test_a_command_finds_the_sideways_photo_in_its_folder(tmp_path):
    expected = sideways(tmp_path / "shots" / "2020" / "a.jpg", 6)
    path = save(tmp_path / "elsewhere" / "l.json", coco({"bbox": [16, 8, 48, 24]}, size=(200, 100)))
    arguments = parse_arguments(["search", str(tmp_path / "shots"), "dog", "--labels", str(path)])
    check(read_labels_and_answers(arguments)[0].boxes.corners, [expected])


def test_boxes_on_a_sideways_photo_as_it_is_shown_stay(tmp_path):
    sideways(tmp_path / "a.jpg", 6)
    check(Labels.read(save(tmp_path / "l.json", coco({}, size=(100, 200)))).boxes.corners, [[0.1, 0.1, 0.4, 0.3]])
    unsized = save(tmp_path / "l.csv", "file,class,xmin,ymin,xmax,ymax\na.jpg,dog,10,20,40,60")
    check(Labels.read(unsized).boxes.corners, [[0.1, 0.1, 0.4, 0.3]])


def test_flags_are_kept_and_are_no_concepts(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
    size = "<size><width>9</width><height>9</height></size>"
    for name, flags in (("a", "<truncated>1</truncated><difficult>0</difficult>"), ("b", "<difficult>1</difficult>")):
        save(tmp_path / f"{name}.xml", f"<annotation>{size}<object><name>dog</name>{flags}{box}</object></annotation>")
    labels = Labels.read(tmp_path)
    assert (labels.concepts, list(labels.boxes.flags)) == (["dog"], ["truncated", "difficult"])
    check(list(labels.boxes.flags.values()), [[1, NAN], [0, 1]])
    check([labels.truth(query) for query in ("dog[truncated]", "difficult dog")], [[1, NAN], [0, 1]])
    check(labels.select(["b"]).boxes.flags["difficult"], [1])


def test_a_keypoint_leaves_its_images_counts_known(tmp_path):
    points = [("dog", 20, 20), ("nose", 20, 20), ("dog", 80, 90)]  # the first marks the dog that has a box
    shapes = "".join(f'<points label="{label}" points="{x},{y}"/>' for label, x, y in points)
    drawn = [{"label": label, "points": [[x, y]], "shape_type": "point"} for label, x, y in points]
    drawn.insert(0, {"label": "dog", "points": [[0, 0], [50, 50]]})
    values = [{"x": 0, "y": 0, "width": 50, "height": 50, "rectanglelabels": ["dog"]}]
    values += [{"x": x, "y": y, "width": 0.3, "keypointlabels": [label]} for label, x, y in points]
    results = [{"from_name": "label", "value": value} for value in values]
    files = {
        "cvat.xml": cvat(f'<box label="dog" xtl="0" ytl="0" xbr="50" ybr="50"/>{shapes}'),
        "a.json": {"shapes": drawn, "imagePath": "a.jpg", "imageWidth": 100, "imageHeight": 100},
        "studio.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": results}]}],
    }
    for name, content in files.items():
        labels = Labels.read(save(tmp_path / name, content))
        check(labels.truth("count(dog) = 2 AND count(nose) = 1"), [1])
        check(labels.boxes.areas, [0.25, NAN, NAN])
        check([labels.truth(query)[0] for query in ("dog[x > 0.7]", "dog[area < 0.1]", "distant nose")], [1, NAN, NAN])
        check(labels.boxes.centres[2], [0.8, 0.9])


def test_an_object_with_no_box_leaves_only_its_class_incomplete(tmp_path):
    boxes = Labels.read(save(tmp_path / "l.json", coco({}, {"bbox": []}, {"category_id": 1}))).boxes
    assert (boxes.complete("dog").tolist(), boxes.complete("cat").tolist()) == ([False], [True])


def test_scores_of_0_and_1_are_labels(tmp_path):
    content = coco({"score": 1.0}, {"score": 0}, {"score": 0.0, "image_id": 1}, images=["a.jpg", "b.jpg"])
    labels = Labels.read(save(tmp_path / "l.json", content))
    check([labels.truth("dog"), labels.truth("count(dog) = 1")], [[1, 0], [1, 0]])


HEADER = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_boxes_is_read_as_its_file(tmp_path, library):
    scenes = {"a.jpg": [("heron", "", (0, 0, 50, 50)), ("heron", "", (60, 0, 80, 50))], "b.jpg": []}
    path = exports.tensorflow(tmp_path, scenes)
    labels = Labels.from_frame(library.read_csv(path))
    assert labels.checksum == Labels.read(path).checksum
    check(labels.truth("count(heron) = 2"), [1, 0])


def test_columns_that_are_only_named_like_a_box_stay_labels():
    frame = pd.DataFrame({"image": ["a", "b"], "label": ["x", "y"], "box": [1, 0], "left": [0, 1], "top": [1, 0]})
    labels = Labels.from_frame(frame.assign(right=[1, 1], bottom=[0, 1]))
    assert labels.boxes is None
    check(labels.truth("box AND top"), [1, 0])


def test_truth_in_an_indexs_order():
    labels = Labels.from_frame(pd.DataFrame({"image": ["a.jpg", "b.jpg", "gone.jpg"], "dog": [1, 0, 1]}))
    index = Index.from_embeddings(np.eye(3), ["x/b.jpg", "x/c.jpg", "x/a.jpg"])
    check(labels.truth("dog", index), [0, NAN, 1])
    with pytest.raises(DataError, match="no label matches"):
        labels.truth("dog", index.select(["x/c.jpg"]))
