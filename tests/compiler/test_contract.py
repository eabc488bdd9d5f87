"""What every method promises."""

import pickle
from functools import reduce

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Concept, Index, VisualgebraError, parse
from visualgebra.errors import VisualgebraWarning
from visualgebra.evaluation import calibration_error

pytestmark = pytest.mark.filterwarnings("ignore:one hyperplane")
QUERY = "leather boots AND (zipper OR buckle) AND NOT red"


@pytest.fixture(params=["exact", "neural", "independent"])
def compile(request, world):
    return lambda query: world.algebra.compile(query, method=request.param)


@pytest.mark.parametrize(
    "query",
    [
        "zipper",
        "red",
        "boots OR heels",
        "zipper AND NOT buckle",
        "patent leather clogs",
        "suede sandals",
        "AT LEAST 2 OF (zipper, buckle, red)",
        QUERY,
    ],
)
def test_it_ranks_and_is_calibrated(compile, world, query):
    truth, probabilities = world.truth.truth(query), compile(query).predict_proba(world.test)[:, 1]
    assert average_precision_score(truth, probabilities) > 0.55 + 0.4 * truth.mean()
    assert calibration_error(truth, probabilities) < 0.08


def test_its_outputs_agree(compile, world):
    classifier = compile(QUERY)
    logits, probabilities = classifier.decision_function(world.test), classifier.predict_proba(world.test)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_allclose(probabilities[:, 1], 1 / (1 + np.exp(-logits)))
    np.testing.assert_array_equal(classifier.predict(world.test), probabilities[:, 1] > 0.5)
    np.testing.assert_allclose(
        classifier.decision_function(world.test.embeddings.astype(float).tolist()), logits, atol=1e-4
    )
    np.testing.assert_array_equal(compile(parse(QUERY)).decision_function(world.test), logits)
    assert classifier.predict_proba(np.zeros((0, world.test.fingerprint.width))).shape == (0, 2)


def test_not_turns_it_over(compile, world):
    np.testing.assert_allclose(
        compile(f"NOT ({QUERY})").decision_function(world.test),
        -compile(QUERY).decision_function(world.test),
        atol=1e-6,
    )


def test_search_returns_the_best_in_order(compile, world):
    classifier = compile(QUERY)
    probabilities = classifier.predict_proba(world.test)[:, 1]
    best, results = np.argsort(-probabilities)[:20], classifier.search(world.test)
    assert results.ids == [world.test.ids[row] for row in best]
    np.testing.assert_allclose(results.probabilities, probabilities[best], atol=1e-5)
    assert len(classifier.search(world.test, min_probability=0.05)) == (probabilities >= 0.05).sum() > 20
    assert classifier.search(world.test, k=3, min_probability=0.05).ids == results.ids[:3]
    assert len(classifier.search(world.test, k=10**6)) == len(world.test)
    assert list(results.to_frame().columns) == ["id", "probability"]


def test_filters_come_before_the_top_k(compile, world):
    classifier = compile(QUERY)
    ranked = classifier.search(world.test, k=200).ids
    assert classifier.search(world.test, k=5, exclude=ranked[:50]).ids == ranked[50:55]
    assert classifier.search(world.test, k=5, only=ranked[100:][::-1], exclude=ranked[100:102]).ids == ranked[102:107]


def test_ties_go_by_id(compile, world):
    ids = [f"{number:03}" for number in np.random.default_rng(0).permutation(301)]
    copies = Index.from_embeddings(np.repeat(world.test.embeddings[:1], 301, axis=0), ids)
    assert compile(QUERY).search(copies, k=7).ids == sorted(ids)[:7] == compile("TRUE").search(copies, k=7).ids


@pytest.mark.parametrize("query", ["red AND NOT red", "boots AND sandals", "leather boots AND NOT boots", "FALSE"])
def test_a_query_that_cannot_hold_says_so(compile, world, query):
    with pytest.warns(VisualgebraWarning, match="can never hold"):
        assert compile(query).search(world.test).ids == []
    assert np.isfinite(compile(query).decision_function(world.test)).all()


def test_large_queries_compile(compile, world):
    names = [Concept(name) for name in ("zipper", "buckle", "red", "boots")]
    loop = reduce(lambda query, n: query | names[n % 4], range(10_000), names[0])
    nested = "".join(f"{names[n % 4]} {'AND' if n % 2 else 'OR'} (" for n in range(500)) + "heels" + ")" * 500
    for query in (loop, str(loop), nested):
        assert np.isfinite(compile(query).decision_function(world.test.embeddings[:20])).all()


def test_it_survives_saving_and_pickling(compile, world, tmp_path):
    world.algebra.save(tmp_path)
    classifier = compile(QUERY)
    for copy in (
        Algebra.load(tmp_path).compile(QUERY, method=classifier.method),
        pickle.loads(pickle.dumps(classifier)),
    ):
        np.testing.assert_allclose(
            copy.decision_function(world.test), classifier.decision_function(world.test), atol=1e-5
        )


def test_bad_input_is_named(compile, world):
    with pytest.raises(VisualgebraError, match=r"tassel has too few examples \(2 positive"):
        compile("boots AND tassel")
    with pytest.raises(VisualgebraError, match="wrong width"):
        compile(QUERY).predict(np.zeros((2, 5)))
    with pytest.raises(VisualgebraError, match="NaN.*row 1"):
        compile(QUERY).predict(world.test.embeddings[:2] * [[1], [np.nan]])
    with pytest.raises(VisualgebraError, match="k must be"):
        compile(QUERY).search(world.test, k=-1)


def test_explain_shows_each_node(compile, world):
    classifier, image = compile("red boots OR suede sandals"), world.test.ids[3]
    explanation = classifier.explain(world.test, image)
    assert "red is ANDed with boots" in explanation
    assert "no labelled image shows suede sandals" in explanation
    assert [line.label for line in explanation.lines] == ["OR", "AND", "red", "boots", "suede sandals", "sandals"]
    assert explanation.lines[0].probability == pytest.approx(classifier.predict_proba(world.test)[3, 1], abs=1e-5)
    assert explanation.lines[2].probability == pytest.approx(compile("red").predict_proba(world.test)[3, 1], abs=1e-5)


@pytest.mark.parametrize("k", [0, 5])
def test_results_pickle_with_their_details_and_without_the_index(compile, world, k):
    results = compile(QUERY).search(world.test, k=k)
    data = pickle.dumps(results)
    copied = pickle.loads(data)
    assert (list(copied), copied.notes, copied.section(3)) == (list(results), results.notes, results.section(3))
    assert len(data) < world.test.embeddings.nbytes / 10
