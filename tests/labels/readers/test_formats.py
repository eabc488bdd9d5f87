"""One truth, written in every tool's format and read back; and what no reader may guess at."""

import json
import tempfile
from pathlib import Path

import exports
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import CATEGORIES, COLOURS, HEIGHT, WIDTH, photo, save
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from visualgebra import Concept, Labels, VisualgebraError

CORNERS = st.tuples(st.integers(0, 90), st.integers(0, 40), st.integers(100, WIDTH), st.integers(50, HEIGHT))
OBJECTS = st.tuples(st.sampled_from(CATEGORIES), st.sampled_from(COLOURS), CORNERS)
EVERYTHING = [(name, COLOURS[n % 2], (n, n, 150, 80)) for n, name in enumerate(CATEGORIES)]
SCENES = st.lists(st.lists(OBJECTS, max_size=3, unique_by=lambda each: each[2]), min_size=1, max_size=4).map(
    lambda more: {f"{number:02}.jpg": scene for number, scene in enumerate([EVERYTHING, [], *more])}
)


def values(labels, query):
    return [None if np.isnan(value) else value for value in labels.truth(query)]


@pytest.mark.parametrize("write", exports.ALL, ids=lambda write: write.__name__)
@settings(max_examples=6)
@given(scenes=SCENES)
def test_every_format_reads_back(tmp_path, write, scenes):
    labels = Labels.read(write(Path(tempfile.mkdtemp(dir=tmp_path)), scenes))
    assert [Path(name).stem for name in labels.ids] == [name[:-4] for name in scenes]
    assert set(labels.concepts) - {"photo"} == {*CATEGORIES, *(COLOURS if write in exports.WITH_ATTRIBUTES else ())}
    for name in CATEGORIES:
        assert values(labels, Concept(name)) == [name in exports.tags(scene) for scene in scenes.values()]
    assert (labels.boxes is not None) == (write in exports.WITH_BOXES)
    if labels.boxes is not None:
        objects = [(row, *each) for row, scene in enumerate(scenes.values()) for each in scene]
        assert labels.boxes.rows.tolist() == [row for row, *_ in objects]
        np.testing.assert_allclose(
            labels.boxes.corners * [WIDTH, HEIGHT, WIDTH, HEIGHT], [o[3] for o in objects], atol=1e-3
        )
        assert labels.box_truth("heron").tolist() == [label == "heron" for _, label, _, _ in objects]
        unseen = [write is exports.open_images and not scene for scene in scenes.values()]  # by its file of boxes
        assert (~labels.boxes.boxed).tolist() == unseen
    if write in exports.WITH_ATTRIBUTES:
        assert values(labels, "red heron") == [("heron", "red") in [o[:2] for o in s] for s in scenes.values()]


def test_shared_exports(shared):
    for name, case in json.loads((shared / "cases" / "exports.json").read_text(encoding="utf-8")).items():
        path = shared / "cases" / "exports" / name
        if isinstance(case, str):
            with pytest.raises(VisualgebraError, match="captions, not labels"):
                Labels.read(path)
        elif isinstance(case, dict):
            labels = Labels.read(path)
            for query, truth in case.items():
                if isinstance(truth, str):
                    with pytest.raises(VisualgebraError, match="unknown concept"):
                        labels.truth(query)
                else:
                    assert values(labels.select(sorted(labels.ids)), query) == truth, f"{name}: {query}"


BOMB = '<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><annotations>&c;</annotations>'
REFUSED = {
    "via.json": (
        {"a.jpg1": {"filename": "a.jpg", "regions": [{"shape": {"x": 1}}]}},
        "'regions' holds nested.*--columns",
    ),
    "via.csv": ('filename,region_attributes\na.jpg,"{""kind"":""cat""}"\n', "'region_attributes' holds nested"),
    "tool.json": ({"version": "2", "items": [{"id": "a"}]}, "keys 'version', 'items'.*export it as COCO"),
    "broken.json": ({"images": [{"id": 1}], "categories": [], "annotations": [{}]}, "looks like COCO.*is missing"),
    "numbers.json": ({"images": [3], "categories": 1, "annotations": []}, "looks like COCO"),
    "deep.json": ('[{"image": "a.jpg", "label": ' + "[" * 600 + "]" * 600 + "}]", "nested"),
    "deeper.json": ("[" * 100_000, "nested"),
    "digits.json": ('{"a.jpg": ' + "9" * 5000 + "}", "thousands of digits"),
    "bomb.xml": (BOMB, "entities"),
    "video.xml": ("<annotations><track/></annotations>", "CVAT for images"),
    "feed.xml": ("<rss/>", "XML of <rss>"),
    "config.yaml": ("rate: 3", "no YOLO class names"),
    "long.csv": ("image,red\na.jpg,1\nb.jpg,0\nc.jpg," + "x" * 100_000, "yes/no column"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_understood_is_refused_briefly(tmp_path, name):
    content, words = REFUSED[name]
    with pytest.raises(VisualgebraError, match=words) as caught:
        Labels.read(save(tmp_path / name, content))
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"images/a.jpg": "", "ann/a.mat": ""}, "holds no labels.*ann/a.mat"),
        ({"images/a.jpg": "", "masks/a.png": ""}, "holds no labels"),
        (dict.fromkeys(["x/metadata.csv", "x/_classes.csv"], "file_name,red\na.jpg,1"), "both label 'a.jpg'"),
        ({"train/a.jpg": "", "test/b.jpg": ""}, "holds no labels"),
        ({"a.jpg": "", "a.txt": "a heron standing in the reeds, at dawn"}, "captions, not tags"),
        (
            {"a.jpg": "", "a.txt": "0 .5 .5 .1 .1 .93", "classes.txt": "heron"},
            "predictions are not labels.*--detections",
        ),
        ({"a.jpg": "", "a.txt": "0 .5 .5 .1 .1\n1 .5 .5 .1 .1", "classes.txt": "heron"}, "line 2: class 1 is not"),
        ({"a.jpg": "", "a.txt": "0 50 50 10 10"}, "shares of the image"),
    ],
)
def test_a_folder_is_not_taken_for_classes(tmp_path, files, words):
    for name, text in files.items():
        save(tmp_path / name, text)
    with pytest.raises(VisualgebraError, match=words):
        Labels.read(tmp_path)


def test_keywords_join_the_classes_of_their_folders(tmp_path):
    photo(tmp_path / "all" / "heron" / "a.jpg", xmp=exports.xmp(["dawn", "Gull"]).encode())
    photo(tmp_path / "all" / "gull" / "b.jpg")
    labels = Labels.read(tmp_path)
    assert (values(labels, "gull"), values(labels, "heron"), values(labels, "dawn")) == ([1, 1], [0, 1], [None, 1])


def test_a_turned_box_becomes_the_upright_one_round_it(tmp_path):
    box = '<box label="a" xtl="80" ytl="40" xbr="120" ybr="60" rotation="90"/>'
    cvat = save(
        tmp_path / "a.xml", f'<annotations><image name="a.jpg" width="200" height="100">{box}</image></annotations>'
    )
    shape = {"x": 55, "y": 30, "width": 20, "height": 20, "rotation": 90, "rectanglelabels": ["a"]}
    result = {"from_name": "kind", "original_width": 200, "original_height": 100, "value": shape}
    studio = save(tmp_path / "a.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}])
    for path in (cvat, studio):
        np.testing.assert_allclose(Labels.read(path).boxes.corners, [[0.45, 0.3, 0.55, 0.7]], atol=1e-6)


def test_yolo_outlines_and_poses(tmp_path):
    save(tmp_path / "a.jpg")
    save(tmp_path / "a.txt", "0 .1 .2 .5 .2 .3 .6")
    np.testing.assert_allclose(Labels.read(tmp_path).boxes.corners, [[0.1, 0.2, 0.5, 0.6]], atol=1e-6)
    save(tmp_path / "pose.yaml", "kpt_shape: [1, 2]\nnames:\n  0: person")
    np.testing.assert_allclose(Labels.read(tmp_path).boxes.corners, [[0, 0.1, 0.35, 0.3]], atol=1e-6)


def test_a_part_of_a_yolo_folder_finds_its_names(tmp_path):
    exports.ultralytics(tmp_path, {"a.jpg": EVERYTHING, "b.jpg": EVERYTHING[1:]})
    for part in ("labels", "labels/train"):
        labels = Labels.read(tmp_path / part).align(["images/train/a.jpg", "images/train/b.jpg"])[0]
        assert values(labels, "heron") == [1, 0]


def test_keywords_in_other_places(tmp_path):
    windows = Image.Exif()
    windows[0x9C9E] = "heron;reeds\0".encode("utf-16-le")
    photo(tmp_path / "a.jpg", exif=windows)
    photo(tmp_path / "b.webp", xmp=exports.xmp(["heron"]).encode())
    hierarchy = exports.xmp(["Birds|Gull"]).replace("dc:subject", "dc:hierarchicalSubject")
    photo(tmp_path / "c.tif", tiffinfo={700: hierarchy.encode()})
    save(photo(tmp_path / "d.jpg").with_suffix(".xmp"), "<cut")
    labels = Labels.read(tmp_path)
    assert (values(labels, "heron"), values(labels, "birds AND gull")) == ([1, 1, 0], [0, 0, 1])
    assert "d.xmp is not valid XML" in labels.notes[0]


def test_hugging_faces_objects_where_images_have_no_path(tmp_path):
    features = {"objects": {"feature": {"category": {"_type": "ClassLabel", "names": ["gull", "heron"]}}}}
    objects = [{"bbox": [[1.0, 2, 3, 4]], "category": [number]} for number in (1, 0)]
    columns = {"image": [{"bytes": b"..", "path": None}] * 2, "image_id": [7, 8], "objects": objects}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "l.parquet")
    labels = Labels.read(tmp_path / "l.parquet")
    assert (labels.ids, values(labels, "heron")) == (["7", "8"], [1, 0])


def test_a_path_that_only_resembles_an_upload_is_kept(tmp_path):
    paths = ["/data/upload/2023/a.jpg", "/data/upload/2024/a.jpg"]
    assert Labels.read(save(tmp_path / "l.json", dict(zip(paths, ["cat", "dog"], strict=True)))).ids == paths


def test_a_cvat_project_keeps_its_subsets_apart(tmp_path):
    images = (f'<image name="a.jpg" subset="{s}"><tag label="{s}ed"/></image>' for s in ("train", "test"))
    labels = Labels.read(save(tmp_path / "a.xml", f"<annotations>{''.join(images)}</annotations>"))
    assert (labels.ids, values(labels, "tested")) == (["train/a.jpg", "test/a.jpg"], [0, 1])
