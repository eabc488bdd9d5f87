"""Dealing labelled images into folds, for cross-validation."""

import numpy as np

_ROWS = 1024  # of the targets at a time


def make_folds(targets: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Deal the rows out in turn, grouped by their rarest concept, so that each fold gets its share of it."""
    blocks = [targets[start : start + _ROWS] for start in range(0, len(targets), _ROWS)]
    frequency = sum((block > 0.5).sum(0) for block in blocks)
    rarest = np.concatenate([np.where(block > 0.5, frequency, len(targets) + 1).argmin(1) for block in blocks])
    order = np.lexsort((rng.random(len(targets)), rarest))
    return [np.sort(order[start::count]) for start in range(count)]
