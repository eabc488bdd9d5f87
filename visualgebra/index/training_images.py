"""Which images a model was fitted on, so that it is never measured on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np
import xxhash

from visualgebra.index.arrays import blocks, spread_sample
from visualgebra.index.index import Index

_BITS = 16
_UNKNOWN = -1
# The most bits in which the sketches under one id differ: where they show one image, and where most such pairs do.
_SAME_IMAGE, _SAME_COLLECTION = 2, 4


def _hashes(values: Iterable[bytes], seed: int = 0) -> np.ndarray:
    return np.fromiter((xxhash.xxh3_64_intdigest(value, seed) >> 1 for value in values), np.int64)


def _none() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class TrainingImages:
    """For each image, checksums of its embedding, its id and its file (0 where unknown), and a sketch of 16 bits.

    An embedding's bytes change with the machine and the precision. An id alone would take the `0001.jpg` of one
    folder for that of another, which the sketch tells apart: it has the signs of 16 sums of the embedding, about their
    `centre`. It is masked by the id, which is not kept, so nothing can be searched in it. A model of format 1 has
    `embeddings` only.
    """

    embeddings: np.ndarray = field(default_factory=_none)
    ids: np.ndarray = field(default_factory=_none)
    files: np.ndarray = field(default_factory=_none)
    signs: np.ndarray = field(default_factory=_none)
    centre: np.ndarray = field(default_factory=_none)

    @classmethod
    def of(cls, index: Index, rows: np.ndarray, centre: np.ndarray | None = None) -> TrainingImages:
        """Return some rows of an index. With no `centre`, the index's own is taken."""
        if not len(rows):
            return cls()
        if centre is None or not len(centre):
            centre = _sums(spread_sample(index.embeddings, 256)).mean(0)
        hashes, signs = np.empty((2, len(rows)), np.int64)
        for start, part in blocks(rows):
            vectors, span = np.ascontiguousarray(index.embeddings[part], np.float16), slice(start, start + len(part))
            hashes[span] = _hashes(vector.tobytes() for vector in vectors)
            signs[span] = (_sums(vectors) > centre) @ (1 << np.arange(_BITS))
        ids = [index.ids[row].encode(errors="surrogatepass") for row in rows.tolist()]
        return cls(hashes, _hashes(ids), _file_hashes(index, rows), signs ^ _hashes(ids, 1) % (1 << _BITS), centre)

    def __len__(self) -> int:
        return len(self.embeddings)

    def plus(self, index: Index, rows: np.ndarray) -> TrainingImages:
        """Return these images and some more."""
        more = self.of(index, rows[~self.among(index, rows)], self.centre)
        joined = (np.concatenate([getattr(self, each.name), getattr(more, each.name)]) for each in fields(self)[:-1])
        return replace(TrainingImages(*joined), centre=more.centre if len(more) else self.centre)

    def among(self, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return whether each of these rows is one of the images."""
        asked = self.of(index, rows, self.centre)
        seen = np.isin(asked.embeddings, self.embeddings) | np.isin(asked.files, self.files[self.files != 0])
        _, ours, theirs = np.intersect1d(self.ids, asked.ids, return_indices=True)
        if len(ours):
            has_sketch = self.signs[ours] != _UNKNOWN
            gaps = np.where(has_sketch, np.bitwise_count(self.signs[ours] ^ asked.signs[theirs]), 0)
            files_tell = (self.files[ours] != 0) & (asked.files[theirs] != 0)
            seen[theirs] |= has_sketch & (gaps <= _SAME_IMAGE) | ~files_tell & (np.median(gaps) <= _SAME_COLLECTION)
        return seen

    def can_tell(self, index: Index) -> bool:
        """Return whether `among` is sure to find them all. With no ids, every embedding must be here, unchanged."""
        if len(self.ids) == len(self):
            return True
        nameless = self.embeddings[: len(self) - len(self.ids)]
        return bool(np.isin(nameless, self.of(index, np.arange(len(index))).embeddings).all())

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return what to store in a saved model."""
        others = {f"trained_on.{each.name}": getattr(self, each.name) for each in fields(self)[1:]}
        return {"trained_on": self.embeddings, **others}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TrainingImages:
        """Return the images as they were saved. The unmasked sketches of formats 2 and 3 are dropped."""
        held = {name.partition(".")[2] or "embeddings": array for name, array in arrays.items()}
        if "sketches" in held:
            held["signs"] = np.full(len(held.pop("sketches")), _UNKNOWN)
        return cls(**held)


def _sums(vectors: np.ndarray) -> np.ndarray:
    return np.stack([vectors[:, at::_BITS].sum(1, dtype=np.float32) for at in range(_BITS)], 1)


def _file_hashes(index: Index, rows: np.ndarray) -> np.ndarray:
    if index.digests is None:
        return np.zeros(len(rows), np.int64)
    return np.where(index.digests[rows] != b"", _hashes(index.digests[rows].tolist()), 0)
