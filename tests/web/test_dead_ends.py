"""A search that finds nothing says why, marks its mistake, and offers only what runs."""

import re

import pytest
from tabs import button, expect, run_query, tile


def test_a_date_among_undated_photos_says_so_and_offers_the_rest(words, visit):
    page = visit(words, "&q=dog+2023")
    expect(page.locator("#empty")).to_contain_text("60 images were left out for lack of a date")
    expect(page.locator("#reading .alternative")).to_have_text(["dog"])
    button(page, "Search for dog").click()
    expect(tile(page, 0)).to_be_visible()


def test_a_count_that_is_too_large_offers_one_that_runs(words, visit):
    page = visit(words, "&q=six+dogs+without+cats")
    page.locator("#empty .offer").click()
    expect(page.locator("#count")).to_contain_text("matches")
    expect(page.locator("#query")).to_have_value(re.compile(r"count\(dog\) >= \d AND NOT cats"))


def test_an_example_matches_its_nearest_photos_and_shows_as_a_thumbnail(serve, visit):
    client = serve()
    page = visit(client, "&q=like%3D0100.png@0:0:50:100+AND+NOT+blue+AND+NOT+red")
    expect(page.locator("#count")).to_contain_text("matches")
    assert int(page.locator("#count strong").inner_text()) >= 12
    for place in ("#query-marks", "#reading"):
        expect(page.locator(f"{place} .thumbnail img")).to_have_attribute("alt", "0100.png")
        expect(page.locator(place)).not_to_contain_text("@")


def test_every_error_has_a_mark_and_the_reading_follows_a_bracket(words, visit):
    page = visit(words)
    for query, marked in (("dog AND taken >= banana", "banana"), ("count(dog) >", "count(dog) >")):
        page.locator("#query").fill(query)
        expect(page.locator("#query-marks mark")).to_have_text(marked)
    run_query(page, "dog AND like=no.jpg")
    expect(page.locator("#query-marks mark")).to_have_text("like=no.jpg")
    page.locator("#query").fill("bus AND (dog OR cat)")
    expect(page.locator("#reading .concept")).to_have_text(["bus", "dog", "cat"])
    for typed, completed in (("dog wi", "dog with "), ("dog without peo", "dog without people ")):
        page.locator("#query").fill(typed)
        page.keyboard.press("Tab")
        expect(page.locator("#query")).to_have_value(completed)


def test_detections_answer_their_classes_and_teach_asks_about_the_rest(serve, tmp_path):
    (path := tmp_path / "found.csv").write_text("image,label,score,xmin,ymin,xmax,ymax\n0100.png,kite,0.9,0,0,0.5,1\n")
    client = serve(detections=path)
    assert client.ranked("kite") == {"0100.png": pytest.approx(0.9)}
    assert [each["text"] for each in client.call("read", query="kite")["pieces"]] == ["kite"]
    assert {"text": "kite", "kind": "detected"} in client.call("status")["concepts"]
    assert "do not learn" in client.call("questions", 400, query="kite", concept="", skipped=[])["error"]
    asked = client.call("questions", query="kite OR red", concept="", skipped=[])["questions"]
    assert {each["concept"]["name"] for each in asked} == {"red"}
