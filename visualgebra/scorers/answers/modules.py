"""The modules that add what answers taught to a score that another module gives."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from visualgebra.scorers.modules.detectors import Detector, LearnedDetector
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf, share_out
from visualgebra.scorers.modules.part import Part

SHARPNESS = 1.5  # on a detector's logits, before the softmax that weighs the regions


class Pooling(Part):
    """Weighs each image's regions by where some `locators` see their things: images × regions, in shares."""

    def __init__(self, locators: Sequence[Detector]) -> None:
        super().__init__()
        self.locators = nn.ModuleList(locators)

    def forward(self, images: Images) -> Tensor:
        if not len(self.locators):
            count = images.regions.count
            return images.embeddings.new_full((images.embeddings.shape[0], count), 1 / count, dtype=images.dtype)
        return torch.stack([(SHARPNESS * images.result(each)).softmax(1) for each in self.locators]).mean(0)


class Corrected(Leaf):
    """A leaf that changes the logits of a `base`. Operators still find its object where the base does."""

    base: nn.Module

    @property
    def detector(self) -> Detector | None:
        return self.base.detector if isinstance(self.base, Leaf) else None


class CorrectedOnRegions(Corrected):
    """A share of the logits of a `base`, plus a linear classifier of the regions that a `pooling` picks.

    `weights` is laid out as a `LearnedDetector`'s. Images that have no regions keep the base's logits.
    """

    def __init__(self, base: nn.Module, weights: Tensor, pooling: Pooling) -> None:
        super().__init__()
        self.base, self.change, self.pooling = base, LearnedDetector(weights), pooling

    def forward(self, images: Images) -> Tensor:
        logits = images.result(self.base)
        if not images.has_regions:
            return logits
        change = (images.result(self.pooling) * images.result(self.change)).sum(1)
        return (self.change.share * logits + change).clamp(-LEAF_LIMIT, LEAF_LIMIT)


class CorrectedOnWhole(Corrected):
    """The logits of a `base`, plus those of a linear classifier of the whole image."""

    def __init__(self, base: nn.Module, change: Leaf) -> None:
        super().__init__()
        self.base, self.change = base, change

    def forward(self, images: Images) -> Tensor:
        return (images.result(self.base) + images.result(self.change)).clamp(-LEAF_LIMIT, LEAF_LIMIT)


class Rivals(Part):
    """Scales the probabilities of some `leaves`, of which only one can hold, wherever they would sum to over 1."""

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        super().__init__()
        self.leaves = nn.ModuleList(leaves)

    def forward(self, images: Images) -> Tensor:
        return share_out(torch.stack([images.result(leaf) for leaf in self.leaves]), exhaustive=False)


class RivalLeaf(Leaf):
    """The one at `position` among some `Rivals`."""

    def __init__(self, rivals: Rivals, position: int) -> None:
        super().__init__()
        self.rivals, self.position = rivals, position

    @property
    def detector(self) -> Detector | None:
        return cast(Leaf, self.rivals.leaves[self.position]).detector

    def forward(self, images: Images) -> Tensor:
        return images.result(self.rivals)[self.position]
