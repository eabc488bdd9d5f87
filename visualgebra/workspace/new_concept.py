"""Teaching a concept from examples: the first questions, and how well it does on answers that it has not seen."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.index.arrays import blocks
from visualgebra.index.contents import sample_rows
from visualgebra.index.index import Index
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import labels_of_answers
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Concept
from visualgebra.scorers.solvers.examples import surest

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra

_AT_ONCE = 3  # questions, while there are few examples
_FOLDS = 4
_SAMPLE = 2000  # images
_GOOD_F1, _GOOD_AGREEMENT = 0.6, 0.82  # chosen on the labelled scenes


class HeldOut(NamedTuple):
    """Of some `yeses` and `noes`, how many were `found` and how many were `wrongly_found`, by fits without them.

    The `agreement` is the share of one such fit's matches in the folder that another has too.
    """

    yeses: int
    noes: int
    found: int
    wrongly_found: int
    agreement: float

    @property
    def is_good(self) -> bool:
        """Whether the concept is good enough. Teach asks about the hardest photos, so it does better on the others."""
        f1 = 2 * self.found / max(1, self.yeses + self.found + self.wrongly_found)
        return self.found >= MIN_EXAMPLES and f1 >= _GOOD_F1 and self.agreement >= _GOOD_AGREEMENT


class NewConcept:
    """The `name` that a concept started as, and its `examples` by row of the `index`, which `base` has not seen."""

    def __init__(self, base: Algebra, index: Index, name: str, examples: Mapping[int, bool]) -> None:
        self.base, self.index, self.name, self.examples = base, index, name, examples
        self.yeses, self.noes = ([row for row in examples if examples[row] == value] for value in (True, False))

    def _surest_by_name(self) -> list[int]:
        if not self.base.vocabulary.open_words:
            return []
        return surest(self.base.compile(Concept(self.name)).decision_function(self.index))

    def first_questions(self, skipped: Container[int]) -> list[int]:
        """Return the next rows to ask about, or none once the concept is ready for `suggest`.

        The name may mean something else, so its surest matches come first. Those nearest the examples follow, until
        there are enough yeses, and then any, until there are enough noes.
        """

        def still_open(rows: np.ndarray | list[int]) -> list[int]:
            return [row for row in map(int, rows) if row not in self.examples and row not in skipped]

        if not self.yeses:
            return []
        if by_name := still_open(self._surest_by_name()):
            return by_name
        if len(self.yeses) < MIN_EXAMPLES:
            return still_open(np.argsort(-self._likeness()))[:_AT_ONCE]
        if len(self.noes) < MIN_EXAMPLES:
            return still_open(np.random.default_rng(0).permutation(len(self.index)))[:_AT_ONCE]
        return []

    def _likeness(self) -> np.ndarray:
        embeddings = self.index.embeddings
        centre = embeddings[sample_rows(self.index, _SAMPLE)].mean(0, dtype=np.float32)
        wanted, likeness = embeddings[self.yeses].mean(0, dtype=np.float32) - centre, np.empty(len(self.index))
        for start, block in blocks(embeddings):
            centred = block - centre
            likeness[start : start + len(block)] = centred @ wanted / (np.linalg.norm(centred, axis=1) + 1e-9)
        return likeness

    def held_out(self) -> HeldOut | None:
        """Judge each answer by a fit that lacks it, or return None while there are too few.

        The name's surest matches stay in every fit, since one with no answer would count as a yes.
        """
        kept, ids = self._surest_by_name(), self.index.ids
        yeses, noes = ([row for row in rows if row not in kept] for rows in (self.yeses, self.noes))
        if min(len(yeses), len(noes)) < MIN_EXAMPLES:
            return None
        found, rows = list[int](), sample_rows(self.index, _SAMPLE, list(self.examples))
        votes = np.zeros(len(rows), int)
        for fold in ((yeses + noes)[first::_FOLDS] for first in range(_FOLDS)):
            others = [Answer(0, ids[row], self.name, value) for row, value in self.examples.items() if row not in fold]
            algebra = self.base.update(self.index, labels_of_answers(others, "the answers"), self.name)
            try:
                is_match = algebra.compile(Concept(self.name)).informed.logits(self.index, rows) > 0
            except QueryError:  # too few are left for a backbone that reads no text
                return None
            found += np.intersect1d(fold, rows[is_match]).tolist()
            votes += is_match
        right = sum(self.examples[row] for row in found)
        agreement = float(votes @ (votes - 1) / max(1, (_FOLDS - 1) * votes.sum()))
        return HeldOut(len(yeses), len(noes), right, len(found) - right, agreement)
