"""`independent`: the product rule on the query as written, as if no two operands had anything in common."""

from __future__ import annotations

from functools import reduce

from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.query import CompiledQuery
from visualgebra.language import expression as ast
from visualgebra.language.expression import Expression
from visualgebra.language.semantics import check_count
from visualgebra.language.walk import walk
from visualgebra.logic.theory import Theory
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import ONE, ZERO, Both, Formula


def compile_independent(bound: Expression, model: Model) -> CompiledQuery:
    """Compile a bound query by the product rule."""
    formula = product_rule(bound, model.theory)
    return CompiledQuery([leaf_of(model, each) for each in formula.variables], formula, model.fingerprint.width)


def product_rule(bound: Expression, theory: Theory) -> Formula:
    """Walk a query from its atoms up, and return the formula that multiplies their probabilities as it goes."""
    formula = Formula()

    def both(a: Both, b: Both) -> Both:
        return formula.sum_of([(a[0], b[0])]), formula.sum_of([(a[1], ONE), (a[0], b[1])])

    def either(a: Both, b: Both) -> Both:
        return both(a[::-1], b[::-1])[::-1]

    def differ(a: Both, b: Both) -> Both:
        return formula.sum_of([(a[0], b[1]), (a[1], b[0])]), formula.sum_of([(a[0], b[0]), (a[1], b[1])])

    def count(low: int, high: int, operands: list[Both]) -> Both:
        top = min(len(operands), low if high >= len(operands) else high + 1)  # stands for "this many or more"
        check_count(top * len(operands))
        chances = [ONE] + [ZERO] * top
        for true, false in operands:
            stays = [*[false] * top, ONE]
            chances = [
                formula.sum_of([(chances[n], stays[n]), (chances[n - 1] if n else ZERO, true)]) for n in range(top + 1)
            ]
        inside, outside = (
            [(c, ONE) for n, c in enumerate(chances) if (low <= n <= high) == side] for side in (True, False)
        )
        return formula.sum_of(inside), formula.sum_of(outside)

    def visit(node: Expression, below: list[Both]) -> Both:
        if isinstance(node, ast.Atom):
            return formula.variable(node)
        if isinstance(node, ast.Constant):
            return (ONE, ZERO) if node.value else (ZERO, ONE)
        if isinstance(node, ast.Not):
            return below[0][::-1]
        if isinstance(node, ast.Count):
            return count(*node.span, below)
        return reduce(both if isinstance(node, ast.And) else either if isinstance(node, ast.Or) else differ, below)

    formula.outputs.append(walk(ast.replace_atoms(bound, theory.composition), visit))
    return formula
