"""Platt scaling for many concepts at once, so that a rare one borrows strength from the rest."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from visualgebra.training.optimise import minimise


def fit_platt(logits: Tensor, targets: Tensor, *, slope_prior: float = 0.25, offset_prior: float = 0.5) -> Tensor:
    """A slope and an offset (2 × concepts) from held-out logits, with NaN for an unknown target.

    Each concept's pair is the shared pair plus a deviation with a Gaussian prior. Slopes stay positive, so
    calibration never turns a ranking over.
    """
    known = ~targets.isnan()
    positives, negatives = (targets == 1).sum(0), (targets == 0).sum(0)
    # A slope turns about the scores that decide the loss, so that it leaves the offset alone.
    weights = known * torch.sigmoid(logits) * torch.sigmoid(-logits) + 1e-9
    pivot = (weights * logits).sum(0) / weights.sum(0)
    # Targets just inside 0 and 1 keep the slope finite on separable data.
    slack = 0.25 / (positives + negatives + 2)
    wanted, centred = torch.where(targets == 1, 1 - slack, slack), logits - pivot
    shared = logits.new_zeros(2, 1, requires_grad=True)
    own = logits.new_zeros(2, logits.shape[1], requires_grad=True)
    priors = logits.new_tensor([[slope_prior], [offset_prior]])
    evidence = weights.sum(0) + 1  # scaling by it gives every parameter a like curvature

    def deviations() -> tuple[Tensor, Tensor]:
        return shared / evidence.sum().sqrt(), own / (evidence + priors**-2).sqrt()

    def loss() -> Tensor:
        common, particular = deviations()
        slope, offset = common + particular
        scores = centred * slope.clamp(-5, 5).exp() + pivot + offset
        fit = binary_cross_entropy_with_logits(scores, wanted, weight=known.float(), reduction="sum")
        return fit + (particular / priors).square().sum() / 2 + common.square().sum() / 2

    minimise(loss, [shared, own], iterations=25)
    log_slope, offset = torch.add(*deviations()).detach()
    slope = log_slope.clamp(-5, 5).exp()
    return torch.stack([slope, pivot * (1 - slope) + offset])
