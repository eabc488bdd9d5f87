"""Making the leaf of a remainder from a module that scores its whole atom."""

from torch import nn

from visualgebra.language.expression import Remainder, all_of
from visualgebra.logic.diagram import Diagram
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import Formula
from visualgebra.scorers.modules.objects import Together
from visualgebra.scorers.modules.remainder import FormulaOfLeaves, RemainderLeaf


def remainder_leaf(model: Model, variable: Remainder, whole: nn.Module) -> RemainderLeaf:
    """Return the leaf that gives the variable's atom the logits of `whole`, as far as the atom's parts allow."""
    formula = Formula.of_diagram(Diagram(variable.atom, model.theory))
    parts = [model.leaf(each) for each in formula.variables if each.key != variable.key]
    position = formula.position(variable)  # None where the parts settle the atom, and its remainder has no say
    return RemainderLeaf(whole, formula, parts, len(parts) if position is None else position)


def conditional_leaf(model: Model, variable: Remainder, condition: nn.Module) -> RemainderLeaf:
    """Return the leaf of an atom that holds where all its parts do and, given those, `condition` does too."""
    parts = Formula.of_diagram(Diagram(all_of(variable.atom.parts), model.theory))
    if parts.constant is not None:  # they contradict each other, so the remainder has no say
        return remainder_leaf(model, variable, condition)
    given = FormulaOfLeaves(parts, [model.leaf(each) for each in parts.variables])
    return remainder_leaf(model, variable, Together([given, condition]))
