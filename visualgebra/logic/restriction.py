"""What is left of a query once some of its atoms are known."""

from collections.abc import Mapping

from visualgebra.language import expression as ast
from visualgebra.language.expression import FALSE, TRUE, Atom, Constant, Expression
from visualgebra.language.walk import walk


def restrict(query: Expression, values: Mapping[str, bool]) -> Expression:
    """Return the query with the atoms of these keys fixed, and simplified until no constant is left inside it."""

    def visit(node: Expression, below: list[Expression]) -> Expression:
        if isinstance(node, Atom | Constant):
            return Constant(values[node.key]) if isinstance(node, Atom) and node.key in values else node
        rest = [part for part in below if not isinstance(part, Constant)]
        true = sum(part.value for part in below if isinstance(part, Constant))
        if isinstance(node, ast.And):
            return ast.all_of(rest) if true + len(rest) == len(below) else FALSE
        if isinstance(node, ast.Or):
            return TRUE if true else ast.any_of(rest)
        if isinstance(node, ast.Count):
            low, high = node.span[0] - true, node.span[1] - true
            if high < 0 or low > len(rest) or (low <= 0 and high >= len(rest)):
                return Constant(high >= 0 and low <= len(rest))
            return ast.Count(node.bound, node.number - true, *rest)
        flipped = (true % 2 == 1) != isinstance(node, ast.Not)
        return ast.signed(ast.Xor(*rest) if len(rest) > 1 else rest[0], not flipped) if rest else Constant(flipped)

    return walk(query, visit)
