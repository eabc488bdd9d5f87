"""Fitting one concept as a correction to what is already believed of it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.solvers.newton import FIXED, fit_logistic

POSITIVES, NEGATIVES = 400, 500  # about the most that one concept is fitted on
_PIVOT = -2.0  # the logit about which a slope turns


def _chances(weights: np.ndarray, side: np.ndarray, count: int) -> np.ndarray:
    """Chances of being drawn that follow the weights, are at most 1, and add up to about `count` on one side."""
    if side.sum() <= count:
        return np.ones_like(weights)
    factor = 1.0
    for _ in range(10):
        factor *= count / np.minimum(1, factor * weights[side]).sum()
    return np.minimum(1, factor * weights)


def fit_correction(
    beliefs: np.ndarray,
    truth: np.ndarray,
    features: Callable[[np.ndarray], Tensor],
    *,
    bias_variance: float,
    slope_variance: float,
) -> tuple[Tensor, float, float]:
    """Weights, a slope and a bias such that `weights · features + slope × belief + bias` is a calibrated logit.

    Each weight has a standard normal prior, so the size of the features says how far labels may move the belief.
    `features` is asked only for a sample that favours the images which the belief gets wrong. An offset in each
    one's logit undoes that choice, as in a case-control study.
    """
    positive, believed = truth > 0.5, sigmoid(beliefs.astype(np.float64))
    if_true = _chances(np.sqrt(1 - believed) + 0.01, positive, POSITIVES)
    if_false = _chances(np.sqrt(believed) + 0.01, ~positive, NEGATIVES)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(truth)) < np.where(positive, if_true, if_false))
    log_odds = np.log(if_true / if_false)
    inputs = features(rows)
    # There are fewer images than features, so the problem is solved in the span of the images.
    root = torch.linalg.cholesky((inputs @ inputs.T).double() + 1e-3 * torch.eye(len(rows)))
    design = np.vstack([np.ones(len(rows)), beliefs[rows] - _PIVOT, log_odds[rows] + _PIVOT, root.T.numpy()])
    prior = np.r_[0.0, 1.0, 1.0, np.zeros(len(rows))]
    ridge = np.r_[1 / bias_variance, 1 / slope_variance, FIXED, np.ones(len(rows))]
    bias, slope, _, *rest = fit_logistic(design, truth[rows].astype(np.float64), prior, ridge, prior)
    mixture = torch.linalg.solve_triangular(root.T, torch.tensor(rest)[:, None], upper=True)[:, 0]
    return mixture.float() @ inputs, float(slope), float(bias + _PIVOT * (1 - slope))
