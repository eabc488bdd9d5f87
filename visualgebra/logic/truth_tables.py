"""Truth tables of small queries, held as integers with one bit for each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from operator import and_, or_

from visualgebra.language.expression import TRUE, Atom, Expression, all_of, any_of, signed
from visualgebra.language.semantics import interpret
from visualgebra.logic.groups import connected
from visualgebra.logic.sat import cases
from visualgebra.logic.sympy_bridge import Cube, minimal_dnf
from visualgebra.logic.theory import Theory

MAX_NAMES = 12
_QUICK_NAMES = 5  # up to here SymPy's minimiser takes milliseconds, which is all that compiling can spare


@cache
def _columns(size: int) -> list[int]:
    rows = range((1 << size) - 1, -1, -1)
    return [int("".join("01"[row >> position & 1] for row in rows), 2) for position in range(size)]


def _linked(atoms: Sequence[Atom], theory: Theory) -> list[list[int]]:
    """Return the positions of the atoms, in groups of those that could constrain each other."""
    families = [[theory.family(variable) for variable in theory.meaning(atom).atoms()] for atom in atoms]
    return [group for group in connected(families) if len(group) > 1 or theory.assumed is not TRUE]


class Tables:
    """The Boolean functions of some atoms. `possible` holds the rows that a theory allows."""

    def __init__(self, atoms: Sequence[Atom], theory: Theory) -> None:
        self.atoms = list(atoms)
        self.columns = _columns(len(atoms))
        self.full = self.possible = (1 << (1 << len(atoms))) - 1
        for group in _linked(self.atoms, theory):
            found = cases([self.atoms[position] for position in group], theory)
            self.possible &= self.of_cubes([tuple(zip(group, values, strict=True)) for values in found])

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
        """Return the function with one variable fixed to false, and to true."""
        low, high = table & ~self.columns[position], table & self.columns[position]
        return low | low << (1 << position), high | high >> (1 << position)

    def without(self, table: int, position: int) -> int:
        """Return the table that is true where either value of one variable makes the function true."""
        return or_(*self.cofactors(table, position))

    def cover(self, lower: int, upper: int) -> list[Cube]:
        """Return an irredundant DNF, of prime terms, of some function between two (Minato and Morreale's method)."""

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

    def pruned(self, cubes: Sequence[Cube], lower: int, upper: int) -> list[Cube]:
        """Return a DNF of some function between two, without the literals and then the terms that it can spare."""
        primes: dict[Cube, int] = {}
        for cube in cubes:
            for literal in cube:
                shorter = tuple(other for other in cube if other != literal)
                cube = cube if self.of_cubes([shorter]) & ~upper else shorter
            primes[cube] = self.of_cubes([cube])
        for cube in sorted(primes, key=len, reverse=True):
            if not lower & ~reduce(or_, (table for other, table in primes.items() if other != cube), 0):
                del primes[cube]
        return list(primes)

    def smallest_cover(self, lower: int, upper: int, most: int = _QUICK_NAMES) -> list[Cube]:
        """Return what `cover` does, minimised by SymPy where the function reads at `most` so many variables."""
        cubes = self.cover(lower, upper)
        used = sorted({position for cube in cubes for position, _ in cube})
        if not 0 < len(used) <= most:
            return cubes
        for position in set(range(len(self.atoms))).difference(used):
            lower, upper = self.without(lower, position), and_(*self.cofactors(upper, position))
        rows = [sum((row >> bit & 1) << at for bit, at in enumerate(used)) for row in range(1 << len(used))]
        true = [row for row, wide in enumerate(rows) if lower >> wide & 1]
        free = [row for row, wide in enumerate(rows) if (upper & ~lower) >> wide & 1]
        minimal = [tuple((used[bit], sign) for bit, sign in cube) for cube in minimal_dnf(len(used), true, free)]
        return min(minimal, cubes, key=lambda option: (len(option), sum(map(len, option))))


def from_cubes(cubes: Sequence[Cube], atoms: Sequence[Atom], *, positive: bool = True) -> Expression:
    """Return the DNF that the cubes spell or, if not `positive`, the CNF of its negation."""
    inner, outer = (all_of, any_of) if positive else (any_of, all_of)
    literals = [{sign: signed(atom, sign == positive) for sign in (True, False)} for atom in atoms]
    return outer([inner([literals[position][sign] for position, sign in cube]) for cube in cubes])
