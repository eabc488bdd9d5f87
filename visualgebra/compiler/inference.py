"""What follows from facts, labels and the answers about statements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from visualgebra.errors import LimitError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.entries import ConceptLabels, FewRows, split_object
from visualgebra.labels.labels import Labels
from visualgebra.labels.partial import PartialEvidence
from visualgebra.labels.positions import at_rows
from visualgebra.labels.statements import answer_name, bound_statement
from visualgebra.language.conditions import Conditioned, within
from visualgebra.language.expression import TRUE, Atom, Concept, Expression, atoms, signed
from visualgebra.language.facts import Comparison
from visualgebra.language.kinds import sure_kinds
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import concept_key
from visualgebra.logic.assumptions import Assumptions
from visualgebra.logic.diagram import Diagram
from visualgebra.logic.objects import object_axioms
from visualgebra.logic.sat import can_hold
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.scorers.modules.formula import Formula

_ANY = ""  # the word of a condition on any object

Predict = Callable[[Sequence[Atom], np.ndarray], Tensor]  # gives the logits of some variables at some rows


class Statement(NamedTuple):
    """A bound `query`, with the `answers` about it. `families` are those of its variables, as the theory names them.

    `words` are those of its concepts and their kinds, by which it may bear on a query that shares no variable.
    A thing's answers for single `objects`, with an entry for each box, make a statement that has no other answers.
    """

    query: Expression
    answers: ConceptLabels
    families: frozenset[Hashable]
    words: set[str]
    objects: Sequence[ConceptLabels] = ()


class Inference:
    """Says what is true of the images of an index. Queries must be bound to the vocabulary of the `facts`."""

    def __init__(self, facts: FactLookup, labels: Labels | None) -> None:
        self.facts, self.labels, self.theory = facts, labels, facts.vocabulary.theory
        self._evidence = None if labels is None else PartialEvidence(labels, facts.vocabulary)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_settled"}

    @cached_property
    def _settled(self) -> WeakKeyDictionary[Index, dict[str, tuple[np.ndarray, np.ndarray]]]:
        """What `stated` has found so far, by index and query."""
        return WeakKeyDictionary()

    @cached_property
    def statements(self) -> list[Statement]:
        """The answered statements that the vocabulary can read."""
        found, objects = [], defaultdict[str, list[ConceptLabels]](list)
        given: list[tuple[ConceptLabels, list[ConceptLabels]]] = []
        for answers in self.labels.statements if self.labels else ():
            thing, box = split_object(answers.column)
            if box:
                objects[thing].append(answers)
            else:
                given.append((answers, []))
        nothing = FewRows(np.empty(0, np.int64), len(self.labels or ()))
        given += ((ConceptLabels(thing, None, nothing.rows, nothing), own) for thing, own in objects.items())
        for answers, own in given:
            if (query := bound_statement(answers.column, self.facts.vocabulary)) is not None:
                with suppress(LimitError):
                    found.append(Statement(query, answers, self.families(query), self._words_in(query), own))
        return found

    def families(self, query: Expression) -> frozenset[Hashable]:
        """Return keys that two queries share if the truth of one can say anything of the other."""
        return frozenset(map(self.theory.family, self.theory.variables(query)))

    def about(self, query: Expression) -> list[Statement]:
        """Return the statements that can say anything of a query."""
        try:
            families = self.families(query) if self.statements else frozenset()
        except LimitError:  # a count that only boxes can answer
            return []
        return [statement for statement in self.statements if statement.families & families]

    def answered(self, statement: Statement, index: Index) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of an index that a statement was answered for, and whether it is true of each."""
        assert self.labels is not None
        truth = at_rows(statement.answers.truth(), self.labels, index, np.arange(len(index)))
        rows = np.flatnonzero(~np.isnan(truth))
        return rows, truth[rows] == 1

    def labelled(self, atom: Atom, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return 1, 0 or NaN for an atom at each of these rows, by the facts and the labels of concepts alone."""
        if atom.needs == "facts":
            return self.facts.truth(cast(Comparison, atom), index, rows)
        if self._evidence is None or np.isnan(truth := self._evidence.truth(atom)).all():
            return np.full(len(rows), np.nan, np.float32)
        return at_rows(truth, self._evidence.labels, index, rows)

    def truth(self, atom: Atom, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return 1, 0 or NaN for an atom at each of these rows. A concept's own label outranks any statement."""
        labelled = self.labelled(atom, index, rows)
        if not self.statements or atom.needs == "facts":
            return labelled
        stated = self.stated(atom, index, rows)
        first, second = (labelled, stated) if isinstance(atom, Concept) else (stated, labelled)
        return np.where(np.isnan(first), second, first)

    def stated(self, query: Expression, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return 1 or 0 at the rows where an answer about a statement settles a query, and NaN at the others.

        Where answers contradict each other, the one about the query itself stands.
        """
        truth = np.full(len(rows), np.nan, np.float32)
        if not self.statements:
            return truth
        name, known = normalize_name(answer_name(query)), self._settled.setdefault(index, {})
        if name not in known:
            known[name] = self._settle(query, name, index)
        settled, values = known[name]
        found = np.isin(rows, settled)
        truth[found] = values[np.searchsorted(settled, rows[found])]
        return truth

    def _settle(self, query: Expression, name: str, index: Index) -> tuple[np.ndarray, np.ndarray]:
        true, false, own = np.zeros(len(index), bool), np.zeros(len(index), bool), []
        for statement in self.about(query):
            if normalize_name(answer_name(statement.query)) == name:
                own.append(self.answered(statement, index))
                continue
            rows, evidence = self.evidence(statement, [query], index, any_chances)
            true[rows[evidence[0] == np.inf]] = True
            false[rows[evidence[0] == -np.inf]] = True
        for statement, answer, holds in self._implications(query):
            rows, values = self.answered(statement, index)
            (true if holds else false)[rows[values == answer]] = True
        for rows, values in own:
            true[rows], false[rows] = values, ~values
        rows = np.flatnonzero(true != false)
        return rows, true[rows]

    def _implications(self, query: Expression) -> Iterator[tuple[Statement, bool, bool]]:
        """Yield each statement with an answer that settles a query through kinds or objects, and the query's truth.

        A red car is a red vehicle, and two dogs are two of `dog OR cat`, though neither pair shares a variable.
        """
        assumptions, words = Assumptions(self.facts.vocabulary), self._words_in(query)
        for statement in self.statements:
            if statement.objects or (words.isdisjoint(statement.words) and _ANY not in words | statement.words):
                continue
            both = [query, statement.query]
            with suppress(VisualgebraError):  # it is too large
                theory = self.theory.under(assumptions, both)
                if theory is not self.theory or object_axioms(atoms(*both), theory) is not TRUE:
                    for answer, holds in product((True, False), repeat=2):
                        if not can_hold(signed(statement.query, answer) & signed(query, not holds), theory):
                            yield statement, answer, holds

    def _words_in(self, query: Expression) -> set[str]:
        """Return the words of a query with their kinds, and `_ANY` if it speaks of any object."""
        inner, first = [each for atom in query.atoms() for each in within(atom)], self.facts.vocabulary.answered_words
        words = {_ANY for each in inner if isinstance(each, Conditioned) and each.noun is None}
        words |= {concept_key(first.get(word.key, word.name)) for each in inner for word in each.concepts}
        return words.union(*map(sure_kinds, words))

    def evidence(
        self, statement: Statement, queries: Sequence[Expression], index: Index, predict: Predict
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that a statement was answered for, and how far that moves each query's logit there.

        That is infinite where the answer settles a query. It is NaN where the concepts' labels have settled it already.
        """
        rows, is_true = self.answered(statement, index)
        sides = (statement.query, ~statement.query)
        cases = [side & outcome for query in queries for outcome in (query, ~query) for side in sides]
        try:
            formula = Formula.of_diagram(Diagram(cases, self.theory))
            logits = self._with_labels(formula.variables, predict(formula.variables, rows), index, rows)
        except VisualgebraError:  # it is too large, or names a fact or an example that is no longer at hand
            return rows[:0], np.empty((len(queries), 0))
        joint = logsigmoid(formula(logits)).numpy().reshape(len(queries), 2, 2, len(rows))
        with np.errstate(invalid="ignore"):
            likelihoods = np.where(is_true, joint[:, :, 0], joint[:, :, 1]) - np.logaddexp.reduce(joint, 2)
            return rows, likelihoods[:, 0] - likelihoods[:, 1]

    def logits(self, query: Expression, index: Index, rows: np.ndarray, predict: Predict) -> np.ndarray:
        """Return a query's logit at some rows, by the facts and the predictions alone."""
        formula = Formula.of_diagram(Diagram(query, self.theory))
        variables, facts_alone = formula.variables, Inference(self.facts, None)
        return formula(facts_alone._with_labels(variables, predict(variables, rows), index, rows))[0].numpy()

    def _with_labels(self, variables: Sequence[Atom], logits: Tensor, index: Index, rows: np.ndarray) -> Tensor:
        """Return the `logits` of some variables, made infinite where a fact or a concept's label is known."""
        for at, variable in enumerate(variables):
            if isinstance(atom := self.theory.label_of(variable), Concept):
                logits[at] = with_known(logits[at], self.labelled(atom, index, rows))
        return logits


def with_known(logits: Tensor, truth: np.ndarray) -> Tensor:
    """Return predicted `logits`, made infinite wherever their `truth` is known. NaN is unknown."""
    given = torch.from_numpy(truth).to(logits)
    return torch.where(given.isnan(), logits, torch.inf * (2 * given - 1))


def any_chances(variables: Sequence[Atom], rows: np.ndarray) -> Tensor:
    """Stand in for a model where only certainty counts. The chances of a column's values must not add up to 1."""
    return torch.full((len(variables), len(rows)), -np.log(2 * len(variables) + 1), dtype=torch.float64)
