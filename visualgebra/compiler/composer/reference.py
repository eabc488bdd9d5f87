"""Calibrating one composed hyperplane, on some made-up images that the model keeps for it.

No label is read: the targets are the query's probabilities on those images, from the primitives.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.common.metrics import sigmoid
from visualgebra.scorers.solvers.newton import LEAST_SLOPE, fit_logistic, ridge_solve

IMAGES = 1024
_PENALTY = 0.02  # on the step, for each image expected on the query's rarer side
_PRIOR = 0.5  # the same for its likeliest image alone, so that a query with few matches moves less
_FAR = 20.0  # logits


class Reference(nn.Module):
    """The features of some images, and directions along which their scores are uncorrelated, with unit variance."""

    def __init__(self, features: Tensor, directions: Tensor) -> None:
        super().__init__()
        self.features, self.directions = nn.Buffer(features), nn.Buffer(directions)

    @classmethod
    def of(cls, features: Tensor, concepts: Tensor, count: int) -> Reference:
        """With up to `count` directions: the mixtures of the `concepts` (a vector in each row) that vary most."""
        weights = concepts[:, :-1].T
        scores = features @ weights
        _, sizes, mixtures = torch.linalg.svd((scores - scores.mean(0)) / len(scores) ** 0.5, full_matrices=False)
        count = min(count, int((sizes > 1e-3 * sizes.norm()).sum()))
        return cls(features[:IMAGES].clone(), weights @ mixtures[:count].T / sizes[:count])

    @cached_property
    def _coordinates(self) -> np.ndarray:
        return (self.features @ self.directions).T.cpu().double().numpy()

    def calibrate(self, vector: Tensor, wanted: np.ndarray) -> Tensor:
        """The vector with a new scale and bias and a step along the directions, to follow the logits `wanted`."""
        scores = (self.features @ vector[:-1]).cpu().double().numpy()
        centre, deviation = scores.mean(), scores.std() + 1e-6
        inputs = np.vstack([np.ones_like(scores), (scores - centre) / deviation, self._coordinates])
        found = _fit(inputs, wanted)
        scale = found[1] / deviation
        weights = torch.addmv(vector[:-1], self.directions, vector.new_tensor(found[2:]), beta=scale)
        return torch.cat([weights, vector.new_tensor([found[0] - scale * centre])])


def _fit(inputs: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Ridge logistic regression to soft targets: a bias, a positive slope, and then the penalised rest."""
    # A probability keeps its precision near 0, so the rarer side is fitted. Far down, a shift changes only the bias.
    side = -1.0 if sigmoid(wanted).mean() > 0.5 else 1.0
    offset = min(0.0, (side * wanted).max() + _FAR)
    inputs, wanted = side * inputs, (side * wanted - offset).clip(-3 * _FAR, 3 * _FAR)
    targets, prior = sigmoid(wanted), np.zeros(len(inputs))
    prior[:2] = side * wanted.mean(), wanted.std() + LEAST_SLOPE
    ridge = np.full(len(prior), _PENALTY * targets.sum() + _PRIOR * targets.max())
    ridge[:2] *= 1e-6, 1e-3
    doubt = targets * (1 - targets)  # weighted least squares on the logits is most of the way there
    start = prior + ridge_solve(inputs, doubt, ridge, inputs @ (doubt * (wanted - prior @ inputs)))
    weights = fit_logistic(inputs, targets, prior, ridge, start)
    weights[0] += side * offset
    return weights
