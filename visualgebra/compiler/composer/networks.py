"""Composition modules: from the weight vectors of two classifiers to that of their AND.

A vector is a classifier's weights with its bias appended.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from visualgebra.compiler.composer import plans
from visualgebra.compiler.composer.plans import Plan
from visualgebra.compiler.composer.reference import Reference
from visualgebra.errors import VisualgebraError
from visualgebra.labels.vocabulary import Term
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.settings import Composer


@dataclass(frozen=True, eq=False)
class DeferredComposer:
    """All that training a composer needs besides the model, kept until `neural` is first used."""

    settings: Composer
    seed: int
    features: Deferred[Tensor]  # of made-up images, on which it learns to follow `exact`
    progress: bool = False
    has_photos: bool = False  # a model of an earlier release kept real images, which are not saved again
    terms: list[Term] | None = None  # of a fit that had no corrections. It trains on that fit, whatever is taught since


class Gated(nn.Module):
    """α·u + β·v with a new bias. A tiny network sets all three from summaries of the operands, and treats both alike.

    Nothing in it belongs to one concept, so it serves concepts that it never trained on. Neither gate passes 1,
    so the weights cannot grow faster than the query.
    """

    WIDTH = 48

    def __init__(self) -> None:
        super().__init__()
        last = nn.Linear(self.WIDTH, 2)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.gate = nn.Sequential(
            nn.Linear(7, self.WIDTH), nn.SiLU(), nn.Linear(self.WIDTH, self.WIDTH), nn.SiLU(), last
        )

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        size, both = len(u), torch.cat([u, v])
        weights, mean = both[:, :-1], both[:, -1]
        # The vectors are whitened, so these describe their scores. `frequency` is roughly a logit.
        variance = weights.square().sum(1) + 1e-8
        deviation, frequency = variance.sqrt(), mean * (1 + 0.39 * variance).rsqrt()
        own = torch.stack([torch.asinh(mean / 2), deviation.log1p(), torch.asinh(frequency)], 1).clamp(-6, 6)
        correlation = (weights * weights.roll(size, 0)).sum(1) / (deviation * deviation.roll(size))
        gate, shift = self.gate(torch.cat([own, own.roll(size, 0), correlation[:, None]], 1)).split(1, 1)
        parts = torch.sigmoid(gate + 0.5) * both + nn.functional.pad(2 * shift - 0.5, (weights.shape[1], 0))
        return parts[:size] + parts[size:]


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
        return Gated() if choice == "gated" else PaperNetwork(length)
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
    """The AND (and OR) networks, the coordinates that they work in, and the images that calibrate their result.

    The coordinates are the principal axes of the features, each scaled by its deviation. Features whose mean is not 0
    need that mean as the `centre`.
    """

    axes: Tensor
    deviations: Tensor
    centre: Tensor | None
    has_photos = False  # as for a `DeferredComposer`

    def __init__(
        self, settings: Composer, width: int, reference: Reference | None = None, centre: Tensor | None = None
    ) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.settings = settings
        self.register_buffer("axes", torch.zeros(width, width))
        self.register_buffer("deviations", torch.ones(width))
        self.conjunction = _build(settings, width + 1)
        self.disjunction = _build(settings, width + 1) if settings.own_or else None
        self.reference = reference

    def _centred(self, features: Tensor) -> Tensor:
        return features if self.centre is None else features - self.centre

    def _at_centre(self, weights: Tensor) -> Tensor | float:
        return 0.0 if self.centre is None else weights @ self.centre[:, None]

    def measure(self, features: Tensor) -> None:
        """Take the coordinates from some features."""
        features = self._centred(features)
        variances, self.axes = torch.linalg.eigh(features.T @ features / len(features))
        self.deviations = (variances.clamp_min(0) + 1e-3 * variances.mean() + 1e-12).sqrt()

    def enter(self, vectors: Tensor) -> Tensor:
        """Return classifiers' vectors in the networks' coordinates."""
        weights, bias = vectors[:, :-1], vectors[:, -1:] + self._at_centre(vectors[:, :-1])
        return torch.cat([weights @ self.axes * self.deviations if self.settings.whiten else weights, bias], 1)

    def leave(self, vectors: Tensor) -> Tensor:
        """Return vectors of the networks as classifiers on the features. It undoes `enter`."""
        weights = vectors[:, :-1] / self.deviations @ self.axes.T if self.settings.whiten else vectors[:, :-1]
        return torch.cat([weights, vectors[:, -1:] - self._at_centre(weights)], 1)

    def inputs(self, features: Tensor) -> Tensor:
        """Return features with a 1 appended, such that `inputs(x) @ enter(w).T` is the score."""
        features = self._centred(features)
        moved = features @ self.axes / self.deviations if self.settings.whiten else features
        return nn.functional.pad(moved, (0, 1), value=1.0)

    def _join(self, u: Tensor, v: Tensor, is_or: bool) -> Tensor:
        if self.training and not isinstance(self.conjunction, Gated):  # no operand should own a side
            swap = torch.rand(len(u), 1, device=u.device) < 0.5
            u, v = torch.where(swap, v, u), torch.where(swap, u, v)
        return (self.disjunction if is_or and self.disjunction else self.conjunction)(u, v)

    def forward(self, batch: Sequence[Plan], rows: Sequence[Sequence[int]], leaves: Tensor) -> tuple[Tensor, Tensor]:
        return plans.run(batch, rows, leaves, self._join)

    @torch.inference_mode()
    def compose(self, plan: Plan, leaves: Tensor) -> Tensor:
        """One vector, from the vector of each of the plan's atoms."""
        vectors, signs = self([plan], [range(len(leaves))], self.enter(leaves))
        return self.leave(vectors)[0] * signs
