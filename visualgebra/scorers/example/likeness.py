"""Likeness to an example image: how much nearer to it an image is than the others of its index."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import map_rows, view
from visualgebra.common.objects import ious
from visualgebra.index.regions import mix
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.packed_regions import PackedRegions
from visualgebra.scorers.modules.part import Part, frozen

# benchmarks/likeness.py fits the slope, and shows what the other constants give.
SLOPE = 1.2  # logits for each standard deviation of the index's similarities
EVEN_QUANTILE = 0.99  # the probability is one half at this quantile of them,
EVEN_RANGE = (0.3, 0.6)  # kept within these cosines: so a stranger finds nothing, and a large cluster is found whole
OBJECT_SLOPE, OBJECT_EVEN = 1.4, 3.0  # for one object: the slope, and the standard deviations at which it is one half
_BEST_REGIONS = (1 / 3,) * 3
_SHARPNESS = 4  # the power of its overlap with the box by which a region of the example counts
_SAMPLE = 4096
_LEAST_SPREAD = 0.05
_AT_ONCE = 256
_LIMIT = 30.0


class Likeness(Part):
    """Scores images by their cosine with an `example`, taken about the mean of some `embeddings` and on their scale."""

    def __init__(self, example: np.ndarray, embeddings: np.ndarray) -> None:
        super().__init__()
        sample = view(embeddings[:: max(1, len(embeddings) // _SAMPLE)])
        # The divisor stops just short of the mean, so that a lone image is not 0.
        self.mean = frozen(_unit(sample.double()).sum(0) / (len(sample) + 1))
        self.direction = frozen(_unit(_unit(view(example).double()) - self.mean))
        others = self.cosines(sample).numpy()
        others = np.append(others[others < 0.999], 0)
        self.even = float(np.clip(np.quantile(others, EVEN_QUANTILE), *EVEN_RANGE))
        self.spread = max(float(others.std()), _LEAST_SPREAD)

    def cosines(self, embeddings: Tensor) -> Tensor:
        """Return each image's cosine with the example, in double precision, as those near 1 must stay apart."""
        axes = torch.stack([self.direction, self.mean])

        def sums(part: Tensor) -> Tensor:
            return torch.cat([axes @ part.T, torch.linalg.vector_norm(part, dim=1)[None]])

        found, (offset, square) = map_rows(sums, embeddings, torch.float64, 1), axes @ self.mean
        along, on_mean, length = found / found[2].clamp_min(1e-30)  # of the unit vectors, which need never be made
        return (along - offset) / (length - 2 * on_mean + square).clamp_min(1e-30).sqrt()

    def distances(self, embeddings: Tensor) -> Tensor:
        """Return how far above even each image is. Fisher's transform sends the example and its copies to the top."""
        return (self.cosines(embeddings).clamp(-0.99999, 0.99999).atanh() - math.atanh(self.even)) / self.spread

    def forward(self, images: Images) -> Tensor:
        return _limited(SLOPE * self.distances(images.embeddings)).to(images.dtype)


class ObjectLikeness(Part):
    """Scores images by how well their best regions match the `box` of an `example`, on the scale of some `records`.

    Both are packed regions, and `boxes` are those of the example. Only the box counts, so a cyclist's bicycle finds
    bicycles with no rider.
    """

    def __init__(self, example: np.ndarray, boxes: np.ndarray, box: Sequence[float], records: np.ndarray) -> None:
        super().__init__()
        sample, count = records[:: max(1, len(records) // _SAMPLE)], records.dtype["mixtures"].shape[0]
        some = sample[:: max(1, len(sample) // _AT_ONCE)]
        mean = mix(some, np.full((len(some), 1, count), 1 / count)).sum(0) / (len(some) + 1)
        self.direction = frozen(_unit(view(mix(example, _shares(box, boxes)[None, None])[0] - mean).double()))
        products = PackedRegions(sample).products(self.direction)[0]
        scores = products.topk(len(_BEST_REGIONS), 1).values.mean(1)
        self.usual, self.spread = float(scores.mean()), max(float(scores.std(correction=0)), 1e-6)
        # In a small or uniform folder nothing stands out that far, and the example must still match itself.
        own = float(PackedRegions(example).products(self.direction)[0].topk(len(_BEST_REGIONS), 1).values.mean())
        self.even = min(OBJECT_EVEN, (own - self.usual) / self.spread / 2)

    def deviations(self, images: Images) -> Tensor:
        """Return how many standard deviations each image's best regions are above those of the usual image."""
        products = images.regions.products(self.direction.to(images.dtype))[0]
        return (images.best(products, _BEST_REGIONS) - self.usual) / self.spread

    def forward(self, images: Images) -> Tensor:
        return _limited(OBJECT_SLOPE * (self.deviations(images) - self.even))


def _shares(box: Sequence[float], boxes: np.ndarray) -> np.ndarray:
    """Return how much each region counts for a `box`. Those that overlap it best do: its object, or else its cells."""
    overlaps = ious(np.array([box], np.float64), boxes.astype(np.float64))[0] + 1e-9
    return overlaps**_SHARPNESS / (overlaps**_SHARPNESS).sum()


def _limited(logits: Tensor) -> Tensor:
    """Bring logits within a leaf's limit, and keep their order."""
    return _LIMIT * (logits / _LIMIT).tanh()


def _unit(vectors: Tensor) -> Tensor:
    return vectors / torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).clamp_min(1e-30)
