"""Conditions on the backbone's objects, in made-up scenes whose boxes give the truth."""

import numpy as np
import pytest
import torch
from scene_world import scenes, use_tower
from sklearn.metrics import roc_auc_score

from visualgebra import Algebra, QueryError
from visualgebra.index.regions import unpack
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import labels_of_answers


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_tower(patch)
        index, truth = scenes(150, 0, tmp_path_factory.mktemp("scenes"))
        yield Algebra(composer=None).fit(index), index, truth


@pytest.mark.parametrize(
    "query",
    [
        "dog[x > 0.5]",
        "red car[y < 0.5 AND NOT x < 0.5]",
        "cat[red XOR x < 0.5]",
        "dog[NOT right of (cat OR bus)]",
        "bus[y < 0.5] left of car",
    ],
)
def test_a_condition_finds_what_the_boxes_show(fitted, query):
    algebra, index, truth = fitted
    wanted = truth.truth(query, index)
    assert roc_auc_score(wanted, algebra.compile(query).decision_function(index)) > 0.9


def test_a_count_of_either_is_as_good_as_the_counts_of_each(fitted):
    algebra, index, truth = fitted
    queries = ["count(dog OR cat) >= 2", "count(dog) >= 2 OR count(cat) >= 2 OR dog AND cat"]
    either, each = (
        roc_auc_score(truth.truth(queries[0], index), s) for s in algebra.decision_function(index, queries).T
    )
    assert either > max(0.8, each - 0.02)


def test_equivalent_queries_score_alike(fitted):
    algebra, index, _ = fitted

    def chances(query):
        return algebra.compile(query).predict_proba(index)[:, 1]

    for query, same in [
        ("dog[red]", "red dog"),
        ("dog[x > 0.7] AND dog[x > 0.2]", "dog[x > 0.7]"),
        ("dog[near (cat OR car)] AND (cat OR car)", "dog[near (cat OR car)]"),
        ("dog[x > 0.5] OR dog[x <= 0.5] OR dog", "dog"),
    ]:
        np.testing.assert_allclose(chances(query), chances(same), atol=1e-6)
    assert not chances("dog[area > 0.2] AND NOT dog[area > 0.1]").any()
    assert not chances("count(car) = 1 AND red car AND (NOT red) car").any()
    assert (chances("dog[x > 0.7]") <= chances("dog[x > 0.2]") + 1e-6).all()


def test_a_condition_has_objects_and_a_module(fitted):
    algebra, index, _ = fitted
    classifier = algebra.compile("dog[x > 0.5 AND NOT near cat]")
    objects = classifier.objects(index, min_probability=0.1)
    assert len(objects) > 10 and (objects["left"] + objects["right"] > 1).all()
    module = classifier.to_module("embeddings", regions=True)
    logits = module(torch.tensor(index.embeddings[:]).float(), torch.tensor(unpack(index.regions[:])))
    np.testing.assert_allclose(logits, classifier.decision_function(index), atol=0.05)


@pytest.mark.parametrize("query", ["dog[x > 0.5]", "count(dog OR cat) >= 2"])
def test_an_answer_about_one_wins_on_its_photo_and_moves_the_score(fitted, query):
    algebra, index, _ = fitted
    before = algebra.compile(query).search(index, k=6)
    answers = labels_of_answers([Answer(0, image, f"query:{query}", False) for image in before.ids], "answers.csv")
    after = algebra.update(index, answers, [f"query:{query}"]).compile(query)
    assert not set(after.search(index, known=answers).ids) & set(before.ids)
    assert after.predict_proba(index.select(before.ids))[:, 1].mean() < before.probabilities.mean()


def test_what_the_backbone_cannot_answer_is_refused(fitted, world):
    with pytest.raises(QueryError, match="only a detector's boxes have a score"):
        fitted[0].compile("dog[score > 0.5]")
    with pytest.raises(QueryError, match=r"boots\[area > 0.5\] needs boxes"):
        world.algebra.compile("boots[area > 0.5]")
