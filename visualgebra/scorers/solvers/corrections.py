"""Fitting one concept as a correction to what is already believed of it: from a label file, or from answers."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.index.arrays import spread_rows
from visualgebra.scorers.solvers.examples import passes_over_nothing
from visualgebra.scorers.solvers.newton import FIXED, fit_logistic

POSITIVES, NEGATIVES = 400, 500  # about the most that one concept is fitted on
_ROUGH_NEGATIVES = 100  # a fifth of the time, and benchmarks/label_errors.py finds as many flips
_ANSWERED_NOES = 200  # an answer must show at once, and more of the easy noes add nothing
_REFINING_FREEDOM = 0.15  # a factor on the prior's variances, chosen with nouns learned from part of the scenes
_PIVOT = -2.0  # the logit about which a slope turns
# These three were chosen on the labelled scenes, with the users that benchmarks/teaching.py simulates.
_CALIBRATED_FREEDOM = 0.5  # a factor on the prior's variances
_STEADINESS = 30.0  # the precision with which one-sided answers leave the matches' mean logit as it was
_MATCHES = 64  # the most that this mean is taken over

Features = Callable[[np.ndarray], Tensor]  # takes some positions among the images, and returns a row for each


class Solver(Protocol):
    """`fit_to_labels`, `refine_by_labels` or `fit_to_answers`."""

    def __call__(
        self, beliefs: np.ndarray, truth: np.ndarray, features: Features, bias_variance: float, slope_variance: float
    ) -> tuple[Tensor, float, float]:
        """Return the weights, the slope and the bias of a correction."""


def fit_to_labels(
    beliefs: np.ndarray,
    truth: np.ndarray,
    features: Features,
    bias_variance: float,
    slope_variance: float,
    negatives: int = NEGATIVES,
) -> tuple[Tensor, float, float]:
    """Return weights, a slope and a bias such that `weights · features + slope × belief + bias` is a calibrated logit.

    `beliefs` and `truth` have a logit and a target for each image, which is NaN where it is not known. Each weight has
    a standard normal prior, so the size of the features says how far labels may move the belief. `features` is asked
    only for a sample that favours the images which the belief gets wrong. An offset in each one's logit undoes that
    choice, as in a case-control study.
    """
    known = np.flatnonzero(~np.isnan(truth))
    beliefs, truth = beliefs[known], truth[known]
    positive, believed = truth > 0.5, sigmoid(beliefs.astype(np.float64))
    if_true = _chances(np.sqrt(1 - believed) + 0.01, positive, POSITIVES)
    if_false = _chances(np.sqrt(believed) + 0.01, ~positive, negatives)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(truth)) < np.where(positive, if_true, if_false))
    log_odds = np.log(if_true / if_false)
    inputs = features(known[rows])
    # There are fewer images than features, so the problem is solved in the span of the images.
    root = torch.linalg.cholesky((inputs @ inputs.T).double() + 1e-3 * torch.eye(len(rows)))
    design = np.vstack([np.ones(len(rows)), beliefs[rows] - _PIVOT, log_odds[rows] + _PIVOT, root.T.numpy()])
    prior = np.r_[0.0, 1.0, 1.0, np.zeros(len(rows))]
    ridge = np.r_[1 / bias_variance, 1 / slope_variance, FIXED, np.ones(len(rows))]
    bias, slope, _, *rest = fit_logistic(design, truth[rows].astype(np.float64), prior, ridge, prior)
    mixture = torch.linalg.solve_triangular(root.T, torch.tensor(rest)[:, None], upper=True)[:, 0]
    return mixture.float() @ inputs, float(slope), float(bias + _PIVOT * (1 - slope))


def refine_by_labels(
    beliefs: np.ndarray,
    truth: np.ndarray,
    features: Features,
    bias_variance: float,
    slope_variance: float,
    *,
    is_rough: bool = False,
) -> tuple[Tensor, float, float]:
    """Do as `fit_to_labels` does, for a belief that was learned from thousands of labels, and so should move less.

    A fit that `is_rough` draws fewer negatives.
    """
    size, variances = _REFINING_FREEDOM**0.5, (_REFINING_FREEDOM * bias_variance, _REFINING_FREEDOM * slope_variance)
    negatives = _ROUGH_NEGATIVES if is_rough else NEGATIVES
    weights, slope, bias = fit_to_labels(beliefs, truth, lambda chosen: size * features(chosen), *variances, negatives)
    return size * weights, slope, bias


def fit_to_answers(
    beliefs: np.ndarray,
    truth: np.ndarray,
    features: Features,
    bias_variance: float,
    slope_variance: float,
    *,
    is_calibrated: bool = False,
    searches: Sequence[np.ndarray] = (),
) -> tuple[Tensor, float, float]:
    """Do as `fit_to_labels` does, for answers about images that a person chose. Pass some unanswered images too.

    People cross out the wrong matches and pass over the right ones. Taken as a fair sample, a few crosses would say
    that all matches are wrong. So the correction may tell the matches apart, but it may hardly move their mean logit:
    what the crossed ones lose, the others gain. The more the answers pull both ways, the more it may. It is free
    once the answers show that no right match was passed over.

    The same goes for the matches of any other `searches` in which the answers were given, each a logit for each image.
    A belief that `is_calibrated` has learned from labels already, so it moves less.
    """
    surprises = truth - sigmoid(beliefs.astype(np.float64))
    deviations = np.sqrt([bias_variance, slope_variance])
    one_sidedness = 0.0 if passes_over_nothing(beliefs, truth) else _one_sidedness(surprises)
    size = ((_CALIBRATED_FREEDOM if is_calibrated else 1) / (1 + one_sidedness)) ** 0.5

    def with_bias_and_slope(chosen: np.ndarray) -> Tensor:
        extra = np.column_stack([np.ones(len(chosen)), beliefs[chosen] - _PIVOT]) * deviations
        return torch.cat([features(chosen), torch.from_numpy(extra).float()], 1)

    ticked = surprises > 0
    means = [_mean_match(np.where(ticked, -np.inf, logits), with_bias_and_slope) for logits in (beliefs, *searches)]
    shortened = _shortening([each for each in means if each is not None], _STEADINESS * one_sidedness)

    def steadied(vectors: Tensor) -> Tensor:
        return size * shortened(vectors)

    fixed = 1 / FIXED, 1 / FIXED
    found = fit_to_labels(beliefs, truth, lambda chosen: steadied(with_bias_and_slope(chosen)), *fixed, _ANSWERED_NOES)
    weights = steadied(found[0])
    bias, turn = (weights[-2:].numpy() * deviations).tolist()
    return weights[:-2], 1 + turn, bias - _PIVOT * turn


def _mean_match(logits: np.ndarray, features: Features) -> Tensor | None:
    """Return the mean features of the images whose logit is positive. The doubtful count most, as they go first."""
    if not len(rows := np.flatnonzero((logits > 0) & np.isfinite(logits))):
        return None
    rows = rows[spread_rows(len(rows), _MATCHES)]
    chances = sigmoid(logits[rows].astype(np.float64))
    doubts = torch.from_numpy(chances * (1 - chances) + 1e-9)
    return (doubts / doubts.sum()).float() @ features(rows)


def _shortening(means: Sequence[Tensor], precision: float) -> Callable[[Tensor], Tensor]:
    """Return a map that shortens features along some `means`, just as if the prior had `precision` more there."""
    if not means:
        return lambda vectors: vectors
    _, lengths, axes = torch.linalg.svd(torch.stack(list(means)), full_matrices=False)
    cuts = 1 - (1 + precision * lengths**2).rsqrt()
    return lambda vectors: vectors - (vectors @ axes.T * cuts) @ axes


def _one_sidedness(surprises: np.ndarray) -> float:
    """Return 1 where all the answers pull the belief one way, and 0 where their pulls cancel.

    A tick on a likely match hardly pulls, so it does not make up for a cross on another.
    """
    return float(abs(np.nansum(surprises)) / (np.nansum(np.abs(surprises)) + 1e-12))


def _chances(weights: np.ndarray, side: np.ndarray, count: int) -> np.ndarray:
    """Return chances of being drawn that follow the weights, are at most 1, and add up to about `count` on one side."""
    if side.sum() <= count:
        return np.ones_like(weights)
    factor = 1.0
    for _ in range(10):
        factor *= count / np.minimum(1, factor * weights[side]).sum()
    return np.minimum(1, factor * weights)
