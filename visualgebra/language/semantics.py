"""The meaning of every operator in terms of literals, AND and OR, for any kind of value.

Truth, three-valued truth, the size of a normal form and the normal form itself are all `interpret` with
another pair of functions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from visualgebra.errors import LimitError
from visualgebra.language.expression import And, Atom, Constant, Count, Expression, Not, Xor
from visualgebra.language.walk import walk

MAX_COUNT_CELLS = 50_000

T = TypeVar("T")
Join = Callable[[list[T]], T]
_Signed = tuple[Expression, bool]


def check_count(cells: int) -> None:
    if cells > MAX_COUNT_CELLS:
        raise LimitError(f"the count needs {cells:,} partial sums, past the limit of {MAX_COUNT_CELLS:,}")


def threshold(number: int, values: Sequence[T], all_of: Join[T], any_of: Join[T]) -> T:
    """Return the value of "at least `number` of `values`", in number × (len(values) − number + 1) steps."""
    if number <= 0 or number > len(values):
        return all_of([]) if number <= 0 else any_of([])
    check_count(number * (len(values) - number + 1))
    reached: dict[int, T] = {}
    for seen, value in enumerate(reversed(values)):
        fewest = max(1, number - (len(values) - seen - 1))
        for count in range(min(number, seen + 1), fewest - 1, -1):
            with_value = value if count == 1 else all_of([value, reached[count - 1]])
            reached[count] = any_of([with_value, reached[count]]) if count <= seen else with_value
    return reached[number]


def _needs(item: _Signed) -> list[_Signed]:
    """Return the operands of a node, each in the polarities that the node's own polarity calls for."""
    node, positive = item
    signs = [positive != isinstance(node, Not)]
    if isinstance(node, Xor) or (isinstance(node, Count) and node.bound == "EXACTLY"):
        signs = [True, False]
    elif isinstance(node, Count):
        signs = [positive == (node.bound == "AT LEAST")]
    return [(operand, sign) for sign in signs for operand in node.operands]


def interpret(
    expression: Expression,
    literal: Callable[[Atom, bool], T],
    all_of: Join[T],
    any_of: Join[T],
    *,
    positive: bool = True,
) -> T:
    """Return the value of a query, or of its negation, by walking its negation normal form without building it."""

    def visit(item: _Signed, below: list[T]) -> T:
        node, sign = item
        if isinstance(node, Atom):
            return literal(node, sign)
        if isinstance(node, Constant):
            return all_of([]) if node.value == sign else any_of([])
        if isinstance(node, Not):
            return below[0]
        size = len(node.operands)
        true, false = below[:size], below[-size:]  # the same list where one polarity is enough
        if isinstance(node, Xor):
            odd, even = true[0], false[0]
            for position in range(1, size):
                yes, no, last = true[position], false[position], position == size - 1
                odd, even = (
                    odd if last and not sign else any_of([all_of([odd, no]), all_of([even, yes])]),
                    even if last and sign else any_of([all_of([odd, yes]), all_of([even, no])]),
                )
            return odd if sign else even
        if isinstance(node, Count):
            low, high = node.span
            bounds = [(low, true), (size - high, false)] if sign else [(high + 1, true), (size - low + 1, false)]
            return (all_of if sign else any_of)([threshold(*bound, all_of, any_of) for bound in bounds])
        return all_of(below) if isinstance(node, And) == sign else any_of(below)

    return walk((expression, positive), visit, children=_needs, key=lambda item: (id(item[0]), item[1]))
