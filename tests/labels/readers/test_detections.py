"""One detector's output, written in every way that is read; and what is refused."""

from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exports import photo, save

from visualgebra import DataError, Detections, Index, Labels

IDS, CLASSES = ["a.jpg", "b.jpg", "c.jpg"], ["dog", "cat", "bird"]
# On photos of 200 × 100. c.jpg has no box, and no box is of a bird.
FOUND = [("b.jpg", 1, 0.25, 150, 50, 190, 100), ("a.jpg", 0, 0.9, 0, 10, 60, 40), ("a.jpg", 0, 0.5, 120, 5, 180, 45)]
SIZE = {"image_width": 200, "image_height": 100}


def frame():
    table = pd.DataFrame(FOUND, columns=["image", "class_id", "score", "xmin", "ymin", "xmax", "ymax"])
    return table.assign(label=[CLASSES[number] for number in table.class_id], **SIZE)


def with_boxes(**columns):
    return frame().drop(columns=["xmin", "ymin", "xmax", "ymax"]).assign(**columns)


def check(found, ids=IDS):
    boxes = found.boxes
    assert sorted(Path(name).stem for name in found.ids) == [name[:-4] for name in ids]
    assert (np.diff(boxes.rows) >= 0).all()
    order = np.argsort([Path(found.ids[row]).stem for row in boxes.rows], kind="stable")
    assert [Path(found.ids[row]).stem for row in boxes.rows[order]] == ["a", "a", "b"]
    assert [found.classes[number] for number in boxes.classes[order]] == ["dog", "dog", "cat"]
    numbers = np.column_stack([boxes.scores, boxes.corners * [200, 100, 200, 100]])[order]
    np.testing.assert_allclose(numbers, [FOUND[at][2:] for at in (1, 2, 0)], atol=1e-4)


def results():
    return [
        {"image_id": 7 + IDS.index(image), "category_id": 1 + kind, "bbox": [x0, y0, x1 - x0, y1 - y0], "score": score}
        for image, kind, score, x0, y0, x1, y1 in FOUND
    ]


def image_list(names=IDS):
    images = [{"id": 7 + n, "file_name": name, "width": 200, "height": 100} for n, name in enumerate(names)]
    return {"images": images, "categories": [{"id": 1 + n, "name": name} for n, name in enumerate(CLASSES)]}


def coco(root):
    return save(root / "found.json", image_list() | {"annotations": results()})


def cvat_coco(root):
    annotations = [each | {"attributes": {"score": each.pop("score"), "occluded": False}} for each in results()]
    return save(root / "found.json", image_list() | {"annotations": annotations})


def coco_results(root):
    save(root / "other.json", image_list(["x.jpg"]))
    save(root / "truth.json", image_list() | {"annotations": []})
    return save(root / "results.json", results())


def folder_of_results(root):
    return coco_results(root).parent


def yolo(root, shape=lambda x0, y0, x1, y1: [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]):
    for name in IDS:
        save(root / "images" / name)
        rows = [[each[1], *shape(*np.divide(each[3:], [200, 100] * 2)), each[2]] for each in FOUND if each[0] == name]
        if rows:
            save(root / "labels" / f"{name[:-4]}.txt", "\n".join(" ".join(map(str, row)) for row in rows))
    return save(root / "classes.txt", "\n".join(CLASSES)).parent


def yolo_outlines(root):
    return yolo(root, lambda x0, y0, x1, y1: [x0, y0, x1, y0, x1, y1])


def yolo_poses(root):
    return yolo(root, lambda x0, y0, x1, y1: [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, *[0.99] * 51])


def fiftyone(root):
    labels = {name: [] for name in IDS}
    for each in results():
        box = np.divide(each["bbox"], [200, 100] * 2).tolist()
        found = {"label": each["category_id"] - 1, "bounding_box": box, "confidence": each["score"]}
        labels[IDS[each["image_id"] - 7]].append(found)
    return save(root / "labels.json", {"classes": CLASSES, "labels": labels})


def listing_all():
    return pd.concat([frame(), pd.DataFrame({"image": ["c.jpg"]})], ignore_index=True)


def csv(root):
    return save(root / "found.csv", listing_all().to_csv(index=False))


def german_csv(root):
    return save(root / "found.csv", listing_all().to_csv(sep=";", decimal=",", float_format="%.3f", na_rep="NA"))


def parquet(root):
    listing_all().to_parquet(root / "found.parquet")
    return root / "found.parquet"


def json_lines(root):
    return save(root / "found.jsonl", listing_all().to_json(orient="records", lines=True))


def supervision_csv(root):
    names = {"xmin": "x_min", "ymin": "y_min", "xmax": "x_max", "ymax": "y_max", "score": "confidence"}
    table = listing_all().drop(columns=list(SIZE)).rename(columns=names | {"label": "class_name"})
    for name in IDS:
        photo(root / "images" / name)
    return save(root / "found.csv", table.assign(tracker_id="").to_csv(index=False))


WITH_ALL_CLASSES = [coco, cvat_coco, coco_results, folder_of_results, yolo, yolo_outlines, yolo_poses, fiftyone]


@pytest.mark.parametrize("write", [*WITH_ALL_CLASSES, csv, german_csv, parquet, json_lines, supervision_csv])
def test_every_format_reads_back_and_is_no_labels(tmp_path, write):
    path = write(tmp_path)
    check(found := Detections.read(path))
    assert ("bird" in found.classes) == (write in WITH_ALL_CLASSES)
    with pytest.raises(DataError, match="--detections"):
        Labels.read(path)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.set_index("image"),
        lambda table: table.assign(image=table.image.map(Path), label=table.label.astype("category")),
        pl.from_pandas,
        lambda table: pl.from_pandas(table).with_columns(pl.col("image", "label").cast(pl.Categorical)).lazy(),
        pa.Table.from_pandas,
        duckdb.from_df,
    ],
)
def test_any_frame(convert):
    check(Detections.from_frame(convert(listing_all())))
    with pytest.raises(DataError, match="--detections"):
        Labels.from_frame(convert(listing_all()))


X0, Y0, X1, Y1 = CORNERS = np.array([each[3:] for each in FOUND]).T
W, H = X1 - X0, Y1 - Y0
PLACES = {
    "shares": {"xmin": X0 / 200, "ymin": Y0 / 100, "xmax": X1 / 200, "ymax": Y1 / 100},
    "numbered": {"x1": X0, "y1": Y0, "x2": X1, "y2": Y1},
    "sides": {"left": X0, "top": Y0, "right": X1, "bottom": Y1},
    "corner and size": {"x": X0, "y": Y0, "w": W, "h": H},
    "centre and size": {"x": X0 + W / 2, "y": Y0 + H / 2, "width": W, "height": H},
    "named centre": {"x_center": X0 + W / 2, "y_center": Y0 + H / 2, "width": W, "height": H},
    "prefixed": {"bbox_x": X0, "bbox_y": Y0, "bbox_width": W, "bbox_height": H},
    "oriented": {"x1": X0, "y1": Y0 + 1, "x2": X1 - 1, "y2": Y0, "x3": X1, "y3": Y1 - 1, "x4": X0 + 1, "y4": Y1},
    "list of sizes": {"bbox": np.array([X0, Y0, W, H]).T.tolist()},
    "list of corners": {"bbox": list(CORNERS.T.astype(float))},
    "printed list": {"xyxy": list(map(str, CORNERS.T.tolist()))},
    "struct": {"box": [dict(zip(["xmin", "ymin", "xmax", "ymax"], box, strict=True)) for box in CORNERS.T.tolist()]},
}


@pytest.mark.parametrize("name", PLACES)
def test_every_way_to_give_a_box(tmp_path, name):
    table = with_boxes(**PLACES[name])
    table.to_parquet(tmp_path / "found.parquet")
    for found in (Detections.from_frame(table, images=IDS), Detections.read(tmp_path / "found.parquet", images=IDS)):
        check(found)
        assert not found.notes


@pytest.mark.parametrize(
    "row", ['a.jpg,dog,0.5,"2,000","1,000",0,0,"1,000",500', "a.jpg;dog;0,5;2.000;1.000;0;0;1.000;500"]
)
def test_marks_between_thousands(tmp_path, row):
    header = row[5].join(["file", "class", "score", "width", "height", "xmin", "ymin", "xmax", "ymax"])
    assert Detections.read(save(tmp_path / "found.csv", f"{header}\n{row}")).boxes.areas.tolist() == [0.25]


def test_a_form_that_the_boxes_do_not_decide_is_noted():
    found = Detections.from_frame(with_boxes(x=50, y=40, w=10, h=10))
    assert "read as left, top, width and height" in found.notes[0]


def test_supervisions_records(tmp_path):
    def record(image, **data):
        own = np.array([each[1:] for each in FOUND if each[0] == image]).reshape(-1, 6)
        return SimpleNamespace(xyxy=own[:, 2:], confidence=own[:, 1], class_id=own[:, 0].astype(int), data=data)

    records = {photo(tmp_path / name).name: record(name) for name in IDS}
    check(Detections.from_supervision(records, images=tmp_path, classes=dict(enumerate(CLASSES))))
    named = {"a.jpg": record("a.jpg", class_name=["dog", "dog"]), "b.jpg": record("b.jpg", class_name=["cat"])}
    check(Detections.from_supervision(named, images=dict.fromkeys(IDS, (200, 100))))
    unsized = Detections.from_supervision(named)
    assert np.isnan(unsized.boxes.corners).all()
    assert "can only be counted" in unsized.notes[0]


def test_results_with_their_list_elsewhere(tmp_path):
    path, listed = save(tmp_path / "run" / "results.json", results()), save(tmp_path / "val.json", image_list())
    check(Detections.read(path, images=listed))
    assert Detections.read(save(tmp_path / "none.json", []), images=listed).ids == IDS
    for read in (Detections.read, Labels.read):
        with pytest.raises(DataError, match="--detections.*must lie beside it"):
            read(path)
    save(tmp_path / "train.json", image_list(["x.jpg", "y.jpg"]))
    with pytest.raises(DataError, match="train.json or of .*val.json"):
        Detections.read(save(tmp_path / "results.json", results()))


def test_results_that_name_their_images_need_no_list(tmp_path):
    path = save(tmp_path / "found.json", [each | {"file_name": IDS[each["image_id"] - 7]} for each in results()])
    check(Detections.read(path, images=dict.fromkeys(IDS, (200, 100)), classes=dict(enumerate(CLASSES, 1))))


def test_labels_with_no_boxes_are_not_a_detector_that_found_nothing(tmp_path):
    with pytest.raises(DataError, match="holds no boxes"):
        Detections.read(save(tmp_path / "labels.json", {"labels": {"a": "dog"}}))
    assert Detections.read(save(tmp_path / "none.json", image_list() | {"annotations": []})).ids == IDS


def test_yes_or_no_columns_are_flags():
    table = frame().assign(moving=[True, False, None], IsTruncated=[0, 1, -1], depth=[0.5, 2, 1], camera="front")
    flags = Detections.from_frame(table).boxes.flags
    np.testing.assert_equal(flags, {"moving": [1, 0, np.nan], "truncated": [0, 1, np.nan]})


def test_an_image_of_the_index_that_has_no_box_has_no_object():
    found = Detections.from_frame(frame())
    boxes = found.boxes_in(Index.from_embeddings(np.eye(3), ["x/c.jpg", "x/a.jpg", "x/b.jpg"]))
    assert (boxes.rows.tolist(), boxes.searched.all()) == ([1, 1, 2], True)
    np.testing.assert_allclose(boxes.scores, [0.9, 0.5, 0.25])
    with pytest.warns(UserWarning, match="1 images in the detections match none.*'b.jpg'"):
        found.boxes_in(Index.from_embeddings(np.eye(2), ["a.jpg", "b-renamed.jpg"]))
    with pytest.raises(DataError, match="no detection matches"):
        found.boxes_in(Index.from_embeddings(np.eye(2), ["x.jpg", "y.jpg"]))


def test_a_frame_with_no_boxes():
    found = Detections.from_frame(frame()[:0], images=IDS)
    assert (found.ids, len(found.boxes)) == (IDS, 0)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (frame().drop(columns="score"), "no score or confidence.*--labels"),
        (frame().assign(score=[25, 90, 50]), "cat in b.jpg has the score 25"),
        (frame().assign(score=[0.5, None, 0.5]), "dog in a.jpg has no score"),
        (frame().assign(xmin=["1", "x", "2"]), "'xmin' holds 'x'"),
        (frame().assign(xmin=[1, None, 2]), "dog in a.jpg has no place"),
        (frame().assign(image=["b.jpg", None, "a.jpg"]), "the box has no 'image'"),
        (frame().drop(columns="class_id").assign(label=["cat", None, "dog"]), "the box has no 'label'"),
        (frame().assign(image_width=20, image_height=10), "outside their pictures"),
        (frame().drop(columns="image"), "an image, a class, and a box"),
        (frame().drop(columns="ymax"), "an image, a class, and a box"),
    ],
)
def test_what_is_refused(tmp_path, table, words):
    with pytest.raises(DataError, match=words):
        Detections.from_frame(table)
    with pytest.raises(DataError, match=words):
        Detections.read(save(tmp_path / "found.csv", table.to_csv(index=False)))
