"""A renamed concept scores as it did, in the app, the commands and Python."""

import io

import numpy as np
import pandas as pd
import pytest
import scene_world

from visualgebra import Algebra, Index, Labels

FORMS = ("{}", "old {}", "count({}) >= 2", "{} left of car", "{} AND NOT car")


def scores(client, name):
    return pd.DataFrame({form: client.ranked(form.format(name)) for form in FORMS}).fillna(0).sort_index()


@pytest.mark.parametrize(("old", "count", "new"), [("dog", 3, "rex"), ("zorp", 40, "bus"), ("dog", 40, "cat")])
def test_a_rename_leaves_every_score_as_it_was(serve_scenes, cli, tmp_path, old, count, new):
    client = serve_scenes(scene_world.object_scenes, 60)
    ids, values, untaught = client.truth.ids, client.truth.truth("dog") == 1, client.ranked(old)
    for image, value in zip(ids[:count], values.tolist(), strict=False):
        client.answer(image, old, value)
    client.answer(ids[50], f"query: {old} AND NOT car", False)
    client.answer(ids[51], old, False, box=[0, 0, 0.17, 0.17])
    before, path, index = scores(client, old), client.bench.log.path, Index.open(tmp_path / "index")
    fitted = Algebra(composer=None).fit(index, Labels.read(path)).compile(old).decision_function(index)
    for source, target in ((old, "draft"), ("draft", new)):
        change = client.call("rename_concept", concept=source, name=target)["change"]
        pd.testing.assert_frame_equal(scores(client, target), before, atol=1e-5)
    assert client.ranked(old) == untaught

    printed = cli("search", tmp_path / "index", new, "--labels", path, "-k", 60, "--format", "csv").out
    found = pd.read_csv(io.StringIO(printed)).set_index("id")["probability"]
    np.testing.assert_allclose(found, before["{}"][found.index], atol=1e-3)
    Algebra(composer=None).fit(index, Labels.read(path)).save(tmp_path / "model")
    np.testing.assert_allclose(
        Algebra.load(tmp_path / "model").compile(new).decision_function(index), fitted, atol=1e-3
    )

    client.call("undo_change", change=change)
    pd.testing.assert_frame_equal(scores(client, "draft"), before, atol=1e-5)


def test_the_first_name_lasts_as_long_as_any_answer_and_does_not_pass_to_a_taught_concept(words):
    a, b, c = words.truth.ids[:3]
    untaught = words.ranked("rex")

    def started_as():
        return {each["name"]: each["started_as"] for each in words.call("answered")["concepts"]}

    words.answer(a, "dog", True)
    words.call("rename_concept", concept="dog", name="rex")
    words.answer(b, "rex", True)
    words.answer(a, "rex", None)
    assert started_as() == {"rex": "dog"}
    row = words.answer(b, "rex", None)["row"]
    assert words.ranked("rex") == untaught
    words.answer(b, "rex", True, replaces=row)
    assert started_as() == {"rex": "dog"}
    words.answer(c, "cat", True)
    words.call("rename_concept", concept="rex", name="cat")
    assert started_as() == {"cat": ""}


def test_a_rename_reaches_everyday_english_and_keeps_the_kinds(serve_scenes):
    client = serve_scenes(scene_world.object_scenes, 30)
    client.answer(client.truth.ids[0], "dog", True)
    client.answer(client.truth.ids[1], "query: count(dog) = 2", True)
    for name, query in {"pair": "two dogs", "recent": "two dogs last week", "wheels": "car"}.items():
        client.call("name", name=name, query=query)
    before, done = client.ranked("pair"), client.call("rename_concept", concept="dog", name="rex")
    assert ([each["name"] for each in done["rewritten"]], done["used_by"]) == (["pair"], ["recent"])
    assert client.ranked("pair") == pytest.approx(before, abs=1e-5)
    assert client.ranked("rex AND NOT animal") == {}
    assert client.ranked("animal")[client.truth.ids[0]] == client.ranked("count(animal) > 1")[client.truth.ids[1]] == 1


def test_a_renamed_class_is_still_the_detectors(serve_scenes, serve, tmp_path):
    ids = serve_scenes(scene_world.object_scenes, 10).truth.ids
    (tmp_path / "found.csv").write_text(f"image,class,score,xmin,ymin,xmax,ymax\n{ids[1]},dog,0.75,0,0,0.5,0.5\n")
    client = serve(tmp_path / "index", None, backbone=None, images=tmp_path, detections=tmp_path / "found.csv")
    client.answer(ids[0], "dog", True)
    client.call("rename_concept", concept="dog", name="rex")
    assert client.ranked("rex") == pytest.approx({ids[0]: 1, ids[1]: 0.75})
