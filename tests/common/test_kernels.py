"""Joining the results of a loop over blocks."""

import weakref

import numpy as np
import torch
from sklearn.metrics.pairwise import cosine_similarity

from visualgebra.common.kernels import fill
from visualgebra.scorers.example import likeness
from visualgebra.scorers.solvers import linear


def test_fill_gives_what_cat_gives():
    parts = torch.arange(20.0).reshape(10, 2).split([4, 0, 5, 1])
    assert torch.equal(fill(torch.empty(10, 2), iter(parts)), torch.cat(parts))


def test_fill_keeps_no_earlier_part():
    made, alive = [], []

    def part():
        alive.append(sum(each() is not None for each in made))
        made.append(weakref.ref(new := torch.ones(3)))
        return new

    fill(torch.empty(30), (part() for _ in range(10)))
    assert len(alive) == 10
    assert max(alive) <= 1


def test_labels_are_counted_across_blocks(monkeypatch):
    monkeypatch.setattr(linear, "_BLOCK_VALUES", 1)
    targets = np.random.default_rng(0).choice([0, 1, np.nan], (40, 150)).astype(np.float16)
    assert linear.count_of(torch.from_numpy(targets), 1).tolist() == (targets == 1).sum(0).tolist()


def test_likeness_is_the_centred_cosine_across_blocks():
    vectors = np.random.default_rng(0).normal(1, 1, (700, 8))
    like = likeness.Likeness(vectors[0], vectors)
    centred = vectors / np.linalg.norm(vectors, axis=1, keepdims=True) - like.mean.numpy()
    np.testing.assert_allclose(
        like.cosines(torch.tensor(vectors)), cosine_similarity(centred, centred[:1])[:, 0], atol=1e-5
    )
    assert like.cosines(torch.tensor(vectors[:0])).shape == (0,)
