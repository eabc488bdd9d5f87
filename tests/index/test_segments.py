"""An update writes only what is new, and an index in many segments reads as one in a single segment does."""

import os
import pickle
import shutil
import time

import numpy as np
import pytest
import worlds
from hypothesis import given
from hypothesis import strategies as st

from visualgebra import Backbone, Index
from visualgebra.index import columns, compaction, stored
from visualgebra.index.columns import SegmentedArray
from visualgebra.index.segments import FileTable, Segment
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder


def build(folder, path=None, **options):
    return Index.build(folder, path=path, device="cpu", **{"backbone": worlds.regions_backbone()} | options)


def vector_files(*roots):
    """Each stored file of vectors, known by its inode."""
    found = (path for root in roots for pattern in ("vectors-*", "regions-*") for path in root.rglob(pattern))
    return {(path.name, path.stat().st_ino): path for path in found}


def test_one_new_photo_writes_one_row(photos):
    before = vector_files(build(photos).path)
    worlds.paint(photos / "0050", 1, seed=1)
    after = vector_files(build(photos).path)
    assert before.keys() < after.keys()
    assert [len(np.load(after[key])) for key in after.keys() - before.keys()] == [1, 1]


@pytest.mark.parametrize("named", [False, True])
def test_vectors_are_neither_discarded_nor_copied(photos, tmp_path, embedded, named):
    path = tmp_path / "index" if named else None
    worlds.paint(photos / "drive", 200, seed=1)
    whole = build(photos, path)
    before = vector_files(cache_folder(), tmp_path).keys()
    embedded.clear()
    (photos / "drive").rename(tmp_path / "away")
    assert len(build(photos, path)) == 96
    (tmp_path / "away").rename(photos / "drive")
    assert build(photos, path, regions=False).regions is None
    photos = photos.rename(tmp_path / "renamed")
    if not named:
        assert len(build(photos, ignore="drive")) == 96
    again = build(photos, path, regions=True, unignore=None if named else "drive")
    assert (again.checksum, again.regions_checksum) == (whole.checksum, whole.regions_checksum)
    assert (embedded, vector_files(cache_folder(), tmp_path).keys()) == ([], before)


def test_only_the_photos_that_lack_regions_are_embedded_for_them(photos, embedded):
    build(photos)
    worlds.paint(photos / "new", 1, seed=1)
    build(photos, regions=False)
    embedded.clear()
    assert (len(build(photos).regions), embedded) == (97, ["new/0000.png"])


def test_small_segments_are_merged_and_the_rows_stay_right(photos, tmp_path, monkeypatch):
    first = vector_files(build(photos).path)
    for number in range(compaction.MAX_SEGMENTS + 3):
        worlds.paint(photos / f"00{number:02}", 1, seed=number + 1)
        (photos / f"00{number:02}.png").unlink()
        shutil.copy(photos / "0090.png", photos / f"00{number:02}-copy.png")
        index = build(photos)
        assert len(FileTable.read(index.path).segments) <= compaction.MAX_SEGMENTS
    assert first.keys() < vector_files(index.path).keys()
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "empty"))
    fresh = build(photos)
    assert (index.ids, index.embeddings.tobytes()) == (fresh.ids, fresh.embeddings.tobytes())
    assert (index.regions.tobytes(), index.digests.tolist()) == (fresh.regions.tobytes(), fresh.digests.tolist())


def test_a_segment_with_many_gaps_is_put_in_order_and_keeps_its_spare_rows(photos, tmp_path, embedded, monkeypatch):
    monkeypatch.setattr(compaction, "MAX_GAPS", 4)
    whole, away = build(photos), sorted(photos.iterdir())[::3]
    for path in away:
        path.rename(tmp_path / path.name)
    index = build(photos)
    assert FileTable.read(index.path).locations.tolist() == [[0, row] for row in range(64)]
    assert index.regions.tobytes() == whole.select(index.ids).regions.tobytes()
    for path in away:
        (tmp_path / path.name).rename(path)
    assert (build(photos).embeddings.tobytes(), len(embedded)) == (whole.embeddings.tobytes(), 96)


def test_the_rows_of_deleted_photos_expire(photos, monkeypatch):
    build(photos)
    for path in sorted(photos.iterdir())[10:]:
        path.unlink()
    assert [len(each.columns["vectors"]) for each in FileTable.read(build(photos).path).segments] == [96]
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    worlds.paint(photos / "new", 1, seed=1)
    assert [len(each.columns["vectors"]) for each in FileTable.read(build(photos).path).segments] == [11]


def test_a_broken_file_is_tried_again_only_once_it_has_changed(photos, tmp_path):
    (photos / "broken.png").write_text("not yet")
    skipped, tried = build(photos).skipped, []
    assert list(skipped) == ["broken.png"]
    assert build(photos, on_progress=lambda *_: tried.append(True)).skipped == skipped
    assert not tried
    shutil.copy(worlds.paint(tmp_path / "other", 1, seed=1) / "0000.png", photos / "broken.png")
    assert ("broken.png" in build(photos).ids, build(photos).skipped) == (True, {})


def test_a_file_that_could_not_be_read_is_tried_again(photos, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    build(photos)
    worlds.paint(photos / "new", 1, seed=1)
    with monkeypatch.context() as patch:
        patch.setattr("visualgebra.index.shards.file_digest", refuse)
        assert list(build(photos).skipped) == ["new/0000.png"]
    assert len(build(photos)) == 97


class WithObjects(Backbone):
    region_columns = ("boxes", "object_scores")

    def embedder(self, device=None, *, regions=False):
        def named(vectors):
            return {"embeddings": vectors, "boxes": vectors[:, :8].reshape(-1, 2, 4), "object_scores": vectors[:, :2]}

        return lambda pixels: named(Backbone.embedder(self, device, regions=True)(pixels)["embeddings"])


def test_a_backbones_new_columns_are_stored_after_embedding_once_more(photos, tmp_path, embedded, caplog):
    old = build(photos)
    assert old.boxes.shape == (96, 49, 4)
    np.testing.assert_allclose(old.boxes[5, 9], np.array([2, 1, 3, 2]) / 7, rtol=1e-6)
    newer = WithObjects.__new__(WithObjects)
    vars(newer).update(vars(worlds.regions_backbone()))
    with caplog.at_level("INFO", "visualgebra"):
        build(photos, backbone=newer)
    assert "embedding 96 images again, once: the index has no boxes, object_scores" in caplog.text
    index = build(photos, backbone=newer)
    assert (len(embedded), index.regions, list(index.path.glob("regions-*"))) == (2 * 96, None, [])
    index.select(["0007.png"]).save(tmp_path / "one")
    one = Index.open(tmp_path / "one")
    np.testing.assert_allclose(one.boxes.ravel(), old.embeddings[7, :8], atol=2e-3)
    assert one.columns["object_scores"].shape == (1, 2)


PARTS = [np.arange(24.0).reshape(8, 3), -np.arange(24.0).reshape(8, 3)]
KEYS = [0, -1, slice(1, 4), slice(None, None, 2), slice(0, 0), [1, 0, 0], [[0, 1], [1, 0]], (slice(None), 1), (0, 2)]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 7)), min_size=2, max_size=12))
def test_a_column_reads_as_the_array_of_its_rows(locations):
    column, plain = (
        SegmentedArray(PARTS.__getitem__, np.array(locations)),
        np.array([PARTS[a][b] for a, b in locations]),
    )
    for key in [*KEYS, ([0, 1], [2, 0]), (..., 0), plain[:, 0] > 0]:
        np.testing.assert_array_equal(column[key], plain[key], strict=True)
    for use in (np.asarray, np.mean, list, lambda x: x @ np.ones(3), lambda x: x.astype(int).T):
        np.testing.assert_array_equal(use(column), use(plain))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(column)), plain)


def test_a_large_index_in_segments_is_scanned_in_place(world, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "GATHERED_BYTES", 0)
    monkeypatch.setattr(columns, "_COPIED_ROWS", 100)
    whole, is_new = world.test, np.isin(np.arange(len(world.test)), [300, *range(600, 900, 3)])
    segments = [Segment({"vectors": whole.embeddings[is_new == new]}) for new in (False, True)]
    locations = np.column_stack([is_new, np.where(is_new, is_new.cumsum(), (~is_new).cumsum()) - 1])
    with store.writing(tmp_path, "index"):
        FileTable(whole.ids, segments, whole.fingerprint, ["vectors"], locations=locations).write(tmp_path)
    index = Index.open(tmp_path)
    pieces = index.pieces(slice(0, 1200))
    assert [piece.stop for piece in pieces] == [300, 301, 600, 700, 800, 898, 1200]
    assert np.shares_memory(index.embeddings[pieces[2]], index.embeddings[400:410])
    for method in ("exact", "neural"):
        classifier = world.algebra.compile("red AND NOT boots", method=method)
        assert classifier.search(index, k=20).ids == classifier.search(whole, k=20).ids
        np.testing.assert_allclose(classifier.decision_function(index), classifier.decision_function(whole), atol=1e-4)


def test_no_path_is_too_long_for_windows(photos, monkeypatch):
    usual = len(r"C:\Users\firstname.lastname.ORG\AppData\Local\visualgebra\visualgebra\Cache")
    monkeypatch.setattr(store, "_ALWAYS_VERIFY_BYTES", 0)  # so that the markers of large files are made too
    made, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: made.extend(paths) or replace(*paths))
    build(photos)
    build(photos, ignore="0001.png")
    lengths = [len(str(path)) for path in (*made, *cache_folder().rglob("*")) if path.is_relative_to(cache_folder())]
    assert any(path.suffix == ".npz" for path in made)
    assert usual + max(lengths) - len(str(cache_folder())) <= 259
