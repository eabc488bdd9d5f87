"""Answers for one object: they store its box, and move the boxes and the counts."""

import numpy as np
import pandas as pd
import pytest
import scene_world
from tabs import button, expect, standing

from visualgebra import Algebra, DataError, Labels
from visualgebra.web.pictures import key_of

TWO = "count(dog) >= 2"


@pytest.fixture
def client(serve_scenes):
    return serve_scenes(scene_world.object_scenes, 80)


def photo_with(client, query):
    return client.truth.ids[int(np.argmax(client.truth.truth(query)))]


def boxes_in(client, image, query="dog"):
    return [each["box"] for each in client.call("objects", query=query, keys=[key_of(image)])[key_of(image)]]


def test_a_no_takes_one_box_away_and_lowers_the_count_until_it_is_taken_back(client, visit):
    image, before = photo_with(client, "count(dog) = 2"), client.ranked(TWO)
    first, second = boxes_in(client, image)
    page = visit(client, f"&q={TWO}&image={key_of(image)}")
    page.locator("#detail .labels button").first.click()
    page.keyboard.press("n")
    expect(page.locator("#detail .box.denied")).to_have_count(1)
    assert pd.read_csv(client.bench.log.path)[["concept", "value"]].values.tolist() == [["dog", 0]]
    after = client.ranked(TWO)
    assert before[image] > 0.5 > after[image]
    assert np.mean([abs(after[name] - before[name]) for name in before if name != image]) < 0.02
    assert boxes_in(client, image) == [second]
    assert 0.5 < client.ranked("dog")[image] < 1
    page.keyboard.press("u")
    expect(page.locator("#detail .box.denied")).to_have_count(0)
    assert (client.ranked(TWO), boxes_in(client, image)) == (before, [first, second])


def test_a_box_drawn_round_a_missed_object_is_listed_and_a_later_no_replaces_it(client, visit):
    image = photo_with(client, "NOT dog")
    page = visit(client, f"&q=dog&image={key_of(image)}")
    page.wait_for_function("() => document.querySelector('#detail figure')?.style.length")
    picture = page.locator("#detail img").bounding_box()
    page.mouse.move(picture["x"] + picture["width"] / 6, picture["y"] + picture["height"] / 6)
    page.mouse.down()
    page.mouse.move(picture["x"] + picture["width"] / 3, picture["y"] + picture["height"] / 3)
    page.mouse.up()
    button(page, "Mark it as dog").click()
    expect(page.locator("#detail .labels button")).to_have_text(["✓ dog"])
    assert client.ranked("dog")[image] == 1
    page.goto(client.address + "&view=answers")
    expect(page.locator(".concepts strong")).to_have_text(["dog"])
    expect(page.locator(".listed .box")).to_have_count(1)
    page.locator(".listed button.frame").click()
    expect(page.locator(".nodes .value")).to_have_text(["true"])
    expect(page.locator(".nodes .name")).to_have_text(["dog"])
    assert [each["label"] for each in client.answer(image, "dog", False)["replaced"]] == ["dog in one box"]
    assert client.call("remove_answers", concept="dog")["size"] == 1
    assert standing(client) == {}


@pytest.mark.parametrize("thing", ["dog", "old dog"])
def test_the_file_teaches_the_same_object_in_python_once_the_photos_are_embedded_again(client, thing, tmp_path):
    image, name = next(iter(client.ranked(thing))), thing if thing == "dog" else f"query: {thing}"
    box = boxes_in(client, image, thing)[0]
    client.answer(image, name, False, box=box)
    index, path = scene_world.object_scenes(80, 0, tmp_path, shift=0.02)[0], client.bench.log.path
    pd.read_csv(path).iloc[:, ::-1].to_csv(tmp_path / "saved.csv", sep=";", encoding="utf-16", index=False)
    start, labels = Algebra(composer=None).fit(index), Labels.read(tmp_path / "saved.csv")
    start.update(index, labels, name).save(tmp_path / "model")

    def chance(algebra):
        found = algebra.compile(thing).objects(index.select([image]), min_probability=0)
        return found["probability"][np.abs(found[["left", "top"]] - box[:2]).max(axis=1) < 0.05].item()

    assert chance(start) > 0.4
    assert chance(Algebra.load(tmp_path / "model")) < 0.15
    assert chance(Algebra(composer=None).fit(index, labels)) < 0.15


def test_a_yes_for_one_object_overrules_the_label_of_its_photo(serve, drawn):
    client, image = serve(), drawn.truth["red"][:50].idxmin()
    client.answer(image, "red", True, box=[0, 0, 0.5, 0.5])
    assert client.ranked("red")[image] == 1
    assert Labels.read([drawn.labels, client.bench.log.path]).select([image]).truth("red") == 1


def test_a_bad_box_is_refused(client, tmp_path):
    image = client.truth.ids[0]
    for box in ([0.5, 0, 0.5001, 1], [0, 0, 1, 2], [0, 0, 1]):
        client.answer(image, "dog", True, box=box, expect=422)
    client.answer(image, "query:@0.900 0.000 0.100 9.000@dog", True, expect=400)
    assert standing(client) == {}
    (tmp_path / "typed.csv").write_text("id,concept,value,asked,object_box\na.jpg,dog,1,,10 20 30 40\n")
    with pytest.raises(DataError, match="line 2: the box '10 20 30 40' is not left, top"):
        Labels.read(tmp_path / "typed.csv")


def test_a_photo_has_its_boxes_though_only_others_are_labelled(client, serve, tmp_path, visit):
    image = photo_with(client, "count(dog) = 2")
    labelled = serve(tmp_path / "index", client.truth.select(sorted({*client.truth.ids} - {image})), backbone=None)
    assert sorted(boxes_in(labelled, image)) == sorted(boxes_in(client, image)) != []
    expect(visit(labelled, f"&q=dog&image={key_of(image)}").locator("#detail .labels button")).to_have_count(2)


def test_a_label_under_an_arrow_can_be_clicked(client, visit):
    image = photo_with(client, "NOT dog")
    client.answer(image, "dog", True, box=[0, 0.48, 0.3, 0.9])
    page = visit(client, f"&q=dog&image={key_of(image)}")
    page.wait_for_function("() => document.querySelector('#detail figure')?.style.length")
    page.locator("#detail .labels button").click(timeout=5000)
    expect(button(page, "More like this object")).to_be_visible()


def test_a_no_for_the_only_object_lowers_its_noun_and_leaves_the_other_photos(client):
    image, before = photo_with(client, "count(dog) = 1"), client.ranked("dog")
    client.answer(image, "dog", False, box=boxes_in(client, image)[0])
    after = client.ranked("dog")
    assert before[image] > 0.5 > 0.25 > after[image] >= client.ranked("count(dog) = 1")[image]
    assert max(abs(after[name] - before[name]) for name in before if name != image) < 0.02
