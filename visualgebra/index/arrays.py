"""Checking arrays of embeddings and their ids."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.errors import DataError

BLOCK_ROWS = 8192


def blocks(matrix: np.ndarray, rows: int = BLOCK_ROWS) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, len(matrix), rows):
        yield start, matrix[start : start + rows]


def spread_rows(length: int, count: int) -> np.ndarray:
    """Return at most `count` of `length` rows, evenly spaced."""
    return np.unique(np.linspace(0, length - 1, count).astype(np.int64))


def spread_sample(matrix: np.ndarray, count: int = 8192) -> np.ndarray:
    """Return a copy of at most `count` rows of a matrix, evenly spaced."""
    return np.asarray(matrix[spread_rows(len(matrix), count)])


def as_matrix(array: Any, where: str) -> np.ndarray:
    if hasattr(array, "detach"):
        array = array.detach().cpu().float()
    try:
        matrix = np.asarray(array)
    except ValueError:
        raise DataError(f"wrong width in {where}: the rows differ in length") from None
    if matrix.dtype.kind not in "fiub":
        raise DataError(f"{where} must be numbers, not {matrix.dtype}")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise DataError(f"{where} must have one row for each image, but the shape is {matrix.shape}")
    return matrix


def checked_ids(ids: Iterable[object], rows: int, where: str) -> list[str]:
    names = [value.as_posix() if isinstance(value, Path) else str(value) for value in ids]
    if len(names) != rows:
        raise DataError(f"{where}: {rows:,} rows, but {len(names):,} ids")
    hashes = np.sort(np.fromiter(map(hash, names), np.int64, len(names)))
    suspects = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
    first: dict[str, int] = {}
    for row, name in enumerate(names if suspects else ()):
        if hash(name) in suspects and first.setdefault(name, row) != row:
            raise DataError(f"repeated id in {where}: {name!r} is in rows {first[name]} and {row} (from 0)")
    return names


def to_half(block: np.ndarray, ids: Sequence[str], start: int, where: str) -> np.ndarray:
    """Return a block in half precision, or refuse it if a value would not survive."""
    with np.errstate(over="ignore"):
        half = block.astype(np.float16)
    finite = (half.view(np.uint16) & 0x7C00 != 0x7C00).all(axis=1)
    if not finite.all():
        row = int(finite.argmin())
        cause = "a value past half precision's 65,504 (scale the vectors down)"
        if not np.isfinite(block[row]).all():
            cause = "NaN" if np.isnan(block[row]).any() else "an infinite value"
        raise DataError(f"{cause} in {where}: row {start + row} (from 0), id {ids[start + row]!r}")
    return half
