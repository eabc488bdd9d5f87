"""What was slow to read comes from the cache, and only while it holds."""

import exports
import numpy as np
import pytest
from exports import photo, save
from PIL import Image

from visualgebra import Detections, Labels
from visualgebra.labels.readers import cached, formats, placing
from visualgebra.storage.cache import cache_folder

SCENES = {"a.jpg": [("heron", "red", (0, 0, 50, 50)), ("Möwe", "dark blue", (9, 9, 90, 90))], "b.jpg": []}


@pytest.fixture(autouse=True)
def _everything_is_large(monkeypatch, tmp_path):
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cached, "LEAST_BYTES", 0)
    monkeypatch.setattr(placing, "_FEW", 0)


@pytest.mark.parametrize("write", [exports.coco, exports.lvis])
def test_a_coco_file_is_parsed_once(tmp_path, monkeypatch, write):
    first = Labels.read(path := write(tmp_path, SCENES))
    with monkeypatch.context() as patch:
        patch.delattr(formats, "read_json")
        again = Labels.read(path)
    assert (again.checksum, again.notes) == (first.checksum, first.notes)
    np.testing.assert_equal(again.boxes.flags, first.boxes.flags)
    for entry in (cache_folder() / "labels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-99])
    assert Labels.read(path).checksum == first.checksum
    assert Labels.read(write(tmp_path, SCENES | {"c.jpg": []})).ids == ["a.jpg", "b.jpg", "c.jpg"]


def test_scores_come_from_the_cache_too(tmp_path):
    content = exports.coco_content(SCENES)
    content["annotations"] = [each | {"score": 0.25} for each in content["annotations"]]
    path = save(tmp_path / "found.json", content)
    assert [Detections.read(path).boxes.scores.tolist() for _ in range(2)] == [[0.25, 0.25]] * 2


def test_a_photo_is_opened_again_only_once_it_changes(tmp_path, monkeypatch):
    path = exports.coco(tmp_path, SCENES)
    photo(tmp_path / "a.jpg")
    Labels.read(path)
    with monkeypatch.context() as patch:
        patch.delattr(placing, "_header")
        assert Labels.read(path).boxes.corners[0].tolist() == [0, 0, 0.25, 0.5]
    exif = Image.Exif()
    exif[0x0112] = 6
    photo(tmp_path / "a.jpg", exif=exif)
    assert Labels.read(path).boxes.corners[0].tolist() == [0.5, 0, 1, 0.25]
