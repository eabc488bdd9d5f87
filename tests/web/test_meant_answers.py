"""Only the answers that were meant are saved, and they count until a later one contradicts them."""

import re

import pytest
from tabs import button, expect, run_query, standing, tile, vote

from visualgebra.web.pictures import key_of

WHOLE = "query: red AND NOT blue"


@pytest.mark.parametrize("nudge", [0, 5, 200])
def test_typing_on_after_a_search_answers_nothing(serve, visit, nudge):
    client = serve()
    page = visit(client)
    expect(tile(page, 0)).to_be_visible()
    page.mouse.move(100, 260)
    run_query(page, "red")
    page.mouse.move(100 + nudge, 260)
    page.keyboard.type(" and not blue")
    expect(page.locator("#query")).to_have_value("red and not blue")
    page.locator("#query").click()
    page.mouse.move(500, 300)  # out of the way
    page.keyboard.type("ny")
    expect(page.locator("#query")).to_have_value("red and not blueny")
    assert standing(client) == {}


def test_the_later_of_two_contradicting_answers_wins_until_it_is_undone(serve, visit):
    client, image = serve(), "0100.png"
    page = visit(client, f"&q=red+AND+NOT+blue&image={key_of(image)}")
    for label in ("red AND NOT blue: yes", "blue: yes"):
        vote(page.locator("#detail"), label).click()
        expect(vote(page.locator("#detail"), label)).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#toast")).to_contain_text("This replaces your earlier answer: red AND NOT blue, yes")
    assert standing(client) == standing(serve()) == {(image, "blue"): True}
    assert image not in client.ranked("red AND NOT blue")
    page.keyboard.press("u")
    expect(page.locator(".nodes .value").first).to_have_text("true")
    assert standing(client) == {(image, WHOLE): True}


@pytest.mark.parametrize(
    ("answers", "replaced"),
    [
        ([("blue", True), (WHOLE, True)], ["blue"]),
        ([(WHOLE, False), ("red", True), ("blue", False)], [WHOLE]),
        ([("query: red OR price < 3", True), ("red", False)], ["query: red OR price < 3"]),
        ([("query: red OR price > 3", True), ("red", False)], []),
        ([(WHOLE, False), ("red", True)], []),
    ],
)
def test_an_answer_replaces_just_those_that_it_contradicts(serve, answers, replaced):
    client = serve()
    reply = [client.answer("0010.png", *answer) for answer in answers][-1]
    assert [each["name"] for each in reply["replaced"]] == replaced
    assert standing(client) == {("0010.png", name): value for name, value in answers if name not in replaced}


@pytest.mark.parametrize("query", ["red AND path={}/*", "like={}/0100.png AND NOT blue"])
def test_a_renamed_folder_keeps_its_crosses_and_every_probability(serve, own_photos, query):
    (own_photos / "a").mkdir()
    for path in own_photos.glob("01*"):
        path.rename(own_photos / "a" / path.name)
    client = serve(own_photos)
    whole = client.call("read", query=query.format("a"))["parts"][0]["name"]
    crossed = [name for name in client.ranked(query.format("a")) if name.startswith("a/")][1:6]
    for name in crossed:
        client.answer(name, whole, False)
    before = client.ranked(query.format("a"))
    assert not set(crossed) & set(before)
    (own_photos / "a").rename(own_photos / "00")  # which now sorts first
    client.look_again()
    after = client.ranked(query.format("00"))
    assert {name.replace("00/", "a/"): p for name, p in after.items()} == pytest.approx(before, abs=1e-4)


def test_an_answer_about_a_word_leaves_the_fact_of_that_name_alone(words):
    image = words.truth.ids[0]
    for word in ("path", "like"):
        before = words.ranked(f"{word}={image}")
        words.answer(image, word, True)
        assert words.ranked(f"{word}={image}") == before
        assert words.ranked(f'"{word}"')[image] == 1


def test_the_teach_tab_asks_about_a_new_concept_and_not_the_words_that_found_it(serve, visit):
    client = serve()
    page = visit(client, "&q=red&concept=ripe")
    vote(tile(page, 0), "ripe: yes").click()
    expect(page.locator("#lesson")).to_contain_text("1 yes")
    page.get_by_role("link", name="Teach").click()
    expect(page.locator("#query")).to_have_value("ripe")
    for image, value in zip(client.ranked("blue"), [True, False] * 6, strict=False):
        client.answer(image, "ripe", value)
    asked = client.call("questions", query="red", concept="ripe", skipped=[])["questions"]
    assert {each["concept"]["name"] for each in asked} == {"ripe"}
    expect(page.locator(".question h2")).to_have_text("Does this show something ripe?")


def test_the_answers_view_follows_other_tabs_and_skips_nothing_and_delete_is_undone(serve, visit, drawn):
    client, names = serve(), list(drawn.truth.index)
    for name in names[:125]:
        client.answer(name, "ripe", True)
    page, tiles = visit(client, "&view=answers"), "#answers .tile"
    first = page.locator(tiles).first
    expect(first.locator("img")).to_have_attribute("alt", names[124])
    expect(first.locator(".badge")).to_contain_text(re.compile(r"\d:\d\d"))
    vote(first, "ripe: yes").click()
    expect(page.locator(".concepts span")).to_have_text("124 yes, 0 no")
    button(page, "Show more").click()
    expect(page.locator(tiles)).to_have_count(125)
    button(page, "Delete").click()
    client.answer(names[130], "ripe", False)
    button(page, "Delete the answers").click()
    expect(page.locator("#sheet .error")).to_contain_text("There are 125 answers now")
    page.keyboard.press("Escape")
    expect(first.locator("img")).to_have_attribute("alt", names[130])
    first.locator(".frame").click()
    expect(page.locator("#detail h2")).to_have_text(names[130])
    expect(vote(page.locator("#detail"), "ripe: no")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Escape")
    before = standing(client)
    button(page, "Delete").click()
    button(page, "Delete the answers").click()
    expect(page.locator("#answers")).to_contain_text("No answers yet")
    button(page, "Undo that").click()
    expect(page.locator(".concepts span")).to_have_text("124 yes, 1 no")
    assert standing(client) == before


def test_a_rename_carries_the_statements_tells_of_clashes_and_is_undone(words, visit):
    a, b, c = words.truth.ids[:3]
    given = [(a, "rex", False), (b, "zorp", True), (a, "zorp", True), (b, "rex", False)]
    given += [(c, "query: zorp AND NOT cat", False), (c, 'query: "zorp hat" OR cat', False)]
    for answer in given:
        words.answer(*answer)
    words.call("name", name="mine", query="zorp without cats", threshold=0.7)
    before, saved = standing(words), (path := words.bench.places.queries).read_text()
    page = visit(words, "&view=answers&about=zorp")
    button(page, "Rename").click()
    page.get_by_label("New name").fill("rex")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Moved 3 answers. The two disagreed about 2 photos")
    assert standing(words) == {
        (a, "rex"): True,
        (b, "rex"): False,
        (c, "query: rex AND NOT cat"): False,
        (c, 'query: "zorp hat" OR cat'): False,
    }
    assert path.read_text() == saved.replace("zorp", "rex")
    with page.expect_response(re.compile("/api/restore")):  # of the saved query, which comes after the answers
        button(page, "Undo that").click()
    expect(page.locator(".heading h2")).to_have_text("zorp")
    assert (standing(words), path.read_text()) == (before, saved)
