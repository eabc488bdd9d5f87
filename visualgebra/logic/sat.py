"""Satisfiability, implication and equivalence, by a SAT solver on the Tseitin encoding of a circuit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pysat.card import CardEnc
from pysat.solvers import Minisat22

from visualgebra.errors import LimitError
from visualgebra.language.expression import Expression, Query, atoms
from visualgebra.logic.circuit import TRUE, Circuit
from visualgebra.logic.theory import Given, Theory, bind_all

MAX_CONFLICTS = 50_000


def _clauses(circuit: Circuit) -> Iterator[list[int]]:
    yield [TRUE]
    for node, inputs in enumerate(circuit.inputs):
        if inputs:
            yield [node, *(-edge for edge in inputs)]
            yield from ([-node, edge] for edge in inputs)
    columns = defaultdict(list)
    for node, atom in circuit.atoms.items():
        if atom.key in circuit.theory.columns:
            columns[circuit.theory.columns[atom.key]].append(node)
    spare = len(circuit.inputs)
    for values in columns.values():
        at_most_one = CardEnc.atmost(values, top_id=spare)
        spare = max(spare, at_most_one.nv)
        yield from at_most_one.clauses


def witness(expression: Expression, theory: Theory) -> dict[str, bool] | None:
    """Values for the names of a query that make it true, or None."""
    circuit = Circuit(theory)
    goal = circuit.add(expression)
    with Minisat22(bootstrap_with=_clauses(circuit)) as solver:
        solver.add_clause([goal])
        solver.conf_budget(MAX_CONFLICTS)
        outcome = solver.solve_limited()
        if outcome is None:
            raise LimitError(f"the question is too hard: the solver reached its limit of {MAX_CONFLICTS:,} conflicts")
        if not outcome:
            return None
        true = set(solver.get_model())
    return {
        atom.name: all(circuit.variable(part) in true for part in theory.lineage(atom)) for atom in atoms(expression)
    }


def satisfiable(a: Query, *, given: Given | None = None) -> bool:
    """Whether anything could match.

    >>> satisfiable("(a OR b) AND NOT a AND NOT b")
    False
    """
    theory, (query,) = bind_all(given, a)
    return witness(query, theory) is not None


def implies(a: Query, b: Query, *, given: Given | None = None) -> bool:
    """Whether everything that matches `a` matches `b`."""
    theory, (first, second) = bind_all(given, a, b)
    return witness(first & ~second, theory) is None


def counterexample(a: Query, b: Query, *, given: Given | None = None) -> dict[str, bool] | None:
    """Values for the names on which two queries differ, or None if they never do.

    >>> counterexample("a", "a OR b")
    {'a': False, 'b': True}
    """
    theory, (first, second) = bind_all(given, a, b)
    return witness(first ^ second, theory)


def equivalent(a: Query, b: Query, *, given: Given | None = None) -> bool:
    """Whether two queries mean the same. `given` (labels or a fitted algebra) binds them first.

    >>> equivalent("NOT (a OR b)", "NOT a AND NOT b")
    True
    """
    return counterexample(a, b, given=given) is None
