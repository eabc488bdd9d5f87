"""Made-up images that vary as some real ones do. A model keeps these, and never the vector of any photo."""

import torch
from torch import Tensor

from visualgebra.compiler.composer.examples import weighted_atoms
from visualgebra.compiler.composer.reference import IMAGES
from visualgebra.scorers.model import Model

_FLOOR = 4.0  # so many photos' worth of variance in every direction, so that a few do not show through
_MOST_CONCEPTS, _ROUNDS, _RIDGE = 400, 10, 0.01


def imitations(real: Tensor, model: Model, seed: int) -> Tensor:
    """Return features with the mean and covariance of the `real` ones, on which each concept's scores spread alike.

    They depend on nothing else, so no row stands for a photo. They also show concepts together that no photo does, so
    that a query for an unseen pair has some matches.
    """
    real = real.cpu()
    centred, share = real - real.mean(0), _FLOOR / (len(real) + _FLOOR)
    covariance = (centred.T @ centred).double() / len(real)
    variances = covariance.diagonal().clone()
    covariance.mul_(1 - share).diagonal().add_(share * variances + 1e-4 * variances.mean() + 1e-12)
    noise = torch.randn(IMAGES // 2, real.shape[1], generator=torch.Generator().manual_seed(seed))
    made_up = torch.addmm(real.mean(0), torch.cat([noise, -noise]), torch.linalg.cholesky(covariance).float().T)
    return _with_quantiles(made_up, real, _concepts(model), covariance.float()).half()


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
