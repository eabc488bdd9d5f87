"""Telling whether some labels are those of an earlier fit with a few added."""

import io
from dataclasses import dataclass

import numpy as np

from visualgebra.labels.labels import Labels


@dataclass(frozen=True)
class Snapshot:
    """Labels as bits: for each concept, whether each of the index's `rows` is known, and whether it is positive."""

    rows: np.ndarray
    bits: np.ndarray

    @classmethod
    def of(cls, labels: Labels, rows: np.ndarray) -> "Snapshot":
        return cls(rows, np.stack([np.packbits([entry.known, entry.targets() == 1], 1) for entry in labels.entries]))

    def to_bytes(self) -> bytes:
        np.savez(file := io.BytesIO(), rows=self.rows, bits=self.bits)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Snapshot":
        return cls(**np.load(io.BytesIO(content), allow_pickle=False))

    def additions(self, labels: Labels, rows: np.ndarray) -> list[str] | None:
        """The concepts that gained labels, which must be the same concepts in the same order.

        None where a whole fit is due: a label was changed or taken back, a concept's labels have more than doubled,
        or over a quarter of the concepts gained some.
        """
        _, before, now = np.intersect1d(self.rows, rows, return_indices=True)
        gained = []
        for name, entry, bits in zip(labels.concepts, labels.entries, self.bits, strict=True):
            known, positive = np.unpackbits(bits, 1, len(self.rows)).astype(bool)
            kept = (entry.targets()[now] == positive[before])[known[before]].sum()
            if kept < known.sum() or entry.known.sum() > 2 * kept:
                return None
            gained += [name] * bool(entry.known.sum() > kept)
        return gained if len(gained) <= max(1, len(self.bits) // 4) else None
