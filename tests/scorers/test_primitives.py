import numpy as np
import pandas as pd
import pytest
import torch
import worlds
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from visualgebra import Algebra, Index, Labels, VisualgebraError
from visualgebra.common import metrics
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.linear import LinearProblem, score


@pytest.mark.parametrize("svm", [False, True])
def test_the_solver_agrees_with_scikit_learn_and_skips_unknown_labels(svm):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(600, 20)) @ rng.normal(size=(20, 20)) / 4).astype(np.float32)
    y = (x[:, :3] + rng.normal(size=(600, 3)) > [0, 1, 2]).astype(np.float32)
    y[::3, 1] = np.nan
    vectors = LinearProblem(torch.tensor(x), torch.tensor(y), svm=svm).solve(10.0, iterations=200, tolerance=1e-7)
    for column, ours in zip(y.T, score(torch.tensor(x), vectors).T, strict=True):
        known = ~np.isnan(column)
        model = LinearSVC(C=0.1, intercept_scaling=10, tol=1e-8) if svm else LogisticRegression(C=0.1, tol=1e-8)
        np.testing.assert_allclose(
            ours, model.fit(x[known], column[known]).decision_function(x), atol=0.08, rtol=0.02
        )  # our bias has a weak prior


def test_platt_scaling_finds_the_true_slope_and_spares_a_rare_concept():
    torch.manual_seed(0)
    logits = torch.randn(5000, 4) * 4
    targets = torch.bernoulli(torch.sigmoid(logits / 2 - 1))
    targets[6:, 3], targets[:6, 3] = torch.nan, (logits[:6, 3] > 0).float()
    slopes, offsets = fit_platt(logits, targets)
    np.testing.assert_allclose(slopes, 0.5, atol=0.1)
    np.testing.assert_allclose(offsets[:3], -1, atol=0.15)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=1, max_size=40))
def test_metrics_agree_with_scikit_learn_on_ties(rows):
    truth, scores = np.array([*rows, (True, 5), (False, 4)], float).T
    curve = metrics.Curve(np.r_[truth, np.nan], np.r_[scores, 99])
    assert curve.average_precision == pytest.approx(reference.average_precision_score(truth, scores))
    assert curve.auc == pytest.approx(reference.roc_auc_score(truth, scores))
    alarms, recall, _ = reference.roc_curve(truth, scores)
    assert curve.equal_error[0] == pytest.approx(np.interp(1, alarms + recall, alarms))


def test_pooled_metrics_and_calibration_error():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(500, 4)) + np.arange(4) - 2
    truth = (rng.random((500, 4)) < 1 / (1 + np.exp(-2 * logits))).astype(float)
    found, probabilities = metrics.pooled_metrics(truth, logits), 1 / (1 + np.exp(-logits.ravel()))
    assert found["pooled_map"] == pytest.approx(reference.average_precision_score(truth, logits, average="micro"))
    assert found["mean_ap"] == pytest.approx(reference.average_precision_score(truth, logits, average="macro"))
    sizes = np.histogram(probabilities, 15, (0, 1))[0]
    gaps = np.abs(np.subtract(*calibration_curve(truth.ravel(), probabilities, n_bins=15)))
    assert found["ece"] == pytest.approx(np.average(gaps, weights=sizes[sizes > 0]))


def test_an_unknown_label_is_not_false(world):
    """A third of `red` is blank. Read as false, that would cut its probability by a third."""
    assert world.algebra.compile("red").predict_proba(world.test)[:, 1].mean() == pytest.approx(0.35, abs=0.04)


def test_the_adapter_is_used_only_where_it_helps(world):
    x = np.random.default_rng(0).normal(size=(1500, 4))
    frame = pd.DataFrame({"id": range(1500), "ring": np.abs(x[:, 0]) > 1})
    index, labels = Index.from_embeddings(x, frame["id"]), Labels.from_frame(frame)
    fitted = Algebra(composer=None).fit(index, labels)
    assert reference.roc_auc_score(frame["ring"], fitted.compile("ring").decision_function(index)) > 0.95
    assert Algebra(composer=None, adapter=False).fit(index, labels).transform(index).shape == x.shape
    assert world.algebra.transform(world.test).shape == world.test.embeddings.shape


def test_a_seed_repeats_and_unlabelled_images_change_nothing(world):
    state = torch.get_rng_state()
    first, second = (
        worlds.quick(adapter=True).fit(index, world.labels).compile("suede boots OR red", method="neural").coef_
        for index in (world.index, world.index.select(world.labels.ids))
    )
    np.testing.assert_array_equal(first, second)
    assert torch.equal(state, torch.get_rng_state())


def test_validation_images_are_not_trained_on():
    index, frame = worlds.shoes(400, seed=4)
    frame.loc[300:, "tassel"], frame.loc[:299, "tassel"] = frame["red"][300:], np.nan
    algebra = worlds.quick(composer=None).fit(index, Labels.from_frame(frame), validation=index.ids[300:])
    assert (
        np.ptp(algebra.compile("tassel").decision_function(index))
        < 1e-4
        < np.ptp(algebra.compile("red").decision_function(index))
    )


@pytest.mark.parametrize("validation", [0, 3, 1.0, ["no such image"]])
def test_validation_must_be_a_part_of_the_labelled_images(world, validation):
    with pytest.raises(VisualgebraError, match="validation must hold some"):
        worlds.quick().fit(world.index, world.labels, validation=validation)


def test_the_report_says_what_was_understood(world):
    assert "kind (object, single-valued)" in world.algebra.report_
    assert "tassel 2/" in world.algebra.report_
    assert list(world.algebra.untrainable_) == ["tassel"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "fuzzy"}, "unknown method"),
        ({"composer": "x"}, "unknown composer"),
        ({"device": "tpu"}, "unknown device"),
        ({"composer": torch.nn.Identity()}, "must map two batches"),
    ],
)
def test_bad_settings_are_named(world, options, words):
    with pytest.raises(VisualgebraError, match=words):
        worlds.quick(**options).fit(world.index, world.labels)
