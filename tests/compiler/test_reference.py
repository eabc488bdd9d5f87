import numpy as np
import pytest
import torch
import worlds
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from visualgebra import Composer, VisualgebraError
from visualgebra.compiler.composer.reference import Reference

QUERY = "(boots OR red) AND (zipper OR red) AND (buckle OR heels) AND NOT suede"
FEATURES = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
CONCEPTS = torch.eye(4, 7)
START = torch.tensor([1.0, 0.3, 0, 0, 0, 0, 0.5])


def expit(logits):
    return 1 / (1 + np.exp(-logits))


def logits_of(vector):
    return (FEATURES @ vector[:-1] + vector[-1]).double().numpy()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("count", [0, 4])
def test_it_is_a_logistic_regression_to_the_wanted_probabilities(count, sign):
    x = FEATURES.double().numpy()
    both = expit(2 * x[:, 0]) * expit(x[:, 1] - 1)
    wanted = both if sign > 0 else 1 - both
    inputs = x[:, :4] if count else logits_of(START)[:, None]
    oracle = LogisticRegression(C=1e6).fit(np.r_[inputs, inputs], [1] * 400 + [0] * 400, np.r_[wanted, 1 - wanted])
    found = Reference.of(FEATURES, CONCEPTS, count).calibrate(sign * START, np.log(wanted / (1 - wanted)))
    np.testing.assert_allclose(expit(logits_of(found)), oracle.predict_proba(inputs)[:, 1], atol=0.02)


@given(st.floats(-1000, 1000), st.floats(-100, 100), st.sampled_from([0, 1e-4, 1, 1e6]), st.sampled_from([0, 4]))
def test_any_targets_give_finite_weights_and_a_scale_never_turns_a_ranking_over(shift, slope, size, count):
    wanted = shift + slope * FEATURES[:, 0].double().numpy()
    found = Reference.of(FEATURES, CONCEPTS, count).calibrate(size * START, wanted)
    assert found.isfinite().all()
    if size and not count:
        assert found[0] > 0
        torch.testing.assert_close(found[:-1] / found[0], START[:-1])


@pytest.mark.parametrize("shift", [-900, -25, -6, 0, 12])
@pytest.mark.parametrize("size", [0.01, 1, 1e5])
def test_a_linear_target_is_found_however_rare_it_is_and_whatever_the_scale(shift, size):
    wanted = logits_of(START) + shift
    found = Reference.of(FEATURES, CONCEPTS, 4).calibrate(size * START, wanted)
    np.testing.assert_allclose(logits_of(found), wanted, atol=0.25)


def test_each_stage_brings_a_deep_query_nearer_to_exact(world):
    wanted, planes = world.algebra.compile(QUERY).predict_proba(world.test)[:, 1], []
    for options in ({"calibrate": False}, {"directions": 0}, {}):
        algebra = world.algebra.fit_composer(world.index, world.labels, composer=Composer(steps=30, **options))
        planes.append(algebra.compile(QUERY, method="neural"))
    raw, scaled, moved = (
        -np.mean(np.sum(np.c_[1 - wanted, wanted] * np.log(plane.predict_proba(world.test)), 1)) for plane in planes
    )
    assert raw > scaled > moved
    assert np.corrcoef(planes[0].coef_, planes[1].coef_)[0, 1] == pytest.approx(1)
    assert planes[2].predict_proba(world.test)[:, 1].mean() == pytest.approx(wanted.mean(), abs=0.015)
    assert [plane.calibrated for plane in planes] == [False, True, True]
    assert "uncalibrated" in planes[0].notes[0]


def test_a_contradiction_that_is_composed_as_written_is_calibrated_to_nothing(world):
    algebra = worlds.quick(composer=Composer(steps=30, as_written=True)).fit(world.index, world.labels)
    assert algebra.compile("boots AND heels", method="neural").predict_proba(world.test)[:, 1].max() < 1e-3


@pytest.mark.parametrize("directions", [-1, 2.5, "many"])
def test_directions_are_a_count(directions):
    with pytest.raises(VisualgebraError, match="whole number"):
        Composer(directions=directions)
