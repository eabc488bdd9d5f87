"""A concept's name counts only as far as it predicts the answers."""

import numpy as np
import pytest
import scene_world
from sklearn.metrics import f1_score, roc_auc_score

from visualgebra import Algebra
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import labels_of_answers
from visualgebra.workspace.new_concept import NewConcept

MEANT = "(dog OR cat) AND NOT bus"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        scene_world.use_tower(patch)
        searched, unseen = (scene_world.scenes(150, seed, tmp_path_factory.mktemp("scenes")) for seed in (1, 2))
        yield Algebra(composer=None).fit(searched[0]), searched, unseen


def taught(start, index, name, examples):
    answers = [Answer(0, index.ids[row], name, value) for row, value in examples.items()]
    return start.update(index, labels_of_answers(answers, "answers"), name)


def test_the_same_answers_give_the_same_concept_under_a_nonsense_name_and_a_misleading_one(world, tmp_path):
    start, (index, truth), unseen = world
    values = (truth.truth(MEANT) == 1).tolist()
    examples = dict(enumerate(values[:50]))
    examples |= {row: values[row] for row in NewConcept(start, index, "bus", examples).first_questions(())}
    models = {name: taught(start, index, name, examples) for name in ("zorp", "bus")}
    zorp, bus = (model.compile(name).decision_function(unseen[0]) for name, model in models.items())
    np.testing.assert_allclose(zorp, bus, atol=1e-4)
    assert f1_score(unseen[1].truth(MEANT), zorp > 0) > 0.8
    models["bus"].save(tmp_path / "model")
    loaded = Algebra.load(tmp_path / "model").compile("bus").decision_function(unseen[0])
    np.testing.assert_allclose(loaded, bus, atol=1e-4)


def test_a_concept_whose_name_has_no_trust_counts_and_outlines_its_own_objects(tmp_path, world):
    (index, truth), (unseen, true) = (scene_world.object_scenes(120, seed, tmp_path) for seed in (1, 2))
    start, values = Algebra(composer=None).fit(index), (truth.truth("dog") == 1).tolist()
    examples = dict(enumerate(values[:60]))
    examples |= {row: values[row] for row in NewConcept(start, index, "bus", examples).first_questions(())}
    models = {name: taught(start, index, name, examples) for name in ("zorp", "bus")}
    for form in ("count({}) >= 2", "old {}", "{} left of car"):
        zorp, bus = (model.compile(form.format(name)).decision_function(unseen) for name, model in models.items())
        np.testing.assert_allclose(zorp, bus, atol=1e-3)
    several = models["bus"].compile("count(bus) >= 2").decision_function(unseen)
    assert roc_auc_score(true.truth("count(dog) >= 2"), several) > 0.8
    found = models["bus"].compile("bus").objects(unseen, min_probability=0.5)
    dogs = models["bus"].compile("dog").objects(unseen, known=true)
    assert len(found.round(2).merge(dogs.round(2), on=["id", "left", "top"])) > 0.9 * len(found) > 40


def test_answers_that_were_given_under_another_name_are_no_corrections_of_the_new_word(world):
    start, (index, truth), _ = world
    rows = np.flatnonzero(truth.truth("NOT bus") == 1)[:40].tolist()
    examples = {row: bool(truth.truth("dog")[row]) for row in rows}
    assert taught(start, index, "bus", examples).model_.corrections["bus"].trust == 0


def test_only_a_concept_that_predicts_held_out_answers_is_good_enough(world):
    start, (index, truth), _ = world
    values = (truth.truth(MEANT) == 1)[:60]
    assert NewConcept(start, index, "zorp", dict(enumerate(values[:6].tolist()))).held_out() is None
    for given, is_good in ((values, True), (np.random.default_rng(0).permutation(values), False)):
        assert NewConcept(start, index, "zorp", dict(enumerate(given.tolist()))).held_out().is_good == is_good


@pytest.mark.parametrize(("crossed", "trust"), [(slice(10, 18), 1), (slice(0, 8), 0)])
def test_a_word_outlasts_the_correction_of_its_mistakes_unless_they_are_its_surest_matches(world, crossed, trust):
    start, (index, truth), _ = world
    order = np.argsort(-start.compile("dog").decision_function(index)).tolist()
    missed = np.flatnonzero(truth.truth("bus AND NOT dog") == 1)[:8].tolist()
    examples = dict.fromkeys(order[crossed], False) | dict.fromkeys(missed, True)
    assert taught(start, index, "dog", examples).model_.corrections["dog"].trust == trust
