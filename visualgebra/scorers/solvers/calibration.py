"""Platt scaling for many concepts, so that a rare one borrows strength from the rest."""

import numpy as np
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.scorers.solvers.newton import FIXED, fit_logistic

_POOLED_LABELS = 200_000  # about as many as the shared pair is fitted to
_SLOPE_SPREAD, _OFFSET_SPREAD = 0.25, 0.5  # of a concept's own pair about the shared one


def _problem(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For one concept's labelled images: the inputs of its offset, slope and pivot, and then the targets."""
    known = ~np.isnan(targets)
    logits, targets = logits[known].astype(np.float64), targets[known]
    weights = sigmoid(logits) * sigmoid(-logits) + 1e-9
    pivot = weights @ logits / (weights.sum() or 1)  # a slope that turns about it leaves the offset alone
    slack = 0.25 / (len(targets) + 2)  # targets just inside 0 and 1 keep the slope finite on separable data
    return np.stack(
        np.broadcast_arrays(1.0, logits - pivot, pivot, slack + (1 - 2 * slack) * targets.astype(np.float64))
    )


def fit_platt(logits: Tensor, targets: Tensor) -> Tensor:
    """A slope and an offset (2 × concepts) from held-out logits, with NaN for an unknown target.

    One pair is fitted to all the concepts. Each concept's own pair then has a Gaussian prior about that one.
    """
    columns = list(zip(logits.T.cpu().numpy(), targets.T.cpu().numpy(), strict=True))
    pooled = np.hstack([_problem(*column) for column in columns[:: 1 + logits.numel() // _POOLED_LABELS]])
    unchanged = np.array([0.0, 1.0, 1.0])
    shared = fit_logistic(pooled[:3], pooled[3], unchanged, np.array([1, 1, FIXED]), unchanged)
    ridge, pairs = np.array([_OFFSET_SPREAD**-2, (_SLOPE_SPREAD * max(shared[1], 0.5)) ** -2, FIXED]), []
    for column in columns:
        own = _problem(*column)
        offset, slope, _ = fit_logistic(own[:3], own[3], shared, ridge, shared)
        pairs.append((slope, own[2, :1].sum() * (1 - slope) + offset))
    return logits.new_tensor(pairs).T.contiguous()
