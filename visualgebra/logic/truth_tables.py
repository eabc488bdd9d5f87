"""Truth tables of small queries, held as integers with one bit for each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from itertools import combinations
from operator import and_, or_

from visualgebra.language.expression import Atom, Expression, all_of, any_of, signed
from visualgebra.language.semantics import interpret
from visualgebra.logic.sympy_bridge import Cube, minimal_dnf
from visualgebra.logic.theory import Theory

MAX_NAMES = 12
MAX_SYMPY_NAMES = 5  # its Quine-McCluskey takes milliseconds up to here, and minutes at twelve


@cache
def _columns(size: int) -> list[int]:
    rows = range((1 << size) - 1, -1, -1)
    return [int("".join("01"[row >> position & 1] for row in rows), 2) for position in range(size)]


class Tables:
    """The Boolean functions of some atoms. `possible` holds the rows that a theory allows."""

    def __init__(self, atoms: Sequence[Atom], theory: Theory) -> None:
        self.atoms = list(atoms)
        self.columns = _columns(len(atoms))
        self.full = self.possible = (1 << (1 << len(atoms))) - 1
        lineages = [[part.key for part in theory.lineage(atom)] for atom in atoms]
        for (first, x), (second, y) in combinations(zip(lineages, self.columns, strict=True), 2):
            column = theory.columns.get(first[0])
            if first[-1] in second:
                self.possible &= ~y | x
            elif second[-1] in first:
                self.possible &= ~x | y
            elif column is not None and first[0] != second[0] and column == theory.columns.get(second[0]):
                self.possible &= ~(x & y)

    def of(self, expression: Expression) -> int:
        column = {atom.key: table for atom, table in zip(self.atoms, self.columns, strict=True)}
        return interpret(
            expression,
            lambda atom, positive: column[atom.key] if positive else self.full ^ column[atom.key],
            lambda tables: reduce(and_, tables, self.full),
            lambda tables: reduce(or_, tables, 0),
        )

    def of_cubes(self, cubes: Sequence[Cube]) -> int:
        terms = ([self.columns[at] if positive else ~self.columns[at] for at, positive in cube] for cube in cubes)
        return reduce(or_, (reduce(and_, term, self.full) for term in terms), 0)

    def cofactors(self, table: int, position: int) -> tuple[int, int]:
        """The function with one variable fixed to false, and to true."""
        low, high = table & ~self.columns[position], table & self.columns[position]
        return low | low << (1 << position), high | high >> (1 << position)

    def matters(self, table: int, position: int) -> bool:
        """Whether changing this variable alone, between two possible rows, ever changes the function."""
        low, high = self.cofactors(table, position)
        return bool((low ^ high) & and_(*self.cofactors(self.possible, position)))

    def cover(self, lower: int, upper: int) -> list[Cube]:
        """An irredundant DNF, of prime terms, of some function between two (Minato and Morreale's method)."""

        def split(lower: int, upper: int, position: int) -> tuple[list[Cube], int]:
            if not lower or upper == self.full:
                return ([()], self.full) if lower else ([], 0)
            (lower0, lower1), (upper0, upper1) = (self.cofactors(lower, position), self.cofactors(upper, position))
            cubes0, table0 = split(lower0 & ~upper1, upper0, position + 1)
            cubes1, table1 = split(lower1 & ~upper0, upper1, position + 1)
            shared, table = split((lower0 & ~table0) | (lower1 & ~table1), upper0 & upper1, position + 1)
            cubes = [((position, True), *cube) for cube in cubes1] + [((position, False), *cube) for cube in cubes0]
            column = self.columns[position]
            return cubes + shared, table | (table0 & ~column) | (table1 & column)

        return split(lower, upper, 0)[0]

    def smallest_cover(self, lower: int, upper: int) -> list[Cube]:
        """`cover`, minimised by SymPy where the function reads few enough variables."""
        cubes = self.cover(lower, upper)
        used = sorted({position for cube in cubes for position, _ in cube})
        if not 0 < len(used) <= MAX_SYMPY_NAMES:
            return cubes
        for position in set(range(len(self.atoms))).difference(used):
            lower, upper = or_(*self.cofactors(lower, position)), and_(*self.cofactors(upper, position))
        rows = [sum((row >> bit & 1) << at for bit, at in enumerate(used)) for row in range(1 << len(used))]
        true = [row for row, wide in enumerate(rows) if lower >> wide & 1]
        free = [row for row, wide in enumerate(rows) if (upper & ~lower) >> wide & 1]
        minimal = [tuple((used[bit], sign) for bit, sign in cube) for cube in minimal_dnf(len(used), true, free)]
        return min(minimal, cubes, key=lambda option: (len(option), sum(map(len, option))))


def from_cubes(cubes: Sequence[Cube], atoms: Sequence[Atom], *, positive: bool = True) -> Expression:
    """The DNF that the cubes spell or, if not `positive`, the CNF of its negation."""
    inner, outer = (all_of, any_of) if positive else (any_of, all_of)
    literals = [{sign: signed(atom, sign == positive) for sign in (True, False)} for atom in atoms]
    return outer([inner([literals[position][sign] for position, sign in cube]) for cube in cubes])
