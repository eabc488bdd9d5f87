import exports
import numpy as np
import pytest
from exports import save

from visualgebra import Labels

LEFT, RIGHT = (0, 0, 100, 100), (100, 0, 200, 100)
SCENES = {
    "a.jpg": [("heron", "red", LEFT), ("Möwe", "dark blue", RIGHT)],
    "b.jpg": [("heron", "dark blue", LEFT), ("Möwe", "red", RIGHT)],
    "c.jpg": [],
    "d.jpg": [("heron", "__undefined__", RIGHT)],
    "e.jpg": [("heron", "red;dark blue", RIGHT)],
}


def values(truth):
    return [None if np.isnan(value) else value for value in truth]


@pytest.fixture
def path(tmp_path):
    return exports.coco(tmp_path, SCENES)


def test_a_phrase_needs_one_box(path):
    labels = Labels.read(path)
    assert (labels.attribute, labels.object) == (["colour"], "label")
    assert values(labels.truth("red AND heron")) == [1, 1, 0, None, 1]
    assert values(labels.truth("red heron")) == [1, 0, 0, None, 1]
    assert values(labels.truth("NOT red Möwe")) == [1, 0, 1, 1, 1]
    assert values(labels.truth("red dark blue heron")) == [0, 0, 0, None, 1]
    assert values(labels.truth("(NOT red) heron")) == [0, 1, 0, None, 0]
    assert values(labels.truth("(NOT red) Möwe")) == [1, 0, 0, 0, 0]
    assert values(labels.box_truth("red")) == [1, 0, 0, 1, None, 1]


def test_boxes_follow_their_images(path):
    labels = Labels.read(path)
    for part in (labels.select(["e.jpg", "b.jpg"]), labels.take(np.array([4, 1])).like(labels.vocabulary)):
        assert (part.boxes.rows.tolist(), part.boxes.corners[:, 0].tolist()) == ([1, 1, 0], [0, 0.5, 0.5])
        assert values(part.truth("red heron")) == [1, 0]
    aligned = labels.align(["x/d.jpg", "x/b.jpg"])[0]
    assert (aligned.boxes.rows.tolist(), values(aligned.box_truth("heron"))) == ([0, 0, 1], [1, 0, 1])


def test_the_checksum_covers_boxes(path, tmp_path):
    moved = exports.coco(tmp_path / "moved", SCENES | {"e.jpg": [("heron", "red;dark blue", LEFT)]})
    assert Labels.read(path).checksum == Labels.read(path).checksum != Labels.read(moved).checksum


def test_a_column_of_boxes_is_not_single_valued(tmp_path):
    scenes = {f"{n}.jpg": [(exports.CATEGORIES[n % 2], exports.COLOURS[n % 2], LEFT)] for n in range(80)}
    assert not any(term.single_valued for term in Labels.read(exports.coco(tmp_path, scenes)).vocabulary.terms)


def test_whole_image_corrections_overrule_boxes(path, tmp_path):
    later = save(tmp_path / "more.csv", "image,heron,night\na.jpg,0,1\nc.jpg,1,0\nf.jpg,1,0\n")
    for labels in (Labels.read([path, later]), Labels.read(path).join(Labels.read(later))):
        assert labels.boxes.boxed.tolist() == [False, True, False, True, True, False]
        assert values(labels.truth("red heron")) == [0, 0, 0, None, 1, None]
        assert values(labels.box_truth("night")) == [None] * 4


def test_later_boxes_replace_those_of_their_own_categories(path, tmp_path):
    later = exports.coco(tmp_path / "later", {"b.jpg": [("heron", "red", RIGHT)], "g.jpg": [("no", "red", LEFT)]})
    labels = Labels.read([save(tmp_path / "first.csv", "image,night\na.jpg,1\n"), path, later])
    assert labels.boxes.rows.tolist() == [0, 0, 1, 3, 4, 1, 5]
    assert values(labels.truth("red heron")) == [1, 1, 0, None, 1, 0]
    assert values(labels.box_truth("no")) == [0] * 6 + [1]


def test_an_object_with_no_box_leaves_its_image_incomplete(tmp_path):
    content = exports.coco_content(SCENES)
    del content["annotations"][2]["bbox"]
    labels = Labels.read(save(tmp_path / "l.json", content))
    assert labels.boxes.boxed.tolist() == [True, False, True, True, True]
    assert values(labels.truth("dark blue heron")) == [0, None, 0, None, 1]
