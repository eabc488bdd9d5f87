"""The composition module and the operators, called by hand."""

import numpy as np
import pytest
import torch
import worlds
from sklearn.metrics import roc_auc_score

from visualgebra import Composer, Labels, Operators, QueryError, VisualgebraError


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("words") / "glove.txt"
    vectors = {word: rng.normal(size=12) for word in worlds.OBJECTS}
    vectors["wellingtons"] = vectors["boots"] + rng.normal(0, 0.2, 12)
    path.write_text("".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in vectors.items()))
    return path


@pytest.fixture(scope="module")
def shoes():
    return worlds.shoes(400, seed=0)


@pytest.fixture(scope="module")
def algebra(shoes, words):
    settings = {"composer": Composer(steps=30, calibrate=False), "operators": Operators(word_vectors=words, steps=100)}
    return worlds.quick(**settings).fit(shoes[0], Labels.from_frame(shoes[1], **worlds.ROLES))


def vector(algebra, query):
    plane = algebra.compile(query, method="neural")
    return np.append(plane.coef_, plane.intercept_)


def test_two_vectors_compose_as_a_query_does(algebra):
    module = algebra.composition_module
    red, zipper, buckle = (vector(algebra, name) for name in ("red", "zipper", "buckle"))
    np.testing.assert_allclose(module(red, -zipper), vector(algebra, "red AND NOT zipper"), atol=1e-3)
    either = [vector(algebra, f"red OR {name}") for name in ("zipper", "buckle")]
    np.testing.assert_allclose(-module(-red, -np.stack([zipper, buckle])), either, atol=1e-3)
    with pytest.raises(VisualgebraError, match=r"24 weights and then a bias.*\(24,\)"):
        module(red[:-1], zipper)


def test_the_modules_are_differentiable_copies(algebra):
    before = algebra.compile("red AND suede boots", method="neural").coef_
    module, suede = algebra.composition_module, algebra.operator("suede")
    u = torch.tensor(vector(algebra, "red"), requires_grad=True)
    module(u, vector(algebra, "zipper")).sum().backward()
    assert u.grad.any()
    for weights in (*module.parameters(), *suede.parameters(), suede.object("boots")):
        weights.zero_()
    assert algebra.operator("suede").object("boots").any()
    np.testing.assert_array_equal(algebra.compile("red AND suede boots", method="neural").coef_, before)


@pytest.mark.parametrize("target", ["boot", "wellingtons"])
def test_an_operator_moves_an_object_to_the_images_of_the_pair_and_back(algebra, target):
    index, frame = worlds.shoes(400, seed=1)
    suede, boots = algebra.operator("Suede"), (frame["kind"] == "boots").to_numpy()
    thing = suede.object(target)
    pairs = torch.stack([suede(thing), algebra.operator("leather")(thing)])
    nearness = suede.affinity(suede.embed(index.embeddings), pairs).numpy()
    as_suede, as_leather = (roc_auc_score(frame["material"][boots] == "suede", each[boots]) for each in nearness.T)
    assert as_suede > 0.85 and as_leather < 0.5 and roc_auc_score(boots, nearness[:, 0]) > 0.8
    torch.testing.assert_close(suede(thing), suede.matrix @ thing)
    torch.testing.assert_close(suede.inverse(suede(thing)), thing, atol=1e-4, rtol=0)


def test_what_has_no_module_is_named(shoes, algebra):
    with pytest.raises(QueryError, match="'red' has no operator: the attributes are .*suede"):
        algebra.operator("red")
    plain = worlds.quick(composer=None).fit(shoes[0], Labels.from_frame(shoes[1]))
    with pytest.raises(QueryError, match="attribute= and object="):
        plain.operator("suede")
    with pytest.raises(VisualgebraError, match="needs a composer"):
        _ = plain.composition_module
