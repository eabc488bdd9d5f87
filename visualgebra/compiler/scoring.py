"""From embeddings to the logits of leaves and of whole programs, a block of images at a time."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from visualgebra.compiler.formula import CERTAIN
from visualgebra.errors import BackboneError, DataError
from visualgebra.index.index import Index, as_matrix, blocks
from visualgebra.models.model import Leaf, Model

_OTHER = 1e-4  # the least probability that a column has none of its known values
_LEAF_LIMIT = 40.0
_BLOCK_VALUES = 1 << 23
_CACHED_VALUES = 1 << 18  # a block of embeddings this size stays in the processor's cache once widened


class Program(Protocol):
    """What a method compiles a query to."""

    leaves: list[Leaf]

    @property
    def constant(self) -> bool | None: ...

    @property
    def size(self) -> int: ...

    def logits(self, columns: Sequence[np.ndarray]) -> np.ndarray: ...

    def screen(self, columns: Sequence[np.ndarray], floor: float) -> tuple[np.ndarray, np.ndarray]: ...


def embeddings_of(x: Any, model: Model) -> np.ndarray:
    """The vectors of an index, or an array of raw embeddings, checked against the model."""
    if isinstance(x, Index):
        model.fingerprint.require(x.fingerprint, ours="the model", theirs="the index")
        return x.embeddings
    matrix = as_matrix(x, "the embeddings")
    if matrix.shape[1] != model.fingerprint.width:
        raise BackboneError(
            f"wrong width: the model takes raw embeddings of {model.fingerprint.width} values, not {matrix.shape[1]}"
        )
    for start, block in blocks(matrix):
        if not (finite := np.isfinite(block).all(1)).all():
            raise DataError(f"NaN or an infinite value in the embeddings: row {start + finite.argmin()} (from 0)")
    return matrix


def view(block: np.ndarray) -> Tensor:
    """A block as a tensor with no copy. It is only ever read, so that it may be a read-only map."""
    with warnings.catch_warnings(action="ignore"):
        return torch.from_numpy(np.ascontiguousarray(block, block.dtype.newbyteorder("=")))


def features_of(model: Model, block: np.ndarray) -> Tensor:
    return model.encoder(view(block).to(model.device).float())


def transform(model: Model, embeddings: np.ndarray) -> Iterator[np.ndarray]:
    for _, block in blocks(embeddings):
        yield features_of(model, block).cpu().numpy()


class Scorer:
    """The logits of some leaves. `precise` works in double precision."""

    def __init__(self, model: Model, leaves: Sequence[Leaf], *, precise: bool = False) -> None:
        self.encoder = model.precise_encoder if precise else model.encoder
        self.device, self.dtype = model.device, torch.float64 if precise else torch.float32
        matrices = {id(leaf.vectors): leaf.vectors for leaf in leaves}
        starts = dict(zip(matrices, np.cumsum([0, *map(len, matrices.values())]).tolist(), strict=False))
        self.rivals = [slice(starts[key], starts[key] + len(rows)) for key, rows in matrices.items() if len(rows) > 1]
        self.rows = torch.tensor([starts[id(leaf.vectors)] + leaf.position for leaf in leaves], device=self.device)
        self.vectors = vectors = torch.cat(list(matrices.values())).to(self.dtype)
        self.limits = vectors.new_tensor([[_LEAF_LIMIT if leaf.bounded else torch.inf] for leaf in leaves])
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

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Leaves × images."""
        return self._finish((self._products(view(block).to(self.device)) + self.bias).contiguous())

    def of_features(self, features: Tensor) -> np.ndarray:
        """The same, for images that have been through the encoder."""
        return self._finish(torch.addmm(self.vectors[:, -1:], self.vectors[:, :-1], features.T))

    def _finish(self, logits: Tensor) -> np.ndarray:
        for rivals in self.rivals:
            shares = torch.nn.functional.logsigmoid(logits[rivals]).log_softmax(0) + np.log1p(-_OTHER)
            logits[rivals] = shares - torch.log(-torch.expm1(shares))
        return logits[self.rows].clamp(-self.limits, self.limits).cpu().numpy()


class HalfScorer:
    """One hyperplane on stored half-precision vectors, without widening them: twice as fast, but rough.

    `error` is several times the largest difference from `Scorer` on a sample of the index.
    """

    def __init__(self, exact: Scorer, embeddings: np.ndarray) -> None:
        self.exact = exact
        self.scale = float(exact.weights.norm()) or 1.0
        self.weights, self.bias = (exact.weights[0] / self.scale).half(), float(exact.bias)
        sample = embeddings[:: max(1, len(embeddings) // 1024)]
        self.error = 4 * float(np.abs(self(sample) - exact(sample)).max(initial=0))

    def __call__(self, block: np.ndarray) -> np.ndarray:
        logits = torch.mv(view(block), self.weights).float().numpy() * self.scale + self.bias
        return logits[None] if np.isfinite(logits).all() else self.exact(block)


def block_rows(values_per_row: int) -> int:
    return int(np.clip(_BLOCK_VALUES // max(1, values_per_row), 16, 32_768))


class Batch:
    """Several programs that are scored together: a leaf that they share is computed once."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.programs = programs
        self.leaves = list({id(leaf): leaf for p in programs if p.constant is None for leaf in p.leaves}.values())
        self._places = {id(leaf): place for place, leaf in enumerate(self.leaves)}
        self.block_rows = block_rows(len(self.leaves) + max((p.size for p in programs), default=0))

    def logits(self, columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
        """Images × programs."""
        result = np.empty((len(self.programs), rows))
        for row, program in zip(result, self.programs, strict=True):
            if program.constant is None:
                row[:] = program.logits([columns[self._places[id(leaf)]] for leaf in program.leaves])
            else:
                row[:] = CERTAIN if program.constant else -CERTAIN
        return result.T

    def of_embeddings(self, model: Model, embeddings: np.ndarray, *, precise: bool = False) -> np.ndarray:
        scorer = Scorer(model, self.leaves, precise=precise) if self.leaves else lambda block: np.empty(0)
        parts = (self.logits(list(scorer(block)), len(block)) for _, block in blocks(embeddings, self.block_rows))
        return np.concatenate([np.empty((0, len(self.programs))), *parts])
