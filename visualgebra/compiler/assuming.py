"""A query under assumptions: broad words take in their kinds, and it is conditioned on what holds of every photo."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from visualgebra.compiler.leaves import leaf_of
from visualgebra.errors import LimitError, VisualgebraError
from visualgebra.language.conditions import Conditioned, Either, within
from visualgebra.language.expression import FALSE, TRUE, And, Atom, Concept, Expression, Phrase, all_of, replace_atoms
from visualgebra.logic.assumptions import Assumptions, widening
from visualgebra.logic.circuit import Circuit
from visualgebra.logic.objects import object_axioms
from visualgebra.logic.sat import can_hold
from visualgebra.logic.theory import Theory
from visualgebra.scorers.model import Model

_MOST_TRIED = 20  # atoms that are tried for whether a query can do without them


class Conditional(NamedTuple):
    """A `query` on the condition `given`, both over atoms that a model can score."""

    query: Expression
    given: Expression = TRUE


class WithFacts(Expression):
    """What some images' facts leave of a query, which is the one operand, and what they leave of the assumptions."""

    __slots__ = ("holding",)
    holding: Expression

    def __init__(self, holding: Expression, query: Expression) -> None:
        self._set((query,), holding=holding)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.holding,)


def joined(query: Expression, assumptions: Assumptions, model: Model) -> Expression:
    """Return the assumptions that can say anything of a query, as they were written."""
    return model.theory.under(assumptions, [query]).assumed if assumptions.holding else TRUE


def conditional(query: Expression, assumptions: Assumptions, model: Model) -> Conditional:
    """Return a bound query as it is scored. What the model cannot score in the assumptions is unknown."""
    holding = None
    if isinstance(query, WithFacts):
        holding, query = query.holding, query.operands[0]
    query = _without_idle_things(query, model.theory)
    if not assumptions.holding and not assumptions.kinds_among([query]):
        return Conditional(query)
    query, can_score = without_idle_kinds(query, assumptions, model), cache(partial(is_scorable, model))
    widened = widening(assumptions.kinds_among([query]), can_score)
    given = replace_atoms(joined(query, assumptions, model) if holding is None else holding, widened)
    return Conditional(replace_atoms(query, widened), without_unknown(given, can_score))


def is_scorable(model: Model, atom: Atom) -> bool:
    """Return whether a model can predict an atom."""
    try:
        model.vocabulary.bind(atom)
        return atom.needs == "model" and all(leaf_of(model, each) is not None for each in model.theory.variables(atom))
    except VisualgebraError:
        return False


def _with_value(query: Expression, atom: Atom, value: Expression) -> Expression:
    return replace_atoms(query, lambda each: value if each.key == atom.key else each)


def without_idle_kinds(query: Expression, assumptions: Assumptions, model: Model) -> Expression:
    """Return `animal OR dog` as `animal`. That word's scorer has seen the dog already, and it would count twice."""
    shipped = {kind.key for kinds in assumptions.kinds_among([query]).values() for kind in kinds}
    shipped -= {kind.key for kinds in assumptions.kinds.values() for kind in kinds}
    atoms = [atom for atom in query.atoms() if any(concept.key in shipped for concept in atom.concepts)]
    theory = model.theory.under(assumptions, [query]) if atoms else model.theory
    return _without_idle(query, atoms, theory)


def _without_idle_things(query: Expression, theory: Theory) -> Expression:
    """Return `dog[area > 0.2] AND dog[area > 0.1]` as the first. A diagram takes the two for independent."""
    atoms = query.atoms()
    inner = [each for atom in atoms for each in within(atom)]
    is_tied = any(
        isinstance(each, Conditioned | Either) or (isinstance(each, Phrase) and each.negated) for each in inner
    )
    if not (is_tied and 1 < len(atoms) <= _MOST_TRIED and object_axioms(atoms, theory) is not TRUE):
        return query
    return _without_idle(query, sorted(atoms, key=lambda atom: isinstance(atom, Concept)), theory)


def _without_idle(query: Expression, atoms: Sequence[Atom], theory: Theory) -> Expression:
    """Return the same query with each of some atoms fixed, where that does not change its meaning."""
    for atom in atoms[:_MOST_TRIED]:
        options = (_with_value(query, atom, value) for value in (FALSE, TRUE))
        with suppress(LimitError):
            query = next((other for other in options if not can_hold(other ^ query, theory)), query)
    return query


def without_unknown(given: Expression, can_score: Callable[[Atom], bool]) -> Expression:
    """Return what a condition says of its other atoms, whichever way those that cannot be scored come out."""
    parts: Sequence[Expression] = given.operands if isinstance(given, And) else [given]
    for atom in (atom for atom in given.atoms() if not can_score(atom)):
        naming = [any(each.key == atom.key for each in part.atoms()) for part in parts]
        own, circuit = all_of([part for part, names in zip(parts, naming, strict=True) if names]), Circuit()
        either = circuit.add(_with_value(own, atom, TRUE) | _with_value(own, atom, FALSE))
        parts = [*(part for part, names in zip(parts, naming, strict=True) if not names), circuit.to_expression(either)]
    return all_of([part for part in parts if part is not TRUE])
