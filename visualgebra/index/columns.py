"""A column of an index whose rows lie in several segments, read as one array."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_LONG_RUN = 256  # rows, which are worth a call of their own
_COPIED_ROWS = 1024  # at a time


def run_edges(locations: np.ndarray) -> np.ndarray:
    """Return where each run of neighbouring rows starts among some (segment, row) pairs, and then their number.

    >>> run_edges(np.array([[0, 0], [0, 1], [1, 0], [0, 2], [0, 3]])).tolist()
    [0, 2, 3, 5]
    """
    steps = np.diff(locations, axis=0)
    breaks = np.flatnonzero((steps[:, 0] != 0) | (steps[:, 1] != 1)) + 1
    return np.unique(np.r_[0, breaks, len(locations)])


class SegmentedArray(NDArrayOperatorsMixin):
    """A read-only array with a row for each (segment, row) pair in `locations`. `read` gives one segment's array.

    Indexing reads only the rows that are asked for, and a slice within one run is no copy. Anything else reads all.
    """

    def __init__(self, read: Callable[[int], np.ndarray], locations: np.ndarray) -> None:
        self._read, self.locations = read, locations
        first = read(int(locations[0, 0]))
        self.dtype, self.shape, self.ndim = first.dtype, (len(locations), *first.shape[1:]), first.ndim
        self.nbytes = len(locations) * first[:1].nbytes

    def __len__(self) -> int:
        return len(self.locations)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):  # a field of records
            return SegmentedArray(lambda segment: self._read(segment)[key], self.locations)
        first, *rest = key if isinstance(key, tuple) else (key,)
        if first is Ellipsis or first is None:
            return self[:][key]
        wanted = self.locations[first]
        rows = self._gather(wanted.reshape(-1, 2))
        if isinstance(first, slice) or (wanted.ndim == 2 and not rest):
            return rows[:, *rest]
        return rows[np.arange(len(rows)).reshape(wanted.shape[:-1]), *rest]

    def pieces(self, span: slice) -> list[slice]:
        """Cut a span of rows into long runs, which are read with no copy, and short stretches of all the others."""
        edges = run_edges(self.locations[span])
        is_long, grid = np.diff(edges) >= _LONG_RUN, np.arange(0, edges[-1], _COPIED_ROWS)
        grid = grid[~is_long[np.searchsorted(edges, grid, "right") - 1]]
        cuts = np.unique(np.r_[0, edges[:-1][is_long], edges[1:][is_long], grid, edges[-1]]) + span.start
        return [slice(*pair) for pair in pairwise(cuts.tolist())]

    def _gather(self, locations: np.ndarray) -> np.ndarray:
        edges = run_edges(locations)
        runs = zip(pairwise(edges.tolist()), locations[edges[:-1]].tolist(), strict=True)
        views = (np.asarray(self._read(segment))[row : row + stop - start] for (start, stop), (segment, row) in runs)
        if len(edges) == 2:
            return next(views)
        rows = np.empty((len(locations), *self.shape[1:]), self.dtype)
        for (start, stop), view in zip(pairwise(edges.tolist()), views, strict=True):
            rows[start:stop] = view
        return rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return (np.array if copy else np.asarray)(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(
            *(each[:] if isinstance(each, SegmentedArray) else each for each in inputs), **options
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[:], name)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)
