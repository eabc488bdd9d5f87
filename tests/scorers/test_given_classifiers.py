"""An algebra of classifiers that were trained elsewhere scores as they do, and composes them."""

import numpy as np
import pytest
import torch
import worlds
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from visualgebra import Algebra, Composer, DataError, Index, Labels, QueryError
from visualgebra.errors import VisualgebraWarning

NAMES = ["red", "zipper", "boots", "patent leather"]


def embedded(count, seed):
    """Return embeddings that are far from centred, with unequal scales, and their truth."""
    index, frame = worlds.shoes(count, seed)
    return (index.embeddings.astype(float) + 3) * np.linspace(0.02, 2, worlds.WIDTH), Labels.from_frame(frame)


X, LABELS = embedded(500, 0)
NEW, TRUTH = embedded(500, 1)
RED = LABELS.truth("red")


@pytest.fixture(scope="module")
def mine():
    pipelines = {name: make_pipeline(StandardScaler(), LogisticRegression()) for name in NAMES}
    return {name: pipeline.fit(X, LABELS.truth(name)) for name, pipeline in pipelines.items()}


@pytest.fixture(scope="module")
def algebra(mine):
    return Algebra.from_classifiers(mine, X, composer=Composer(steps=100))


@pytest.mark.parametrize("method", ["exact", "independent", "neural"])
def test_one_concept_scores_as_its_classifier(mine, algebra, method):
    for name, classifier in mine.items():
        compiled = algebra.compile(name, method=method)
        np.testing.assert_allclose(compiled.decision_function(NEW), classifier.decision_function(NEW), atol=2e-3)
        assert compiled.calibrated


def test_exact_counts_a_repeated_concept_once(mine, algebra):
    red, zipper, boots = (mine[name].predict_proba(NEW)[:, 1] for name in NAMES[:3])
    found = algebra.compile("red AND zipper OR red AND NOT boot").predict_proba(NEW)[:, 1]
    np.testing.assert_allclose(found, red * (1 - (1 - zipper) * boots), atol=1e-3)


def test_a_hyperplane_applies_to_the_embeddings_as_they_are(algebra):
    query = "(red OR zipper) AND NOT patent leather"
    plane = algebra.compile(query, method="neural")
    logits = NEW @ plane.coef_[0] + plane.intercept_
    np.testing.assert_allclose(logits, plane.decision_function(NEW), atol=2e-3)
    np.testing.assert_allclose(algebra.transform(NEW), NEW, rtol=1e-6)
    assert average_precision_score(TRUTH.truth(query), logits) > 0.85


def test_the_composer_learns_as_well_as_on_centred_embeddings(mine):
    """With no calibration after it, the module's own output is a fair probability."""
    algebra = Algebra.from_classifiers(mine, X, composer=Composer(steps=100, calibrate=False))
    centred = {name: (each[1].coef_, each[1].intercept_) for name, each in mine.items()}
    scale = mine["red"][0].transform
    other = Algebra.from_classifiers(centred, scale(X), composer=algebra.composer)
    ours, theirs = (
        log_loss(TRUTH.truth("red AND zipper"), each.compile("red AND zipper", method="neural").predict_proba(x))
        for each, x in ((algebra, NEW), (other, scale(NEW)))
    )
    assert ours == pytest.approx(theirs, rel=0.15)


def test_it_is_saved_before_and_after_its_composer_is_trained(mine, tmp_path):
    algebra, query = Algebra.from_classifiers(mine, X, composer=Composer(steps=10)), "red AND NOT boots"
    algebra.save(tmp_path / "before")
    expected = algebra.decision_function(NEW, query, method="neural")
    algebra.save(tmp_path / "after")
    for name in ("before", "after"):
        again = Algebra.load(tmp_path / name)
        np.testing.assert_allclose(again.decision_function(NEW, query, method="neural"), expected, atol=1e-3)
        assert again.concepts_ == NAMES and "trained elsewhere" in again.report_


def test_each_form_of_a_classifier_gives_the_same_scores():
    fitted = LogisticRegression(max_iter=500).fit(X, RED)
    layer = torch.nn.Linear(worlds.WIDTH, 1)
    layer.load_state_dict({"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)})
    forms = {"a": fitted, "b": (fitted.coef_, fitted.intercept_), "c": [list(fitted.coef_[0]), fitted.intercept_[0]]}
    index = Index.from_embeddings(NEW, TRUTH.ids)
    algebra = Algebra.from_classifiers(forms | {"d": layer}, index)
    expected = fitted.decision_function(index.embeddings.astype(float))
    np.testing.assert_allclose(algebra.decision_function(index, list("abcd")), np.tile(expected, (4, 1)).T, atol=1e-3)
    assert algebra.compile("a").search(index, k=1).probabilities[0] == pytest.approx(expit(expected.max()), abs=1e-4)
    with pytest.raises(QueryError, match="unknown concept 'e'"):
        algebra.compile("e")


@pytest.mark.parametrize("classes", [("red", "white"), ("red", "blue"), ("yes", "no"), (1, -1), (True, False)])
def test_the_concept_is_the_class_of_its_name_whichever_sorts_first(classes):
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, np.where(RED, *classes))
    found = Algebra.from_classifiers({"red": fitted}, X).compile("red").predict(NEW)
    assert (found == (fitted.predict(NEW) == classes[0])).all()


def test_the_margins_of_an_svm_are_not_called_probabilities():
    compiled = Algebra.from_classifiers({"red": LinearSVC().fit(X, RED)}, X).compile("red")
    assert not compiled.calibrated and "uncalibrated" in compiled.notes[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"red": SVC().fit(X, RED)}, "'red' is not linear"),
        (lambda: {"red": make_pipeline(Normalizer(), LinearSVC()).fit(X, RED)}, "give the normalised embeddings"),
        (lambda: {"kind": LinearSVC().fit(X, np.arange(500) % 3)}, "'kind' has 3 classes"),
        (lambda: {"red": LinearSVC().fit(X, np.where(RED, "a", "b"))}, "tells 'a' from 'b'"),
        (lambda: {"red": LinearSVC().fit(X[:, :5], RED)}, "'red' cannot score these embeddings.*24 features"),
        (lambda: {"red": LogisticRegression()}, "not fitted"),
        (lambda: {"red": (np.ones((2, 12)), 0)}, "needs 24 weights and one bias"),
        (lambda: {"red": (np.ones(24), np.nan)}, "NaN"),
        (lambda: {"red": ("a", "b")}, "must be numbers"),
        (lambda: {"red": np.ones(24)}, "a pair of weights and a bias"),
        (lambda: {"Red": (np.ones(24), 0), "red": (np.ones(24), 0)}, "cannot tell 'red' from 'Red'"),
        (lambda: [(np.ones(24), 0)], "by name"),
    ],
)
def test_what_is_no_linear_classifier_of_these_embeddings_is_refused(make, message):
    with pytest.raises(DataError, match=message):
        Algebra.from_classifiers(make(), X)


@pytest.mark.filterwarnings("error::visualgebra.errors.VisualgebraWarning")
def test_it_knows_how_long_its_embeddings_are(algebra, tmp_path):
    algebra.save(tmp_path)
    classifier = Algebra.load(tmp_path).compile("red")
    classifier.predict(NEW)
    with pytest.warns(VisualgebraWarning, match="the model is made for 17"):
        classifier.predict(NEW / 17)


def test_it_normalises_the_embeddings_of_a_backbone_that_reads_text():
    x = np.random.default_rng(0).normal(size=(30, 768))
    unit, weights = x / np.linalg.norm(x, axis=1, keepdims=True), x[0]
    index = Index.from_embeddings(unit, map(str, range(30)), backbone="siglip2")
    found = Algebra.from_classifiers({"mine": (weights, 0)}, index, composer=None).decision_function(x, ["mine"])
    np.testing.assert_allclose(found[:, 0], unit @ weights, atol=1e-3)
