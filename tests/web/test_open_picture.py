"""The open picture: its rows, its boxes, its arrows and "More like this"."""

from itertools import combinations

import numpy as np
import pytest
from tabs import button, expect, name_at, run_query, standing, tile

from visualgebra.web.pictures import key_of


def picture_box(page):
    page.wait_for_function("() => document.querySelector('#detail figure')?.style.length")  # the picture has loaded
    return page.locator("#detail img").bounding_box()


def boxes_of(elements):
    """All at one moment, as the page may draw them again."""
    return elements.evaluate_all("all => all.map((each) => each.getBoundingClientRect().toJSON())")


def corners_of(name, image, truth):
    return truth.boxes.corners[(truth.box_truth(name) == 1) & (truth.boxes.rows == truth.ids.index(image))]


def test_words_need_no_labels_and_a_box_lies_where_the_thing_is(words, visit):
    page = visit(words, "&q=dog")
    tile(page, 0).press("Enter")
    expect(page.locator("#detail .labels button").first).to_have_text("dog")
    picture, box = picture_box(page), boxes_of(page.locator("#detail .box"))[0]
    drawn = [(box["x"] - picture["x"]) / picture["width"], (box["y"] - picture["y"]) / picture["height"]]
    dogs = corners_of("dog", page.locator("#detail h2").inner_text(), words.truth)
    assert ((dogs[:, :2] - 0.02 <= drawn) & (drawn <= dogs[:, 2:])).all(1).any()
    assert picture["width"] == pytest.approx(2 * picture["height"], abs=2)


def test_each_part_has_a_row_and_no_label_covers_another(words, visit):
    image = words.truth.ids[int(np.argmax(words.truth.truth("red car")))]
    page = visit(words, f"&q=red+car+AND+NOT+boat&image={key_of(image)}")
    rows = ["AND", "red car", "if it shows car", "car", "NOT", "boat", "red"]
    expect(page.locator(".nodes .name")).to_have_text(rows)
    expect(page.locator(".nodes .vote.yes")).to_have_count(5)
    expect(page.locator(".nodes .value")).to_have_count(7)
    page.goto(words.address + f"&q=red+car+OR+car&image={key_of(image)}")
    expect(page.locator("#detail .labels button").nth(1)).to_be_visible()
    picture_box(page)
    labels = boxes_of(page.locator("#detail .labels button"))
    assert len(labels) >= 2
    for a, b in combinations(labels, 2):
        apart = (
            max(a[at], b[at]) >= min(a[at] + a[size], b[at] + b[size]) for at, size in [("x", "width"), ("y", "height")]
        )
        assert any(apart)


@pytest.mark.parametrize(
    ("query", "rows", "nouns"),
    [
        ("count(dogs) >= 2", ["if it shows dogs", "dogs"], ["dog"]),
        ("car left of bus", ["if it shows car and bus", "car", "bus"], ["car", "bus"]),
    ],
)
def test_a_count_or_a_relation_has_a_value_and_boxes_on_its_objects(words, visit, query, rows, nouns):
    image = words.truth.ids[int(np.nanargmax(words.truth.truth(query)))]
    page = visit(words, f"&q={query}&image={key_of(image)}")
    expect(page.locator(".nodes .name")).to_have_text([query, *rows])
    expect(page.locator(".nodes .value")).to_have_count(1 + len(rows))
    picture, corners = picture_box(page), np.vstack([corners_of(noun, image, words.truth) for noun in nouns])
    boxes = boxes_of(page.locator("#detail .box"))
    assert len(boxes) >= len(nouns)
    for box in boxes:
        corner = [(box["x"] - picture["x"]) / picture["width"], (box["y"] - picture["y"]) / picture["height"]]
        assert ((corners[:, :2] - 0.02 <= corner) & (corner <= corners[:, 2:])).all(1).any()


def test_the_tiles_outline_a_detectors_objects_and_a_no_about_one_lowers_the_count(serve, visit, tmp_path):
    rows = ["image,label,score,xmin,ymin,xmax,ymax", "0100.png,kite,0.9,0,0,0.5,1", "0100.png,kite,0.8,0.5,0,0.75,0.5"]
    (path := tmp_path / "found.csv").write_text("\n".join(rows))
    client = serve(detections=path)
    page = visit(client, "&q=count(kite)>=2")
    expect(page.locator("#count strong")).to_have_text("1")
    button(page, "Boxes").click()
    expect(tile(page, 0).locator(".box")).to_have_count(2)
    frame, box = (each.bounding_box() for each in (tile(page, 0), tile(page, 0).locator(".box").last))
    assert (box["x"] - frame["x"], box["width"]) == pytest.approx((frame["width"] / 2, frame["width"] / 4), abs=1)
    tile(page, 0).press("Enter")
    page.locator("#detail .labels button").first.click()
    button(page, "No, only the other one").click()
    expect(page.locator(".nodes .value").first).to_have_text("false")
    assert standing(client) == {("0100.png", "query: count(kite) >= 2"): False}


def test_a_click_beside_a_tiles_buttons_opens_the_picture(words, visit):
    page = visit(words, "&q=dog AND NOT car")
    tile(page, 0).hover()
    name = tile(page, 0).locator(".row span").first.bounding_box()
    page.mouse.click(name["x"] + 5, name["y"] + 5)
    expect(page.locator("#detail h2")).to_have_text(name_at(page, 0))


def test_the_arrows_work_after_a_reload_and_back_leaves_the_search_in_one_step(serve, visit):
    page = visit(serve(), "&q=blue")
    run_query(page, "red")
    names = [name_at(page, position) for position in range(3)]
    tile(page, 0).locator(".frame").click(position={"x": 90, "y": 40})
    page.reload()
    expect(page.locator("#detail h2")).to_have_text(names[0])
    for name in names[1:]:
        page.keyboard.press("ArrowRight")
        expect(page.locator("#detail h2")).to_have_text(name)
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "image=" not in url)
    page.go_back()
    expect(page.locator("#query")).to_have_value("blue")


def test_more_like_one_object_leaves_its_neighbour_out(words, visit):
    truth = words.truth
    image = truth.ids[int(np.argmax(truth.truth("dog AND car")))]
    page = visit(words, f"&image={key_of(image)}")
    picture, (left, top, right, bottom) = (
        picture_box(page),
        corners_of("dog", image, truth)[0].clip(0.01, 0.99).tolist(),
    )
    page.mouse.move(picture["x"] + left * picture["width"], picture["y"] + top * picture["height"])
    page.mouse.down()
    page.mouse.move(picture["x"] + right * picture["width"], picture["y"] + bottom * picture["height"])
    page.mouse.up()
    button(page, "More like this object").click()
    expect(page.locator("#detail")).to_be_hidden()
    best = list(words.ranked(page.locator("#query").input_value() + " AND NOT car"))[:5]
    assert truth.select(best).truth("dog AND NOT car").all()
