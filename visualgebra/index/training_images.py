"""Which images a model was fitted on, so that it is never measured on them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

import numpy as np
import xxhash

from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index

_SKETCH = 16
# Cosines between the sketches under one id: from which they show one image, and from which most do.
_SAME_IMAGE, _SAME_COLLECTION = 0.9, 0.7


def _hashes(values: list[bytes]) -> np.ndarray:
    return np.fromiter((xxhash.xxh3_64_intdigest(value) >> 1 for value in values), np.int64, len(values))


def _no_hashes() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class TrainingImages:
    """For each image, hashes of its embedding, its id and its file (0 where unknown), and a sketch of the embedding.

    An embedding's bytes change with the machine and the precision. An id alone would take the `0001.jpg` of one
    folder for that of another, which the sketch tells apart. A model of format 1 has `embeddings` only.
    """

    embeddings: np.ndarray = field(default_factory=_no_hashes)
    ids: np.ndarray = field(default_factory=_no_hashes)
    files: np.ndarray = field(default_factory=_no_hashes)
    sketches: np.ndarray = field(default_factory=lambda: np.zeros((0, _SKETCH), np.float32))

    @classmethod
    def of(cls, index: Index, rows: np.ndarray) -> TrainingImages:
        hashes, sketches = np.empty(len(rows), np.int64), np.empty((len(rows), _SKETCH), np.float32)
        for start, part in blocks(rows):
            vectors, span = np.ascontiguousarray(index.embeddings[part], np.float16), slice(start, start + len(part))
            hashes[span] = _hashes([vector.tobytes() for vector in vectors])
            sketches[span] = np.stack([vectors[:, at::_SKETCH].sum(1, dtype=np.float32) for at in range(_SKETCH)], 1)
        ids = _hashes([index.ids[row].encode(errors="surrogatepass") for row in rows.tolist()])
        return cls(hashes, ids, _file_hashes(index, rows), sketches)

    def __len__(self) -> int:
        return len(self.embeddings)

    def plus(self, index: Index, rows: np.ndarray) -> TrainingImages:
        """These images and some more."""
        more = self.of(index, rows[~self.among(index, rows)])
        return TrainingImages(*(np.concatenate([getattr(self, f.name), getattr(more, f.name)]) for f in fields(self)))

    def among(self, index: Index, rows: np.ndarray) -> np.ndarray:
        """Whether each of these rows is one of the images."""
        asked = self.of(index, rows)
        seen = np.isin(asked.embeddings, self.embeddings) | np.isin(asked.files, self.files[self.files != 0])
        _, ours, theirs = np.intersect1d(self.ids, asked.ids, return_indices=True)
        if len(ours):
            then, now = (each - self.sketches.mean(0) for each in (self.sketches[ours], asked.sketches[theirs]))
            cosines = (then * now).sum(1) / (np.linalg.norm(then, axis=1) * np.linalg.norm(now, axis=1) + 1e-12)
            files_tell = (self.files[ours] != 0) & (asked.files[theirs] != 0)
            seen[theirs] |= (cosines > _SAME_IMAGE) | (~files_tell & (np.median(cosines) > _SAME_COLLECTION))
        return seen

    def can_tell(self, index: Index) -> bool:
        """Whether `among` is sure to find them all. With no ids, that takes every embedding to be here, unchanged."""
        if len(self.ids) == len(self):
            return True
        nameless = self.embeddings[: len(self) - len(self.ids)]
        return bool(np.isin(nameless, self.of(index, np.arange(len(index))).embeddings).all())

    def to_arrays(self) -> dict[str, np.ndarray]:
        others = {f"trained_on.{each.name}": getattr(self, each.name) for each in fields(self)[1:]}
        return {"trained_on": self.embeddings, **others}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TrainingImages:
        return cls(**{name.partition(".")[2] or "embeddings": array for name, array in arrays.items()})


def _file_hashes(index: Index, rows: np.ndarray) -> np.ndarray:
    digests = getattr(index, "digests", None)
    if digests is None:
        return np.zeros(len(rows), np.int64)
    return np.where(digests[rows] != b"", _hashes(digests[rows].tolist()), 0)
