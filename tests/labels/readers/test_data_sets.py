"""Data sets as their tools lay them out, with masks, other sets and the tools' own notes among the labels."""

import json

import exports
import numpy as np
import pytest
from exports import photo, save

from visualgebra import DataError, Labels

BOX = "0 .5 .5 .2 .2"


def write(root, files):
    for name, content in files.items():
        photo(root / name) if name.endswith((".jpg", ".png")) else save(root / name, content)
    return root


def shown(labels):
    """Each image's true concepts, and with a ? those that are unknown."""
    truths = {name: entry.truth() for name, entry in zip(labels.concepts, labels.entries, strict=True)}
    return {
        image: {name + "?" * bool(np.isnan(truth[row])) for name, truth in truths.items() if truth[row] != 0}
        for row, image in enumerate(labels.ids)
    }


def test_shared_data_sets(shared):
    for name, case in json.loads((shared / "cases" / "datasets.json").read_text(encoding="utf-8")).items():
        path = shared / "cases" / "datasets" / case["read"]
        if not case["truth"]:
            with pytest.raises(DataError, match="predictions"):
                Labels.read(path)
            continue
        labels = Labels.read(path)
        assert set(labels.ids) <= case["truth"].keys(), name
        assert labels.concepts == case.get("concepts", labels.concepts), name
        for image, truth in case["truth"].items():
            for concept, value in truth.items():
                query = f'"Mouse {concept}"' if concept.startswith("/m/") else concept
                found = labels.truth(query)[labels.ids.index(image)] if image in labels.ids else np.nan
                np.testing.assert_equal(found, np.nan if value is None else value, f"{name}: {image}: {concept}")
        if "corners" in case:
            assert labels.boxes.corners.tolist() == case["corners"]


VOC = "<annotation><filename>a.jpg</filename><object><name>dog</name></object></annotation>"


@pytest.mark.parametrize(
    ("photos", "others"),
    [
        ("JPEGImages", ["AnnotationsVisualization/a.jpg", "SegmentationClass/a.png", "Annotations/a.png"]),
        ("shots", ["alpha/a.png", "masks/a.jpg"]),
        ("images", ["drawn/a.jpg"]),
    ],
)
def test_a_label_lands_on_the_photo_and_not_on_its_copies(tmp_path, photos, others):
    write(tmp_path, {"Annotations/a.xml": VOC, f"{photos}/a.jpg": "", **dict.fromkeys(others, "")})
    assert Labels.read(tmp_path).ids == [f"{photos}/a.jpg"]


def test_a_label_that_fits_two_images_alike_is_refused(tmp_path):
    with pytest.raises(DataError, match="could be about first/a.jpg or second/a.jpg"):
        Labels.read(write(tmp_path, {"Annotations/a.xml": VOC, "first/a.jpg": "", "second/a.jpg": ""}))


TWO_SETS = {
    f"{name}/{file}": BOX for name in ("pets", "cars") for file in ("images/train/a.jpg", "labels/train/a.txt")
} | {
    "pets/images/train/none/b.jpg": "",
    "pets/images/test/c.jpg": "",
    "cars.yaml": "path: cars\ntrain: .\nnames: [car]",
}


@pytest.mark.parametrize(
    "places",
    [
        "path: pets\ntrain: images/train\ntest: images/test",
        "train: [pets/images/train]\nval:",
        "path: /home/someone/datasets/pets\ntrain: images/train",
        "train: C:\\data\\pets\\images\\train",
        "path: pets\ntrain: train.txt",
    ],
)
def test_yolo_keeps_to_its_own_splits(tmp_path, places):
    listed = "./images/train/a.jpg\ndata/images/train/none/b.jpg"
    write(tmp_path, {**TWO_SETS, "pets.yaml": f"{places}\nnames: [dog]", "pets/train.txt": listed})
    expected = {"pets/images/train/a.jpg": {"dog"}, "pets/images/train/none/b.jpg": set()}
    assert shown(Labels.read(tmp_path / "pets.yaml")) == expected
    with pytest.raises(DataError, match="several YOLO data sets"):
        Labels.read(tmp_path)


def test_yolo_settings_that_are_kept_elsewhere(tmp_path):
    write(tmp_path, {**TWO_SETS, "run/pets.yaml": "path: ../pets\ntrain: images/train\nnc: 1"})
    assert shown(Labels.read(tmp_path / "run/pets.yaml")) == {
        "images/train/a.jpg": {"0"},
        "images/train/none/b.jpg": set(),
    }
    save(tmp_path / "data.yaml", "path: pets\ntrain: images/train\nnames: [dog]")
    assert (Labels.read(tmp_path / "pets").concepts, Labels.read(tmp_path / "cars").concepts) == (["dog"], ["0"])
    with pytest.raises(DataError, match="'images/train' cannot be found"):
        Labels.read(save(tmp_path / "birds.yaml", "path: birds\ntrain: images/train\nnames: [gull]"))


@pytest.mark.parametrize(
    ("folder", "rows"), [("labelTxt", "gsd:0.1\n{} small boat 0"), ("labelTxt", "{} small boat"), ("labels", "0 {}")]
)
def test_an_oriented_box_in_pixels(tmp_path, folder, rows):
    files = {"images/a.jpg": "", f"{folder}/a.txt": rows.format("50 0 100 25 50 50 0 25"), "classes.txt": "small boat"}
    labels = Labels.read(write(tmp_path, files))
    assert (labels.concepts, labels.boxes.corners.tolist()) == (["small boat"], [[0, 0, 0.5, 0.5]])


def test_a_coco_folder_is_read_by_its_annotations(tmp_path):
    def coco(name):
        images, categories = [{"id": 1, "file_name": "a.jpg"}], [{"id": 1, "name": name}]
        return {"images": images, "categories": categories, "annotations": [{"image_id": 1, "category_id": 1}]}

    captions = {"images": [], "annotations": [{"caption": "a dog"}]}
    files = {"annotations/pets_train.json": coco("dog"), "annotations/pets_val.json": coco("cat")}
    write(tmp_path, {**files, "annotations/captions_val.json": captions, "train/a.jpg": "", "val/a.jpg": ""})
    assert shown(Labels.read(tmp_path)) == {"train/a.jpg": {"dog"}, "val/a.jpg": {"cat"}}


def test_cocos_folders_of_images_are_no_classes(tmp_path):
    with pytest.raises(DataError, match="holds no labels"):
        Labels.read(write(tmp_path, {"train2017/a.jpg": "", "val2017/b.jpg": ""}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_darktables_own_tags_are_no_keywords(tmp_path, encoding):
    def xmp(flat, nested):
        inner = "".join(f"<rdf:li>{each}</rdf:li>" for each in nested)
        more = f"</dc:subject><dc:hierarchicalSubject><rdf:Bag>{inner}</rdf:Bag></dc:hierarchicalSubject>"
        return exports.xmp(flat).replace("</dc:subject>", more).encode(encoding)

    photo(tmp_path / "a.jpg", xmp=xmp(["café", "changed", "rw2"], ["darktable|changed", "darktable|format|rw2"]))
    photo(tmp_path / "b.jpg", xmp=xmp(["darktable", "exported", "format", "nef"], []))
    photo(tmp_path / "c.jpg").with_suffix(".xmp").write_bytes(
        xmp(["format", "jpg"], ["darktable|format|jpg", "format"])
    )
    assert shown(Labels.read(tmp_path)) == {"a.jpg": {"café"}, "c.jpg": {"format"}}


@pytest.mark.parametrize(
    "shape",
    [
        lambda words: {"XMP-dc": {"Subject": words}, "File": {"FileSize": "3 kB"}, "IPTC": {"Keywords": "-"}},
        lambda words: {"XMP:Subject": words, "Rating": "-"},
        lambda words: {"Subject": {"desc": "Subject", "val": words}},
    ],
)
def test_exiftools_options(tmp_path, shape):
    given = {"a.jpg": ["dog", "wet"], "b.jpg": "Smith, Ann", "c.jpg": "-"}
    labels = Labels.read(
        save(tmp_path / "l.json", [{"SourceFile": name, **shape(each)} for name, each in given.items()])
    )
    assert shown(labels) == {"a.jpg": {"dog", "wet"}, "b.jpg": {"Smith, Ann"}, "c.jpg": {"dog?", "wet?", "Smith, Ann?"}}


def test_a_labelme_group_is_one_object(tmp_path):
    parts = [("sofa", 0, 0), ("sofa", 6, 0), ("sofa", 2, None), ("cat", 4, 0), ("_background_", 0, None)]
    shapes = [{"label": name, "points": [[x, 0], [x + 2, 8]], "group_id": group} for name, x, group in parts]
    content = {"shapes": shapes, "imagePath": "a.jpg", "imageWidth": 8, "imageHeight": 8}
    labels = Labels.read(save(tmp_path / "a.json", content))
    assert (sorted(labels.concepts), labels.boxes.corners[:, 2].tolist()) == (["cat", "sofa"], [1, 0.5, 0.75])


def test_open_images_classes_of_one_name_stay_apart_across_files(tmp_path):
    save(tmp_path / "class-descriptions.csv", "/m/1,Bat\n/m/2,bat\n/m/3,Owl\n")
    header = "ImageID,Source,LabelName,Confidence\n"
    first = save(tmp_path / "a.csv", f"{header}a,verification,/m/1,1\na,verification,/m/3,0\na,machine,/m/3,1\n")
    second = save(tmp_path / "b.csv", f"{header}a,verification,/m/2,0\n")
    assert shown(Labels.read([first, second])) == {"a": {"Bat /m/1"}}


def listed(kind, *labels, **extra):
    return {"_cls": f"{kind}s", f"{kind.lower()}s": [{"_cls": kind, "label": label, **extra} for label in labels]}


def samples(path, **fields):
    return Labels.read(save(path / "samples.json", {"samples": [{"filepath": n, **f} for n, f in fields.items()]}))


def test_fiftyones_nulls_are_unknown(tmp_path):
    outline = {"points": [[[0.25, 0], [0.5, 0.5]]], "closed": True, "eval": "tp", "eval_id": "1"}
    labels = samples(
        tmp_path,
        a={"truth": listed("Polyline", "dog", **outline), "sky": {"_cls": "Classification", "label": None}},
        b={"truth": None, "sky": {"_cls": "Classification", "label": "sun"}, "tags": ["train", "blurry"]},
        c={"truth": listed("Polyline"), "tags": [], "depth": {"_cls": "Heatmap"}, "eval_tp": 3},
    )
    assert shown(labels) == {"a": {"dog", "sun?", "blurry?"}, "b": {"dog?", "sun", "blurry"}, "c": {"sun?"}}
    assert labels.boxes.corners.tolist() == [[0.25, 0, 0.5, 0.5]]
    assert labels.notes == ["left out the field 'depth': it holds Heatmap"]
    plain = {"classes": ["dog"], "labels": {"a": 0, "b": {"label": None}, "c": []}}
    assert shown(Labels.read(save(tmp_path / "labels.json", plain))) == {"a": {"dog"}, "b": {"dog?"}, "c": set()}


def test_fiftyones_negatives_and_predictions(tmp_path):
    labels = samples(
        tmp_path,
        a={"negative_labels": listed("Classification", "cat", confidence=0), "detections": listed("Detection", "dog")},
        b={"positive_labels": listed("Classification", "cat"), "guess": listed("Detection", "dog", confidence=0.5)},
    )
    assert shown(labels) == {"a": {"dog"}, "b": {"cat", "dog?"}}
    with pytest.raises(DataError, match="predictions"):
        Labels.read(save(tmp_path / "labels.json", {"labels": {"a": {"label": "dog", "confidence": 0.9}}}))
