"""Knowing a photo by its content, so that what was said of it follows it when it is moved or renamed."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from visualgebra.index.arrays import spread_rows
from visualgebra.index.index import Index

_FILE_DIGITS = 16
_TYPICAL = 512  # images
_FAIR = 0.012  # the squared gap between two means, over the variance, that 100 random images have from 512
_orders: WeakKeyDictionary[Index, np.ndarray] = WeakKeyDictionary()


class Contents:
    """Gives each image of an index a *content*, and finds images by it.

    A content is one word, which no spreadsheet takes for a number. It holds a checksum of the file, and one of the
    embedding. Embeddings that came with no files have no content, and are known by their ids alone.
    """

    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each id."""
        return {image: row for row, image in enumerate(self.index.ids)}

    @cached_property
    def _copies(self) -> dict[str, list[int]]:
        copies = defaultdict(list)
        for row, checksum in enumerate(() if self.index.digests is None else self.index.digests.tolist()):
            copies[checksum[:_FILE_DIGITS].decode()].append(row)
        return dict(copies)

    def of(self, row: int) -> str:
        """Return the content of an image, or "" if its file is not known."""
        checksum = file_checksum(self.index.digests, row)
        return checksum and f"f{checksum}e{self._embedding_checksum(row)}"

    def _embedding_checksum(self, row: int) -> str:
        return xxhash.xxh3_64_hexdigest(self.index.embeddings[row].tobytes())[:8]

    def with_file(self, checksum: str) -> list[int]:
        """Return the rows whose files have this checksum."""
        return self._copies.get(checksum, [])

    def find(self, image: str, content: str) -> list[int]:
        """Return the rows of the photo that had the id `image` and this `content`: none, one, or all of its copies.

        A file that has changed still counts while it has the same id and the very same embedding, as it does when a
        photo manager has added a keyword to it. With no content to go by, only that very id counts.
        """
        if content and (copies := self.with_file(content[1 : 1 + _FILE_DIGITS])):
            return copies
        spellings = (image, unicodedata.normalize("NFC", image), unicodedata.normalize("NFD", image))
        row = next((self.rows[name] for name in spellings if name in self.rows), None)
        if row is None or (content and self.of(row) and not content.endswith(self._embedding_checksum(row))):
            return []
        return [row]


def sample_rows(index: Index, count: int, including: Sequence[int] | np.ndarray = ()) -> np.ndarray:
    """Return at most `count` rows, and those `including`. The photos and their order do not depend on their names."""
    order, wanted = _order(index), np.zeros(len(index), bool)
    wanted[order[spread_rows(len(index), count)]] = wanted[np.asarray(including, np.int64)] = True
    return order[wanted[order]]


def typical_rows(index: Index, labelled: np.ndarray) -> np.ndarray:
    """Return rows that show how an index's images vary, and that seldom change when unlabelled ones come or go.

    They are the `labelled` rows, if those are a fair sample. Or else they are the files with the lowest checksums.
    """
    order = _order(index)
    own = order[np.isin(order, labelled)]
    own = own[spread_rows(len(own), _TYPICAL)]
    has_files = index.digests is not None and index.digests[order[0]] != b""
    others = order[:_TYPICAL] if has_files else sample_rows(index, _TYPICAL)
    ours, theirs = (np.asarray(index.embeddings[rows], np.float32) for rows in (own, others))
    return own if np.square(ours.mean(0) - theirs.mean(0)).sum() < _FAIR * theirs.var(0).sum() else others


def _order(index: Index) -> np.ndarray:
    if index not in _orders:
        _orders[index] = np.arange(len(index)) if index.digests is None else np.argsort(index.digests, kind="stable")
    return _orders[index]


def file_checksum(digests: np.ndarray | None, row: int) -> str:
    """Return the short checksum of one file among an index's `digests`, or "" if it is not known."""
    return "" if digests is None else str(digests[row][:_FILE_DIGITS].decode())
