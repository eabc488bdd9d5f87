"""A HEIC photo is read from its thumbnail only where that shows the same."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from visualgebra.backbones.decoding import open_image, read_pixels

COLOURS = np.array([[[200, 30, 30], [30, 160, 60]], [[240, 240, 240], [20, 40, 200]]], np.uint8)
PICTURE = Image.fromarray(COLOURS).resize((256, 192), Image.Resampling.NEAREST)


def saved(path, orientation=1):
    """Write a tiled photo with a thumbnail of 128 × 96, and return how it is meant to look."""
    picture = PICTURE.copy()
    picture.getexif()[0x0112] = orientation
    options = {"tile_size": 64, "thumbnails": [128], "exif": picture.getexif().tobytes(), "quality": 80}
    pillow_heif.encode("RGB", picture.size, picture.tobytes(), path, **options)
    return ImageOps.exif_transpose(picture)


def assert_shows(path, side, wanted, longer):
    found = open_image(path, (side, side))
    assert max(found.size) == longer
    corners = [np.asarray(each.resize((16, 16)), int)[3::9, 3::9] for each in (found, wanted)]
    np.testing.assert_allclose(*corners, atol=8)


@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 7])
def test_a_thumbnail_is_used_if_it_is_large_enough(tmp_path, orientation):
    wanted = saved(path := tmp_path / "a.heic", orientation)
    assert_shows(path, 96, wanted, 128)
    assert_shows(path, 97, wanted, 256)


def test_a_thumbnail_that_is_not_turned_with_its_photo_is_passed_over(tmp_path):
    wanted = saved(path := tmp_path / "a.heic", 3)
    data = bytearray(path.read_bytes())
    start = data.index(b"ipma") - 4
    data[start + int.from_bytes(data[start : start + 4]) - 1] = 0  # the last property of the last item is its turn
    path.write_bytes(data)
    assert_shows(path, 96, wanted, 256)


def test_a_damaged_thumbnail_does_not_lose_the_photo(tmp_path):
    wanted = saved(path := tmp_path / "a.heic")
    stated = b"ispe\0\0\0\0" + (128).to_bytes(4) + (96).to_bytes(4)
    path.write_bytes(path.read_bytes().replace(stated, stated[:8] + (136).to_bytes(4) + (102).to_bytes(4)))
    assert_shows(path, 96, wanted, 256)


def test_a_large_picture_gives_the_pixels_of_one_plain_resizing(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8))
    (picture := noise.resize((1003, 751), Image.Resampling.BICUBIC)).save(tmp_path / "a.bmp")
    gap = read_pixels(tmp_path / "a.bmp", (64, 64)) - np.asarray(
        picture.resize((64, 64), Image.Resampling.BICUBIC), int
    )
    assert np.abs(gap).mean() < 3
