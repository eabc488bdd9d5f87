"""What the composer is given of a query: a form of it, and a vector for each of its variables."""

from collections.abc import Sequence

import torch
from torch import Tensor

from visualgebra.compiler.composer.plans import spell_out
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.walk import walk
from visualgebra.logic.canonical import canonical
from visualgebra.logic.theory import Theory
from visualgebra.scorers.model import Model
from visualgebra.scorers.settings import Composer


def form_of(bound: Expression, theory: Theory, settings: Composer) -> tuple[Expression, bool]:
    """Return the form to compose, and whether the query is that (True) or its negation."""
    return (spell_out(bound), True) if settings.as_written else canonical(bound, theory)


def with_variables(form: Expression, theory: Theory, settings: Composer) -> Expression:
    """Return a form with each atom written out in the variables that it is made of."""

    def visit(node: Expression, below: list[Expression]) -> Expression:
        if isinstance(node, Atom):
            return theory.composition(node)
        node = node.with_operands(below)
        repeats = isinstance(node, ast.And) and not settings.as_written  # two phrases on one object
        return ast.all_of(list(dict.fromkeys(node.operands))) if repeats else node

    return walk(form, visit) if any(atom.parts for atom in ast.atoms(form)) else form


def operands(variables: Sequence[Atom], model: Model) -> Tensor:
    """Return the vector that the composer is given for each variable."""
    return torch.stack([model.linear_leaf(variable).operand for variable in variables])
