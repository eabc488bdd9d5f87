"""The bridge to SymPy. Names become `Symbol`s directly, and never pass through `sympify`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from visualgebra.errors import LimitError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Expression
from visualgebra.language.fold import fold
from visualgebra.language.semantics import threshold

Cube = tuple[tuple[int, bool], ...]  # an AND of variables, by position, each with its polarity


def to_sympy(expression: Expression) -> Any:
    import sympy

    symbols: dict[str, Any] = {}
    operators = {ast.And: sympy.And, ast.Or: sympy.Or, ast.Xor: sympy.Xor, ast.Not: sympy.Not}

    def visit(node: Expression, below: list[Any]) -> Any:
        if isinstance(node, ast.Atom):
            return symbols.setdefault(node.key, sympy.Symbol(node.name))
        if isinstance(node, ast.Constant):
            return sympy.true if node.value else sympy.false
        if isinstance(node, ast.Count):
            enough, too_many = (
                threshold(number, below, lambda parts: sympy.And(*parts), lambda parts: sympy.Or(*parts))
                for number in (node.span[0], node.span[1] + 1)
            )
            return sympy.And(enough, sympy.Not(too_many))
        return operators[type(node)](*below)

    try:
        return fold(expression, visit)
    except RecursionError:
        raise LimitError("the query nests too deeply for SymPy, which meets Python's recursion limit") from None


def minimal_dnf(size: int, true_rows: Sequence[int], free_rows: Sequence[int]) -> list[Cube]:
    """SymPy's smallest DNF of a truth table. Bit i of a row is variable i; free rows may go either way."""
    import sympy

    symbols = [sympy.Symbol(f"x{position}") for position in range(size)]
    form = sympy.SOPform(symbols[::-1], list(true_rows), list(free_rows))
    return sorted(
        tuple(sorted((symbols.index(*part.free_symbols), part.is_Symbol) for part in sympy.And.make_args(term)))
        for term in sympy.Or.make_args(form)
    )
