"""From a tree to text that parses back to the same tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from visualgebra.errors import LimitError
from visualgebra.language.expression import And, Atom, Constant, Count, Expression, Not, Or, Xor
from visualgebra.language.walk import walk

MAX_PRINTED_NODES = 2_000_000
_PRECEDENCE: dict[type, int] = {Or: 1, Xor: 2, And: 3, Not: 4}
_JOINERS: dict[type, str] = {Or: " OR ", Xor: " XOR ", And: " AND "}
_SYMBOLS: dict[type, str] = {Or: r" \lor ", Xor: r" \oplus ", And: r" \land "}
_ESCAPES = {"\\": r"{\backslash}", "^": r"\hat{}", "~": r"{\sim}", "<": r"{\lt}", ">": r"{\gt}"}
_ESCAPES |= {mark: "\\" + mark for mark in "{}$%&#_"}
_FORMULA_NODES = 200


def label(node: Expression) -> str:
    """Return the text of one node, without its operands."""
    if isinstance(node, Atom):
        return node.text
    if isinstance(node, Constant):
        return "TRUE" if node.value else "FALSE"
    if isinstance(node, Count):
        return f"{node.bound} {node.number} OF"
    return _JOINERS.get(type(node), "NOT").strip()


def _is_larger(expression: Expression, most: int) -> bool:
    """Return whether a query prints more nodes than `most`. Shared parts can make that far more than it holds."""
    return walk(expression, lambda _, sizes: min(1 + sum(sizes), most + 1)) > most


def to_text(expression: Expression) -> str:
    """Return the text of a query."""
    if _is_larger(expression, MAX_PRINTED_NODES):
        raise LimitError(f"the query passes the limit of {MAX_PRINTED_NODES:,} printed terms")
    return "".join(_pieces(expression))


def _pieces(expression: Expression) -> Iterator[str]:
    if expression.is_unread:
        return iter([str(expression.source)])
    return (piece if isinstance(piece, str) else label(piece) for piece in pieces(expression))


def pieces(expression: Expression) -> Iterator[Expression | str]:
    """Yield the atoms and constants of a query, and the operators and brackets between them, in order."""
    stack: list[Expression | str] = [expression]
    while stack:
        item = stack.pop()
        if not isinstance(item, str) and item.is_unread:
            yield f"({item.source})"
        elif isinstance(item, str) or not item.operands:
            yield item
        else:
            stack.extend(reversed(_spell(item)))


def _spell(node: Expression) -> list[Expression | str]:
    own = _PRECEDENCE.get(type(node), 0)
    parts: list[Expression | str] = []
    for operand in node.operands:
        if parts:
            parts.append(_JOINERS.get(type(node), ", "))
        is_looser = _PRECEDENCE.get(type(operand), 5) < own and not operand.is_unread
        parts += ("(", operand, ")") if is_looser else (operand,)
    if isinstance(node, Count):
        return [f"{label(node)} (", *parts, ")"]
    return ["NOT ", *parts] if isinstance(node, Not) else parts


def to_latex(expression: Expression) -> str | None:
    """Return a formula for a notebook, or None where it would be too long to read."""

    def visit(node: Expression, below: list[str]) -> str:
        own = _PRECEDENCE.get(type(node), 0)
        parts = [
            f"({part})" if own and type(operand) in _SYMBOLS else part
            for operand, part in zip(node.operands, below, strict=True)
        ]
        if isinstance(node, Not):
            return rf"\lnot {parts[0]}"
        if type(node) in _SYMBOLS:
            return _SYMBOLS[type(node)].join(parts)
        pieces = re.findall(r"[\\^~<>{}$%&#_]|[^\\^~<>{}$%&#_]+", " ".join(label(node).split()))
        text = "".join(_ESCAPES.get(piece, rf"\text{{{piece}}}") for piece in pieces)
        return rf"{text}\,({', '.join(parts)})" if parts else text

    if _is_larger(expression, _FORMULA_NODES):
        return None
    return f"${walk(expression, visit)}$"


def shorten(text: str | Expression, width: int = 200) -> str:
    """Return the start of a text or a query. Only that much is printed, however long the query would be."""
    if isinstance(text, Expression):
        text = "".join(islice(_pieces(text), width + 1))
    return text if len(text) <= width else text[: width - 1] + "…"
