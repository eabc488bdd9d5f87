"""A query's probability as sums of products of its leaves' probabilities.

The probabilities of true and of false are built side by side, and nothing is ever subtracted. So a logit keeps
its precision at both ends, and `NOT q` is exactly `q` turned over.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from visualgebra.compiler.leaf import Leaf

CERTAIN = 50.0  # the logit of TRUE
_SCREEN_LIMIT = 70.0  # float32 holds odds up to about e**87

ZERO, ONE = 0, 1
Both = tuple[int, int]  # the registers of P(true) and P(false)


class Clause(NamedTuple):
    """An OR of leaves (a position and a sign) that a query implies, and so is at least as likely as the query."""

    literals: list[tuple[int, bool]]
    independent: bool

    def could_reach(self, columns: Sequence[np.ndarray], logit: float) -> np.ndarray:
        """For the OR to have this logit, its likeliest literal must pass a bar. That is all but free to test."""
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
        """The sum of the literals' logits above 0, which sifts better at a high bar. Each adds at most log 2 more."""
        zeros = np.zeros_like(columns[0])  # NumPy is slower with a plain 0
        return reduce(iadd, (np.maximum(columns[at] if sign else -columns[at], zeros) for at, sign in self.literals))


class Formula:
    """A list of registers, each computed from earlier ones. `output` holds the query's pair."""

    def __init__(self) -> None:
        self.leaves: list[Leaf] = []
        self.output: Both = (ZERO, ONE)
        self.necessary: list[Clause] = []
        self._steps: list[tuple[str, Any]] = [("constant", 0), ("constant", 1)]
        self._registers: dict[tuple[str, Any], int] = {}

    def _add(self, kind: str, argument: Any) -> int:
        if (kind, argument) not in self._registers:
            self._registers[kind, argument] = len(self._steps)
            self._steps.append((kind, argument))
        return self._registers[kind, argument]

    def leaf(self, leaf: Leaf) -> Both:
        self.leaves.append(leaf)
        return self._add("true", len(self.leaves) - 1), self._add("false", len(self.leaves) - 1)

    def none_of(self, values: Sequence[Both]) -> int:
        """That no one of several values of a column holds. "Other" keeps a share, so this is never near 0."""
        return values[0][1] if len(values) == 1 else self._add("rest", tuple(true for true, _ in values))

    def sum_of(self, products: Sequence[tuple[int, int]]) -> int:
        terms = [tuple(factor for factor in pair if factor != ONE) or (ONE,) for pair in products if ZERO not in pair]
        if len(terms) == 1 and len(terms[0]) == 1:
            return terms[0][0]
        return self._add("sum", tuple(terms)) if terms else ZERO

    @property
    def constant(self) -> bool | None:
        return False if self.output[0] == ZERO else True if self.output[1] == ZERO else None

    @cached_property
    def _schedule(self) -> list[tuple[int, list[int]]]:
        """The registers that the output needs, in order, each with those that it is the last to read."""
        needed, schedule = self._wanted(), []
        for register in range(len(self._steps) - 1, -1, -1):
            if register in needed:
                kind, argument = self._steps[register]
                reads = set(argument) if kind == "rest" else set().union(*argument) if kind == "sum" else set()
                schedule.append((register, list(reads - needed)))
                needed |= reads
        return schedule[::-1]

    @property
    def size(self) -> int:
        return len(self._schedule)

    def steps(self) -> list[tuple[int, str, Any]]:
        """Each register that the output needs, in order, with its kind and its argument."""
        return [(register, *self._steps[register]) for register, _ in self._schedule]

    def _run(self, columns: Sequence[np.ndarray], *, logarithms: bool) -> tuple[np.ndarray, np.ndarray]:
        times, plus = (np.add, np.logaddexp) if logarithms else (np.multiply, np.add)
        values: dict[int, Any] = {}
        odds_against: tuple[int, Any] = (-1, None)
        for register, finished in self._schedule:
            kind, argument = self._steps[register]
            if kind == "sum":
                value = reduce(plus, (reduce(times, (values[factor] for factor in term)) for term in argument))
            elif kind == "rest":
                taken = sum(np.exp(values[part]) if logarithms else values[part] for part in argument)
                value = np.maximum(1 - taken, 1e-12)
                if logarithms:  # where a label says that one value holds, nothing is left
                    value = np.log(value * (reduce(np.maximum, (values[part] for part in argument)) < 0))
            elif kind == "constant":
                value = np.log(argument) if logarithms else argument
            elif logarithms:
                value = -np.logaddexp(0, -columns[argument] if kind == "true" else columns[argument])
            elif kind == "false" and odds_against[0] == argument and register - 1 in values:
                value = odds_against[1] * values[register - 1]  # saves a second exponential
            else:
                exponential = np.exp(-columns[argument] if kind == "true" else columns[argument])
                odds_against = (argument, exponential) if kind == "true" else odds_against
                value = 1 / (1 + exponential)
            values[register] = value
            for done in finished:
                del values[done]
        return self._result(values)

    def _wanted(self) -> set[int]:
        return set(self.output)

    def _result(self, values: dict[int, Any]) -> tuple[np.ndarray, np.ndarray]:
        return values[self.output[0]], values[self.output[1]]

    def logits(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """From each leaf's logits, in double precision. Where a long query underflows, it runs on logarithms.

        A leaf's logit may be infinite, as a label's is, and then so is the query's where that settles it.
        """
        exact = [np.asarray(column, np.float64) for column in columns]
        with np.errstate(divide="ignore", under="ignore", invalid="ignore"):
            true, false = self._run(exact, logarithms=False)
            result = np.log(true) - np.log(false)
            tiny = reduce(np.logical_or, map(np.isinf, exact), (np.atleast_2d(np.minimum(true, false)) < 1e-280).any(0))
            if tiny.any():
                result[..., tiny] = np.subtract(*self._run([column[tiny] for column in exact], logarithms=True))
        return result

    def screen(self, columns: Sequence[np.ndarray], floor: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose logit may reach `floor`, and their logits in single precision, cut off at both ends."""
        rows = None
        if self.necessary and floor > -_SCREEN_LIMIT:
            rows = np.flatnonzero(reduce(np.logical_and, (each.could_reach(columns, floor) for each in self.necessary)))
            columns = [column.take(rows) for column in columns]
            if not len(rows):
                return rows, columns[0]
        with np.errstate(divide="ignore", under="ignore", over="ignore"):
            logits = np.log(np.divide(*self._run(columns, logarithms=False))).clip(-_SCREEN_LIMIT, _SCREEN_LIMIT)
        passed = np.flatnonzero(logits >= floor)
        return passed if rows is None else rows[passed], logits[passed]
