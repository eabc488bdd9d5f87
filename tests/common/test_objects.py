"""The functions on uncertain objects, against the enumeration of all possible worlds."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import poisson
from torchvision.ops import box_iou

from visualgebra.common.objects import Objects, count_distribution, gaps, ious, partnered, some, some_pair, steps

COUNT = 6
WORLDS = np.array(list(product([0, 1], repeat=COUNT)))
pytestmark = pytest.mark.parametrize("array", [np.asarray, torch.tensor])


def drawn(seed):
    """Boxes on a coarse grid, so that centres tie, and scores that include 0 and 1."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 4, (20, COUNT, 2))
    boxes = np.concatenate([starts, starts + rng.integers(1, 4, starts.shape)], 2) / 6
    scores = rng.uniform(-0.2, 1.2, (20, COUNT)).clip(0, 1)
    return boxes, scores, np.where(WORLDS[:, None], scores, 1 - scores).prod(2), rng


@pytest.mark.parametrize("most", [1, 3, 8])
def test_counts(array, most):
    boxes, scores, weights, _ = drawn(0)
    objects = Objects(array(boxes), array(scores))
    expected = weights.T @ np.eye(most + 1)[WORLDS.sum(1).clip(max=most)]
    np.testing.assert_allclose(count_distribution(objects, most), expected, atol=1e-12)
    np.testing.assert_allclose(some(objects), 1 - expected[:, 0], atol=1e-12)


def test_missed_objects_add_a_poisson_number(array):
    rates, one = np.array([1e-4, 0.09, 0.5, 4.0]), Objects(None, array(np.ones((4, 1))))
    expected = np.column_stack([poisson.pmf(np.arange(-1, 3), rates[:, None]), poisson.sf(2, rates)])
    np.testing.assert_allclose(count_distribution(one, 4, array(rates)), expected, rtol=1e-4)


def test_a_side_is_exact_even_where_one_object_may_be_both_things(array):
    boxes, scores, weights, rng = drawn(1)
    is_first, is_second = rng.random((2, *scores.shape)) < 0.6
    left = (boxes[:, :, None, 0] + boxes[:, :, None, 2]) < (boxes[:, None, :, 0] + boxes[:, None, :, 2])
    holds = np.einsum("wi,wj,ni,nj,nij->wn", WORLDS, WORLDS, is_first, is_second, left) > 0
    first, second = (Objects(array(boxes), array(scores)).where(array(each)) for each in (is_first, is_second))
    found = some_pair(first, second, steps(array(boxes))[..., 0] > 0)
    np.testing.assert_allclose(found, (weights * holds).sum(0), atol=1e-12)


def test_an_object_is_never_its_own_partner(array):
    boxes, scores, weights, _ = drawn(2)
    meet = (gaps(array(boxes), array(boxes)) < 0).all(3)
    holds = np.einsum("wj,nij->wni", WORLDS, np.asarray(meet) & ~np.eye(COUNT, dtype=bool)) > 0
    found = partnered(Objects(array(boxes), array(scores)), meet)
    np.testing.assert_allclose(found, (weights[..., None] * holds).sum(0), atol=1e-12)


def test_overlaps(array):
    first, second = drawn(3)[0][:2]
    np.testing.assert_allclose(ious(array(first), array(second)), box_iou(*map(torch.tensor, (first, second))))
