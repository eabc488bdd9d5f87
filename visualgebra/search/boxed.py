"""A query in which boxes answer some atoms: a detector's, or the labelled ones where the model cannot.

Each way in which those atoms can come out leaves a smaller query for the model. The probabilities of those add up.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.errors import QueryError
from visualgebra.index.index import Index
from visualgebra.labels.possible_worlds import PossibleWorlds, Remains, given_truths
from visualgebra.language.conditions import Conditioned, Either, within
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import (
    FALSE,
    TRUE,
    Atom,
    Concept,
    Constant,
    Expression,
    Thing,
    all_of,
    replace_atoms,
)
from visualgebra.language.relations import Placement
from visualgebra.logic.assumptions import Assumptions, widening
from visualgebra.search.known import Known

Predict = Callable[[Expression, Index, np.ndarray], np.ndarray]  # gives a query's logits at some rows


@dataclass(eq=False)
class BoxedQuery:
    """A bound `query` with what is `known`. `refused` holds the model's error for each atom that it cannot score."""

    query: Expression
    known: Known
    assumptions: Assumptions
    refused: dict[Atom, QueryError]

    @classmethod
    def of(
        cls, query: Expression, known: Known, assumptions: Assumptions, compile: Callable[[Atom], object]
    ) -> BoxedQuery | None:
        """Return a query for boxes to answer, or None if they answer no part of it. `compile` tries the model."""
        if known.detections is None and not (known.labels and known.labels.boxes):
            return None
        boxed = cls(query, known, assumptions, {})
        for atom in boxed.predicted if known.labels and known.labels.boxes else ():
            if isinstance(atom, Quantity | Conditioned):
                try:
                    compile(atom)
                except QueryError as error:
                    boxed.refused[atom] = error
        return boxed if boxed.refused or any(map(boxed.is_detected, boxed._split.atoms())) else None

    def is_detected(self, atom: Atom) -> bool:
        """Return whether the detections answer all of an atom."""
        return self.known.is_detected(atom)

    def is_predicted(self, atom: Atom) -> bool:
        """Return whether an atom of the query, or a part of one, is left to the model and the facts."""
        return not (self.is_detected(atom) or any(atom in within(each) for each in self.refused))

    @property
    def predicted(self) -> list[Atom]:
        """The atoms that are left to the model and the facts."""
        return [atom for atom in self._split.atoms() if not self.is_detected(atom) and atom not in self.refused]

    @cached_property
    def _split(self) -> Expression:
        """The query with each of the model's atoms ANDed to what it says of the detector's classes."""
        if self.known.detections is None:
            return self.query
        widened = widening(self.assumptions.kinds_among([self.query]), self.is_detected)
        query = replace_atoms(self.query, lambda atom: atom if self.is_detected(atom) else widened(atom))
        return replace_atoms(query, self._with_detected)

    def _with_detected(self, atom: Atom) -> Expression:
        if self.is_detected(atom) or not self._detected_nouns(atom):
            return atom
        if not isinstance(atom, Quantity) or atom.span[1] < 0:
            return all_of([*self._implied(atom), atom])
        fewest, most = atom.span
        enough, too_many = (
            TRUE if not number else FALSE if number == math.inf else self._at_least(atom, int(number))
            for number in (fewest, most + 1)
        )
        return enough & ~too_many

    def _at_least(self, count: Quantity, number: int) -> Expression:
        atom = Quantity(count.subject, ">=", number)
        return all_of([*self._implied(atom), atom])

    def _implied(self, atom: Atom) -> list[Atom]:
        """Return what one of the model's atoms says of the detector's classes: two red cars are two cars."""
        nouns = self._detected_nouns(atom)
        return [Quantity(noun, ">=", atom.number) for noun in nouns] if isinstance(atom, Quantity) else nouns

    def _detected_nouns(self, atom: Atom) -> list[Atom]:
        if isinstance(atom, Concept):
            return [atom] if self.is_detected(atom) else []
        parts: Sequence[Atom] = () if isinstance(atom, Either) else atom.parts
        if isinstance(atom, Conditioned):
            parts = [] if atom.noun is None else [atom.noun]
        return [noun for part in parts for noun in self._detected_nouns(part)]

    def logits(self, index: Index, rows: np.ndarray, predict: Predict) -> np.ndarray:
        """Return the query's logit for each row: infinite where it is settled, and NaN where a fact is missing."""
        true, false, is_missing = self._chances(self._split, index, rows, predict)
        if holding := [each for each in self.assumptions.holding if all(map(self.is_detected, each.atoms()))]:
            sides = (all_of([side, *holding]) for side in (self._split, ~self._split))
            assumed = [self._chances(side, index, rows, predict)[0] for side in sides]
            true, false = np.where(sum(assumed) > 0, assumed, [true, false])  # boxes that break an assumption win
        with np.errstate(divide="ignore"):
            logits = np.where(is_missing & (true == 0), np.nan, np.log(true) - np.log(false))
        stated = self.known.stated(self.query, index, rows)
        logits[stated == 1], logits[stated == 0] = np.inf, -np.inf
        return logits

    def _chances(
        self, query: Expression, index: Index, rows: np.ndarray, predict: Predict
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the probabilities of true and of false, and whether a missing fact was counted as false."""
        true, false, is_missing = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), bool)
        for left, weights in self._remains(query, index, rows).items():
            at = np.flatnonzero(weights)
            logits = self._logits_of(left, index, rows[at], predict)
            is_missing[at] |= np.isnan(logits)
            logits[np.isnan(logits)] = -np.inf
            true[at] += weights[at] * sigmoid(logits)
            false[at] += weights[at] * sigmoid(-logits)
        return true, false, is_missing

    def _remains(self, query: Expression, index: Index, rows: np.ndarray) -> Remains:
        detected = [atom for atom in query.atoms() if self.is_detected(atom)]
        asked = dict.fromkeys([*self.refused, *detected, *(n for atom in detected for n in self._detected_nouns(atom))])
        truths = {atom: self.known.truth(atom, index, rows) for atom in asked if self.known.labels is not None}
        truths = {atom: truth for atom, truth in truths.items() if not np.isnan(truth).all()}
        return self._worlds(index, rows).remains(query, truths) if detected else given_truths(query, truths, len(rows))

    def _logits_of(self, left: Expression, index: Index, rows: np.ndarray, predict: Predict) -> np.ndarray:
        """Return the model's logits for what is `left` of the query, given what the detections found for it."""
        if isinstance(left, Constant):
            return np.full(len(rows), np.inf if left.value else -np.inf)
        if unsettled := [self.refused[atom] for atom in left.atoms() if atom in self.refused]:
            raise type(unsettled[0])(f"{unsettled[0]}. Labelled boxes would do, but not those of {index.ids[rows[0]]}")
        if not (given := [each for atom in left.atoms() for each in self._implied(atom)]):
            return predict(left, index, rows)
        true, false = (predict(all_of([side, *given]), index, rows) for side in (left, ~left))
        return np.logaddexp(0, -false) - np.logaddexp(0, -true)

    def _worlds(self, index: Index, rows: np.ndarray) -> PossibleWorlds:
        """Return the detections of some rows of an index, with each class taking in its kinds."""
        detections, words = self.known.detections, self.known.detected_words
        assert detections is not None and words is not None
        boxes, ids = detections.boxes_in(index), index.ids
        if len(rows) != len(index) or (rows != np.arange(len(rows))).any():
            starts, ends = (np.searchsorted(boxes.rows, rows, side) for side in ("left", "right"))
            owners = np.repeat(np.arange(len(rows)), ends - starts)
            taken = np.arange(len(owners)) + (ends - np.cumsum(ends - starts))[owners]
            boxes, ids = replace(boxes.take(taken), rows=owners), [ids[row] for row in rows.tolist()]
        return PossibleWorlds(boxes, words.with_kinds(self.assumptions.kinds_among([self.query])), ids)

    def objects(
        self, thing: Thing, index: Index, rows: np.ndarray, least: float
    ) -> Iterator[tuple[int, float, np.ndarray]]:
        """Yield each such detected object's place in `rows`, probability and box, an image's best first."""
        worlds = self._worlds(index, rows)
        chances, owners = worlds.objects(thing), worlds.boxes.rows
        kept = np.flatnonzero((chances >= least) & (chances > 0))
        kept = kept[np.lexsort((-chances[kept], owners[kept]))]
        return zip(owners[kept].tolist(), chances[kept].tolist(), worlds.boxes.corners[kept], strict=True)

    def notes(self) -> list[str]:
        """Return a note on each atom that names a detector's class, and yet is left to the model."""
        words = self.known.detected_words
        return [
            f"the detections cannot say {words.unanswered(atom)!r}, so the model judges {atom} where they find its noun"
            for atom in self.query.atoms()
            if words
            and isinstance(atom, Conditioned | Placement)
            and not self.is_detected(atom)
            and self._implied(atom)
        ]
