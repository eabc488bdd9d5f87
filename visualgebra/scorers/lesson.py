"""What a model is to learn of some concepts and statements, with the label files' part apart from the answers'."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.index.arrays import spread_rows
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.names import name_key
from visualgebra.storage.checksums import digest

_SAMPLE = 4096  # the most images among which a concept's matches are looked for
_FEW = 30  # labels. So few, and all alike, were chosen as answers are, whatever file they came in


@dataclass(frozen=True, eq=False)
class Lesson:
    """The `labels` of some `rows` of an index, and the `terms` and `statements` that are to learn from them.

    `learned` has the `label_checksum` of the label files that a model knows already, by concept key.
    """

    index: Index
    labels: Labels
    rows: np.ndarray
    vocabulary: Vocabulary
    terms: Sequence[Term]
    statements: Sequence[str] = ()
    learned: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _targets(self) -> dict[Term, tuple[np.ndarray, np.ndarray]]:
        return {term: self._read(term) for term in self.terms}

    def _read(self, term: Term) -> tuple[np.ndarray, np.ndarray]:
        """Return a concept's targets with the answers, and without them."""
        with suppress(QueryError):
            entry = self.labels.truths.entry(term.name, self.vocabulary)
            return entry.targets(), entry.from_files.targets()
        return (np.full(len(self.rows), np.nan, np.float32),) * 2

    def targets(self, term: Term) -> np.ndarray:
        """Return all that is known of a concept: for each of the `rows`, 1, 0, a soft label's share, or NaN."""
        return self._targets[term][0]

    def parts(self, term: Term) -> tuple[np.ndarray, np.ndarray]:
        """Return those of a concept's `targets` that come from label files, and those that come from answers."""
        targets, before = self._targets[term]
        from_files = targets == before
        if from_files.sum() < _FEW and len(np.unique(targets[from_files])) < 2:
            from_files[:] = False
        return np.where(from_files, targets, np.nan), np.where(from_files, np.nan, targets)

    def adds_answers_only(self, term: Term) -> bool:
        """Return whether what a concept learned from label files can stay: they are the same, or none is given."""
        targets, before = self._targets[term]
        if np.isnan(before).all():
            return not np.isnan(targets).all()
        return self.learned.get(name_key(term.name)) == label_checksum(self.rows, before)


def label_checksum(rows: np.ndarray, targets: np.ndarray) -> str:
    """Return a checksum of a concept's `targets` at some `rows` of an index. Those that are NaN do not count."""
    known = ~np.isnan(targets)
    return digest(rows[known].astype(np.int64), targets[known])


def with_sample(index: Index, rows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a target and a sample of all the others, with the targets at those, or NaN.

    `targets` has a value for each of `rows` in its last axis. The sample shows what else the answered concepts match.
    """
    answered = ~np.isnan(np.atleast_2d(targets)).all(0)
    wider = np.union1d(rows[answered], spread_rows(len(index), _SAMPLE))
    spread = np.full((*targets.shape[:-1], len(wider)), np.nan, np.float32)
    spread[..., np.searchsorted(wider, rows[answered])] = targets[..., answered]
    return wider, spread
