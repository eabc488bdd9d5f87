"""What answers teach: one correction, which is added to the logits of any scorer's module."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from visualgebra.scorers.modules.detectors import Detector, LearnedDetector
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.part import Part

SHARPNESS = 1.5  # on a detector's logits, before the softmax that weighs the regions


class Correction(NamedTuple):
    """The `weights` of a linear classifier, and its nearest `linear` stand-in on the whole image's features.

    In a model that reads regions, the weights are laid out as a `LearnedDetector`'s, and images with no regions get the
    stand-in. In any other, they are on those features too. `neural` composes the stand-in.

    A concept's name may say little of it. The corrected logit then counts only by the `trust` in that name, and
    `nameless` is added: a classifier of whole images that its examples alone taught, times the rest.
    """

    weights: Tensor
    linear: Tensor
    trust: Tensor
    nameless: Tensor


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
    """The logits of a `base` with a correction, which reads the regions that a `pooling` picks, or the whole image."""

    def __init__(self, base: Leaf, correction: Correction, encoder: Encoder, pooling: Pooling | None) -> None:
        super().__init__()
        self.base, self.pooling = base, pooling
        self.on_whole = LinearLeaf.of(encoder, correction.weights if pooling is None else correction.linear)
        self.on_regions = None if pooling is None else LearnedDetector(correction.weights)
        self.trust = float(correction.trust)
        self.nameless = LinearLeaf.of(encoder, correction.nameless) if self.trust < 1 else None

    @property
    def detector(self) -> Detector | None:
        return self.base.detector

    def forward(self, images: Images) -> Tensor:
        logits = self._named(images)
        if self.nameless is not None:
            logits = self.trust * logits + images.result(self.nameless)
        return logits.clamp(-LEAF_LIMIT, LEAF_LIMIT)

    def _named(self, images: Images) -> Tensor:
        logits = images.result(self.base)
        if self.pooling is None or self.on_regions is None or not images.has_regions:
            return logits + images.result(self.on_whole)
        change = (images.result(self.pooling) * images.result(self.on_regions)).sum(1)
        return self.on_regions.share * logits + change
