"""Reading something of one object, such as its colour or its number, from the regions where it is seen.

These are the operators on regions: nothing in them belongs to one noun, so each applies to any.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from visualgebra.errors import QueryError
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.part import Part, frozen

SIDE = 7  # of the grid of regions
_RANKS = [48, 47, 46, 44, 41, 37, 31, 24, 13, 0]  # which of a map's logits, in rising order, describe its shape
SHAPE_FEATURES = len(_RANKS) + 6


def centres(like: Tensor) -> tuple[Tensor, Tensor]:
    """Return how far across and how far down each region's centre is, from 0 to 1."""
    steps = (torch.arange(SIDE, dtype=like.dtype, device=like.device) + 0.5) / SIDE
    return steps.repeat(SIDE), steps[:, None].expand(SIDE, SIDE).flatten()


def shape_of(logits: Tensor, images: Images) -> Tensor:
    """Describe each of an object's maps (images × regions): how high it is, how far it spreads, and where it lies."""
    rising = images.regions.largest(logits, SIDE * SIDE)
    across, down = centres(logits)
    x, y, xx, yy = ((logits / 2).softmax(1) @ torch.stack([across, down, across**2, down**2], 1)).unbind(1)
    spreads = [5 * ((squares - mean**2).clamp_min(0) + 0.002).sqrt() for mean, squares in ((x, xx), (y, yy))]
    areas = [(logits.sigmoid().sum(1) + 0.05).log(), (logits - rising[:, -1:] + 2).sigmoid().sum(1).log()]
    return torch.cat([rising[:, _RANKS] / 4, torch.stack([*spreads, 3 * (x - 0.5).abs(), 3 * (y - 0.5), *areas], 1)], 1)


class Pooled(Part):
    """Gives linear scores of the mean of an object's regions: scores × images.

    A region's weight is the softmax of the `target` detector's logits, times `sharpness`. Each score also has weights
    on the whole image, a share of what it gives the plain mean region, a bias, and perhaps weights on the map's shape.
    """

    def __init__(
        self,
        target: Detector,
        sharpness: float,
        on_object: Tensor,
        on_whole: Tensor,
        biases: Tensor,
        *,
        mean_share: float = 0.0,
        on_shape: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.target, self.sharpness, self.mean_share = target, sharpness, mean_share
        self.on_object, self.on_whole, self.biases = RegionProbe(on_object), Probe(on_whole), frozen(biases)
        self.on_shape = None if on_shape is None else frozen(on_shape)

    def forward(self, images: Images) -> Tensor:
        logits = images.result(self.target)
        weights = (self.sharpness * logits).softmax(1) + self.mean_share / logits.shape[1]
        pooled = (images.result(self.on_object).transpose(0, 1) @ weights[:, :, None])[:, :, 0].T
        scores = pooled + images.result(self.on_whole) + self.biases[:, None]
        if self.on_shape is None:
            return scores
        return scores + self.on_shape.to(images.dtype) @ shape_of(logits, images).T


class Score(Part):
    """Gives the first of some `Pooled` scores as a logit, with a slope and an offset."""

    def __init__(self, pooled: Pooled, slope: float = 1.0, offset: float = 0.0) -> None:
        super().__init__()
        self.pooled, self.slope, self.offset = pooled, slope, offset

    def forward(self, images: Images) -> Tensor:
        return self.slope * images.result(self.pooled)[0] + self.offset


class Colour(Part):
    """Gives the logit that an object has a colour: how far the scores that count for it stand above the others.

    `colours` gives the scores, and `positions` says which count, with the plain colour first. A `shade` of it, such as
    navy, takes their place, and must also do nearly as well as the plain colour. The `offset` leaves room for an object
    to have two colours.
    """

    def __init__(self, colours: Pooled, positions: Sequence[int], offset: float, shade: Pooled | None = None) -> None:
        super().__init__()
        self.colours, self.positions, self.offset, self.shade = colours, tuple(positions), offset, shade

    def forward(self, images: Images) -> Tensor:
        scores = images.result(self.colours).unbind()
        others = torch.stack([each for at, each in enumerate(scores) if at not in self.positions]).logsumexp(0)
        if self.shade is None:
            return torch.stack([scores[at] for at in self.positions]).logsumexp(0) - others + self.offset
        return images.result(self.shade)[0] - torch.maximum(others, scores[self.positions[0]]) + self.offset


class Refined(Part):
    """Adds to an attribute's logit what labels taught: how far they moved its detector, over the object's regions."""

    def __init__(
        self, base: nn.Module | None, target: Detector, sharpness: float, taught: Detector, untaught: Detector | None
    ) -> None:
        super().__init__()
        self.base, self.target, self.sharpness, self.taught, self.untaught = base, target, sharpness, taught, untaught

    def forward(self, images: Images) -> Tensor:
        moved = images.result(self.taught)
        if self.untaught is not None:
            moved = moved - images.result(self.untaught)
        logits = ((self.sharpness * images.result(self.target)).softmax(1) * moved).sum(1)
        return logits if self.base is None else logits + images.result(self.base)


class Together(Leaf):
    """Gives the logit that all of some `modules` hold, or do not where their sign is -1, if they are independent."""

    def __init__(self, modules: Sequence[nn.Module], signs: Sequence[int] | None = None) -> None:
        super().__init__()
        self.factors, self.signs = nn.ModuleList(modules), tuple(signs or [1] * len(modules))

    def forward(self, images: Images) -> Tensor:
        logs = [logsigmoid(sign * images.result(each)) for each, sign in zip(self.factors, self.signs, strict=True)]
        true = torch.stack(logs).sum(0).clamp_max(-1e-7)
        return true - (-true.expm1()).log()


class NeedsRegions(Leaf):
    """Runs a module that is of no use on a whole image, and refuses images without regions by the atom's `text`."""

    def __init__(self, module: nn.Module, text: str) -> None:
        super().__init__()
        self.module, self._text = module, text

    def forward(self, images: Images) -> Tensor:
        if not images.has_regions:
            raise QueryError(
                f"{self._text} needs each image's regions, which these embeddings lack: index the photos with siglip2, "
                "and without --no-regions"
            )
        return images.result(self.module)
