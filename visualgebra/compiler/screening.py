"""Quick ways, in NumPy, to a formula's logits, and to the images whose logit may reach a bar."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from visualgebra.scorers.modules.formula import LEAST_REST, Formula

_LIMIT = 70.0  # single precision holds odds up to about e**87


class Clause(NamedTuple):
    """An OR of leaves (a position and a sign) that a query implies, and so is at least as likely as the query."""

    literals: list[tuple[int, bool]]
    independent: bool

    def could_reach(self, columns: Sequence[np.ndarray], logit: float) -> np.ndarray:
        """Return for each image whether the OR could have this logit. Its likeliest literal must pass a bar."""
        share, slack = 1 / len(self.literals), len(self.literals) * float(np.log(2))
        if self.independent and len(self.literals) > 2 and logit > 2 * slack:
            return self._surplus(columns) >= logit - slack
        if self.independent:
            bar = float(np.log(np.expm1(share * np.logaddexp(0, logit))))
        else:
            bar = float(np.log(share) - np.log(1 - share + np.exp(-logit)))
        return reduce(
            np.logical_or, (columns[at] >= bar if sign else columns[at] <= -bar for at, sign in self.literals)
        )

    def _surplus(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Add up the literals' logits above 0, which sifts better at a high bar. Each adds at most log 2 more."""
        zeros = np.zeros_like(columns[0])  # NumPy is slower with a plain 0
        return reduce(iadd, (np.maximum(columns[at] if sign else -columns[at], zeros) for at, sign in self.literals))


def screen(
    formula: Formula, necessary: Sequence[Clause], columns: Sequence[np.ndarray], floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows whose logit may reach `floor`, and those logits in single precision, cut off at both ends.

    `columns` holds the logits of the formula's variables, and the query implies each of the `necessary` clauses.
    """
    if formula.sign:
        logits = columns[0] if formula.sign > 0 else -columns[0]
        rows = np.flatnonzero(logits >= floor)
        return rows, logits[rows]
    candidates = None
    if necessary and floor > -_LIMIT:
        candidates = np.flatnonzero(reduce(np.logical_and, (each.could_reach(columns, floor) for each in necessary)))
        columns = [column.take(candidates) for column in columns]
        if not len(candidates):
            return candidates, columns[0]
    with np.errstate(divide="ignore", under="ignore", over="ignore"):
        logits = np.log(np.divide(*formula.run(_Probabilities(columns))[0])).clip(-_LIMIT, _LIMIT)
    rows = np.flatnonzero(logits >= floor)
    return rows if candidates is None else candidates[rows], logits[rows]


def quick_logits(formula: Formula, logits: Tensor) -> np.ndarray:
    """Return what a formula gives for some double `logits`: by plain probabilities, unless those would lose digits."""
    if logits.device.type == "cpu" and not formula.sign:
        found = np.empty((len(formula.outputs), logits.shape[1]))
        with suppress(FloatingPointError), np.errstate(all="raise", divide="ignore"):
            for row, (true, false) in zip(found, formula.run(_Exact(logits.numpy())), strict=True):
                np.log(np.divide(true, false), out=row)
            return found
    return formula(logits).cpu().numpy()


class _Probabilities:
    """Plain probabilities, which are several times quicker to work with than their logarithms."""

    times, plus = np.multiply, np.add

    def __init__(self, columns: Sequence[np.ndarray] | np.ndarray) -> None:
        self.columns = columns
        self._last: tuple[int, Any, Any] = (-1, None, None)  # a variable, the odds against it, and its probability

    def constant(self, value: int) -> int:
        return value

    def true(self, variable: int) -> np.ndarray:
        odds = np.exp(-self.columns[variable])
        self._last = variable, odds, 1 / (1 + odds)
        return self._last[2]

    def false(self, variable: int) -> np.ndarray:
        last, odds, chance = self._last
        return odds * chance if last == variable else 1 / (1 + np.exp(self.columns[variable]))

    def rest(self, taken: list[np.ndarray]) -> np.ndarray:
        return np.maximum(1 - sum(taken), LEAST_REST)


class _Exact(_Probabilities):
    """The same for variables that may be certain, as labels and facts are."""

    def false(self, variable: int) -> np.ndarray:
        return 1 / (1 + np.exp(self.columns[variable]))

    def rest(self, taken: list[np.ndarray]) -> np.ndarray:
        if any((each == 1).any() for each in taken):  # by a label, which leaves nothing, or only by rounding
            raise FloatingPointError
        return super().rest(taken)
