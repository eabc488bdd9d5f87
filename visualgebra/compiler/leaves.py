"""The leaf of each of the logic's variables, from what the model's scorers give for whole atoms."""

from visualgebra.compiler.remainder import FormulaOfLeaves, ReachableLeaf, RemainderLeaf
from visualgebra.language.expression import Atom, Expression, Remainder, all_of
from visualgebra.logic.diagram import Diagram
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.formula import Formula
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import Together


def leaf_of(model: Model, variable: Atom) -> Leaf:
    """Return the leaf that scores a variable. That of a remainder gives its atom the logit that the scorer gives it."""
    if (whole := whole_atom(model, variable)) is None:
        return model.leaf(variable)

    def make() -> Leaf:
        own = model.corrected(variable, whole) if variable.key in model.corrections else whole.whole
        return RemainderLeaf(own, whole.formula, whole.parts, whole.position).described_as(whole)

    return model.shared("remainder", variable.key, make)


def whole_atom(model: Model, variable: Atom) -> ReachableLeaf | None:
    """Return the uncorrected module of the atom whose remainder a variable is, or None if the variable has its own."""
    if not isinstance(variable, Remainder) or (module := model.module(atom := variable.atom)) is None:
        return None

    def with_parts() -> Leaf:
        parts = _formula(all_of(atom.parts), model)
        if parts.constant is not None:  # they contradict each other, so the remainder has no say
            return module
        given = FormulaOfLeaves(parts, [leaf_of(model, each) for each in parts.variables])
        return Together([given, module]).described_as(module)

    def make() -> ReachableLeaf:
        formula, whole = _formula(atom, model), with_parts() if model.scorer(atom).is_conditional else module
        parts = [leaf_of(model, each) for each in formula.variables if each.key != variable.key]
        position = formula.position(variable)  # None where the parts settle the atom, and its remainder has no say
        return ReachableLeaf(whole, formula, parts, len(parts) if position is None else position).described_as(whole)

    return model.shared("whole atom", atom.key, make)


def _formula(expression: Expression, model: Model) -> Formula:
    return Formula.of_diagram(Diagram(expression, model.theory))
