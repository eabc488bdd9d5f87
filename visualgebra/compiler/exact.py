"""`exact`: the query's probability, summed over the cases of its decision diagram, which cannot overlap."""

from collections.abc import Sequence

from visualgebra.compiler.assuming import Conditional
from visualgebra.compiler.independent import product_rule
from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.query import CompiledQuery
from visualgebra.compiler.screening import Clause
from visualgebra.errors import LimitError
from visualgebra.language.expression import TRUE, Expression
from visualgebra.logic.diagram import MAX_STEPS, Diagram
from visualgebra.logic.theory import Theory
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import ZERO, Formula


def compile_exact(bound: Expression, model: Model) -> CompiledQuery:
    """Compile a bound query, so that queries which mean the same get the same probabilities."""
    diagram = Diagram(bound, model.theory)
    formula = Formula.of_diagram(diagram)
    compiled = CompiledQuery([leaf_of(model, each) for each in formula.variables], formula, model.fingerprint.width)
    for clause in diagram.necessary:
        atoms = [diagram.atoms[abs(edge)] for edge in clause]
        found = zip(map(formula.position, atoms), clause, strict=True)
        if len(literals := [(at, edge > 0) for at, edge in found if at is not None]) == len(clause):
            independent = len(set(map(model.theory.family, atoms))) == len(clause)
            compiled.necessary.append(Clause(literals, independent))
    return compiled


def compile_conditional(conditional: Conditional, model: Model) -> CompiledQuery:
    """Compile the probability of a query given a condition, so that what the condition forbids scores 0."""
    formula = conditional_formula([conditional], model.theory)
    if formula.outputs == [(ZERO, ZERO)]:  # the images' facts break an assumption, which then says nothing of them
        return compile_exact(conditional.query, model)
    return CompiledQuery([leaf_of(model, each) for each in formula.variables], formula, model.fingerprint.width)


def conditional_formula(conditionals: Sequence[Conditional], theory: Theory, max_steps: int = MAX_STEPS) -> Formula:
    """Return one formula for several queries. The odds of each are those of its two cases that meet the condition."""
    sides = [[query] if given is TRUE else [query & given, ~query & given] for query, given in conditionals]
    formula = Formula.of_diagram(Diagram([side for each in sides for side in each], theory, max_steps))
    outputs = iter(formula.outputs)
    formula.outputs = [next(outputs) if len(each) == 1 else (next(outputs)[0], next(outputs)[0]) for each in sides]
    return formula


def exact_or_product(bound: Expression, theory: Theory, max_steps: int = MAX_STEPS) -> Formula:
    """Return the formula of `exact`, or that of the product rule where the diagram would take more steps to build."""
    try:
        return Formula.of_diagram(Diagram(bound, theory, max_steps))
    except LimitError:
        return product_rule(bound, theory)
