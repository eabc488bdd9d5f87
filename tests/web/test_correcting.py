"""Correcting a search on the page makes it better."""

import pytest
import scene_world
from tabs import expect, standing, vote

from visualgebra.web.pictures import key_of


@pytest.fixture
def misled(serve_scenes):
    return serve_scenes(scene_world.misleading_scenes, 120)


def matches(client, query):
    """The right matches and the wrong ones, the likeliest first."""
    truth = dict(zip(client.truth.ids, client.truth.truth(query), strict=True))
    found = [name for name, chance in client.ranked(query).items() if chance >= 0.5]
    return [name for name in found if truth[name]], [name for name in found if not truth[name]]


def test_crosses_remove_other_wrong_matches_and_no_right_one(misled, visit):
    right, wrong = matches(misled, "dog")
    page = visit(misled, "&q=dog", viewport={"width": 2000, "height": 2400})
    expect(page.locator("#count strong")).to_have_text(str(len(right) + len(wrong)))
    for name in wrong[:5]:
        crossed = page.locator(".tile", has=page.get_by_alt_text(name, exact=True))
        crossed.hover()
        page.keyboard.press("n")
        expect(crossed.locator(".badge")).to_have_text("0%")
    right_after, wrong_after = matches(misled, "dog")
    assert set(right_after) >= set(right)
    assert len(wrong_after) < (len(wrong) - 5) / 2
    expect(page.locator("#count strong")).to_have_text(str(len(right_after) + len(wrong_after)))


def test_a_phrase_is_answered_itself_and_its_words_prove_nothing_of_it(misled, visit):
    truth = misled.truth
    image = truth.ids[int(truth.truth("red AND car AND NOT red car AND NOT blue car").argmax())]
    before = misled.ranked("red car")
    page = visit(misled, f"&q=red+car&image={key_of(image)}")
    values = page.locator(".nodes .value")
    for word in ("red", "car"):
        vote(page.locator("#detail"), f"{word}: yes").click()
        expect(vote(page.locator("#detail"), f"{word}: yes")).to_have_attribute("aria-pressed", "true")
    expect(values.filter(has_text="true")).to_have_count(2)
    expect(values.first).to_contain_text("%")
    assert misled.ranked("red car")[image] < 0.5
    vote(page.locator("#detail"), "red car: no").click()
    expect(values.first).to_have_text("false")
    assert standing(misled) == {(image, "red"): True, (image, "car"): True, (image, "query: red car"): False}
    assert set(misled.ranked("red car")) == set(before) - {image}


@pytest.mark.parametrize(
    ("query", "value"), [("count(bus) >= 2", True), ("car left of bus", True), ("bus AND NOT car", False)]
)
def test_a_count_a_relation_or_a_whole_query_is_answered_and_teaches_the_other_photos(misled, visit, query, value):
    before = misled.ranked(query)
    image = next(name for name, chance in before.items() if (chance < 0.5) == value)  # the model expects the other
    page = visit(misled, f"&q={query}&image={key_of(image)}")
    vote(page.locator("#detail"), f"{query}: {'yes' if value else 'no'}").click()
    expect(page.locator(".nodes .value").first).to_have_text(str(value).lower())
    assert standing(misled) == {(image, f"query: {query}"): value}
    after = misled.ranked(query)
    assert after.pop(image, 0) == value
    assert max(abs(after[name] - before[name]) for name in after) > 0.02
