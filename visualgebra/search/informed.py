"""A query scored with all that is known: facts decide what is left to ask, and labels replace predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visualgebra.compiler.assuming import WithFacts, conditional, joined
from visualgebra.compiler.exact import compile_conditional
from visualgebra.compiler.inference import any_chances, with_known
from visualgebra.compiler.methods import CompileMethod
from visualgebra.compiler.query import CompiledQuery
from visualgebra.compiler.remainder import remainder_logits
from visualgebra.english.reading import Readable, Reading
from visualgebra.errors import warn
from visualgebra.index.index import Index
from visualgebra.language.conditions import Conditioned, Measure
from visualgebra.language.expression import TRUE, Atom, Concept, Constant, Expression, Or, Remainder, all_of, atoms
from visualgebra.language.kinds import sure_kinds
from visualgebra.logic.assumptions import Assumptions, widening
from visualgebra.logic.theory import Theory
from visualgebra.scorers.fact.cases import Case
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import CERTAIN
from visualgebra.search.boxed import BoxedQuery
from visualgebra.search.known import Known
from visualgebra.search.ranking import score_all
from visualgebra.search.scanning import Scan, spans

FEW = 16  # rows are scored on their own, with no scan of the whole index, while they are under one in so many


class InformedQuery:
    """A bound `query` on a `model`, with the facts and labels that are `known`, under the rules of its `reading`.

    Its logits are infinite where what is known settles the query, and NaN where it hangs on a missing fact.
    """

    def __init__(
        self,
        query: Expression,
        model: Model,
        method: CompileMethod,
        known: Known,
        reading: Reading | None = None,
        assumptions: Assumptions | None = None,
    ) -> None:
        self.query, self.model, self.method, self.known = query, model, method, known
        self.reading = reading or Reading(query)  # how its text was read
        rules, lexicon = self.reading.rules, known.vocabulary
        self.assumptions = assumptions or (
            Assumptions(lexicon) if rules is None else rules.against(lexicon).assumptions
        )
        self._compiled: dict[object, CompiledQuery] = {}
        self._unconditioned: dict[object, CompiledQuery] = {}  # for what boxes leave, where they apply the assumptions

    @classmethod
    def of(cls, query: Readable, model: Model, method: CompileMethod, known: Known) -> InformedQuery:
        """Bind a query, and return it with the notes on how it was read."""
        reading = known.read(query)
        return cls(reading.query, model, method, known, reading)

    def part(self, part: Expression, method: CompileMethod | None = None) -> InformedQuery:
        """Return a part of the query, with the same knowledge."""
        return InformedQuery(part, self.model, method or self.method, self.known, assumptions=self.assumptions)

    def knowing(self, known: Known) -> InformedQuery:
        """Return the same query with other labels. It is not compiled again."""
        other = InformedQuery(self.query, self.model, self.method, known, self.reading, self.assumptions)
        other._compiled = self._compiled
        return other

    @cached_property
    def has_facts(self) -> bool:
        """Whether any part of the query, or of the assumptions that it is conditioned on, is looked up or boxed."""
        return self.boxed is not None or self.assumes_facts or any(atom.needs == "facts" for atom in atoms(self.query))

    @cached_property
    def boxed(self) -> BoxedQuery | None:
        """The query as boxes split it, if they answer any part of it in the model's place."""
        compile = partial(self.compiled, by_leaves=True)
        return BoxedQuery.of(self.query, self.model, self.known, self.assumptions, self._truth, compile)

    @property
    def theory(self) -> Theory:
        """What the logic knows of the query. Among boxes an image has many objects, even if the model sees it whole."""
        return self.model.theory if self.boxed is None or self.model.theory.regions else Theory({}, regions=True)

    @property
    def predicted(self) -> Expression:
        """The query, or where boxes answer some of it, the AND of its other atoms."""
        return self.query if self.boxed is None else all_of(self.boxed.predicted)

    def _left_by_boxes(self, left: Expression, index: Index, rows: np.ndarray) -> np.ndarray:
        known, assumptions, compiled = self.known.without_detections, self.assumptions, self._compiled
        if self.boxed is not None and self.boxed.given is not TRUE:
            assumptions, compiled = replace(assumptions, holding=()), self._unconditioned
        other = InformedQuery(left, self.model, self.method, known, assumptions=assumptions)
        other._compiled = compiled
        return other.logits(index, rows)

    @cached_property
    def _assumed(self) -> Expression:
        return joined(self.query, self.assumptions, self.model)

    @cached_property
    def assumes_facts(self) -> bool:
        """Whether the query is conditioned on an assumption about a fact."""
        return self.method.is_exact and any(atom.needs == "facts" for atom in atoms(self._assumed))

    def split(self, index: Index, rows: np.ndarray) -> list[Case]:
        """Group some rows by what their facts leave of the query."""
        cases = self.known.facts.split(self.query, index, rows)
        if not self.assumes_facts:
            return cases

        def under(holding: Expression, query: Expression) -> Expression:
            return query if isinstance(query, Constant) else WithFacts(holding, query)

        return [
            Case(own.rows, under(own.possibly, case.surely), under(own.possibly, case.possibly), case.missing)
            for case in cases
            for own in self.known.facts.split_leniently(self._assumed, index, case.rows)
        ]

    def compiled(self, query: Expression, *, by_leaves: bool = False, conditioned: bool = True) -> CompiledQuery:
        """Return the module of a query with no facts. With `by_leaves`, it has a leaf for each variable.

        Unless it is `conditioned`, only the kinds of its words are assumed.
        """
        key = query, by_leaves and self.method.composes, conditioned, *(atom.key for atom in atoms(query))
        if key not in self._compiled:
            wanted = conditional(query, self.assumptions, self.model)
            if conditioned and wanted.given is not TRUE:
                if self.method.is_exact:
                    return self._compiled.setdefault(key, compile_conditional(wanted, self.model))
                warn(f"the method {self.method.family!r} uses only the assumptions with IS A: for all, use 'exact'")
            # A query that is itself constant still has its hyperplane. One that facts have settled needs no composer.
            is_settled = isinstance(query, Constant) and (query != self.query or self.model.composer is None)
            self._compiled[key] = self.method.compile(wanted.query, self.model, by_leaves=by_leaves or is_settled)
        return self._compiled[key]

    def logits(self, x: Any, rows: np.ndarray | None = None, *, predicted: np.ndarray | None = None) -> np.ndarray:
        """Return the query's logit for each row. Pass `predicted` if the model's logits are already computed."""
        scan = Scan(self.model, x)
        wanted = np.arange(len(scan.index)) if rows is None else rows
        if self.boxed is not None:
            return self.boxed.logits(scan.index, wanted, self._left_by_boxes)
        result, place_of = np.empty(len(scan.index)), np.empty(len(scan.index), np.int64)
        place_of[wanted] = np.arange(len(wanted))
        for case in self.split(scan.index, wanted):
            labelled, logits = self.settle(case, scan)
            partly, unlabelled = (logits == 0) & labelled, (logits == 0) & ~labelled
            logits[partly] = self.with_labels(case.surely, scan, case.rows[partly])
            rest = case.rows[unlabelled]
            logits[unlabelled] = (
                self.predict(case.surely, scan, rest) if predicted is None else predicted[place_of[rest]]
            )
            result[case.rows] = logits
        return result[wanted]

    def predict(self, query: Expression, scan: Scan, rows: np.ndarray, *, precise: bool = True) -> np.ndarray:
        """Return the model's own logits for a query with no facts. Many rows are read from the cache of scores."""
        compiled = self.compiled(query)
        if compiled.constant is None and len(rows) > max(len(scan.index) // FEW, 1 << 15 if precise else 0):
            if compiled not in scan.scored:
                scan.scored[compiled] = score_all(scan, [compiled])[:, 0]
            return scan.scored[compiled][rows]
        return scan.logits(compiled, rows, precise=precise)

    def settle(self, case: Case, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """Return for each row whether it has a label that counts; and an infinite logit, NaN, or 0 if it is open."""
        labelled = np.zeros(len(case.rows), bool)
        if self.known.labels is not None:
            for variable in self._variables(case):
                labelled |= ~np.isnan(self._label(variable, scan.index, case.rows))

        def settled(query: Expression) -> np.ndarray:
            if (constant := self.compiled(query).constant) is not None:
                return np.full(len(case.rows), np.inf if constant else -np.inf)
            logits = np.zeros(len(case.rows))
            found = self.with_labels(query, scan, case.rows[labelled], predict=False)
            logits[labelled] = np.where(np.isfinite(found), 0, found)
            return logits

        logits = settled(case.surely)
        if case.missing:
            logits[(logits < 0) & (settled(case.possibly) >= 0)] = np.nan
        stated = self.known.stated(self.query, scan.index, case.rows)
        logits[stated == 1], logits[stated == 0] = np.inf, -np.inf
        return labelled | ~np.isnan(stated), logits

    def _variables(self, case: Case) -> list[Atom]:
        """Return the variables whose labels can bear on a case."""
        sides = [conditional(each, self.assumptions, self.model) for each in {case.surely, case.possibly}]
        return self.model.theory.variables(Or(*(part for side in sides for part in side)))

    def with_labels(
        self,
        query: Expression,
        scan: Scan,
        rows: np.ndarray,
        *,
        predict: bool = True,
        precise: bool = True,
        conditioned: bool = True,
    ) -> np.ndarray:
        """Return a query's logits with each label in place of its leaf. Without `predict`, no embedding is read."""
        if not len(rows):
            return np.empty(0)
        compiled = self.compiled(query, by_leaves=True, conditioned=conditioned)
        if compiled.constant is not None:
            return np.full(len(rows), np.inf if compiled.constant else -np.inf)
        leaves, result = list(compiled.leaves), np.empty(len(rows))
        for span in spans(len(rows), len(leaves) + compiled.formula.size):
            if predict:
                logits = scan.leaves(leaves, rows[span], precise=precise).double()
            else:
                logits = any_chances(compiled.formula.variables, rows[span])
            logits = self.replace_known(logits, compiled.formula.variables, scan.index, rows[span])
            result[span] = compiled.join(logits).cpu().numpy()
        if conditioned and (broken := np.isnan(result)).any():  # the labels break an assumption, and they win
            result[broken] = self.with_labels(
                query, scan, rows[broken], predict=predict, precise=precise, conditioned=False
            )
        return result

    def replace_known(self, logits: Tensor, variables: Sequence[Atom], index: Index, rows: np.ndarray) -> Tensor:
        """Return the `logits` of some variables (variables × rows), made infinite wherever their truth is known."""
        truths = np.array([self._label(variable, index, rows) for variable in variables]).reshape(logits.shape)
        known = with_known(logits, truths)
        return self._keep_phrase_probability(known, logits, variables) if self.model.theory.regions else known

    def _keep_phrase_probability(self, known: Tensor, predicted: Tensor, variables: Sequence[Atom]) -> Tensor:
        """Set each open remainder in `known` so that its atom keeps its `predicted` logit, as far as the labels allow.

        Among many objects, words that hold apart prove nothing of a phrase: the wall may be red, and the car white.
        But a dog that is there has some size and place, so a condition on those alone follows its noun.
        """
        places = {variable.key: at for at, variable in enumerate(variables)}
        remainders = [each for each in variables if isinstance(each, Remainder) and not _only_measures(each.atom)]
        formulas = {variable: self._plain.compiled(variable.atom, by_leaves=True).formula for variable in remainders}
        for variable, formula in sorted(formulas.items(), key=lambda each: len(each[1].variables)):
            inside, position = [places.get(each.key, -1) for each in formula.variables], formula.position(variable)
            if position is not None and -1 not in inside:
                own, parts = inside[position], known[inside[:position] + inside[position + 1 :]]
                kept = remainder_logits(formula(predicted[inside])[0], formula, list(parts), position)
                known[own] = torch.where(known[own].isfinite() & parts.isinf().any(0), kept, known[own])
        return known

    def _label(self, variable: Atom, index: Index, rows: np.ndarray) -> np.ndarray:
        return self._truth(self.model.theory.label_of(variable), index, rows)

    def _truth(self, atom: Atom, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return 1, 0 or NaN for an atom. Where a photo is known to have no dog, it has no puppy either."""
        truth = self.known.truth(atom, index, rows)
        for kind in self._labelled_kinds(atom):
            truth = np.where(np.isnan(truth) & (self.known.truth(kind, index, rows) == 1), 1, truth)
        for broad in self._broader.get(atom.key, ()):
            truth = np.where(np.isnan(truth) & (self.known.truth(broad, index, rows) == 0), 0, truth)
        return truth

    def _labelled_kinds(self, atom: Atom) -> Sequence[Atom]:
        """Return the labels that are kinds of a shipped broad word: a photo labelled with a dog shows an animal."""
        if self.known.labels is None or type(atom) is not Concept or not sure_kinds(atom.name):
            return []
        words, labelled = self.known.vocabulary, self.known.labels.vocabulary
        names = (kind for kind in sure_kinds(atom.name) if len(labelled.find(kind)) == 1)
        kinds = [words.bind(Concept(name)) for name in names if words.open_words or words.find(name)]
        kinds += map(Concept, words.answered_words)  # a kind may have been renamed
        return self.assumptions.kinds_among([atom, *kinds]).get(atom.key, []) if kinds else []

    @cached_property
    def _broader(self) -> dict[str, list[Atom]]:
        """The atoms of the query and of the assumptions, by the key of each narrower atom that they take in."""
        found: dict[str, list[Atom]] = {}
        answered = (key for key, word in self.known.vocabulary.answered_words.items() if sure_kinds(word))
        broad = list(map(Concept, [*self.assumptions.kinds, *answered]))
        classes = map(Concept, self.known.vocabulary.by_key if self.known.detections else ())
        if kinds := self.assumptions.kinds_among([self.query, *broad, *classes]):
            widened, named = widening(kinds), atoms(self.query, self._assumed, *broad)
            for atom in atoms(*named, *(concept for each in named for concept in each.concepts)):
                for narrower in wide.operands[1:] if isinstance(wide := widened(atom), Or) else ():
                    found.setdefault(atoms(narrower)[0].key, []).append(atom)
        return found

    @cached_property
    def _plain(self) -> InformedQuery:
        """The same query with nothing assumed."""
        return InformedQuery(self.query, self.model, self.method, self.known)


def _only_measures(atom: Atom) -> bool:
    return isinstance(atom, Conditioned) and all(isinstance(each, Measure) for each in atom.condition.atoms())


def score_together(
    queries: Sequence[InformedQuery], model: Model, x: Any, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return the logits of several queries on one model: rows × queries. Those with no facts or labels share a pass."""
    scan = Scan(model, x)
    plain = {at: each.compiled(each.query) for at, each in enumerate(queries) if not each.has_facts}
    predicted = score_all(scan, list(plain.values()), rows)
    if len(plain) == len(queries) and all(each.known.labels is None for each in queries):
        return predicted
    logits, columns = np.empty((len(predicted), len(queries))), dict(zip(plain, predicted.T, strict=True))
    for at, each in enumerate(queries):
        if at in plain and each.known.labels is None:
            logits[:, at] = columns[at]
        else:
            logits[:, at] = each.logits(scan.index, rows, predicted=columns.get(at))
    return logits


def predictions(queries: Sequence[InformedQuery], model: Model, x: Any, rows: np.ndarray | None = None) -> np.ndarray:
    """Return the model's own finite logits: facts count in them, and labels do not. A missing fact is no match."""
    logits = score_together([each.knowing(each.known.without_labels()) for each in queries], model, x, rows)
    if any(each.has_facts for each in queries):
        np.nan_to_num(logits, copy=False, nan=-CERTAIN, posinf=CERTAIN, neginf=-CERTAIN)
    return logits
