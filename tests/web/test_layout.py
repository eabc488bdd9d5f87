"""The photos come first: each keeps its shape, and on a phone they get the screen."""

from itertools import cycle, groupby

import pytest
from PIL import Image
from tabs import expect, name_at, tile

SIZES = [(32, 16), (16, 24), (24, 18), (16, 16), (18, 32)]


def test_tiles_keep_their_shapes_in_full_rows_and_a_phone_gives_them_its_screen(serve, visit, own_photos):
    shapes = {}
    for path, size in zip(sorted(own_photos.iterdir()), cycle(SIZES)):
        Image.open(path).resize(size).save(path)
        shapes[path.name] = size[0] / size[1]
    page = visit(serve(own_photos), "&q=red", viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    expect(tile(page, 11).locator("img")).to_be_attached()
    boxes, grid = [tile(page, at).bounding_box() for at in range(12)], page.locator("#grid").bounding_box()
    for at, box in enumerate(boxes):
        assert box["width"] / box["height"] == pytest.approx(shapes[name_at(page, at)], rel=0.02)
    for row in [list(row) for _, row in groupby(boxes, lambda box: box["y"])][:-1]:
        assert row[-1]["x"] + row[-1]["width"] - row[0]["x"] == pytest.approx(grid["width"], abs=1)
    page.locator("#scroller").evaluate("(scroller) => scroller.scrollBy(0, 500)")
    expect(page.locator("nav")).to_be_hidden()
    assert page.locator("#scroller").bounding_box()["height"] >= 0.8 * 700
    page.locator("#scroller").evaluate("(scroller) => scroller.scrollBy(0, -100)")
    expect(page.locator("nav")).to_be_visible()
