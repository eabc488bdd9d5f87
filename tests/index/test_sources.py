"""A photo is embedded once, wherever it goes, and its regions go with it."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import worlds
from PIL import Image

from visualgebra import Index, VisualgebraError
from visualgebra.index.loose import embed_images
from visualgebra.index.regions import pack, unpack
from visualgebra.storage import store
from visualgebra.storage.atomic import json_writer
from visualgebra.storage.checksums import file_digest

SAMPLES = Path(worlds.__file__).parent / "storage" / "samples"


def build(folder, path=None, **options):
    return Index.build(folder, backbone=worlds.regions_backbone(), path=path, device="cpu", **options)


def assert_true_to_its_files(index, regions=True):
    backbone, paths = worlds.regions_backbone(), [index.folder / name for name in index.ids]
    fresh = backbone.embedder("cpu", regions=True)(np.stack([backbone.preprocessing.read(path) for path in paths]))
    np.testing.assert_allclose(index.embeddings, fresh["embeddings"], atol=2e-3)
    assert index.digests.tolist() == [file_digest(path).encode() for path in paths]
    if regions:
        np.testing.assert_allclose(unpack(index.regions), unpack(pack(fresh["regions"])), atol=1e-4)
    else:
        assert index.regions is index.regions_checksum is None


@pytest.mark.parametrize("place", [None, "index"])
def test_moved_renamed_and_copied_photos_are_not_embedded_again(photos, tmp_path, embedded, place):
    path = place and tmp_path / place
    shutil.copy(photos / "0005.png", photos / "twin.png")
    assert len(build(photos, path)) == len(embedded) + 1
    embedded.clear()
    (photos / "trip").mkdir()
    (photos / "0001.png").rename(photos / "trip" / "moved.png")
    shutil.copy(photos / "0002.png", photos / "copy.png")
    (photos / "0003.png").rename(photos / "swap")
    (photos / "0004.png").rename(photos / "0003.png")
    (photos / "swap").rename(photos / "0004.png")
    for name in ("0003.png", "0004.png", "0006.png"):
        os.utime(photos / name, (1, 1))
    assert_true_to_its_files(build(photos, path))
    renamed = photos.rename(tmp_path / "renamed")
    assert_true_to_its_files(build(renamed, path))
    assert embedded == []


def test_a_subfolder_and_a_parent_take_what_is_there(photos, tmp_path, embedded):
    worlds.paint(photos / "inner", 3, seed=1)
    build(photos)
    worlds.paint(tmp_path / "beside", 1, seed=2)
    embedded.clear()
    assert_true_to_its_files(build(photos / "inner"))
    assert_true_to_its_files(build(tmp_path))
    assert embedded == ["beside/0000.png"]


def test_files_of_one_name_size_and_time_are_told_apart_by_content(tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        Image.new("RGB", (8, 8), colour).save(tmp_path / colour / "a.bmp")
        os.utime(tmp_path / colour / "a.bmp", (1, 1))
        assert_true_to_its_files(build(tmp_path / colour))


def test_an_index_is_not_given_up_to_another_folder_or_a_subfolder(photos, tmp_path):
    worlds.paint(photos / "most", 200, seed=3)
    old = build(photos, tmp_path / "index")
    other = worlds.paint(tmp_path / "other", 300, seed=1)
    shutil.copy2(photos / "0000.png", other)
    for folder in (other, photos / "most"):
        with pytest.raises(VisualgebraError, match="belongs to"):
            build(folder, tmp_path / "index")
    assert Index.open(tmp_path / "index").checksum == old.checksum


def test_regions_are_dropped_for_nothing_and_added_on_request(photos, tmp_path, embedded):
    full = build(photos)
    embedded.clear()
    whole = build(photos, regions=False)
    assert_true_to_its_files(whole, regions=False)
    assert (whole.fingerprint, build(photos).regions_checksum, embedded) == (
        full.fingerprint,
        full.regions_checksum,
        [],
    )
    whole.save(tmp_path / "index")
    assert build(photos, tmp_path / "index").regions is None
    assert_true_to_its_files(build(photos, tmp_path / "index", regions=True))
    assert len(list((tmp_path / "index").glob("vectors-*"))) == 1
    assert build(photos, tmp_path / "index", regions=False).regions is None
    assert_true_to_its_files(build(photos, tmp_path / "index", regions=True))
    assert embedded == []


def test_select_and_save_keep_regions_and_digests(photos, tmp_path):
    build(photos).select(["0009.png", "0002.png"]).save(tmp_path / "two")
    assert Index.open(tmp_path / "two").ids == ["0009.png", "0002.png"]
    assert_true_to_its_files(Index.open(tmp_path / "two"))
    with pytest.raises(VisualgebraError, match="regions must be"):
        Index.from_embeddings(np.ones((2, 8)), "ab", regions=np.ones((3, 49, 8)))


def test_a_build_can_be_followed_stopped_and_resumed(photos, embedded):
    seen = []

    def follow(done, total, partial):
        seen.append((done, total, partial()))
        if done >= 32:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(photos, on_progress=follow)
    assert [(done, total, len(part or ())) for done, total, part in seen] == [(0, 96, 0), (16, 96, 16), (32, 96, 32)]
    assert_true_to_its_files(seen[-1][2])
    assert_true_to_its_files(build(photos))
    assert len(embedded) == 96


def test_no_mapped_file_is_replaced(photos, tmp_path, monkeypatch):
    """Windows refuses to replace or remove a file that is mapped."""
    held = build(photos, tmp_path / "index")
    mapped = {Path(array.filename) for array in (held.embeddings, *held.row_arrays().values())}

    def refusing(act):
        def guarded(*paths, **options):
            if Path(paths[-1]) in mapped:
                raise PermissionError(13, "Access is denied")
            return act(*paths, **options)

        return guarded

    monkeypatch.setattr(os, "replace", refusing(os.replace))
    monkeypatch.setattr(os, "unlink", refusing(os.unlink))
    os.utime(photos / "0000.png", (1, 1))
    assert build(photos, tmp_path / "index").stamps[0, 1] == 10**9
    held.save(tmp_path / "index")
    worlds.paint(photos, 1, seed=1)
    assert_true_to_its_files(build(photos, tmp_path / "index"))


def test_a_damaged_index_in_the_cache_is_made_again(photos):
    for pattern in ("vectors-*", "regions-*", "index.json"):
        damaged = next(build(photos).path.glob(pattern))
        data = damaged.read_bytes()
        damaged.unlink()
        damaged.write_bytes(data[:-9] + b"\xff" * 9)
        assert_true_to_its_files(build(photos))


def test_loose_images_are_embedded_as_an_index_would(photos):
    index, backbone = build(photos).select(["0003.png", "0001.png"]), worlds.regions_backbone()
    loose = embed_images([str(photos / "0003.png"), Image.open(photos / "0001.png")], backbone)
    assert (loose.embeddings.tolist(), loose.regions.tobytes()) == (index.embeddings.tolist(), index.regions.tobytes())
    with pytest.raises(VisualgebraError, match="absent.png.*No such file"):
        embed_images([photos / "absent.png"], backbone)


def test_the_stored_sample_with_regions_still_opens():
    """It holds two images, which are red on the left and blue on the right, and green above and white below."""
    index = Index.open(SAMPLES / "v2" / "regions-index")
    colours = unpack(index.regions).reshape(2, 7, 7, -1)[..., :3] * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406)
    corners = [[[[1, 0, 0], [0, 0, 1]]] * 2, [[[0, 1, 0]] * 2, [[1, 1, 1]] * 2]]
    assert colours[:, ::6, ::6].round().tolist() == corners
    np.testing.assert_allclose(unpack(index.regions)[:, 0, :2], [[2.1693, -2.0375], [-1.704, 2.4212]], atol=1e-4)
    assert (index.ids, [len(each) for each in index.digests]) == (["across.png", "down.png"], [32, 32])


def as_released(index, path, version):
    """Writes an index as versions 1 and 2 did."""
    arrays = {"vectors": index.embeddings, **(index.row_arrays() if version == 2 else {"stamps": index.stamps})}
    files = {f"{name}.npy": lambda file, array=array: np.save(file, array) for name, array in arrays.items()}
    meta = {"fingerprint": asdict(index.fingerprint), "images": len(index), "folder": str(index.folder)}
    with pytest.MonkeyPatch.context() as patch, store.writing(path, "index"):
        patch.setitem(store.VERSIONS, "index", version)

        files["ids.json"] = json_writer(index.ids)
        store.publish(path, "index", meta | {"source": None, "skipped": {}}, files)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("cached", [False, True])
def test_an_index_of_an_earlier_release_is_taken_up_as_it_is(photos, tmp_path, embedded, version, cached):
    old = build(photos, regions=version == 2)
    place = old.path.with_name(old.path.name + "-regions") if cached else tmp_path / "index"
    as_released(old, place, version)
    shutil.rmtree(old.path)
    vectors = next(place.glob("vectors-*"))
    inode = vectors.stat().st_ino
    embedded.clear()
    worlds.paint(photos / "new", 1, seed=1)
    index = build(photos.rename(tmp_path / "renamed"), None if cached else place, regions=version == 2)
    assert_true_to_its_files(index, regions=version == 2)
    assert (embedded, (index.path / vectors.name).stat().st_ino) == (["new/0000.png"], inode)
