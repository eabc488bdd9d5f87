"""Satisfiability, implication and equivalence, by a SAT solver on the Tseitin encoding of a circuit."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pysat.solvers import Minisat22

from visualgebra.english.reading import Given, Readable
from visualgebra.errors import LimitError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Expression, atoms
from visualgebra.language.names import name_key
from visualgebra.logic import ranges
from visualgebra.logic.circuit import FALSE, TRUE, Circuit
from visualgebra.logic.diagram import MAX_STEPS, Diagram
from visualgebra.logic.objects import object_axioms
from visualgebra.logic.theory import Theory, bind_all

MAX_CONFLICTS = 50_000
MAX_PROPAGATIONS = 12_000_000
_SLICES = 10


def clauses(circuit: Circuit, theory: Theory) -> Iterator[list[int]]:
    """Yield the clauses that tie each node of a circuit to its inputs, and the theory's own on its variables."""
    yield [TRUE]
    for node, inputs in enumerate(circuit.inputs):
        if inputs:
            yield [node, *(-edge for edge in inputs)]
            yield from ([-node, edge] for edge in inputs)
    columns = defaultdict(list)
    for node, atom in circuit.atoms.items():
        if (column := theory.column(atom)) is not None:
            columns[column].append(node)
    spare = len(circuit.inputs)
    for values in columns.values():
        earlier = values[0]  # true once any earlier value is
        for value in values[1:]:
            yield from ([-earlier, -value], [-earlier, spare], [-value, spare])
            earlier, spare = spare, spare + 1
    variables = {atom.key: node for node, atom in circuit.atoms.items()}
    for line in ranges.ranges_by_fact(circuit.atoms.values(), bound=theory.knows_facts):
        yield from ranges.clauses(line, variables, spare)
        spare += len(ranges.cuts(line))


def cases(names: Sequence[Atom], theory: Theory, condition: Expression = ast.TRUE) -> Iterator[list[bool]]:
    """Yield each way in which some atoms can come out where a condition holds."""
    circuit = Circuit(theory.meaning)
    condition = condition if theory.assumed is ast.TRUE else condition & theory.assumed
    axioms = object_axioms([*names, *atoms(condition)], theory)
    goal, edges = circuit.conjoin(circuit.add_all([condition, axioms])), [circuit.add(atom) for atom in names]
    if goal == FALSE:
        return
    with Minisat22(bootstrap_with=clauses(circuit, theory)) as solver:
        solver.add_clause([goal])
        while solved := solve(solver):
            true = set(solver.get_model())
            values = [(abs(edge) in true) == (edge > 0) for edge in edges]
            yield values
            solver.add_clause([-edge if value else edge for edge, value in zip(edges, values, strict=True)])
    if solved is None:
        with suppress(LimitError):  # counts and parities are hard for the solver, and easy for a diagram
            if circuit.size <= MAX_STEPS and Diagram(condition, theory).root == FALSE:
                return
        raise too_hard()


def too_hard() -> LimitError:
    """Return the error for a solver that has reached its limit."""
    limit = f"{MAX_CONFLICTS:,} conflicts or {MAX_PROPAGATIONS:,} propagations"
    return LimitError(f"the question is too hard: the solver reached its limit of {limit}")


def solve(solver: Minisat22, assumptions: Sequence[int] = ()) -> bool | None:
    """Run the solver in slices, between which Python sees a Ctrl-C. Return None if it reaches its limit."""
    for _ in range(_SLICES):
        solver.conf_budget(MAX_CONFLICTS // _SLICES)
        solver.prop_budget(MAX_PROPAGATIONS // _SLICES)
        if (outcome := solver.solve_limited(assumptions, expect_interrupt=True)) is not None:
            return outcome
    return None


def can_hold(expression: Expression, theory: Theory) -> bool:
    """Return whether any values make a bound query true."""
    return next(cases([], theory, expression), None) is not None


def witness(expression: Expression, theory: Theory) -> dict[str, bool] | None:
    """Return values that make a query true, under each name that was typed in it, or None if there are none."""
    nodes: list[Atom] = []
    expression.fold(lambda node, _: nodes.append(node) if isinstance(node, Atom) else None)
    distinct = {(type(node), node.key): node for node in nodes[::-1]}
    order = list(dict.fromkeys((type(node), node.key) for node in nodes))
    values = next(cases([distinct[key] for key in order], theory, expression), None)
    if values is None:
        return None
    by_key = dict(zip(order, values, strict=True))
    uses = Counter(name_key(node.as_typed().name) for node in distinct.values())
    found: dict[str, tuple[str, bool]] = {}
    for node in nodes:
        typed = node.as_typed()
        name = typed.text if uses[name_key(typed.name)] > 1 else typed.name  # `(sleeping) cat` beside `sleeping cat`
        found.setdefault(name_key(name), (name, by_key[type(node), node.key]))
    return dict(found.values())


def satisfiable(a: Readable, *, given: Given | None = None) -> bool:
    """Return whether anything could match the query `a`. `given` (labels, an algebra or `Rules`) binds it first.

    >>> satisfiable("(a OR b) AND NOT a AND NOT b")
    False
    """
    theory, (query,) = bind_all(given, a)
    return can_hold(query, theory)


def implies(a: Readable, b: Readable, *, given: Given | None = None) -> bool:
    """Return whether all that matches `a` matches `b`. `given` (labels, an algebra or `Rules`) binds them first.

    >>> implies("a AND b", "a OR c")
    True
    """
    theory, (first, second) = bind_all(given, a, b)
    return not can_hold(first & ~second, theory)


def counterexample(a: Readable, b: Readable, *, given: Given | None = None) -> dict[str, bool] | None:
    """Return values for the names on which the queries `a` and `b` differ, or None if they never do.

    `given` (labels, an algebra or `Rules`) binds them first.

    >>> counterexample("a", "a OR b")
    {'a': False, 'b': True}
    """
    theory, (first, second) = bind_all(given, a, b)
    return witness(first ^ second, theory)


def equivalent(a: Readable, b: Readable, *, given: Given | None = None) -> bool:
    """Return whether the queries `a` and `b` mean the same. `given` (labels, an algebra or `Rules`) binds them first.

    >>> equivalent("NOT (a OR b)", "NOT a AND NOT b")
    True
    """
    theory, (first, second) = bind_all(given, a, b)
    return not can_hold(first ^ second, theory)
