"""Likeness to an example image: how much nearer to it an image is than the others of its index."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import fill, view
from visualgebra.modules.images import Images
from visualgebra.modules.part import Part, frozen

# benchmarks/likeness.py fits the slope, and shows what the other constants give.
SLOPE = 1.2  # logits for each standard deviation of the index's similarities
EVEN_QUANTILE = 0.99  # the probability is one half at this quantile of them,
EVEN_RANGE = (0.3, 0.6)  # kept within these cosines: so a stranger finds nothing, and a large cluster is found whole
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
        parts = (_unit(_unit(part.double()) - self.mean) @ self.direction for part in embeddings.split(_AT_ONCE))
        return fill(self.mean.new_empty(len(embeddings)), parts)

    def distances(self, embeddings: Tensor) -> Tensor:
        """Return how far above even each image is. Fisher's transform sends the example and its copies to the top."""
        return (self.cosines(embeddings).clamp(-0.99999, 0.99999).atanh() - math.atanh(self.even)) / self.spread

    def forward(self, images: Images) -> Tensor:
        logits = SLOPE * self.distances(images.embeddings)
        return (_LIMIT * (logits / _LIMIT).tanh()).to(images.dtype)  # within a leaf's limit, and still in order


def _unit(vectors: Tensor) -> Tensor:
    return vectors / torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).clamp_min(1e-30)
