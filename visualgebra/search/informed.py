"""A query scored with all that is known: facts decide what is left to ask, and labels replace predictions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.formula import CERTAIN
from visualgebra.compiler.independent import compile_independent
from visualgebra.compiler.leaf import Leaf, Rows, scorer_of
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.methods import METHODS, is_neural
from visualgebra.compiler.program import Batch, Program, spans
from visualgebra.errors import LimitError
from visualgebra.index.index import Index
from visualgebra.language.expression import Constant, Expression, atoms
from visualgebra.language.facts import Like
from visualgebra.search import cases, ranking
from visualgebra.search.known import Known

_FEW = 16  # rows are scored on their own, with no scan, while they are under one in so many


class Ranked(NamedTuple):
    rows: np.ndarray
    probabilities: np.ndarray
    notes: list[str]


class Informed:
    """Logits are infinite where what is known settles the query, and NaN where it hangs on a missing fact."""

    def __init__(self, query: Expression, leaves: Leaves, method: str, known: Known) -> None:
        self.query, self.leaves, self.method, self.known = query, leaves, method, known
        self._programs: dict[object, Program] = {}

    @cached_property
    def own_program(self) -> Program:
        """The model's own answer: facts count in it, and labels do not."""
        if not cases.comparisons(self.query):
            return self.program(self.query)
        return InformedProgram(Informed(self.query, self.leaves, self.method, self.known.without_labels()))

    def of(self, part: Expression, method: str | None = None) -> Informed:
        return Informed(part, self.leaves, method or self.method, self.known)

    def knowing(self, known: Known) -> Informed:
        """The same query, with no need to compile it again."""
        other = Informed(self.query, self.leaves, self.method, known)
        other._programs = self._programs
        return other

    def split(self, index: Index, rows: np.ndarray) -> list[cases.Case]:
        return cases.split(self.query, rows, lambda comparison, rows: self.known.truth(comparison, index, rows))

    def program(self, query: Expression, *, by_leaves: bool = False) -> Program:
        """Of a query with no facts. One hyperplane has no leaf to replace, and no room for an example image."""
        key = query, by_leaves and is_neural(self.method), *(atom.key for atom in atoms(query))
        if key not in self._programs:
            examples = any(isinstance(atom, Like) for atom in atoms(query))
            # A query that is itself constant still has its hyperplane; one that facts have settled needs no composer.
            settled = isinstance(query, Constant) and (query != self.query or self.leaves.model.composer is None)
            if is_neural(self.method) and (by_leaves or examples or settled):
                try:
                    program: Program = compile_exact(query, self.leaves)
                except LimitError:
                    program = compile_independent(query, self.leaves)
            else:
                program = METHODS[self.method](query, self.leaves)
            self._programs[key] = program
        return self._programs[key]

    def _given(self, query: Expression, index: Index, rows: np.ndarray) -> dict[int, np.ndarray]:
        """The labels at these rows, by the id of the leaf that they replace."""
        if self.known.labels is None:
            return {}
        theory = self.leaves.theory
        truths = ((part, self.known.truth(theory.label_of(part), index, rows)) for part in theory.variables(query))
        return {id(self.leaves(part)): truth for part, truth in truths if not np.isnan(truth).all()}

    def _with_labels(self, query: Expression, index: Index, rows: np.ndarray, *, predict: bool) -> np.ndarray:
        """Without `predict`, no embedding is read, and the logits only say which rows are settled."""
        if not len(rows):
            return np.empty(0)
        program = self.program(query, by_leaves=True)
        if program.constant is not None:
            return np.full(len(rows), np.inf if program.constant else -np.inf)
        given, logits = self._given(query, index, rows), np.empty(len(rows))
        scorer = scorer_of(program.leaves, precise=True) if predict else None
        for span in spans(len(rows), len(program.leaves) + program.size):
            # With no predictions, small equal chances stand in: the values of a column must not add up to 1.
            stand_in = np.full((len(program.leaves), len(rows[span])), -np.log(2 * len(program.leaves)))
            columns = list(scorer(index, rows[span]) if scorer else stand_in)
            for at, leaf in enumerate(program.leaves):
                if (truth := given.get(id(leaf))) is not None:
                    columns[at] = np.where(np.isnan(truth[span]), columns[at], np.inf * (2 * truth[span] - 1))
            logits[span] = program.logits(columns)
        return logits if predict else np.where(np.isfinite(logits), 0, logits)

    def _settle(self, case: cases.Case, index: Index) -> tuple[np.ndarray, np.ndarray]:
        """For each row: whether it has a label that counts; and an infinite logit, NaN, or 0 if it must be scored."""
        labelled = np.zeros(len(case.rows), bool)
        for truth in self._given(case.possibly | case.surely, index, case.rows).values():
            labelled |= ~np.isnan(truth)

        def settled(query: Expression) -> np.ndarray:
            constant = self.program(query).constant
            logits = np.full(len(case.rows), 0 if constant is None else np.inf if constant else -np.inf, np.float64)
            if constant is None and labelled.any():
                logits[labelled] = self._with_labels(query, index, case.rows[labelled], predict=False)
            return logits

        logits = settled(case.surely)
        if case.missing:
            logits[(logits < 0) & (settled(case.possibly) >= 0)] = np.nan
        return labelled, logits

    def _own(self, query: Expression, index: Index, rows: np.ndarray) -> np.ndarray:
        program = self.program(query)
        if program.constant is None and len(rows) > max(len(index) // _FEW, 1 << 15):
            return ranking.score([program], index, index.fingerprint)[rows, 0]
        return Batch([program]).logits(index, rows, precise=True)[:, 0] if len(rows) else np.empty(0)

    def logits(self, index: Index, rows: np.ndarray | None = None, *, own: np.ndarray | None = None) -> np.ndarray:
        """Of every image, or of some rows. `own` spares a scan, where the model's logits are at hand."""
        wanted, places = (np.arange(len(index)), slice(None)) if rows is None else np.unique(rows, return_inverse=True)
        result = np.empty(len(wanted))
        for case in self.split(index, wanted):
            labelled, logits = self._settle(case, index)
            partly, unlabelled = (logits == 0) & labelled, (logits == 0) & ~labelled
            logits[partly] = self._with_labels(case.surely, index, case.rows[partly], predict=True)
            rest = case.rows[unlabelled]
            logits[unlabelled] = self._own(case.surely, index, rest) if own is None else own[rest]
            result[np.searchsorted(wanted, case.rows)] = logits
        return result[places]

    def rank(self, index: Index, k: int | None, least: float | None, allowed: np.ndarray | None) -> Ranked:
        """The best rows, of those that may match. The model's own logit orders equals, and last the id."""
        if self.known.labels is None and not cases.comparisons(self.query):
            return Ranked(*ranking.rank(self.program(self.query), index, k, least, allowed), [])
        found = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]
        with_labels, left_out, doubted = [np.empty(0, np.int64)], 0, 0
        missing: dict[str, None] = {}
        for case in self.split(index, np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)):
            labelled, logits = self._settle(case, index)
            if case.missing and (np.isnan(logits) | (logits == 0)).any():
                left_out, doubted = left_out + int(np.isnan(logits).sum()), doubted + int((logits == 0).sum())
                missing |= dict.fromkeys(case.missing)
            program = self.program(case.surely)
            rows = _best(program, index, case.rows[(logits >= 0) & ~labelled], k, least)
            own = Batch([program]).logits(index, rows, precise=True)[:, 0]
            found.append((rows, own if program.constant is None else own * np.inf, own))
            if (kept := (logits >= 0) & labelled).any():
                rows, logits = case.rows[kept], logits[kept]
                with_labels.append(rows)
                logits[logits == 0] = self._with_labels(case.surely, index, rows[logits == 0], predict=True)
                found.append((rows, logits, Batch([program]).logits(index, rows, precise=True)[:, 0]))
        rows, logits, own = (np.concatenate(parts) for parts in zip(*found, strict=True))
        logits, own = (each.astype(np.float32).astype(np.float64) for each in (logits, own))
        keys = list(zip((-logits).tolist(), (-own).tolist(), map(index.ids.__getitem__, rows.tolist()), strict=True))
        order = sorted(np.flatnonzero(sigmoid(logits) >= (least or 0)).tolist(), key=keys.__getitem__)[:k]
        notes = [*missing_notes(left_out, doubted, list(missing)), *self.known.doubts(self.query, index)]
        if given := int(np.isin(rows[order], np.concatenate(with_labels)).sum()):
            fix = "--unlabelled passes over them, and --predicted ranks by the model alone"
            notes.append(f"labels replace predictions for {given:,} of these {len(order):,} images: {fix}")
        return Ranked(rows[order], sigmoid(logits[order]), notes)


def _best(program: Program, index: Index, rows: np.ndarray, k: int | None, least: float | None) -> np.ndarray:
    """Those of some unlabelled rows that could be among the results."""
    if not len(rows) or (_FEW * len(rows) <= len(index) and program.constant is None):
        return rows
    allowed = np.zeros(len(index), bool)
    allowed[rows] = True
    return ranking.rank(program, index, k, least, allowed)[0]


def score_together(queries: Sequence[Informed], index: Index) -> np.ndarray:
    """Images × queries. Those with no facts share one pass."""
    plain = {at: each.own_program for at, each in enumerate(queries) if not cases.comparisons(each.query)}
    own = dict(zip(plain, ranking.score(list(plain.values()), index, index.fingerprint).T, strict=True))
    logits = np.empty((len(index), len(queries)))
    for at, each in enumerate(queries):
        logits[:, at] = own[at] if at in own and each.known.labels is None else each.logits(index, own=own.get(at))
    return logits


def missing_notes(left_out: int, doubted: int, names: Sequence[str]) -> list[str]:
    def images(count: int, one: str, many: str) -> str:
        return f"1 image {one}" if count == 1 else f"{count:,} images {many}"

    facts = " or ".join(names)
    out = f"{images(left_out, 'was', 'were')} left out, as the answer hangs on a missing fact: {facts}"
    rest = f"{images(doubted, 'lacks', 'lack')} a fact ({facts}), and can match only by the rest of the query"
    return [out] * (left_out > 0) + [rest] * (doubted > 0)


class InformedLeaf(Leaf):
    """A whole query with facts in it. An image that is left out for a missing fact counts as no match."""

    def __init__(self, informed: Informed) -> None:
        self.informed = informed

    def logits(self, index: Index, rows: Rows) -> np.ndarray:
        wanted = np.arange(*rows.indices(len(index))) if isinstance(rows, slice) else rows
        return np.nan_to_num(self.informed.logits(index, wanted), nan=-CERTAIN, posinf=CERTAIN, neginf=-CERTAIN)


class InformedProgram:
    """That leaf as a program, for all that scores a classifier without asking what is in it."""

    constant: bool | None = None
    size = 1

    def __init__(self, informed: Informed) -> None:
        self.leaves: list[Leaf] = [InformedLeaf(informed)]

    def logits(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(columns[0], np.float64)

    def screen(self, columns: Sequence[np.ndarray], floor: float) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(columns[0] >= floor)
        return rows, columns[0][rows]
