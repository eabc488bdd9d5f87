"""Detectors, which give a logit for each region of an image, and the leaf that reads their best regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from visualgebra.backbones.word_constants import Scale
from visualgebra.scorers.modules.exclusive import normalise_exclusive
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf
from visualgebra.scorers.modules.part import Part, frozen

BEST = (0.8, 0.1, 0.1)  # the weights of an image's three best regions


class Detector(Part):
    """Says where something is. `forward` takes `Images`, and returns logits: images × regions."""


class WordDetector(Detector):
    """Finds a word by its cosines with each region, with the mean region and with the whole image.

    `vectors` has a row for the word and one for each of its kinds, and the likeliest counts. `scales` and the rows of
    `offsets` are for images without regions, with cells and with objects.
    """

    def __init__(self, vectors: Tensor, scales: tuple[Scale, ...], offsets: Tensor) -> None:
        super().__init__()
        self.on_regions, self.on_whole = RegionProbe(vectors), Probe(vectors)
        self.scales, self.offsets = scales, frozen(offsets)

    def forward(self, images: Images) -> Tensor:
        kind = images.has_regions + ("boxes" in images.regions.columns)
        scale, offsets = self.scales[kind], self.offsets[kind]
        cosines, whole = images.result(self.on_regions), images.result(self.on_whole)[..., None]
        context = scale.mean * cosines.mean(2, keepdim=True) + scale.whole * whole + offsets[:, None, None]
        logits = context.add(cosines, alpha=scale.region)
        if scale.large:
            logits = logits.addcmul(images.regions.sizes, scale.large * whole + scale.size)
        return logits.amax(0)

    def rescaled(self, scales: tuple[Scale, ...], offsets: Tensor) -> WordDetector:
        """Return this word with another calibration. The two share their products with the images."""
        other = WordDetector(self.on_whole.vectors, scales, offsets)
        other.on_regions, other.on_whole = self.on_regions, self.on_whole
        return other


class LearnedDetector(Detector):
    """A linear classifier of regions, added to a share of the logits of a `base` detector if there is one.

    `weights` is the one vector that a model stores for it: weights on a region, on the mean of its image's regions and
    on the whole image; then the base's share, and a bias.
    """

    def __init__(self, weights: Tensor, base: Detector | None = None) -> None:
        super().__init__()
        region, mean, whole = weights[:-2].chunk(3)
        self.on_regions, self.on_whole = RegionProbe(torch.stack([region, mean])), Probe(whole[None])
        self.share, self.bias, self.base = float(weights[-2]), float(weights[-1]), base

    def forward(self, images: Images) -> Tensor:
        own, of_mean = images.result(self.on_regions)
        logits = own + (of_mean.mean(1) + images.result(self.on_whole)[0] + self.bias)[:, None]
        return logits if self.base is None else logits + self.share * images.result(self.base)


class Sum(Detector):
    """Gives the sum of some modules' logits, each times its weight, and an `offset`."""

    def __init__(self, parts: Sequence[nn.Module], weights: Sequence[float], offset: float = 0.0) -> None:
        super().__init__()
        self.parts, self.weights, self.offset = nn.ModuleList(parts), tuple(weights), offset

    def forward(self, images: Images) -> Tensor:
        terms = [weight * images.result(part) for part, weight in zip(self.parts, self.weights, strict=True)]
        return sum(terms[1:], terms[0]).reshape(-1, images.regions.count) + self.offset


def region_weights(weights: Tensor, bias: float, *, share: float = 0.0) -> Tensor:
    """Return a `LearnedDetector`'s vector that reads each region alone."""
    return torch.cat([weights, 0 * weights, 0 * weights, weights.new_tensor([share, bias])])


def chained(first: Tensor | None, second: Tensor) -> Tensor:
    """Return one `LearnedDetector`'s vector that does what `second` does with `first` as its base."""
    if first is None:
        return second
    own = second.clone()
    own[-2] = 0
    return own + second[-2] * first


class BestRegions(Part):
    """Gives each detector's logit for the whole image, from its best regions: detectors × images.

    Several are mutually exclusive classes, whose probabilities sum to at most 1.
    """

    def __init__(self, detectors: Sequence[Detector]) -> None:
        super().__init__()
        self.detectors = nn.ModuleList(detectors)

    def forward(self, images: Images) -> Tensor:
        logits = torch.stack([images.best(images.result(each), BEST) for each in self.detectors])
        logits = logits.clamp(-LEAF_LIMIT, LEAF_LIMIT)
        return normalise_exclusive(logits, exhaustive=False) if len(self.detectors) > 1 else logits


class DetectedLeaf(Leaf):
    """The concept at `position` among some `BestRegions`.

    What was learned on regions is of no use for images that have none. `on_whole` then takes over, if it is given.
    """

    def __init__(self, best: BestRegions, position: int = 0, on_whole: Leaf | None = None) -> None:
        super().__init__()
        self.best, self.position, self.on_whole = best, position, on_whole

    @property
    def detector(self) -> Detector:
        return cast(Detector, self.best.detectors[self.position])

    def forward(self, images: Images) -> Tensor:
        if self.on_whole is not None and not images.has_regions:
            return images.result(self.on_whole)
        return images.result(self.best)[self.position]
