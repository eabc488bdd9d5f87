"""Each method against a brute-force account of what it should compute."""

import random
from itertools import product

import numpy as np
import pandas as pd
import pytest
import worlds
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import holds, queries, rewritten, table
from scipy.special import expit

from visualgebra import (
    Concept,
    Index,
    Labels,
    counterexample,
    equivalent,
    implies,
    parse,
    satisfiable,
    simplify,
    to_cnf,
    to_dnf,
)
from visualgebra.errors import LimitError, VisualgebraWarning
from visualgebra.language.expression import And, Not, Or, Xor

pytestmark = pytest.mark.filterwarnings("ignore:one hyperplane")
KINDS, FLAGS = ["boots", "sandals", "heels"], ["zipper", "red"]
PHRASES = ["leather boots", "suede boots", "suede sandals", "leather clogs"]
MATERIALS = ["leather", "suede"]
PAIRS = list(product(MATERIALS, [*KINDS, "clogs"]))
QUERIES = queries(KINDS + FLAGS + MATERIALS + PHRASES, max_leaves=8)
# The model's own variables: a kind or none of them, a material or none of them, and each flag.
STATES = list(product([*KINDS, "clogs", None], [*MATERIALS, None], product([False, True], repeat=len(FLAGS))))


def values_in(kind, material, bits):
    values = {name: name in (kind, material) for name in [*KINDS, "clogs", *MATERIALS]}
    values |= {f"{first} {second}": values[first] and values[second] for first, second in PAIRS}
    return values | dict(zip(FLAGS, bits, strict=True))


WORLDS = [values_in(*state) for state in STATES]


def probability(world, query, method="exact"):
    return world.algebra.compile(query, method=method).predict_proba(world.test.embeddings[:40])[:, 1]


@pytest.fixture(scope="module")
def chances(world):
    """The probability of each state, for each image."""
    p = {name: probability(world, name) for name in [*KINDS, "clogs", *FLAGS]}
    p[None] = 1 - sum(p[name] for name in [*KINDS, "clogs"])
    joint = {(material, kind): probability(world, f"{material} {kind}") for material, kind in PAIRS}
    joint |= {(material, None): p[None] * probability(world, material, "independent") for material in MATERIALS}
    joint |= {(None, kind): p[kind] - sum(joint[each, kind] for each in MATERIALS) for kind in [*KINDS, "clogs", None]}
    assert all((value >= -1e-6).all() for value in joint.values())
    return np.array(
        [
            joint[material, kind] * np.prod([p[n] if bit else 1 - p[n] for n, bit in zip(FLAGS, bits, strict=True)], 0)
            for kind, material, bits in STATES
        ]
    )


@given(QUERIES)
def test_exact_is_the_sum_over_the_model(world, chances, query):
    np.testing.assert_allclose(probability(world, query), chances[table(query, WORLDS)].sum(0), atol=1e-5)


def test_exact_obeys_probability(world):
    assert (probability(world, "zipper AND red") <= probability(world, "zipper") + 1e-6).all()
    assert (probability(world, "suede sandals") <= probability(world, "suede") + 1e-6).all()
    for never in (
        "boots AND heels",
        "leather boots AND NOT leather",
        "leather boots AND suede boots",
        "suede leather boots",
    ):
        assert not probability(world, never).any()
    assert (probability(world, "red OR NOT red") == 1).all()


@given(QUERIES, QUERIES)
def test_bound_logic_agrees_with_the_possible_worlds(world, a, b):
    left, right = table(a, WORLDS), table(b, WORLDS)
    assert satisfiable(a, given=world.labels) == any(left)
    assert equivalent(a, b, given=world.algebra) == (left == right)
    if (values := counterexample(a, b, given=world.labels)) is not None:
        assert holds(a, values) != holds(b, values)
        assert any(values.items() <= possible.items() for possible in WORLDS)
    for convert in (to_cnf, to_dnf, simplify):
        assert table(convert(a, given=world.labels), WORLDS) == left


def weights(algebra, query):
    classifier = algebra.compile(query, method="neural")
    return np.r_[classifier.coef_[0], classifier.intercept_]


@given(
    QUERIES,
    st.sampled_from(
        ["boots AND heels", "leather boots AND NOT boots", "suede sandals AND leather clogs", "red XOR red"]
    ),
)
def test_equivalent_queries_have_the_same_weights(world, query, never):
    expected = weights(world.algebra, query)
    for same in (to_dnf(query), query | never, query ^ never, (query & "heels") | (query & "NOT heels")):
        np.testing.assert_array_equal(weights(world.algebra, same), expected)
    np.testing.assert_array_equal(weights(world.algebra, ~query), -expected)


@pytest.fixture(scope="module")
def wide():
    """A model of 400 concepts."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(120, 8))
    frame = pd.DataFrame(
        vectors @ rng.normal(size=(8, 400)) > 0,
        columns=[f"c{n}" for n in range(400)],
        index=[f"i{n}" for n in range(120)],
    )
    index = Index.from_embeddings(vectors, frame.index)
    return worlds.quick().fit(index, Labels.from_frame(frame)), index


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_large_rewritten_queries_give_the_same_classifier(wide, seed):
    (algebra, index), rng = wide, random.Random(seed)
    names = [Concept(f"c{n}") for n in rng.sample(range(400), 20)]
    query = And(*(Or(names[n], ~names[n + 1], names[n - 1] & names[n - 2]) for n in range(0, 20, 2))) | Xor(*names[:3])
    same = rewritten(query, rng)
    np.testing.assert_array_equal(weights(algebra, same), weights(algebra, query))
    np.testing.assert_array_equal(weights(algebra, ~same), -weights(algebra, query))
    np.testing.assert_allclose(
        algebra.compile(same).predict_proba(index), algebra.compile(query).predict_proba(index), atol=1e-5
    )


def test_a_long_conjunction_still_ranks_where_its_probability_underflows(wide):
    algebra, index = wide
    names = [Concept(f"c{n}") for n in range(400)]
    logs = -np.logaddexp(0, -algebra.decision_function(index, names)).sum(1)
    assert logs.min() < -750
    classifier = algebra.compile(And(*names))
    np.testing.assert_allclose(classifier.decision_function(index), logs, rtol=1e-5)
    assert classifier.search(index, k=120).ids == [index.ids[row] for row in np.argsort(-logs)]


def test_a_hyperplane_stays_finite_at_any_depth(wide):
    algebra, index = wide
    query = Concept("c0")
    for n in range(1, 1000):
        query = Not(query & Concept(f"c{n % 400}"))
    assert np.isfinite(algebra.compile(query, method="neural").decision_function(index)).all()


def test_a_query_too_large_for_exact_is_still_a_calibrated_hyperplane(wide):
    (algebra, index), rng = wide, random.Random(0)
    query = Or(*(And(*(Concept(f"c{n}") for n in rng.sample(range(100), 4))) for _ in range(60)))
    with pytest.raises(LimitError, match="use the method 'neural'"):
        algebra.compile(query)
    found, rule = (algebra.compile(query, method=each).predict_proba(index)[:, 1] for each in ("neural", "independent"))
    assert found.mean() == pytest.approx(rule.mean(), abs=0.01)
    assert np.corrcoef(found, rule)[0, 1] > 0.3


def test_independent_is_the_product_rule_as_written(world):
    a, b, c = (probability(world, name) for name in ("zipper", "red", "boots"))
    expected = {
        "zipper AND zipper": a * a,
        "zipper OR NOT red": 1 - (1 - a) * b,
        "zipper XOR red": a + b - 2 * a * b,
        "AT LEAST 2 OF (zipper, red, boots)": a * b + a * c + b * c - 2 * a * b * c,
        "AT MOST 0 OF (zipper, red)": (1 - a) * (1 - b),
        "EXACTLY 1 OF (zipper, zipper)": 2 * a * (1 - a),
        "AT LEAST 3 OF (zipper, red)": 0 * a,
    }
    for query, values in expected.items():
        np.testing.assert_allclose(probability(world, query, "independent"), values, atol=1e-5)


def test_only_neural_is_a_hyperplane_on_the_features(world):
    classifier = world.algebra.compile("leather boots OR red", method="neural")
    scores = world.algebra.transform(world.test) @ classifier.coef_.T + classifier.intercept_
    np.testing.assert_allclose(scores[:, 0], classifier.decision_function(world.test), atol=1e-4)
    assert not hasattr(world.algebra.compile("red"), "coef_")
    with pytest.warns(VisualgebraWarning, match="use the method 'exact'"):
        world.algebra.compile("red XOR zipper", method="neural")


def test_a_phrase_implies_its_object_once_bound(world):
    assert implies("leather boots", "boots AND NOT heels", given=world.labels)
    assert implies(parse("leather boots"), "boots") and not implies('"leather boots"', "boots")
    assert not implies("leather boots", "NOT heels")  # only labels say that the two exclude each other


@pytest.mark.parametrize("several", [False, True])
def test_the_phrases_of_an_object_share_it_out_where_attributes_are_in_two_columns(several):
    index, frame = worlds.shoes(300, seed=5, noise=0.8)
    labels = Labels.from_frame(frame, attribute=["material", "red"], object="kind", single_valued={"kind": not several})
    parts = [f"{material} boots" for material in worlds.MATERIALS]
    wanted = [*parts, " OR ".join(parts), "red AND suede boots", "red suede boots", "red"]
    *each, either, apart, stacked, red = expit(
        worlds.quick(composer=None).fit(index, labels).decision_function(index, wanted).T
    )
    np.testing.assert_allclose(sum(each), either, atol=1e-5)
    np.testing.assert_allclose(apart, stacked, atol=1e-6)
    assert (stacked <= red + 1e-6).all()
