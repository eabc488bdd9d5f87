"""Composition modules: from the weight vectors of two classifiers to that of their AND.

A vector is a classifier's weights with its bias appended.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.errors import VisualgebraError
from visualgebra.models import plans
from visualgebra.models.plans import Plan
from visualgebra.models.settings import Composer


def _summary(vectors: Tensor) -> Tensor:
    """Of whitened vectors: the mean and deviation of their scores, and roughly the logit of their frequency."""
    mean, deviation = vectors[:, -1], (vectors[:, :-1].square().sum(1) + 1e-8).sqrt()
    frequency = mean / (1 + 0.39 * deviation.square()).sqrt()
    return torch.stack([torch.asinh(mean / 2), deviation.log1p(), torch.asinh(frequency)], 1).clamp(-6, 6)


def _small_network(inputs: int, outputs: int, width: int) -> nn.Sequential:
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), last)


class Gated(nn.Module):
    """α·u + β·v with a new bias, plus a small correction. It treats its two operands alike.

    A tiny network sets α, β and the bias from summaries of the operands. But an AND is curved, and no blend of
    two hyperplanes follows it. So the module scores both operands on some anchors, which start as real images,
    and learns to turn the blend's errors there into a step along the concepts' main directions.

    Nothing in it belongs to one concept, so it serves concepts that it never trained on. Neither gate passes 1
    and the step is bounded, so the weights cannot grow faster than the query.
    """

    DIRECTIONS = 32
    ANCHORS = 256
    directions: Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        rank = min(self.DIRECTIONS, length - 1)
        self.gate = _small_network(7, 2, 48)
        self.register_buffer("directions", torch.eye(length - 1, rank))
        self.anchors = nn.Parameter(torch.zeros(self.ANCHORS, rank))
        self.correction = nn.Parameter(torch.zeros(self.ANCHORS, rank + 1))

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        size, both = len(u), torch.cat([u, v])
        own = _summary(both)
        correlation = nn.functional.cosine_similarity(u[:, :-1], v[:, :-1]).repeat(2)[:, None]
        gate, shift = self.gate(torch.cat([own, own.roll(size, 0), correlation], 1)).T[:, :, None]
        gate, shift = torch.sigmoid(gate + 0.5), 2 * shift - 0.5

        def total(parts: Tensor) -> Tensor:
            return parts[:size] + parts[size:]

        scores = torch.addmm(both[:, -1:], both[:, :-1] @ self.directions, self.anchors.T)
        wanted = -torch.logaddexp(-scores[:size], nn.functional.softplus(-scores[:size]) - scores[size:])
        blend = total(gate * scores + shift)
        doubt = torch.sigmoid(blend.detach()) * torch.sigmoid(-blend.detach()) + 1e-3
        step = (doubt / doubt.sum(1, keepdim=True) * torch.tanh((wanted - blend) / 2)) @ self.correction * 8
        return total(gate * both) + torch.cat([step[:, :-1] @ self.directions.T, step[:, -1:] + total(shift)], 1)


class PaperNetwork(nn.Module):
    """Linear 2D → 1.5D, LeakyReLU 0.1, linear → D."""

    def __init__(self, length: int) -> None:
        super().__init__()
        hidden = 3 * length // 2
        self.layers = nn.Sequential(nn.Linear(2 * length, hidden), nn.LeakyReLU(0.1), nn.Linear(hidden, length))

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        return self.layers(torch.cat([u, v], 1))


def _build(settings: Composer, length: int) -> nn.Module:
    choice = settings.network
    if isinstance(choice, str):
        return Gated(length) if choice == "gated" else PaperNetwork(length)
    network = copy.deepcopy(choice) if isinstance(choice, nn.Module) else choice(length)
    problem = f"a composer must map two batches of vectors (n × {length}) to one batch of that shape"
    try:
        with torch.no_grad():  # also gives lazy layers their sizes
            shape = tuple(network.cpu()(torch.ones(2, length), torch.ones(2, length)).shape)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise VisualgebraError(f"{problem}: {error}") from error
    if shape != (2, length):
        raise VisualgebraError(f"{problem}, but for n = 2 it gave {shape}")
    return network


class Composition(nn.Module):
    """The AND (and OR) networks, the coordinates that they work in, and the calibration of their result.

    The coordinates are the principal axes of the features, each scaled by its deviation.
    """

    axes: Tensor
    deviations: Tensor

    def __init__(self, settings: Composer, width: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("axes", torch.zeros(width, width))
        self.register_buffer("deviations", torch.ones(width))
        self.conjunction = _build(settings, width + 1)
        self.disjunction = _build(settings, width + 1) if settings.own_or else None
        self.calibration = _small_network(5, 2, 24)

    def measure(self, features: Tensor) -> None:
        variances, self.axes = torch.linalg.eigh(features.T @ features / len(features))
        self.deviations = (variances.clamp_min(0) + 1e-3 * variances.mean() + 1e-12).sqrt()

    def whitened(self, vectors: Tensor) -> Tensor:
        return torch.cat([vectors[:, :-1] @ self.axes * self.deviations, vectors[:, -1:]], 1)

    def enter(self, vectors: Tensor) -> Tensor:
        return self.whitened(vectors) if self.settings.whiten else vectors

    def leave(self, vectors: Tensor) -> Tensor:
        if not self.settings.whiten:
            return vectors
        return torch.cat([vectors[:, :-1] / self.deviations @ self.axes.T, vectors[:, -1:]], 1)

    def inputs(self, features: Tensor) -> Tensor:
        """Features with a 1 appended, such that `inputs(x) @ enter(w).T` is the score."""
        moved = features @ self.axes / self.deviations if self.settings.whiten else features
        return nn.functional.pad(moved, (0, 1), value=1.0)

    def _join(self, u: Tensor, v: Tensor, is_or: bool) -> Tensor:
        if self.training and not isinstance(self.conjunction, Gated):  # no operand should own a side
            swap = torch.rand(len(u), 1, device=u.device) < 0.5
            u, v = torch.where(swap, v, u), torch.where(swap, u, v)
        return (self.disjunction if is_or and self.disjunction else self.conjunction)(u, v)

    def forward(self, batch: Sequence[Plan], rows: Sequence[Sequence[int]], leaves: Tensor) -> tuple[Tensor, Tensor]:
        return plans.run(batch, rows, leaves, self._join)

    def describe(self, batch: Sequence[Plan], vectors: Tensor) -> Tensor:
        """What the calibration reads of each composed vector."""
        shape = vectors.new_tensor(
            [[min(len(plan.steps), 40), bool(plan.steps and plan.steps[-1][2])] for plan in batch]
        )
        return torch.cat([_summary(vectors if self.settings.whiten else self.whitened(vectors)), shape.log1p()], 1)

    def scale_and_shift(self, descriptions: Tensor) -> tuple[Tensor, Tensor]:
        scale, shift = self.calibration(descriptions).T
        return (3 * torch.tanh(scale / 3)).exp(), shift

    @torch.no_grad()
    def compose(self, plan: Plan, leaves: Tensor) -> Tensor:
        """One calibrated vector, from the vector of each of the plan's atoms."""
        vectors, signs = self([plan], [range(len(leaves))], self.enter(leaves))
        scale, shift = self.scale_and_shift(self.describe([plan], vectors))
        vector = self.leave(vectors)[0] * scale
        vector[-1] += shift[0]
        return vector * signs
