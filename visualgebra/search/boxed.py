"""A query in which boxes answer some atoms: a detector's, or the labelled ones where the model cannot.

Each way in which those atoms can come out leaves a smaller query for the model. The probabilities of those add up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.assuming import is_scorable, joined, without_idle_kinds, without_unknown
from visualgebra.errors import QueryError
from visualgebra.index.index import Index
from visualgebra.labels.possible_worlds import PossibleWorlds, Remains, given_truths
from visualgebra.language.conditions import Conditioned, Either, Partner, within
from visualgebra.language.counts import Quantity, by_ends
from visualgebra.language.expression import (
    TRUE,
    And,
    Atom,
    Concept,
    Constant,
    Expression,
    Phrase,
    Thing,
    all_of,
    replace_atoms,
)
from visualgebra.language.relations import Placement
from visualgebra.logic.assumptions import Assumptions, Kinds, widening
from visualgebra.scorers.model import Model
from visualgebra.search.known import Known

Predict = Callable[[Expression, Index, np.ndarray], np.ndarray]  # gives a query's logits at some rows
Truth = Callable[[Atom, Index, np.ndarray], np.ndarray]  # gives 1, 0 or NaN at some rows, by labels and facts


@dataclass(eq=False)
class BoxedQuery:
    """A bound `query` with what is `known`. `refused` holds the model's error for each atom that it cannot score."""

    query: Expression
    model: Model
    known: Known
    assumptions: Assumptions
    truth: Truth
    refused: dict[Atom, QueryError]

    @classmethod
    def of(
        cls,
        query: Expression,
        model: Model,
        known: Known,
        assumptions: Assumptions,
        truth: Truth,
        compile: Callable[[Atom], object],
    ) -> BoxedQuery | None:
        """Return a query for boxes to answer, or None if they answer no part of it. `compile` tries the model."""
        if known.detections is None and not (known.labels and known.labels.boxes):
            return None
        boxed = cls(query, model, known, assumptions, truth, {})
        for atom in boxed.predicted if known.labels and known.labels.boxes else ():
            if isinstance(atom, Quantity | Conditioned):
                try:
                    compile(atom)
                except QueryError as error:
                    boxed.refused[atom] = error
        return boxed if boxed.refused or any(map(boxed.is_detected, boxed._atoms)) else None

    def is_detected(self, atom: Atom) -> bool:
        """Return whether the detections answer all of an atom."""
        return self.known.is_detected(atom)

    def is_predicted(self, atom: Atom) -> bool:
        """Return whether an atom of the query, or a part of one, is left to the model and the facts."""
        return not (self.is_detected(atom) or any(atom in within(each) for each in self.refused))

    @property
    def predicted(self) -> list[Atom]:
        """The atoms that are left to the model and the facts."""
        return [atom for atom in self._atoms if not self.is_detected(atom) and atom not in self.refused]

    @property
    def _atoms(self) -> Sequence[Atom]:
        return all_of([self._split, self.given]).atoms()

    @cached_property
    def _split(self) -> Expression:
        """The query with each of the model's atoms ANDed to what it says of the detector's classes."""
        if self.known.detections is None:
            return self.query
        return replace_atoms(replace_atoms(self._reduced, self._widened), self._with_detected)

    @cached_property
    def _reduced(self) -> Expression:
        return without_idle_kinds(self.query, self.assumptions, self.model)

    @cached_property
    def given(self) -> Expression:
        """The assumptions joined to the query, if the detections bear on them. The model must not apply them again."""
        if self.known.detections is None:
            return TRUE
        holding = replace_atoms(joined(self.query, self.assumptions, self.model), self._widened)
        holding = without_unknown(holding, lambda atom: atom.needs == "facts" or self._can_answer(atom))
        holding = replace_atoms(holding, self._with_detected)
        return holding if any(map(self.is_detected, holding.atoms())) else TRUE

    def _can_answer(self, atom: Atom) -> bool:
        return self.is_detected(atom) or is_scorable(self.model, atom)

    def _widened(self, atom: Atom) -> Expression:
        """Return an atom OR the same of its kinds. A class takes in the classes among its kinds by itself."""
        named = self.assumptions.kinds_among([self._reduced])
        if self.is_detected(atom):
            wide = widening(named, lambda each: not self.is_detected(each) and self._can_answer(each))(atom)
            return atom if all(map(self.is_detected, wide.atoms())) else replace_atoms(wide, self._without_classes)
        # A word that is counted or related has one thing for all its kinds, which spares an atom for each pair.
        apart = {atom.key, *(each.concepts[-1].key for each in within(atom) if _has_noun(each))}
        kinds = {key: own if key in apart or len(own) < 2 else [Either(*own)] for key, own in self._classes.items()}
        wide, widened = widening(named, self._can_answer)(atom), widening(kinds, self.is_detected)
        return replace_atoms(wide, lambda each: each if self.is_detected(each) else widened(each))

    def _without_classes(self, atom: Atom) -> Atom:
        """Return `count(puppy OR cat)` as `count(puppy)`, so that the model adds no cat to the detector's."""
        if self.is_detected(atom) or not (isinstance(atom, Quantity) and isinstance(atom.subject, Either)):
            return atom
        rest = [thing for thing in atom.subject.things if not self.is_detected(thing)]
        return Quantity(Either(*rest) if len(rest) > 1 else rest[0], atom.relation, atom.number)

    @cached_property
    def _classes(self) -> Kinds:
        """The detector's classes among the kinds of each broad word, also those that the query does not name."""
        classes = filter(self.is_detected, map(Concept, self.known.vocabulary.by_key))
        kinds = self.assumptions.kinds_among([self.query, *classes])
        return {key: list(filter(self.is_detected, own)) for key, own in kinds.items()}

    def _with_detected(self, atom: Atom) -> Expression:
        if self.is_detected(atom) or not self._detected_nouns(atom):
            return atom
        return _with_ends(atom, lambda end: all_of([*self._implied(end), end]))

    def _implied(self, atom: Atom) -> list[Atom]:
        """Return what one of the model's atoms says of the detector's classes: two red cars are two cars."""
        nouns = self._detected_nouns(atom)
        if not isinstance(atom, Quantity):
            return nouns
        subject = atom.subject.noun if isinstance(atom.subject, Conditioned) else atom.subject
        counted = [] if subject is None else self._detected_nouns(subject)
        return [Quantity(noun, ">=", atom.number) if noun in counted else noun for noun in nouns]

    def _detected_nouns(self, atom: Atom) -> list[Atom]:
        if isinstance(atom, Concept):
            return [atom] if self.is_detected(atom) else []
        parts: Sequence[Atom] = () if isinstance(atom, Either) else atom.parts
        if isinstance(atom, Conditioned):
            terms = atom.condition.operands if isinstance(atom.condition, And) else [atom.condition]
            partners = [term.other for term in terms if isinstance(term, Partner)]
            parts = partners if atom.noun is None else [atom.noun, *partners]
        return [noun for part in parts for noun in self._detected_nouns(part)]

    def logits(self, index: Index, rows: np.ndarray, predict: Predict) -> np.ndarray:
        """Return the query's logit for each row: infinite where it is settled, and NaN where a fact is missing."""
        true, false, is_missing = self._chances(self._split, index, rows, predict)
        place_of = np.empty(len(index), np.int64)
        place_of[rows] = np.arange(len(rows))
        for case in self.known.facts.split_leniently(self.given, index, rows) if self.given is not TRUE else ():
            at, sides = place_of[case.rows], (self._split, ~self._split, TRUE)
            yes, no, whole = (self._chances(side & case.possibly, index, case.rows, predict)[0] for side in sides)
            no = np.where(is_missing[at], np.maximum(whole - yes, 0), no)
            true[at], false[at] = np.where(whole > 0, [yes, no], [true[at], false[at]])  # boxes that break one win
        with np.errstate(divide="ignore"):
            logits = np.where(is_missing & (true == 0), np.nan, np.log(true) - np.log(false))
        stated = self.known.stated(self.query, index, rows)
        logits[stated == 1], logits[stated == 0] = np.inf, -np.inf
        return logits

    def is_settled(self, index: Index) -> np.ndarray:
        """Return whether the labels and facts settle the query for each image, whatever the detector has missed."""
        rows = np.arange(len(index))
        settled = ~np.isnan(self.known.stated(self.query, index, rows))
        for case in self.known.facts.split(self.query, index, rows):
            truths = {atom: self.truth(atom, index, case.rows) for atom in case.surely.atoms()}
            for left, weights in given_truths(case.surely, truths, len(case.rows)).items():
                settled[case.rows[weights > 0]] |= isinstance(left, Constant)
        return settled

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
        if self.known.labels is not None:  # which may know one end of a count, as of a dog that the detector missed
            query = replace_atoms(query, lambda atom: _with_ends(atom) if self.is_detected(atom) else atom)
        detected = [atom for atom in query.atoms() if self.is_detected(atom)]
        nouns = (noun for atom in detected for each in within(atom) for noun in self._detected_nouns(each))
        answered = (atom for statement in self.known.about(query) for atom in statement.query.atoms())
        counts = (atom for atom in answered if isinstance(atom, Quantity) and self.is_detected(atom))
        asked = dict.fromkeys([*self.refused, *detected, *nouns, *counts])
        truths = {atom: self.truth(atom, index, rows) for atom in asked if self.known.labels is not None}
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
        with np.errstate(invalid="ignore"):  # a missing fact stays NaN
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


def _with_ends(atom: Atom, written: Callable[[Atom], Expression] = lambda atom: atom) -> Expression:
    """Return a count as at least its fewest and not more than its most. Those, or any other atom, are `written`."""
    if not isinstance(atom, Quantity) or atom.span[1] < 0:
        return written(atom)
    return by_ends(atom, lambda number: written(Quantity(atom.subject, ">=", number)))


def _has_noun(atom: Atom) -> bool:
    return isinstance(atom, Phrase) or (isinstance(atom, Conditioned) and atom.noun is not None)
