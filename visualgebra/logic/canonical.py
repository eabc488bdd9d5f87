"""The canonical form, which equivalent queries share, so that they compile to the same weights."""

from __future__ import annotations

from collections.abc import Sequence

from visualgebra.language.expression import (
    FALSE,
    And,
    Atom,
    Expression,
    Not,
    Phrase,
    Remainder,
    all_of,
    any_of,
    atoms,
    replace_atoms,
)
from visualgebra.language.walk import walk
from visualgebra.logic.circuit import Circuit
from visualgebra.logic.groups import connected
from visualgebra.logic.measures import literal_count
from visualgebra.logic.sat import can_hold
from visualgebra.logic.sympy_bridge import Cube
from visualgebra.logic.theory import Theory
from visualgebra.logic.truth_tables import MAX_NAMES, Tables, from_cubes


def canonical(expression: Expression, theory: Theory) -> tuple[Expression, bool]:
    """Return a negation normal form, and whether the query is that form (True) or its negation (False).

    A query and its negation get the same form. With up to twelve names, the form depends on meaning alone.
    Past that, it does not depend on order, grouping, repetition or De Morgan's laws.

    >>> from visualgebra import parse
    >>> canonical(parse("NOT ((c AND a) OR (a AND b) OR (d AND NOT d))"), Theory())
    (parse('a AND (b OR c)'), False)
    """
    form, positive = _over_its_atoms(replace_atoms(expression, theory.meaning), theory)
    if (phrased := _with_phrases(form, theory)) is form:
        return form, positive
    form, same = _over_its_atoms(phrased, theory)
    return form, positive == same


def _with_phrases(form: Expression, theory: Theory) -> Expression:
    """Undo `Theory.meaning`: an attribute that matters only where an object is shown is that object's phrase."""

    def children(item: tuple[Expression, Atom | None]) -> list[tuple[Expression, Atom | None]]:
        node, target = item
        shown = node.operands if isinstance(node, And) else [n.operand for n in node.operands if isinstance(n, Not)]
        target = next((part for part in shown if isinstance(part, Atom) and part.key in theory.objects), target)
        return [(operand, target) for operand in node.operands]

    def visit(item: tuple[Expression, Atom | None], below: list[Expression]) -> Expression:
        node, target = item
        if isinstance(node, Atom) and target is not None and node.key in theory.attributes:
            return Phrase(node.name, target.name)
        return node.atom if isinstance(node, Remainder) else node.with_operands(below)

    root: tuple[Expression, Atom | None] = (form, None)
    return walk(root, visit, children=children, key=lambda item: (id(item[0]), item[1]))


def _over_its_atoms(expression: Expression, theory: Theory) -> tuple[Expression, bool]:
    if len(atoms(expression)) > MAX_NAMES:
        circuit = Circuit()
        edge = circuit.add(expression)
        expression = circuit.to_expression(edge)
        if len(atoms(expression)) > MAX_NAMES:
            for positive, query in ((True, expression), (False, ~expression)):
                if not can_hold(query, theory):
                    return FALSE, positive
            return circuit.to_expression(abs(edge), ordered=True), edge > 0
    tables, table = _essential(expression, theory)
    positive = not table & tables.possible & -tables.possible  # the form is false in the first possible row
    return _shortest(tables, table if positive else tables.possible & ~table), positive


def factored(expression: Expression, theory: Theory) -> Expression:
    """Return a short equivalent of a query of up to twelve names."""
    return _shortest(*_essential(expression, theory, keep_order=True))


def _essential(expression: Expression, theory: Theory, *, keep_order: bool = False) -> tuple[Tables, int]:
    """Return the possible true rows of a query, over only the names that matter."""
    names = atoms(expression)
    wide = Tables(names if keep_order else sorted(names, key=lambda atom: atom.key), theory)
    table = wide.of(expression) & wide.possible
    false, kept = wide.possible ^ table, list(range(len(names)))
    for position in sorted(kept, key=lambda at: len(wide.atoms[at].words)):  # where either would do, a phrase stays
        if not wide.without(table, position) & wide.without(false, position):
            table, false = wide.without(table, position), wide.without(false, position)
            kept.remove(position)
    if len(kept) == len(names):
        return wide, table
    rows = [0]
    for position in kept:
        rows += [row | 1 << position for row in rows]
    narrow = Tables([wide.atoms[position] for position in kept], theory)
    return narrow, sum((table >> row & 1) << at for at, row in enumerate(rows)) & narrow.possible


def _shortest(tables: Tables, table: int) -> Expression:
    """Return a short query for a table. Impossible rows are filled as a DNF and as a CNF would; the shorter wins."""
    as_dnf = tables.of_cubes(tables.cover(table, table | (tables.full ^ tables.possible)))
    as_cnf = tables.full ^ tables.of_cubes(tables.cover(tables.possible & ~table, tables.full ^ table))
    forms = [_factor(tables, filled) for filled in dict.fromkeys([as_dnf, as_cnf])]
    return min(forms, key=literal_count)


def _factor(tables: Tables, table: int) -> Expression:
    """Split into parts with no name in common for as long as that works; what is left is a CNF or a DNF."""
    negation = tables.full ^ table
    terms = tables.cover(table, table)
    if len(terms) <= 1:
        return from_cubes(terms, tables.atoms)
    if len(parts := _unconnected(terms)) > 1:
        return any_of([_factor(tables, tables.of_cubes(part)) for part in parts])
    if len(parts := _unconnected(tables.cover(negation, negation))) > 1:
        return all_of([_factor(tables, tables.full ^ tables.of_cubes(part)) for part in parts])
    terms, clauses = tables.smallest_cover(table, table), tables.smallest_cover(negation, negation)
    positive = sum(map(len, terms)) < sum(map(len, clauses))
    return from_cubes(terms if positive else clauses, tables.atoms, positive=positive)


def _unconnected(cubes: Sequence[Cube]) -> list[list[Cube]]:
    groups = [[cubes[at] for at in group] for group in connected([dict(cube) for cube in cubes])]
    return sorted(groups, key=lambda group: min(position for cube in group for position, _ in cube))
