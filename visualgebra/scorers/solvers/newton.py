"""One small logistic regression by Newton's method: what calibrates a concept, or a composed hyperplane."""

import numpy as np
import torch

from visualgebra.common.metrics import sigmoid

LEAST_SLOPE = 1e-3  # calibration never turns a ranking over
FIXED = 1e12  # a ridge that lets no weight move
_MAX_ROUNDS = 20
_SETTLED = 0.2  # a step that moves the logits this little is the last


def ridge_solve(inputs: np.ndarray, curvature: np.ndarray, ridge: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    # In NumPy, a product of this size wakes threads that then compete with torch's for the cores.
    hessian = (torch.from_numpy(inputs * curvature) @ torch.from_numpy(inputs).T).numpy()
    return np.linalg.solve(hessian + np.diag(ridge + 1e-9 * curvature.sum()), gradient)


def fit_logistic(
    inputs: np.ndarray, targets: np.ndarray, prior: np.ndarray, ridge: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """A weight for each row of `inputs`, drawn to its `prior` by its `ridge`. The second is a slope, kept positive."""

    def loss(weights: np.ndarray) -> float:
        logits = weights @ inputs
        return float(np.logaddexp(0, logits).sum() - targets @ logits + ridge @ (weights - prior) ** 2 / 2)

    least = np.where(np.arange(len(prior)) == 1, LEAST_SLOPE, -np.inf)
    weights = start.clip(least)
    for _ in range(_MAX_ROUNDS):
        chances = sigmoid(weights @ inputs)
        gradient = inputs @ (targets - chances) - ridge * (weights - prior)
        curvature = np.maximum(chances * (1 - chances), targets * (1 - targets) / 4)
        step = ridge_solve(inputs, curvature, ridge, gradient)
        if step @ gradient < _SETTLED**2 * curvature.sum():
            return (weights + step).clip(least)
        current, trials = loss(weights), ((weights + step / 2**halved).clip(least) for halved in range(_MAX_ROUNDS))
        if (better := next((trial for trial in trials if loss(trial) < current), None)) is None:
            break
        weights = better
    return weights
