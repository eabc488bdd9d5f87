"""Mutually exclusive classes, such as the values of one column, whose probabilities may not sum to over 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.part import Part

if TYPE_CHECKING:
    from visualgebra.scorers.modules.detectors import Detector

_OTHER = 1e-4  # the least probability that a column has none of its known values


def normalise_exclusive(logits: Tensor, *, exhaustive: bool) -> Tensor:
    """Scale the probabilities of classes (classes × images) to sum to 1, or to at most 1 if not `exhaustive`."""
    shares = torch.nn.functional.logsigmoid(logits)
    scaled = shares.log_softmax(0) + math.log1p(-_OTHER)
    shares = scaled if exhaustive else torch.minimum(scaled, shares)
    return shares - torch.log(-torch.expm1(shares))


class Exclusive(Part):
    """Gives the logits of some `leaves`, of which only one can hold, scaled wherever they would sum to over 1."""

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        super().__init__()
        self.leaves = nn.ModuleList(leaves)

    def forward(self, images: Images) -> Tensor:
        return normalise_exclusive(torch.stack([images.result(leaf) for leaf in self.leaves]), exhaustive=False)


class OneOf(Leaf):
    """The one at `position` among some exclusive `classes`."""

    def __init__(self, classes: Exclusive, position: int) -> None:
        super().__init__()
        self.classes, self.position = classes, position

    @property
    def detector(self) -> Detector | None:
        return cast(Leaf, self.classes.leaves[self.position]).detector

    def forward(self, images: Images) -> Tensor:
        return images.result(self.classes)[self.position]
