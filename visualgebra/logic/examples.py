"""Many questions to one SAT solver, and the shortest description of a photo that matches a query."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pysat.card import ITotalizer
from pysat.solvers import Minisat22

from visualgebra.language.expression import TRUE, Atom, Count, Expression, atoms
from visualgebra.logic.circuit import Circuit
from visualgebra.logic.objects import object_axioms
from visualgebra.logic.sat import clauses, solve, too_hard
from visualgebra.logic.theory import Theory

_MOST_DENIED = 3  # names that an example lists as false. Past that, it says "nothing else"
_SEARCH = 2_000  # questions that may be spent on finding a still shorter example


class Example(NamedTuple):
    """The values of some atoms that settle a query, whatever else a photo shows."""

    values: Sequence[tuple[Atom, bool]]

    @property
    def is_cut(self) -> bool:
        """Whether too many atoms are false to list them."""
        return sum(not value for _, value in self.values) > _MOST_DENIED

    @property
    def shown(self) -> list[tuple[Atom, bool]]:
        """The values that are listed."""
        return [each for each in self.values if each[1]] if self.is_cut else list(self.values)

    def __str__(self) -> str:
        true_first = sorted(self.shown, key=lambda each: not each[1])
        text = " AND ".join(atom.text if value else f"NOT {atom.text}" for atom, value in true_first)
        return (f"{text}, and nothing else" if text else "nothing") if self.is_cut else text or "anything"


class Questions:
    """Says which edges of one circuit can be true together. It holds the `queries`, whose `edges` those are.

    `literals` has the edge of each of their atoms, by its key. Without `objects`, it does not compare the conditions
    and counts of things with each other, which only a few at a time can be.
    """

    def __init__(self, queries: Sequence[Expression], theory: Theory, *, objects: bool = True) -> None:
        self.circuit = circuit = Circuit(theory.meaning)
        self.atoms = {atom.key: atom for atom in atoms_of_all(queries)}
        axioms = object_axioms([*self.atoms.values(), *atoms(theory.assumed)], theory) if objects else TRUE
        *self.edges, holding = circuit.add_all([*queries, theory.assumed & axioms])
        self.literals = {key: circuit.add(atom) for key, atom in self.atoms.items()}
        self.solver = Minisat22(bootstrap_with=[*clauses(circuit, theory), [holding]])
        self.solver.add_clause([len(circuit.inputs) - 1, 1 - len(circuit.inputs)])  # so that every node has a value

    def can(self, *edges: int) -> bool:
        """Return whether some edges can all be true."""
        if (answer := solve(self.solver, edges)) is None:
            raise too_hard()
        return answer

    def values(self, keys: Iterable[str]) -> dict[str, bool]:
        """Return the values of some atoms in the case that was last found."""
        model = self.solver.get_model()
        return {key: model[abs(self.literals[key]) - 1] == self.literals[key] for key in keys}

    def edges_of(self, values: dict[str, bool]) -> list[int]:
        """Return the edges that give some atoms these values."""
        return [self.literals[key] if value else -self.literals[key] for key, value in values.items()]

    def needed(self, goal: int, values: dict[str, bool]) -> dict[str, bool]:
        """Return some values that make a `goal` true, without those that it can spare. The false ones go first."""
        kept, denied = dict(values), 0
        for key in sorted(values, key=values.__getitem__):
            if denied > _MOST_DENIED and not values[key]:
                continue  # none of them will be listed
            del kept[key]
            if self.can(-goal, *self.edges_of(kept)):
                kept[key], denied = values[key], denied + (not values[key])
        return {key: value for key, value in values.items() if key in kept}

    def example(self, values: dict[str, bool]) -> Example:
        """Return some values with their atoms."""
        return Example([(self.atoms[key], value) for key, value in values.items()])


def atoms_of_all(queries: Sequence[Expression]) -> list[Atom]:
    """Return the distinct atoms of some queries. What they share is walked once."""
    return Count("AT LEAST", 0, TRUE, *queries).atoms()


def shortest_example(query: Expression, theory: Theory, search: int = _SEARCH) -> Example | None:
    """Return the fewest values that make a bound query true, or None if nothing does.

    It starts from a photo with as few true atoms as can be, and spends up to `search` questions on a shorter example.
    """
    questions = Questions([query], theory)
    if not questions.can(goal := questions.edges[0]):
        return None
    values = questions.values(questions.atoms)
    if (count := sum(values.values())) > 0:
        with ITotalizer(list(questions.literals.values()), count, questions.solver.nof_vars()) as more_than:
            questions.solver.append_formula(more_than.cnf.clauses)
            while count and questions.can(goal, -more_than.rhs[count - 1]):
                count = sum((values := questions.values(questions.atoms)).values())
    best = questions.example(questions.needed(goal, values))
    tried, longest = [dict[str, bool]()], len(best.shown) + best.is_cut
    for some in tried:  # breadth first: each case that still fails the query must be ruled out by one more value
        if len(some) >= longest or (search := search - 2) < 0:
            break
        if questions.can(goal, *questions.edges_of(some)):
            if not questions.can(-goal, *questions.edges_of(some)):
                return questions.example({key: some[key] for key in values if key in some})
            tried += (some | {key: not value} for key, value in questions.values(values).items() if key not in some)
    return best
