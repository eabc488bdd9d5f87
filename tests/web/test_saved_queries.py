"""Saved queries and thresholds, in the page."""

import json

from tabs import button, expect, run_query, tile


def test_a_threshold_belongs_to_its_query_and_is_saved_with_it(serve, visit):
    client = serve()
    page, least = visit(client, "&q=red"), "#threshold output"
    page.locator("#slider").fill("90")
    run_query(page, "blue")
    expect(page.locator(least)).to_have_text("50%")
    run_query(page, "red")
    expect(page.locator(least)).to_have_text("90%")
    button(page, "Saved queries").click()
    page.get_by_label("Name for this query").fill("ripe or ready")
    page.keyboard.press("Enter")
    expect(page.locator(".named")).to_contain_text("from 90%")
    other = visit(serve())
    run_query(other, "ripe or ready")
    expect(other.locator(least)).to_have_text("90%")
    expect(other.locator("#count strong")).to_have_text(str(sum(p >= 0.9 for p in client.ranked("red").values())))


def test_the_nearest_pictures_follow_a_search_that_matches_nothing(serve, visit):
    client, query = serve(), "red AND path=01*"
    page = visit(client, f"&q={query}&p=1")
    expect(page.locator("#count strong")).to_have_text("0")
    expect(page.locator("#divider")).to_have_text("No picture reaches 100%. These come nearest")
    expect(tile(page, 0).locator("img")).to_have_attribute("alt", best := next(iter(client.ranked(query))))
    client.answer(best, "red", True)
    expect(page.locator("#divider")).to_have_text("The nearest under 100%")
    match, divider, near = (
        each.bounding_box()["y"] for each in (tile(page, 0), page.locator("#divider"), tile(page, 1))
    )
    assert match < divider < near


def test_a_bad_line_stops_only_itself_and_a_query_can_be_edited(serve, visit):
    client = serve()
    path = client.bench.places.queries
    path.write_text("# mine\nno colon here\nbroken: red AND\npurple: red AND blue\nworse: NOT broken\n")
    assert client.ranked("purple") == client.ranked("red AND blue")
    assert "'broken' cannot run" in client.call("search", 400, query="worse")["error"]
    page = visit(client, "&q=purple")
    button(page, "Saved queries").click()
    expect(page.locator(".named .error")).to_have_count(3)
    button(page, "Delete no colon here").click()
    expect(page.locator(".named .error")).to_have_count(2)
    button(page, "Edit broken").click()
    page.get_by_label("Query to save").fill("red AND NOT blue")
    page.keyboard.press("Enter")
    expect(page.locator(".named li")).to_have_count(3)
    expect(page.locator(".named .error")).to_have_count(0)
    assert client.ranked("worse") == client.ranked("NOT (red AND NOT blue)")
    assert path.read_text().startswith("# mine\n# threshold: 0.5\nbroken: red AND NOT blue\npurple:")


def test_a_query_grows_by_its_own_name_and_its_deletion_is_undone_and_findings_show(words, visit):
    path, page = words.bench.places.queries, visit(words)
    words.call("name", name="pets", query="dog OR cat", threshold=0.7)
    words.call("name", name="odd", query="bus AND NOT bus")
    words.call("name", name="hounds", query="dog AND NOT bus")
    button(page, "Saved queries").click()
    expect(page.locator(".finding")).to_contain_text(["It can never match.", "Its matches are also pets."])
    button(page, "Edit pets").click()
    page.get_by_label("Query to save").fill("Pets OR car")
    page.keyboard.press("Enter")
    expect(page.locator(".named")).to_contain_text("(dog OR cat) OR car")
    assert words.ranked("pets") == words.ranked("dog OR cat OR car")
    button(page, "Delete pets").click()
    expect(page.locator(".named li")).to_have_count(2)
    button(page, "Undo that").click()
    expect(page.locator(".named li")).to_have_count(3)
    assert path.read_text().endswith("# threshold: 0.7\npets: (dog OR cat) OR car\n")


def test_a_name_works_as_it_is_typed_or_is_refused_and_one_that_hides_a_word_warns(words):
    meaning, accepted = words.ranked("dog AND NOT cat"), []
    for name in ("horses and riders", "not mine", "two friends", "a (b)", "cup on table", "x > 3", "2024", "true", '"'):
        reply = words.request("/api/name", json.dumps({"name": name, "query": "dog AND NOT cat"}))
        if reply.status == 200:
            accepted.append(name)
            assert words.ranked(name) == meaning, name
            assert words.ranked(f"bus OR {name}") == words.ranked("bus OR (dog AND NOT cat)"), name
    assert "horses and riders" in accepted
    assert "taken" in words.call("name", 400, name="Horses and  riders", query="dog")["error"]
    assert "no longer be searched" in words.call("name", name="width < 20", query="dog")["warning"]
    assert "no longer be searched" in words.call("name", name="car", query="dog")["warning"]
    assert words.call("name", name="zq7", query="dog")["warning"] is None
