"""A photo as a set of objects, each real with some probability, and what follows from such a set.

The objects may be labelled boxes, a detector's or the backbone's, and each exists apart from the others. A batch is
padded with objects of probability 0. The functions take torch tensors or, so that labels need no torch, NumPy arrays.
"""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a torch tensor or a NumPy array


class Objects(NamedTuple):
    """The objects of some images. Two things in the same images, such as dogs and cats, share their `boxes`."""

    boxes: Array  # images × objects × (left, top, right, bottom), as shares of the picture
    probabilities: Array  # images × objects: that the object is real, and is the thing that is asked for

    def where(self, condition: Array) -> Objects:
        """Return the objects that also meet a `condition`, which is a flag or a probability for each."""
        return Objects(self.boxes, self.probabilities * condition)


def cell_boxes(count: int) -> np.ndarray:
    """Return the left, top, right and bottom of each of `count` cells of a square grid, row by row.

    >>> cell_boxes(4)[1].tolist()
    [0.5, 0.0, 1.0, 0.5]
    """
    side = round(count**0.5)
    top, left = np.divmod(np.arange(count), side)
    return np.column_stack([left, top, left + 1, top + 1]).astype(np.float32) / side


def areas(boxes: Array) -> Array:
    """Return each box's share of the picture."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres(boxes: Array) -> Array:
    """Return how far across and how far down each box's centre is: … × 2."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def steps(boxes: Array) -> Array:
    """Return the step from the centre of each box to that of each other, across and down: … × from × to × 2."""
    middles = centres(boxes)
    return middles[..., None, :, :] - middles[..., :, None, :]


def gaps(boxes: Array, others: Array) -> Array:
    """Return the gap across and the gap down, for each pair: … × boxes × others × 2. An overlap is negative."""
    return _library(boxes).stack([_gaps(boxes, others, axis) for axis in (0, 1)], -1)


def intersections(boxes: Array, others: Array) -> Array:
    """Return the area that each pair has in common: … × boxes × others."""
    return _gaps(boxes, others, 0).clip(max=0) * _gaps(boxes, others, 1).clip(max=0)


def ious(boxes: Array, others: Array) -> Array:
    """Return each pair's intersection over its union: … × boxes × others."""
    shared = intersections(boxes, others)
    return shared / (areas(boxes)[..., :, None] + areas(others)[..., None, :] - shared).clip(min=1e-12)


def some(objects: Objects) -> Array:
    """Return the probability that each image has at least one of the objects."""
    return _any(objects.probabilities)


def count_distribution(objects: Objects, most: int, missed: Array | None = None) -> Array:
    """Return the probability of each number of objects from 0 up, and last of `most` or more: images × (most + 1).

    `missed` is for each image the mean of a Poisson number of further objects.

    >>> count_distribution(Objects(None, np.array([[0.9, 0.5]])), 2).round(2).tolist()
    [[0.05, 0.5, 0.45]]
    """
    library = _library(objects.probabilities)
    zeros = 0 * objects.probabilities.sum(1)[None]
    rate = zeros if missed is None else missed[None]
    terms = [library.exp(-rate)]
    for count in range(1, most + 1):
        terms.append(terms[-1] * rate / count)
    below = library.concatenate(terms[:-1])
    # Subtracting from 1 would lose a small tail in rounding, and with it the order of unlikely images.
    beyond = library.where(rate < 0.1, terms[-1] * (1 + rate / (most + 1) * (1 + rate / (most + 2))), 1 - below.sum(0))
    for at in range(objects.probabilities.shape[1]):
        moved = below * objects.probabilities[:, at]
        below, beyond = below - moved + library.concatenate([zeros, moved[:-1]]), beyond + moved[-1:]
    return library.concatenate([below, beyond.clip(min=0)]).T


def partnered(second: Objects, pairs: Array) -> Array:
    """Return for each object the probability that it stands in a relation to some other, which is one of `second`.

    `pairs` (images × objects × objects) holds a flag or a probability that the relation holds from each to each.
    """
    positions = _positions(pairs)
    return _any(second.probabilities[:, None] * pairs * (positions[:, None] != positions))


def some_pair(first: Objects, second: Objects, pairs: Array) -> Array:
    """Return the probability that one of `first` stands in a relation to another object, which is one of `second`.

    It asks the best placed of `first` that exists. That is exact for an order, such as `left of`, and otherwise a
    lower bound.
    """
    chances, positions = partnered(second, pairs), _positions(pairs)
    own, others = chances[:, :, None], chances[:, None]
    is_ahead = (others > own) | (others == own) & (positions < positions[:, None])
    return (first.probabilities * chances * (1 - first.probabilities[:, None] * is_ahead).prod(2)).sum(1)


def _any(probabilities: Array) -> Array:
    library = _library(probabilities)
    with np.errstate(divide="ignore"):
        return 0 - library.expm1(library.log1p(-probabilities).sum(-1))


def _gaps(boxes: Array, others: Array, axis: int) -> Array:
    library = _library(boxes)
    starts = library.maximum(boxes[..., :, None, axis], others[..., None, :, axis])
    return starts - library.minimum(boxes[..., :, None, axis + 2], others[..., None, :, axis + 2])


def _positions(pairs: Array) -> Array:
    count = pairs.shape[-1]
    return np.arange(count) if isinstance(pairs, np.ndarray) else _library(pairs).arange(count, device=pairs.device)


def _library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]
