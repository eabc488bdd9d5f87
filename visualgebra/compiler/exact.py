"""`exact`: the query's probability, summed over the cases of its decision diagram, which cannot overlap."""

from visualgebra.compiler.independent import product_rule
from visualgebra.compiler.leaves import leaf_of
from visualgebra.compiler.query import CompiledQuery
from visualgebra.compiler.screening import Clause
from visualgebra.errors import LimitError
from visualgebra.language.expression import Expression
from visualgebra.logic.diagram import MAX_STEPS, Diagram
from visualgebra.logic.theory import Theory
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import Formula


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


def exact_or_product(bound: Expression, theory: Theory, max_steps: int = MAX_STEPS) -> Formula:
    """Return the formula of `exact`, or that of the product rule where the diagram would take more steps to build."""
    try:
        return Formula.of_diagram(Diagram(bound, theory, max_steps))
    except LimitError:
        return product_rule(bound, theory)
