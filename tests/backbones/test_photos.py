"""Photos as cameras, editors and network drives leave them."""

import logging
import struct
import warnings
import zlib
from io import BytesIO

import numpy as np
import pytest
import worlds
from PIL import Image, ImageCms, ImageOps

from visualgebra import Index, VisualgebraError
from visualgebra.backbones.decoding import open_image, read_pixels
from visualgebra.backbones.images import list_images

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8))


def encoded(image, kind="JPEG", **options):
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def seen(tmp_path, data):
    (tmp_path / "photo.jpg").write_bytes(data)
    return np.asarray(open_image(tmp_path / "photo.jpg", (64, 64))).astype(int)


def test_the_shared_photos(shared):
    folder = shared / "cases" / "photos"
    names = list(list_images(folder).files)
    assert names == sorted(path.name for path in folder.iterdir() if path.is_file())
    for name in names:
        difference = read_pixels(folder / name, (32, 24)) - read_pixels(folder / "reference.png", (32, 24)).astype(int)
        assert np.abs(difference).mean() < 2, name


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_colour_profile_is_applied_and_a_damaged_one_is_not(tmp_path, kind):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    red = Image.new("RGB", (8, 8), (200, 40, 10))
    np.testing.assert_allclose(seen(tmp_path, encoded(red, kind, icc_profile=swapped))[0, 0], (10, 40, 200), atol=4)
    np.testing.assert_allclose(seen(tmp_path, encoded(red, kind, icc_profile=b"junk"))[0, 0], (200, 40, 10), atol=4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_as_pillow_turns_it(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(NOISE, kind, exif=exif)
    np.testing.assert_array_equal(seen(tmp_path, data), ImageOps.exif_transpose(Image.open(BytesIO(data))))


def test_bad_exif_data_does_not_lose_a_photo(tmp_path):
    turned = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 2, b"2")
    odd = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + turned + resolution_as_text + bytes(4)
    assert seen(tmp_path, encoded(NOISE, exif=odd)).shape == (64, 48, 3)
    for kind in ("JPEG", "PNG", "WEBP"):
        assert seen(tmp_path, encoded(NOISE, kind, exif=b"Exif\0\0no TIFF header")).shape == (48, 64, 3)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(tmp_path, options):
    data = encoded(NOISE, **options)
    np.testing.assert_array_equal(seen(tmp_path, data[:-2]), seen(tmp_path, data))
    with pytest.raises(VisualgebraError, match="cannot be decoded"):
        seen(tmp_path, data[: len(data) * 2 // 3])


def test_twelve_bits_are_not_black(tmp_path):
    grey = np.array([[0, 2048, 4095]], np.uint16)
    for kind in ("PNG", "TIFF"):
        assert seen(tmp_path, encoded(Image.fromarray(grey), kind))[0, :, 0].tolist() == [0, 128, 255]

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    header, row = struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0), b"\0" + grey.astype(">u2").tobytes()
    colour = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row)) + chunk(b"IEND", b"")
    np.testing.assert_allclose(seen(tmp_path, colour)[0, 0], (0, 128, 255), atol=9)


def test_a_200_megapixel_jpeg_is_decoded_small_and_in_silence(tmp_path):
    data = encoded(Image.new("L", (16320, 12240), 90))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pixels = seen(tmp_path, data)
    assert (pixels.shape, pixels.min(), pixels.max()) == ((1530, 2040, 3), 90, 90)
    with pytest.raises(VisualgebraError, match="too large: 60000×60000 is over 400,000,000"):
        seen(tmp_path, data.replace(struct.pack(">HH", 12240, 16320), struct.pack(">HH", 60000, 60000), 1))


KEPT = ["a.jpg", "b.PNG", "recycled/c.jpg", "trips/2024/d.jpg", "trips/[old]/e.jpg", "trips/raw/f.jpg"]


@pytest.mark.parametrize(
    ("globs", "gone"),
    [
        ([], ""),
        (["*.png"], "b"),
        (["raw"], "f"),
        (["trips/"], "def"),
        (["./trips/2024", "a.jpg"], "ad"),
        (["trips\\20??\\*"], "d"),
        (["**/raw/**"], "f"),
        (["**/a.jpg"], "a"),
        (["trips/[old]"], "e"),
    ],
)
def test_what_is_passed_over(tmp_path, globs, gone):
    bins = ["#recycle", "@Recycle", "$Recycle.Bin", "RECYCLER", "#snapshot", "@Recently-Snapshot", ".snapshots"]
    for name in [*KEPT, *(f"trips/{folder}/x.jpg" for folder in bins)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    listing = list_images(tmp_path, globs)
    assert (list(listing.files), listing.notes) == ([name for name in KEPT if name[-5] not in gone], [])


def test_raw_files_videos_and_idle_globs_are_noted(tmp_path, caplog):
    for name in ("a.CR2", "b.nef", "c.MOV", "d.txt"):
        (tmp_path / name).touch()
    with pytest.raises(VisualgebraError, match="no images.*2 RAW files and 1 video"):
        Index.build(tmp_path, backbone=worlds.tiny_backbone())
    with caplog.at_level(logging.INFO, "visualgebra"):
        Index.build(worlds.paint(tmp_path, 1), backbone=worlds.tiny_backbone(), ignore="privat")
    assert "2 RAW files and 1 video" in caplog.text
    assert "'privat'" in caplog.text


def test_the_command_takes_ignore(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("visualgebra.workspace.workspace.resolve", lambda name: worlds.regions_backbone())
    photos, options = worlds.paint(tmp_path / "photos", 3), ("--index", tmp_path / "index", "--backbone", "cells")
    assert cli("index", photos, *options, "--ignore", "*0.png", "--ignore", "*2.png", "--no-regions").status == 0
    assert (Index.open(tmp_path / "index").ids, Index.open(tmp_path / "index").regions) == (["0001.png"], None)
