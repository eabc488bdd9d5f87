"""Refitting single concepts."""

import numpy as np
import pytest
import scene_world
import worlds
from sklearn.metrics import roc_auc_score

from visualgebra import Algebra, Concept, Labels, QueryError


def only(truth, name, count):
    return Labels(truth.ids, [entry for entry in truth.entries if (entry.value or entry.column) == name]).take(
        np.arange(count)
    )


def test_a_new_concept_is_learned_and_the_others_stay(world, tmp_path):
    index, frame = worlds.shoes(300, seed=3)
    base = worlds.quick(composer=None).fit(index, Labels.from_frame(frame.drop(columns="red"), **worlds.ROLES))
    answers = Labels.from_frame(frame[["image", "red"]][:80])
    base.update(index, answers, "red").save(tmp_path)
    updated, others = Algebra.load(tmp_path), ["suede", "zipper", "heels"]
    assert roc_auc_score(world.truth.truth("red"), updated.compile("red").decision_function(world.test)) > 0.9
    assert [updated.model_.leaf(Concept(name)).checksum for name in others] == [
        base.model_.leaf(Concept(name)).checksum for name in others
    ]
    assert "red" not in base.concepts_
    with pytest.raises(QueryError, match="too few examples"):
        base.update(index, answers.take(np.arange(4)), "red").compile("red")


def test_an_attribute_takes_effect_in_its_phrases_and_repeating_changes_nothing(world):
    index, frame = worlds.shoes(300, seed=4)
    wrong = Labels.from_frame(
        frame.assign(material=frame["material"].sample(frac=1, random_state=0).values), **worlds.ROLES
    )
    base, right = worlds.quick(composer=None).fit(index, wrong), Labels.from_frame(frame, **worlds.ROLES)
    once = base.update(index, right, "suede")
    boots = world.truth.truth("boots") == 1
    before, after, again = (
        each.compile("suede boots").decision_function(world.test)
        for each in (base, once, once.update(index, right, "suede"))
    )
    assert roc_auc_score(world.truth.truth("suede")[boots], before[boots]) < 0.7
    assert roc_auc_score(world.truth.truth("suede")[boots], after[boots]) > 0.85
    np.testing.assert_allclose(again, after, atol=1e-5)


def test_on_regions_an_update_finds_what_a_fit_does_and_undoing_returns_to_the_word(monkeypatch, tmp_path):
    scene_world.use_tower(monkeypatch)
    index, truth = scene_world.scenes(40, 0, tmp_path)
    words, answers = Algebra(composer=None).fit(index), only(truth, "dog", 25)
    updated = words.update(index, answers, "dog")
    plain, taught, fitted, undone = (
        each.decision_function(index, ["dog", "cat"])
        for each in (words, updated, Algebra(composer=None).fit(index, answers), updated.update(index, None, "dog"))
    )
    np.testing.assert_array_equal(taught > 0, fitted > 0)
    np.testing.assert_allclose(taught[:, 1], plain[:, 1], atol=1e-5)
    assert np.abs(taught - fitted).max() < np.abs(plain - fitted).max() / 4
    np.testing.assert_allclose(undone, plain, atol=1e-5)
    assert np.abs(taught - plain)[:, 0].max() > 0.1
