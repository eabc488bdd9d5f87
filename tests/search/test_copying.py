import os

import pandas as pd
import pytest
import worlds

from visualgebra import Index, VisualgebraError

IDS = ["a.png", "trip/a.png", "trip/day 2/é.png"]


def results(world, folder, ids=IDS):
    index = Index.from_embeddings(world.test.embeddings[: len(ids)], ids, folder=folder)
    return world.algebra.compile("red").search(index)


@pytest.fixture
def photos(tmp_path):
    for name in IDS:
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_text(name, encoding="utf-8")
    return tmp_path / "photos"


def listing(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("link", [False, True])
def test_the_files_keep_their_subfolders_and_get_a_manifest(world, photos, tmp_path, link):
    found, out = results(world, photos), tmp_path / "out"
    manifest = found.copy_to(out, link=link)
    assert listing(out) == listing(photos) | {manifest.name: manifest.read_bytes()}
    assert {(out / name).is_symlink() for name in IDS} == {link}
    assert (out / IDS[1]).stat().st_mtime_ns == (photos / IDS[1]).stat().st_mtime_ns
    assert pd.read_csv(manifest)["id"].tolist() == found.ids
    (out / IDS[0]).unlink()
    assert found.copy_to(out, link=link) == manifest
    assert (out / IDS[0]).exists()
    assert results(world, photos, IDS[:1]).copy_to(out, link=link) != manifest


def test_nothing_is_copied_where_anything_would_be_lost(world, photos, tmp_path):
    found, out = results(world, photos), tmp_path / "out"
    (out / found.ids[-1]).parent.mkdir(parents=True)
    (out / found.ids[-1]).write_text("mine")
    with pytest.raises(VisualgebraError, match="would be overwritten"):
        found.copy_to(out)
    with pytest.raises(VisualgebraError, match="gone.png is missing"):
        results(world, photos, ["gone.png"]).copy_to(out)
    with pytest.raises(VisualgebraError, match="no pictures"):
        results(world, None).copy_to(out)
    with pytest.raises(VisualgebraError, match="are the originals"):
        found.copy_to(photos)
    assert listing(out) == {found.ids[-1]: b"mine"}


def test_a_missing_file_is_named_and_the_others_are_copied(world, photos, tmp_path):
    with pytest.warns(UserWarning, match="1 of the 2 files could not be found, such as .*gone.png"):
        manifest = results(world, photos, ["a.png", "gone.png"]).copy_to(tmp_path / "out")
    assert set(listing(tmp_path / "out")) == {"a.png", manifest.name}
    assert pd.read_csv(manifest)["id"].tolist() == ["a.png"]


@pytest.mark.parametrize("link", [False, True])
def test_a_stored_index_copies_no_photo_that_has_changed_or_is_now_ignored(world, tmp_path, link):
    photos = worlds.paint(tmp_path / "photos", 4)
    built = Index.build(photos, backbone=worlds.tiny_backbone())
    Index(world.test.embeddings[:4], built.ids, world.test.fingerprint, folder=photos, **built.row_arrays()).save(
        tmp_path / "index"
    )
    worlds.paint(photos, 1, seed=1)
    os.utime(photos / "0001.png", (1, 1))
    found = world.algebra.compile("red").search(Index.open(tmp_path / "index"))
    Index.build(photos, backbone=worlds.tiny_backbone(), ignore="0002.png")
    with pytest.warns(UserWarning, match="have changed.*0000.png"), pytest.warns(UserWarning, match="ignored.*0002"):
        manifest = found.copy_to(tmp_path / "out", link=link)
    assert set(listing(tmp_path / "out")) == {"0001.png", "0003.png", manifest.name}
    assert sorted(pd.read_csv(manifest)["id"]) == ["0001.png", "0003.png"]


def test_an_id_cannot_lead_out_of_the_target(world, photos, tmp_path):
    out = tmp_path / "deep" / "out"
    results(world, photos / "trip", ["../a.png", str(photos / IDS[1])]).copy_to(out)
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert len(listing(out)) == 3


def test_copies_inside_the_searched_folder_are_not_found_again(world, tmp_path):
    photos = worlds.paint(tmp_path, 3)
    results(world, photos, ["0000.png"]).copy_to(photos / "picks")
    assert len(Index.build(photos, backbone=worlds.tiny_backbone())) == 3
    assert len(Index.build(photos / "picks", backbone=worlds.tiny_backbone())) == 1
