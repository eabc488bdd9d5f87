"""Made-up embeddings that vary as some real ones do. A model keeps these, and never the vector of any photo."""

import itertools

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import to_tensor

IMITATIONS = 1536  # enough to measure a covariance and to follow `exact`
_FEWEST = 8  # photos that any mean is taken over, unless there are fewer in all
_GOLDEN = (5**0.5 - 1) / 2
_MOST_GROUPS, _ROUNDS = 128, 8
_FLOOR = 4.0  # so many photos' worth of variance in every direction, so that a few do not show through


def imitations(embeddings: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return an even `count` of draws from a mixture of normal distributions that is fitted to some embeddings.

    They depend on nothing but the means of groups of photos, and one covariance. They also show concepts together that no
    photo does, so that a query for an unseen pair has some matches.
    """
    real, generator = to_tensor(embeddings, torch.device("cpu")), torch.Generator().manual_seed(seed)
    means, groups = _groups(real, generator)
    residuals = real - means[groups]
    covariance, share = (residuals.T @ residuals).double() / len(real), _FLOOR / (len(real) + _FLOOR)
    variances = covariance.diagonal().clone()
    covariance.mul_(1 - share).diagonal().add_(share * variances + 1e-4 * variances.mean() + 1e-12)
    # Evenly spread groups and mirrored noise let even the first few hundred draws stand for the whole.
    places = (torch.arange(count) // 2 * _GOLDEN % 1 * len(real)).long()
    centres, noise = means[groups.sort().values[places]], torch.randn(count // 2, real.shape[1], generator=generator)
    noise = torch.stack([noise, -noise], 1).flatten(0, 1)
    return torch.addmm(centres, noise, torch.linalg.cholesky(covariance).float().T).numpy().astype(embeddings.dtype)


def _groups(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return the means that k-means finds, and each row's group. A group that is too small joins the nearest others."""
    means = rows[torch.randperm(len(rows), generator=generator)[: min(_MOST_GROUPS, 1 + len(rows) // (2 * _FEWEST))]]
    for turn in itertools.count(1):
        groups = torch.cdist(rows, means).argmin(1)
        sizes = groups.bincount(minlength=len(means))
        means = torch.zeros_like(means).index_add_(0, groups, rows) / sizes[:, None]
        kept = (sizes >= _FEWEST) | (torch.arange(len(means)) == sizes.argmax())
        if kept.all() and turn >= _ROUNDS:
            break
        means = means[kept]
    return means, groups
