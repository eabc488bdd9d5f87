"""Leaves that are linear in the features of the whole image."""

import copy
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import view
from visualgebra.compiler.leaf import Leaf, Rows, Scorer
from visualgebra.index.index import Index, blocks
from visualgebra.modules.encoder import Encoder
from visualgebra.storage.checksums import digest

LEAF_LIMIT = 40.0
_OTHER = 1e-4  # the least probability that a column has none of its known values
_LOGITS_AT_ONCE = 1 << 23  # one value of a column brings all its rivals, which may be thousands
_CACHED_VALUES = 1 << 18  # a block of embeddings this size stays in the processor's cache once widened


@dataclass(eq=False)
class Features:
    """An encoder, applied to stored embeddings. `concepts` gives the leaves of every labelled concept."""

    encoder: Encoder
    concepts: Callable[[], Sequence[Leaf]]

    @cached_property
    def checksum(self) -> str:
        return digest(*(value.cpu().numpy() for value in self.encoder.state_dict().values()))

    @cached_property
    def precise(self) -> Encoder:
        return copy.deepcopy(self.encoder).double()

    def __call__(self, block: np.ndarray) -> Tensor:
        return self.encoder(view(block).to(self.encoder.mean.device).float())

    def of_all(self, index: Index) -> Iterator[np.ndarray]:
        return (self(block).cpu().numpy() for _, block in blocks(index.embeddings))


@dataclass(eq=False)
class LinearLeaf(Leaf):
    """One row of `vectors`. Where there are several, they compete: their probabilities are scaled to sum to 1."""

    features: Features
    vectors: Tensor
    position: int = 0
    caveat: str | None = None
    bounded: bool = True  # a concept or a gate, whose logits are capped; False for a whole query's hyperplane
    exhaustive: bool = True  # False for rivals of which none need hold, which are scaled only where they pass 1

    @property
    def vector(self) -> Tensor:
        return self.vectors[self.position]

    @cached_property
    def key(self) -> str | None:
        """A query's own hyperplane is never asked for again."""
        if not self.bounded:
            return None
        return digest(self.features.checksum, self.vectors.cpu().numpy(), self.position, self.exhaustive)

    @property
    def family(self) -> Hashable:
        return self.features

    @classmethod
    def together(cls, leaves: Sequence["LinearLeaf"], *, precise: bool) -> Scorer:
        return LinearScorer(leaves, precise=precise)

    def companions(self) -> Sequence[Leaf]:
        """The adapter is nearly all of a scan's cost."""
        return self.features.concepts() if self.features.encoder.hidden else ()

    def rough(self, index: Index) -> tuple[Scorer, float] | None:
        """A hyperplane on the half-precision vectors as they are stored: twice as fast as widening them."""
        if self.bounded or self.features.encoder.hidden or self.vectors.is_cuda:
            return None
        exact = LinearScorer([self])
        scale = float(exact.weights.norm()) or 1.0
        weights, bias = (exact.weights[0] / scale).half(), float(exact.bias)

        def score(index: Index, rows: Rows) -> np.ndarray:
            logits = torch.mv(view(index.embeddings[rows]), weights).float().numpy() * scale + bias
            return logits[None] if np.isfinite(logits).all() else exact(index, rows)

        sample = slice(None, None, max(1, len(index) // 1024))
        error = 4 * float(np.abs(score(index, sample) - exact(index, sample)).max(initial=0)) if len(index) else 0
        return (score, error) if error < 0.25 else None


def share_out(logits: Tensor, exhaustive: bool) -> Tensor:
    """Rivals × images, with each image's probabilities scaled to sum to 1, or to at most 1 if not `exhaustive`."""
    shares = torch.nn.functional.logsigmoid(logits)
    scaled = shares.log_softmax(0) + math.log1p(-_OTHER)
    shares = scaled if exhaustive else torch.minimum(scaled, shares)
    return shares - torch.log(-torch.expm1(shares))


class LinearScorer:
    """The logits of some leaves on the same features. `precise` works in double precision."""

    def __init__(self, leaves: Sequence[LinearLeaf], *, precise: bool = False) -> None:
        self.encoder = leaves[0].features.precise if precise else leaves[0].features.encoder
        self.device, self.dtype = self.encoder.mean.device, self.encoder.mean.dtype
        matrices = {id(leaf.vectors): leaf.vectors for leaf in leaves}
        starts = dict(zip(matrices, np.cumsum([0, *map(len, matrices.values())]).tolist(), strict=False))
        exhaustive = {id(leaf.vectors): leaf.exhaustive for leaf in leaves if len(leaf.vectors) > 1}
        self.rivals = [(slice(starts[key], starts[key] + len(matrices[key])), full) for key, full in exhaustive.items()]
        self.rows = torch.tensor([starts[id(leaf.vectors)] + leaf.position for leaf in leaves], device=self.device)
        self.vectors = vectors = torch.cat(list(matrices.values())).to(self.dtype)
        self.limits = vectors.new_tensor([[LEAF_LIMIT if leaf.bounded else torch.inf] for leaf in leaves])
        self.weights, self.bias = vectors[:, :-1], vectors[:, -1:]
        if not self.encoder.hidden:  # standardising folds into the weights, so stored vectors are used as they are
            self.weights = self.weights / self.encoder.scale
            self.bias = self.bias - self.weights @ self.encoder.mean[:, None]

    def _products(self, block: Tensor) -> Tensor:
        if self.encoder.hidden:
            return torch.cat([self.weights @ self.encoder(part.to(self.dtype)).T for part in block.split(1024)], 1)
        rows = len(block) if block.is_cuda else max(1, _CACHED_VALUES // block.shape[1])
        wide = self.weights.new_empty(min(rows, len(block)), block.shape[1])
        return torch.cat([wide[: len(part)].copy_(part) @ self.weights.T for part in block.split(rows)]).T

    def __call__(self, index: Index, rows: Rows) -> np.ndarray:
        parts = view(index.embeddings[rows]).to(self.device).split(max(16, _LOGITS_AT_ONCE // len(self.vectors)))
        return np.hstack([self._finish((self._products(part) + self.bias).contiguous()) for part in parts])

    def of_features(self, features: Tensor) -> np.ndarray:
        """The same, for images that have been through the encoder."""
        return self._finish(torch.addmm(self.vectors[:, -1:], self.vectors[:, :-1], features.T))

    def _finish(self, logits: Tensor) -> np.ndarray:
        for rivals, exhaustive in self.rivals:
            logits[rivals] = share_out(logits[rivals], exhaustive)
        return logits[self.rows].clamp(-self.limits, self.limits).cpu().numpy()
