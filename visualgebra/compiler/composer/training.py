"""Training a composition module on expressions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from visualgebra.common.progress import progress_bar
from visualgebra.compiler.composer.networks import Composition, Gated
from visualgebra.compiler.composer.plans import Plan
from visualgebra.errors import DataError, warn
from visualgebra.scorers.settings import Composer

_IMAGES_PER_STEP = 384
_SPAN = 127


@dataclass
class TrainingExpressions:
    """Expressions to learn from, and for each what is wanted on every image."""

    plans: list[Plan]
    rows: list[list[int]]  # of each plan's atoms in `leaves`
    leaves: Tensor
    targets: Tensor  # expressions × images: probabilities, or labels with NaN for unknown

    def pick(self, chosen: Sequence[int]) -> tuple[list[Plan], list[list[int]]]:
        return [self.plans[at] for at in chosen], [self.rows[at] for at in chosen]


def batches(settings: Composer, targets: Tensor, rng: np.random.Generator) -> Iterator[tuple[list[int], np.ndarray]]:
    """Endless (expressions, images). With labels, each expression brings some positives and some negatives."""
    usable = np.arange(len(targets))
    if settings.loss != "distil":
        labels = targets.cpu().numpy()
        usable = np.flatnonzero((labels == 1).any(1) & (labels == 0).any(1))
        if not len(usable):
            raise DataError("no training expression has both a positive and a negative image")
    while True:
        for chosen in np.array_split(rng.permutation(usable), math.ceil(len(usable) / settings.batch)):
            if settings.loss == "distil":
                yield chosen.tolist(), rng.integers(targets.shape[1], size=_IMAGES_PER_STEP)
            else:
                sides = (np.flatnonzero(labels[at] == side) for at in chosen for side in (1, 0))
                images = [rows[rng.integers(len(rows), size=settings.examples)] for rows in sides]
                yield chosen.tolist(), np.concatenate(images)


def composition_loss(settings: Composer, vectors: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    """Every expression of the batch is scored on every image of it, as in the authors' code."""
    scores, known, wanted = vectors @ inputs.T, ~targets.isnan(), targets.nan_to_num()
    if settings.loss == "hinge":
        losses = (1 - (2 * wanted - 1) * scores).clamp_min(0)
    else:
        losses = binary_cross_entropy_with_logits(scores, wanted, reduction="none")
    squared_norm = vectors[:, :-1].square().sum(1).mean()
    return (losses * known).sum() / known.sum().clamp_min(1) + settings.norm_weight * squared_norm


def step_count(settings: Composer, expressions: int) -> int:
    return settings.steps if settings.epochs is None else settings.epochs * math.ceil(expressions / settings.batch)


def _in_span(leaves: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The gated module stays in the span of the leaves, so it trains many times faster in a basis of that."""
    basis = torch.linalg.svd(leaves[:, :-1], full_matrices=False).Vh[:_SPAN].T
    leaves, inputs = (torch.cat([rows[:, :-1] @ basis, rows[:, -1:]], 1) for rows in (leaves, inputs))
    return leaves, inputs


def train(
    composition: Composition,
    examples: TrainingExpressions,
    features: Tensor,
    rng: np.random.Generator,
    *,
    progress: bool,
) -> None:
    settings = composition.settings
    parameters = [parameter for parameter in composition.parameters() if parameter.requires_grad]
    steps = step_count(settings, len(examples.plans))
    if steps and not parameters and list(composition.parameters()):
        warn("the composer is not trained, as all its parameters are frozen: call requires_grad_(True) on it")
    if not parameters or not steps:
        return
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    composition.train()
    source = batches(settings, examples.targets, rng)
    leaves, inputs = composition.enter(examples.leaves), composition.inputs(features)
    if isinstance(composition.conjunction, Gated):
        leaves, inputs = _in_span(leaves, inputs)
    for step in progress_bar("composing", steps, progress):
        chosen, images = next(source)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min((step + 1) / 20, 2 * (1 - step / steps), 1)
        vectors, signs = composition(*examples.pick(chosen), leaves)
        targets = examples.targets[torch.tensor(chosen)[:, None], images].float()
        loss = composition_loss(settings, vectors * signs[:, None], inputs[images], targets)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step()
    composition.eval()
