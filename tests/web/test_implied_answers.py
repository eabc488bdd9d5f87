"""An answer settles all that follows from it, also through kinds and through objects."""

import pytest
import scene_world


@pytest.fixture
def client(serve_scenes):
    return serve_scenes(scene_world.object_scenes, 20)


FOLLOWING = [
    ("query: count(dog) = 2", True, {"count(dog OR cat) = 1": 0, "count(animal) >= 2": 1, "count(object) >= 2": 1}),
    ("query: red car", True, {"red vehicle": 1, "red object": 1, "vehicle AND NOT dog[area > 0]": None}),
    ("query: dog[area > 0.02]", False, {"dog[area > 0.025]": 0, "dog[area > 0.01]": None}),
    ("animal", False, {"dog": 0, "red dog": 0, "car": None}),
]


def test_an_answer_settles_what_it_implies_and_no_more(client):
    for image, (name, value, expected) in zip(client.truth.ids, FOLLOWING, strict=False):
        client.answer(image, name, value)
        chances = {query: client.ranked(query).get(image, 0) for query in expected}
        assert {query: chance if chance in (0, 1) else None for query, chance in chances.items()} == expected


def test_an_answered_broad_word_keeps_its_kinds_and_the_later_answer_wins(client):
    image = client.truth.ids[0]
    client.answer(image, "dog", True)
    assert [each["label"] for each in client.answer(image, "animal", False)["replaced"]] == ["dog"]
    assert client.ranked("dog AND NOT animal") == {}


def test_an_object_that_is_known_to_be_there_is_somewhere(client):
    image = client.truth.ids[int(client.truth.truth("NOT dog").argmax())]
    client.answer(image, "dog", True)
    assert client.ranked("dog[x < 0.5]")[image] + client.ranked("dog[x >= 0.5]")[image] > 0.99


def test_a_plural_in_a_statement_teaches_as_the_singular_does(client):
    first, second, third = client.truth.ids[:3]
    client.answer(first, "dog", True)
    client.answer(second, "dog", False)
    taught = []
    for name in ("query: count(dog) = 2", "query: count(dogs) = 2"):
        client.answer(third, name, True)
        taught.append(client.ranked("dog"))
        client.answer(third, name, None)
    assert taught[1] == pytest.approx(taught[0], abs=1e-5)


def test_answers_win_over_a_detector(client, serve, tmp_path):
    missed, wrong = client.truth.ids[:2]
    (tmp_path / "found.csv").write_text(f"image,class,score,xmin,ymin,xmax,ymax\n{wrong},dog,0.75,0,0,0.5,0.5\n")
    client = serve(tmp_path / "index", None, backbone=None, images=tmp_path, detections=tmp_path / "found.csv")
    client.answer(missed, "dog", True)
    client.answer(wrong, "animal", False)
    assert client.ranked("dog") == client.ranked("count(dog) = 1") == {missed: 1}
    assert wrong not in client.ranked("animal")
