"""Files that hold the very same photo: links, and copies that are identical byte for byte."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from visualgebra.index.index import Index
from visualgebra.storage.checksums import file_digest

_found: WeakKeyDictionary[Index, Copies] = WeakKeyDictionary()


class Copies:
    """Tells which images of an index are one photo. Embeddings that came with no files have no copies.

    A folder that was only listed has no digests. Its files of equal size are compared once they are asked about.
    """

    def __init__(self, index: Index) -> None:
        folder, ids, self._is_certain = index.folder, index.ids, index.digests is not None
        if index.digests is not None:
            keys = np.asarray(index.digests)
        else:
            keys = np.zeros(len(ids)) if index.stamps is None or folder is None else np.asarray(index.stamps)[:, 0]
        known = np.flatnonzero(keys != np.zeros((), keys.dtype))
        _, groups, sizes = np.unique(keys[known], return_inverse=True, return_counts=True)
        alike: dict[int, list[int]] = {}
        for row, group in zip(known[sizes[groups] > 1].tolist(), groups[sizes[groups] > 1].tolist(), strict=True):
            alike.setdefault(group, []).append(row)
        self._alike = {row: rows for rows in alike.values() for row in rows}
        self._spare = sorted((len(rows) - 1 for rows in alike.values()), reverse=True)
        self._folder, self._ids, self._digests = folder, ids, dict[int, object]()

    @classmethod
    def of(cls, index: Index) -> Copies:
        """Return the copies in an index. They are found once."""
        if index not in _found:
            _found[index] = cls(index)
        return _found[index]

    def _photo(self, row: int) -> object:
        """Return what a row shares with its copies, and with no other row."""
        if self._is_certain or self._folder is None or row not in self._alike:
            return self._alike.get(row, [row])[0]
        if row not in self._digests:
            try:
                self._digests[row] = file_digest(self._folder / self._ids[row])
            except OSError:
                self._digests[row] = row
        return self._digests[row]

    def enough_for(self, k: int | None) -> int | None:
        """Return a number of rows among which there are always `k` different photos."""
        return k and k + sum(self._spare[:k])

    def firsts(self, rows: np.ndarray, k: int | None) -> np.ndarray:
        """Return the positions of the first `k` of some rows that are no copy of an earlier one."""
        if not self._alike:
            return np.arange(len(rows))[:k]
        kept: dict[object, int] = {}
        for position, row in enumerate(rows.tolist()):
            if len(kept) == k:
                break
            kept.setdefault(self._photo(row), position)
        return np.array(list(kept.values()), np.int64)

    def has_any(self, row: int) -> bool:
        """Return whether a row has a copy."""
        return row in self._alike and next(self._others(row), None) is not None

    def elsewhere(self, row: int) -> list[str]:
        """Return the ids of a row's copies."""
        return [self._ids[other] for other in self._others(row)]

    def _others(self, row: int) -> Iterator[int]:
        return (other for other in self._alike.get(row, ()) if other != row and self._photo(other) == self._photo(row))
