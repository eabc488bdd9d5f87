"""Made-up images that vary as some real ones do. A model keeps these, and never the vector of any photo."""

import itertools

import torch
from torch import Tensor

from visualgebra.compiler.composer.examples import weighted_atoms
from visualgebra.compiler.composer.reference import IMAGES
from visualgebra.scorers.model import Model

_FLOOR = 4.0  # so many photos' worth of variance in every direction, so that a few do not show through
_FEWEST = 8  # photos that any mean is taken over, unless there are fewer in all
_MOST_CLUSTERS, _MOST_CONCEPTS, _ROUNDS, _RIDGE = 128, 400, 10, 0.3


def imitations(real: Tensor, model: Model, seed: int) -> Tensor:
    """Return features that lie in clusters as the `real` ones do, and on which each concept's scores spread alike.

    They depend only on the clusters' means, on covariances and on quantiles, so no row stands for a photo. Where the
    photos are few, the other rows are of no cluster. Those show concepts together that no photo does, so that a query
    for an unseen pair has some matches.
    """
    real, generator = real.cpu(), torch.Generator().manual_seed(seed)
    means, clusters = _clusters(real, generator)
    places = torch.linspace(0, len(real) - 1, min(len(real), IMAGES)).long()
    within, overall = _covariance(real - means[clusters]), _covariance(real - real.mean(0))
    clustered = means[clusters.sort().values[places]] + _noise(len(places), within, generator)
    others = real.mean(0) + _noise(IMAGES - len(places), overall, generator)
    return _with_quantiles(torch.cat([clustered, others]), real, _concepts(model), overall.float()).half()


def _clusters(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return the means that k-means finds, and each row's cluster. One that is too small joins the nearest others."""
    means = rows[torch.randperm(len(rows), generator=generator)[: min(_MOST_CLUSTERS, 1 + len(rows) // (2 * _FEWEST))]]
    for turn in itertools.count(1):
        clusters = torch.cdist(rows, means).argmin(1)
        sizes = clusters.bincount(minlength=len(means))
        means = torch.zeros_like(means).index_add_(0, clusters, rows) / sizes[:, None]
        kept = (sizes >= _FEWEST) | (torch.arange(len(means)) == sizes.argmax())
        if kept.all() and turn >= _ROUNDS:
            break
        means = means[kept]
    return means, clusters


def _covariance(centred: Tensor) -> Tensor:
    covariance, share = (centred.T @ centred).double() / len(centred), _FLOOR / (len(centred) + _FLOOR)
    variances = covariance.diagonal().clone()
    covariance.mul_(1 - share).diagonal().add_(share * variances + 1e-4 * variances.mean() + 1e-12)
    return covariance


def _noise(count: int, covariance: Tensor, generator: torch.Generator) -> Tensor:
    return torch.randn(count, len(covariance), generator=generator) @ torch.linalg.cholesky(covariance).float().T


def _concepts(model: Model) -> Tensor:
    """Return the weights of the classifiers that the composer meets most."""
    atoms, chances = weighted_atoms(model)
    common = (atoms[at] for at in (-chances).argsort(kind="stable")[:_MOST_CONCEPTS])
    variables = dict.fromkeys(variable for atom in common for variable in model.theory.composition(atom).atoms())
    return torch.stack([model.linear_leaf(variable).vector[:-1] for variable in variables]).cpu()


def _with_quantiles(rows: Tensor, real: Tensor, weights: Tensor, covariance: Tensor) -> Tensor:
    """Move some rows, as little as their covariance allows, until each classifier's scores have the real quantiles."""
    wanted = (real @ weights.T).quantile((torch.arange(len(rows)) + 0.5) / len(rows), dim=0)
    moves = weights @ covariance
    overlaps = moves @ weights.T
    steps = torch.linalg.solve(overlaps + (_RIDGE * overlaps.diagonal() + 1e-12).diag(), moves)
    for _ in range(_ROUNDS):
        scores = rows @ weights.T
        rows = rows + (wanted.gather(0, scores.argsort(0).argsort(0)) - scores) @ steps
    return rows
