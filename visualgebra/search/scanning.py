"""Running compiled queries over the rows of an index, a block at a time, on the model's device."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.kernels import view
from visualgebra.compiler.query import CompiledQuery, probes_of, read_leaves
from visualgebra.errors import BackboneError, DataError
from visualgebra.index.index import Index, as_matrix, blocks
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images, Rows
from visualgebra.scorers.modules.leaf import Leaf

_BLOCK_VALUES = 1 << 23
_MEASURED = 8  # rows, whose lengths stand for those of all


def as_index(x: Any, fingerprint: Fingerprint) -> Index:
    """Check an index against a model's backbone. An array of raw embeddings becomes an index with blank ids."""
    if isinstance(x, Index):
        if fingerprint.width and x.fingerprint.width:  # facts need neither a fitted model nor embeddings
            fingerprint.require(x.fingerprint, ours="the model", theirs="the index")
        return x
    matrix = as_matrix(x, "the embeddings")
    if matrix.shape[1] != fingerprint.width:
        raise BackboneError(
            f"wrong width: the model takes raw embeddings of {fingerprint.width} values, not {matrix.shape[1]}"
        )
    for start, block in blocks(matrix):
        if not (finite := np.isfinite(block).all(1)).all():
            raise DataError(f"NaN or an infinite value in the embeddings: row {start + finite.argmin()} (from 0)")
    return Index(matrix.view(), [""] * len(matrix), fingerprint)


def at_model_length(x: Any, model: Model) -> Index:
    """Return `x` as an index, with its vectors' lengths checked. Raw embeddings are normalised if the model's were."""
    index = as_index(x, model.fingerprint)
    if not model.fingerprint.width or not index.fingerprint.width:
        return index
    if index is not x and model.lengths.is_unit and len(index):
        divisors = torch.cat([model.lengths.divisors(view(block).float()) for _, block in blocks(index.embeddings)])
        if (divisors != 1).any():  # only then is the array copied
            index.embeddings = index.embeddings / divisors.numpy()
    model.lengths.check(view(index.embeddings[:: max(1, len(index) // _MEASURED)]))
    return index


def spans(count: int, values_per_row: int) -> list[slice]:
    """Cut the rows from 0 to `count` into blocks that fit in memory."""
    size = min(max(_BLOCK_VALUES // max(1, values_per_row), 16), 32_768)
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def growing_spans(count: int, values_per_row: int) -> list[slice]:
    """Cut rows that cost nothing to read. A short block sets a first bar, and long ones then spare many calls."""
    edges, most = [0], min(max(_BLOCK_VALUES // values_per_row, 16), 1 << 18)
    while edges[-1] < count:
        edges.append(min(count, edges[-1] + min(most, max(4096, 3 * edges[-1]))))
    return [slice(*pair) for pair in pairwise(edges)]


class Scan:
    """One model's modules, applied to an index or to raw embeddings.

    With `precise`, the work is in double precision, so that an image's logit does not depend on the rows beside it.
    """

    def __init__(self, model: Model, x: Any) -> None:
        self.model, self.index = model, at_model_length(x, model)
        self.scored: dict[CompiledQuery, np.ndarray] = {}  # every image's logit, where a query has needed them all

    def images(self, rows: Rows, *, precise: bool = False) -> Images:
        """Return some rows as modules read them."""
        return Images.of(self.index, rows, self.model.device, torch.float64 if precise else torch.float32)

    def leaves(self, leaves: Sequence[Leaf], rows: Rows, *, precise: bool = False) -> Tensor:
        """Return the logits of some leaves: leaves × rows. `rows` is an array, or a slice with both its ends."""
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        dtype = torch.float64 if precise else torch.float32
        result = torch.empty(len(leaves), count, dtype=dtype, device=self.model.device)
        values = sum(len(probe.vectors) * probe.values_per_vector for probe in probes_of(leaves))
        for span in spans(count if leaves else 0, values):
            if isinstance(rows, slice):
                for piece in self.index.pieces(slice(rows.start + span.start, rows.start + span.stop)):
                    found = read_leaves(leaves, self.images(piece, precise=precise))
                    result[:, piece.start - rows.start : piece.stop - rows.start] = found
            else:
                result[:, span] = read_leaves(leaves, self.images(rows[span], precise=precise))
        return result

    def logits(self, query: CompiledQuery, rows: np.ndarray, *, precise: bool = False) -> np.ndarray:
        """Return a query's logit for each of some rows."""
        result, leaves = np.empty(len(rows)), needed_leaves([query])
        for span in spans(len(rows), len(leaves) + query.formula.size):
            result[span] = query.join(self.leaves(leaves, rows[span], precise=precise).double()).cpu().numpy()
        return result


def needed_leaves(queries: Sequence[CompiledQuery]) -> list[Leaf]:
    """Return the distinct leaves of some queries. A constant query needs none."""
    return list(dict.fromkeys(leaf for query in queries if query.constant is None for leaf in query.leaves))
