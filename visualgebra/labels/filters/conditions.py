"""From a query to the condition on a table's rows, in the expressions of any engine.

Each node becomes two conditions: that it is true, and that it is false. A row that meets neither is unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import Any, Protocol

from visualgebra.errors import LimitError
from visualgebra.labels.filters.columns import FrameColumn
from visualgebra.language.expression import And, Atom, Constant, Count, Expression, Not, Xor
from visualgebra.language.facts import Comparison

MAX_TERMS = 20_000  # once each XOR and EXACTLY is written out
MAX_DEPTH = 50

Outcomes = tuple[Any, Any]  # the conditions that something is true, and that it is false
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!="}
_DAY = 86_400


class Engine(Protocol):
    """Writes conditions. One on a column is never met by a missing cell, but for `is_missing`."""

    def all_of(self, conditions: Sequence[Any]) -> Any: ...

    def any_of(self, conditions: Sequence[Any]) -> Any: ...

    def number_met(self, conditions: Sequence[Any], relation: str, number: int, *, modulo: int = 0) -> Any:
        """Return the condition that the number of `conditions` that are met stands in a `relation` to a `number`."""

    def compared(self, column: FrameColumn, relation: str, value: float | date) -> Any: ...

    def among(self, column: FrameColumn, values: Sequence[Any], *, positive: bool = True) -> Any:
        """Return the condition that a cell is, or is not, one of some `values`. A list needs to have just one."""

    def is_missing(self, column: FrameColumn) -> Any: ...


def condition(query: Expression, outcomes_of: Callable[[Atom], Outcomes], engine: Engine) -> Any:
    """Return the condition that a query is true, in three-valued logic."""
    query.fold(_size)

    def visit(node: Expression, below: list[Outcomes]) -> Outcomes:
        if isinstance(node, Atom):
            return outcomes_of(node)
        if isinstance(node, Constant):
            always, never = engine.all_of([]), engine.any_of([])
            return (always, never) if node.value else (never, always)
        if isinstance(node, Not):
            return below[0][::-1]
        true, false = zip(*below, strict=True)
        if isinstance(node, Xor):
            known = engine.number_met([*true, *false], "=", len(below))
            odd, even = (engine.all_of([known, engine.number_met(true, "=", rest, modulo=2)]) for rest in (1, 0))
            return odd, even
        if isinstance(node, Count):
            (low, high), size = node.span, len(below)
            needed = [(true, low), (false, size - high)]
            excluded = [(true, high + 1), (false, size - low + 1)]
            return (
                engine.all_of([engine.number_met(each, ">=", least) for each, least in needed if least > 0]),
                engine.any_of([engine.number_met(each, ">=", least) for each, least in excluded if least <= size]),
            )
        if isinstance(node, And):
            return engine.all_of(true), engine.any_of(false)
        return engine.any_of(true), engine.all_of(false)

    return query.fold(visit)[0]


def _size(node: Expression, below: list[tuple[int, int]]) -> tuple[int, int]:
    """Return the terms and the depth of a node's condition, or refuse one that no engine would take."""
    copies = 3 if isinstance(node, Xor) else 2 if isinstance(node, Count) and node.bound == "EXACTLY" else 1
    terms = copies * sum(terms for terms, _ in below) or 1
    depth = max((depth for _, depth in below), default=0) + (not isinstance(node, Not))
    if terms > MAX_TERMS or depth > MAX_DEPTH:
        raise LimitError(f"on a table, the query passes the limit of {MAX_TERMS:,} terms or {MAX_DEPTH} levels")
    return terms, depth


def of_number(column: FrameColumn, relation: str, number: float, engine: Engine) -> Outcomes:
    """Return the outcomes of comparing a column with a number."""
    number = int(number) if number.is_integer() and abs(number) < 2**53 else number
    return engine.compared(column, relation, number), engine.compared(column, _OPPOSITES[relation], number)


def of_date(column: FrameColumn, comparison: Comparison, engine: Engine) -> Outcomes:
    """Return the outcomes of comparing a column with a period. A day that is only partly in it is unknown."""

    def bound(relation: str, seconds: float, *, late: bool) -> Any:
        if column.kind == "date":
            seconds += -seconds % _DAY if late else -(seconds % _DAY)
        moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
        return engine.compared(column, relation, moment.date() if column.kind == "date" else moment)

    start, end = comparison.range("date") or (0, 0)
    inside, outside = [], []
    if comparison.relation[0] != "<":
        inside.append(bound(">=", start, late=True))
        outside.append(bound("<", start, late=False))
    if comparison.relation[0] != ">":
        inside.append(bound("<", end, late=False))
        outside.append(bound(">=", end, late=True))
    return engine.all_of(inside), engine.any_of(outside)
