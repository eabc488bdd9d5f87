"""Photos as cameras, editors and network drives leave them."""

import logging
import struct
import warnings
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import tifffile
import worlds
from PIL import Image, ImageCms, ImageOps

from visualgebra import Index, VisualgebraError
from visualgebra.backbones.decoding import open_header, open_image, read_pixels, upright_size
from visualgebra.backbones.images import list_images
from visualgebra.index.ignoring import list_photos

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
    assert (pixels.shape, pixels.min(), pixels.max()) == ((139, 185, 3), 90, 90)
    with pytest.raises(VisualgebraError, match="too large: 60000×60000 is over 400,000,000"):
        seen(tmp_path, data.replace(struct.pack(">HH", 12240, 16320), struct.pack(">HH", 60000, 60000), 1))
    with pytest.raises(Image.DecompressionBombError):  # the program around us keeps Pillow's own limit
        Image.open(tmp_path / "photo.jpg")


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
    assert list(list_photos(tmp_path, globs).files) == [name for name in KEPT if name[-5] not in gone]


def test_raw_files_and_videos_are_noted(tmp_path, caplog):
    for name in ("a.CR2", "b.nef", "c.MOV", "d.txt"):
        (tmp_path / name).touch()
    with pytest.raises(VisualgebraError, match="no images.*2 RAW files and 1 video"):
        Index.build(tmp_path, backbone=worlds.tiny_backbone())
    with caplog.at_level(logging.INFO, "visualgebra"):
        Index.build(worlds.paint(tmp_path, 1), backbone=worlds.tiny_backbone())
    assert "2 RAW files and 1 video" in caplog.text


def test_the_command_takes_ignore(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("visualgebra.workspace.backbone_choice.resolve", lambda name: worlds.regions_backbone())
    photos, options = worlds.paint(tmp_path / "photos", 3), ("--index", tmp_path / "index", "--backbone", "cells")
    assert cli("index", photos, *options, "--ignore", "*0.png", "--ignore", "*2.png", "--no-regions").status == 0
    assert (Index.open(tmp_path / "index").ids, Index.open(tmp_path / "index").regions) == (["0001.png"], None)


def test_the_shared_rare_photos(shared):
    for folder in (shared / "cases" / "rare-photos").iterdir():
        assert list(list_images(folder).files) == sorted(path.name for path in folder.iterdir())
        reference = read_pixels(folder / "reference.png", (32, 24)).astype(int)
        for path in folder.iterdir():
            assert np.abs(read_pixels(path, (32, 24)) - reference).mean() < 2, path.name


PIXELS = np.asarray(NOISE)


def tiff(samples, **options):
    tifffile.imwrite(file := BytesIO(), samples, **options)
    return file.getvalue()


def size_in_header(tmp_path):
    with open_header(tmp_path / "photo.jpg") as image:
        return upright_size(image)


@pytest.mark.parametrize(("kind", "white"), [("u2", 65535), (">u2", 4095), ("f2", 1), ("f4", 1), ("f8", 255)])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "tile": (16, 16)}, {"bigtiff": True}])
def test_a_deep_tiff_looks_like_its_eight_bit_original(tmp_path, kind, white, options):
    deep = (PIXELS * (white / 255) + (0.5 if "u" in kind else 0)).astype(kind)
    turned = [(274, "H", 1, 6)]
    for expected, data in [
        (PIXELS, tiff(deep, photometric="rgb", **options)),
        (PIXELS, tiff(np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate", **options)),
        (255 - PIXELS[..., [0, 0, 0]], tiff(deep[..., 0], photometric="miniswhite", **options)),
        (np.rot90(PIXELS, -1), tiff(deep, photometric="rgb", extratags=turned, **options)),
    ]:
        np.testing.assert_allclose(seen(tmp_path, data), expected, atol=1)
        assert size_in_header(tmp_path) == expected.shape[1::-1]


def test_a_float_tiffs_highlights_and_transparency(tmp_path):
    samples = np.full((4, 8, 4), (0.2, 0.4, 0.6, 1), np.float32)
    samples[0, 0], samples[0, 1] = (7, 7, np.nan, 1), (0, 0, 0, 0)
    pixels = seen(tmp_path, tiff(samples, photometric="rgb", extrasamples=["unassalpha"]))
    assert pixels[0, :3].tolist() == [[255, 255, 0], [255, 255, 255], [51, 102, 153]]


@pytest.mark.parametrize("size", [(64, 48), (48, 48), (24, 40), (37, 11), (700, 9), (9, 9000)])
@pytest.mark.parametrize("boxes", [False, True])
def test_jpeg_xl_of_any_shape(tmp_path, size, boxes):
    pixels = np.asarray(NOISE.resize(size))
    data = imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1, usecontainer=boxes)
    np.testing.assert_array_equal(seen(tmp_path, data), pixels)
    assert size_in_header(tmp_path) == size


def test_a_jpeg_packed_as_jpeg_xl_keeps_its_turn_and_its_profile(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    exif = Image.Exif()
    exif[0x0112] = 6
    original = encoded(NOISE.resize((4, 3)).resize((64, 48)), exif=exif, icc_profile=swapped, subsampling=0)
    expected = seen(tmp_path, original)
    assert np.abs(seen(tmp_path, imagecodecs.jpegxl_encode_jpeg(original)) - expected).mean() < 1
    assert size_in_header(tmp_path) == (48, 64)


def test_a_rare_file_that_is_huge_or_cut_short_is_refused(tmp_path):
    square = (3 << 1 | 59_999 << 3 | 1 << 33 | 1 << 36).to_bytes(5, "little")
    with pytest.raises(VisualgebraError, match="too large"):
        seen(tmp_path, b"\xff\x0a" + square)
    for data in (imagecodecs.jpegxl_encode(PIXELS), tiff(PIXELS.astype("f4"), photometric="rgb")):
        with pytest.raises(VisualgebraError, match="cannot be decoded"):
            seen(tmp_path, data[: len(data) // 2])


def test_other_images_and_further_pages_are_counted(tmp_path, caplog):
    for name, data in {"a.PSD": b"", "b.svg": b"", "c.jpg_large": encoded(NOISE), "d": b"words", "e.doc": b""}.items():
        (tmp_path / name).write_bytes(data)
    with tifffile.TiffWriter(tmp_path / "scan.tif") as writer:
        for is_preview in (0, 1, 0, 0):
            writer.write(PIXELS, subfiletype=is_preview)
    with caplog.at_level(logging.INFO, "visualgebra"):
        assert Index.build(tmp_path, backbone=worlds.tiny_backbone()).ids == ["scan.tif"]
    assert "3 other images, such as a.PSD" in caplog.text
    assert "2 further pages of TIFF files, such as scan.tif" in caplog.text


def test_a_large_picture_gives_the_pixels_of_one_plain_resizing(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8))
    (picture := noise.resize((1003, 751), Image.Resampling.BICUBIC)).save(tmp_path / "a.bmp")
    gap = read_pixels(tmp_path / "a.bmp", (64, 64)) - np.asarray(
        picture.resize((64, 64), Image.Resampling.BICUBIC), int
    )
    assert np.abs(gap).mean() < 3
