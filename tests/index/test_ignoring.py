"""What was ignored once stays ignored, however the folder is reached."""

import shutil
from pathlib import Path

import pytest
import worlds

from visualgebra import Index, VisualgebraError
from visualgebra.index.data_folder import home_of
from visualgebra.index.ignoring import list_photos
from visualgebra.index.listing import listed

PUBLIC = ["0000.png", "0001.png", "0002.png"]
ALL = [*PUBLIC, "trips/private/0000.png", "trips/private/0001.png"]


def build(folder, **options):
    return Index.build(folder, backbone=worlds.regions_backbone(), device="cpu", **options)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worlds.paint(tmp_path / "F" / "trips" / "private", 2, seed=1)
    return worlds.paint(tmp_path / "F", 3)


@pytest.mark.parametrize("glob", ["private", "trips/private/", "F/trips/private", "./F/*/priv*", "{}/trips/private"])
def test_a_glob_is_remembered_outside_the_cache_and_follows_a_rename(photos, tmp_path, monkeypatch, glob):
    glob = glob.format(photos)
    assert build("F", ignore=glob).ids == build("F", ignore=glob).ids == PUBLIC
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "other-cache"))
    assert build(photos).ids == listed(photos, ()).ids == PUBLIC
    renamed = photos.rename(tmp_path / "G")
    assert build(renamed).ids == PUBLIC
    worlds.paint(photos / "trips" / "private", 1, seed=2)  # a new folder under the old name
    assert (build(photos).ids, build(renamed).ids) == (["trips/private/0000.png"], PUBLIC)
    (remembered,) = Index.ignored(renamed)
    assert (build(renamed, unignore=remembered).ids, Index.ignored(renamed)) == (ALL, [])


def test_no_link_parent_or_subfolder_brings_it_back(photos, tmp_path):
    (photos / "a-link").symlink_to(photos / "trips" / "private")
    (photos / "a.png").symlink_to(photos / "trips" / "private" / "0000.png")
    (photos / "secret").symlink_to(worlds.paint(tmp_path / ".drive", 1, seed=2))
    (photos / "b.png").symlink_to(tmp_path / ".drive" / "0000.png")
    assert list(list_photos(photos, ["trips/private", "secret"]).files) == PUBLIC
    assert list(list_photos(tmp_path).files) == [f"F/{name}" for name in PUBLIC]
    assert list(list_photos(photos / "trips").files) == []
    assert list(list_photos(photos / "trips" / "private").files) == PUBLIC[:2]  # asked for by name


@pytest.mark.parametrize(("listed_at", "prefix"), [("", "G/"), ("G/trips", None)])
def test_a_renamed_folder_is_known_from_its_parent_and_its_subfolder(photos, tmp_path, listed_at, prefix):
    list_photos(photos, "F/trips/private")
    photos.rename(tmp_path / "G")
    assert list(list_photos(tmp_path / listed_at).files) == [prefix + name for name in PUBLIC if prefix]
    assert list(list_photos(tmp_path / "G").files) == PUBLIC


def test_a_folder_that_was_away_keeps_its_globs_though_its_backup_was_searched(photos, tmp_path):
    list_photos(photos, "private")
    home, backup = home_of(photos), shutil.copytree(photos, tmp_path / "backup")
    photos.rename(tmp_path / "unplugged")
    assert list(list_photos(backup).files) == PUBLIC
    (tmp_path / "unplugged").rename(photos)
    assert (list(list_photos(photos).files), home_of(photos)) == (PUBLIC, home)


def test_a_folder_outside_is_ignored_by_its_own_path(photos, tmp_path):
    (photos / "link").symlink_to(worlds.paint(tmp_path / "drive", 1, seed=2))
    assert list(list_photos(photos, tmp_path / "drive").files) == list(list_photos(photos).files) == ALL


def test_a_new_glob_must_match_and_a_remembered_one_need_not(photos, embedded):
    with pytest.raises(VisualgebraError, match="nothing in .* matches 'privat'"):
        build(photos, ignore=["0000.png", "privat"])
    with pytest.raises(VisualgebraError, match="would leave no images"):
        build(photos, ignore="*")
    with pytest.raises(VisualgebraError, match="'private' is not ignored"):
        build(photos, unignore="private")
    assert (Index.ignored(photos), embedded) == ([], [])
    build(photos, ignore="0002.png")
    (photos / "0002.png").unlink()
    assert len(build(photos, ignore="0002.png")) == 4


def test_the_commands_remember_show_and_undo_it(photos, cli, monkeypatch):
    monkeypatch.setattr("visualgebra.workspace.backbone_choice.resolve", lambda name: worlds.regions_backbone())
    assert cli("index", "F", "--ignore", "F/trips/private").out.startswith("3 images")
    found = cli("search", "F", "width > 1", "--copy-to", "out")
    assert "ignoring /trips/private" in found.err
    assert sorted(path.name for path in Path("out").rglob("*.png")) == PUBLIC
    assert cli("search", "F", "width > 1", "--ignore", "privat").status == 2
    assert cli("index", "F", "--unignore", "F/trips/private").out.startswith("5 images")


def holds(path, secret):
    content = b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())
    return [part in content for part in (secret.embeddings.tobytes(), secret.regions.tobytes(), secret.digests[0])]


@pytest.mark.parametrize("moved_in", [False, True])
def test_a_named_or_saved_index_holds_nothing_of_an_ignored_photo(photos, tmp_path, embedded, moved_in):
    secret = build(photos, path="named").select(["0002.png" if moved_in else ALL[-1]])
    assert holds(tmp_path / "named", secret) == [True] * 3
    if moved_in:
        (photos / "0002.png").rename(photos / "trips" / "private" / "moved.png")
    build(photos, ignore="private").save("saved")
    build(photos, path="named")
    for path in (tmp_path / "named", tmp_path / "saved"):
        assert holds(path, secret) == [False] * 3
        assert not any(b"trips/private" in file.read_bytes() for file in path.iterdir())
    embedded.clear()
    assert (len(build(photos, path="named", unignore="private")), embedded) == (5, [])


def test_a_stored_index_leaves_out_what_was_ignored_after_it_was_built(photos, cli):
    whole = build(photos, path="named")
    build(photos, ignore="0001.png")
    kept, opened = ["0000.png", "0002.png", "trips/private/0000.png"], Index.open("named")
    assert opened.ids == kept
    assert opened.embeddings.tobytes() == whole.select(kept).embeddings.tobytes()
    assert opened.regions.tobytes() == whole.select(kept).regions.tobytes()
    assert opened.checksum != whole.checksum
    found = cli("search", "named", "width > 1", "--format", "csv")
    assert [line.split(",")[0] for line in found.out.splitlines()[1:]] == kept
    assert "ignoring 0001.png" in found.err
    build(photos, unignore="0001.png")
    assert Index.open("named").ids == ALL
