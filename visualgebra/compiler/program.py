"""What a method compiles a query to, and scoring several such programs a block of images at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.compiler.formula import CERTAIN
from visualgebra.compiler.leaf import Leaf, scorer_of
from visualgebra.errors import BackboneError, DataError
from visualgebra.index.index import Index, as_matrix, blocks

_BLOCK_VALUES = 1 << 23


class Program(Protocol):
    """Some leaves, and the query's logit as a function of theirs."""

    leaves: list[Leaf]

    @property
    def constant(self) -> bool | None: ...

    @property
    def size(self) -> int: ...

    def logits(self, columns: Sequence[np.ndarray]) -> np.ndarray: ...

    def screen(self, columns: Sequence[np.ndarray], floor: float) -> tuple[np.ndarray, np.ndarray]: ...


def as_index(x: Any, fingerprint: Fingerprint) -> Index:
    """An index, or an array of raw embeddings as an index with blank ids, checked against a model's backbone."""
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


def spans(count: int, values_per_row: int) -> list[slice]:
    """Rows 0 to `count`, in blocks that fit in memory."""
    size = int(np.clip(_BLOCK_VALUES // max(1, values_per_row), 16, 32_768))
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def growing_spans(count: int, values_per_row: int) -> list[slice]:
    """For rows that cost nothing to read. A short block sets a first bar, and long ones then spare many calls."""
    edges, most = [0], int(np.clip(_BLOCK_VALUES // values_per_row, 16, 1 << 18))
    while edges[-1] < count:
        edges.append(min(count, edges[-1] + min(most, max(4096, 3 * edges[-1]))))
    return [slice(*pair) for pair in pairwise(edges)]


class Batch:
    """Several programs that are scored together: a leaf that they share is computed once."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.programs = programs
        self.leaves = list({id(leaf): leaf for p in programs if p.constant is None for leaf in p.leaves}.values())
        self._places = {id(leaf): place for place, leaf in enumerate(self.leaves)}

    def spans(self, count: int, *, growing: bool = False) -> list[slice]:
        values_per_row = len(self.leaves) + max((p.size for p in self.programs), default=0)
        return (growing_spans if growing else spans)(count, values_per_row)

    def combine(self, columns: Sequence[np.ndarray], span: slice) -> np.ndarray:
        """From the leaves' logits to images × programs."""
        result = np.empty((len(self.programs), span.stop - span.start))
        for row, program in zip(result, self.programs, strict=True):
            if program.constant is None:
                row[:] = program.logits([columns[self._places[id(leaf)]] for leaf in program.leaves])
            else:
                row[:] = CERTAIN if program.constant else -CERTAIN
        return result.T

    def logits(self, index: Index, rows: np.ndarray | None = None, *, precise: bool = False) -> np.ndarray:
        """Images × programs, for some rows or for all, with no cache."""
        scorer = scorer_of(self.leaves, precise=precise)
        result = np.empty((len(index if rows is None else rows), len(self.programs)))
        for span in self.spans(len(result)):
            result[span] = self.combine(list(scorer(index, span if rows is None else rows[span])), span)
        return result
