"""Finding the concepts that the pixels do not show, such as whether an item is in stock."""

import numpy as np
import torch
from torch import Tensor

from visualgebra.scorers.solvers.folds import make_folds
from visualgebra.scorers.solvers.linear import LinearProblem, score

_LEAST_MARGIN, _MOST_MARGIN = 0.04, 0.2  # of AUC above one half
_STANDARD_ERRORS = 2.5
_FOLDS, _PENALTY = 3, 300.0
_FEWEST = 10  # of each answer: with less, a concept is short of labels, which is another matter


def at_chance(logits: Tensor, targets: Tensor, count: int) -> list[int]:
    """Return those of the first `count` columns whose held-out logits rank their targets no better than chance."""
    found = []
    for column in range(count):
        true, false = (logits[targets[:, column].round() == answer, column] for answer in (1, 0))
        if min(len(true), len(false)) >= _FEWEST:
            true, false = (each[:: 1 + len(each) // 1000] for each in (true, false))
            auc = 0.5 + float((true[:, None] - false).sign().mean()) / 2
            error = ((len(true) + len(false) + 1) / (12 * len(true) * len(false))) ** 0.5
            if auc < 0.5 + min(max(_STANDARD_ERRORS * error, _LEAST_MARGIN), _MOST_MARGIN):
                found.append(column)
    return found


def at_chance_on_folds(features: Tensor, targets: Tensor) -> list[int]:
    """Return the columns of `targets` that a cross-validated linear classifier of the `features` leaves at chance."""
    if len(features) < 2 * _FEWEST:
        return []
    logits = torch.empty(targets.shape)
    for held in make_folds(targets.numpy(), _FOLDS, np.random.default_rng(0)):
        rest = np.setdiff1d(np.arange(len(features)), held)
        logits[held] = score(
            features[held], LinearProblem(features[rest], targets[rest]).solve(_PENALTY, iterations=15)
        )
    return at_chance(logits, targets, targets.shape[1])
