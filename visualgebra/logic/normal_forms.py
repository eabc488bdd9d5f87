"""CNF and DNF: by SymPy while it is quick, and past that from a truth table or by multiplying out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from visualgebra.english.reading import Given, Readable
from visualgebra.errors import LimitError
from visualgebra.language.expression import Atom, Expression, atoms
from visualgebra.language.semantics import interpret
from visualgebra.logic.measures import literal_count, term_bound
from visualgebra.logic.sympy_bridge import Cube, distributed
from visualgebra.logic.theory import Theory, bind_all, for_caller
from visualgebra.logic.truth_tables import MAX_NAMES, Tables, from_cubes

MAX_TERMS = 10_000
MAX_LITERALS = 3_000_000
# Up to each of these, SymPy takes some tenths of a second at most. benchmarks/logic.py measures them.
SYMPY_NAMES = 7  # for its minimiser
SYMPY_LITERALS = 2_500  # of the form that it multiplies out
_SYMPY_DEPTH = 30  # it recurses

_Term = frozenset[int]  # positions from 1, negative where negated
_Size = tuple[int, int, int]


def to_dnf(q: Readable, *, given: Given | None = None) -> Expression:
    """Return an OR of ANDs that means the same as `q`. One that could pass 10,000 terms raises `LimitError`.

    `given` (labels, an algebra or `Rules`) binds the query first.

    >>> print(to_dnf("a AND (b OR NOT c)"))
    a AND b OR a AND NOT c
    """
    theory, (expression,) = bind_all(given, q)
    return for_caller(normal_form(expression, theory, dnf=True), given)


def to_cnf(q: Readable, *, given: Given | None = None) -> Expression:
    """Return an AND of ORs that means the same as `q`. One that could pass 10,000 clauses raises `LimitError`.

    `given` (labels, an algebra or `Rules`) binds the query first.

    >>> print(to_cnf("a XOR b"))
    (a OR b) AND (NOT a OR NOT b)
    """
    theory, (expression,) = bind_all(given, q)
    return for_caller(normal_form(expression, theory, dnf=False), given)


def normal_form(expression: Expression, theory: Theory, *, dnf: bool) -> Expression:
    """Return a bound query's DNF or CNF. A CNF is made as the DNF of the negation, negated."""
    names = atoms(expression)
    bound = term_bound(expression, positive=dnf)
    cubes = None
    if len(names) > SYMPY_NAMES and _is_quick_in_sympy(expression, dnf=dnf):
        terms = (
            frozenset(at + 1 if sign else -at - 1 for at, sign in cube)
            for cube in distributed(expression, names, dnf=dnf)
        )
        cubes = _as_cubes(term for term in terms if not any(-n in term for n in term))
    if len(names) <= MAX_NAMES:
        tables = Tables(names, theory)
        table = tables.of(expression if dnf else ~expression)
        lower, upper = table & tables.possible, table | (tables.full ^ tables.possible)
        cubes = (
            tables.smallest_cover(lower, upper, SYMPY_NAMES) if cubes is None else tables.pruned(cubes, lower, upper)
        )
    if cubes is None or len(cubes) > bound:
        form, unit = ("DNF", "terms") if dnf else ("CNF", "clauses")
        if bound > MAX_TERMS and bound > literal_count(expression):
            size = f"{bound:,}" if bound < 10**12 else f"2**{bound.bit_length() - 1} or more"
            raise LimitError(f"the {form} could have {size} {unit}, past the limit of {MAX_TERMS:,}")
        cubes = _Distributor(names).run(expression, positive=dnf)
    order = sorted(cubes, key=lambda cube: [(position, sign != dnf) for position, sign in cube])
    return from_cubes(order, names, positive=dnf)


def _is_quick_in_sympy(expression: Expression, *, dnf: bool) -> bool:
    """Return whether SymPy would be quick, judging by the size of the query once it is multiplied out."""

    def product(parts: list[_Size]) -> _Size:
        terms, literals = 1, 0
        for count, size, _ in parts:
            terms, literals = (min(n, 2 * SYMPY_LITERALS) for n in (terms * count, literals * count + size * terms))
        return terms, literals, depth(parts)

    def union(parts: list[_Size]) -> _Size:
        return sum(part[0] for part in parts), sum(part[1] for part in parts), depth(parts)

    def depth(parts: list[_Size]) -> int:
        return 1 + max((part[2] for part in parts), default=0)

    if literal_count(expression) > SYMPY_LITERALS:
        return False
    _, literals, levels = interpret(expression, lambda atom, sign: (1, 1, 0), product, union, positive=dnf)
    return 0 < literals <= SYMPY_LITERALS and levels <= _SYMPY_DEPTH


def _as_cubes(terms: Iterable[_Term]) -> list[Cube]:
    return [tuple(sorted((abs(n) - 1, n > 0) for n in term)) for term in _unabsorbed(terms)]


class _Distributor:
    """Multiplies a query out. SymPy's own distribution recurses, and is slow past a few hundred terms."""

    def __init__(self, names: list[Atom]) -> None:
        self.numbers = {atom.key: position + 1 for position, atom in enumerate(names)}
        self.work = 0

    def run(self, expression: Expression, *, positive: bool) -> list[Cube]:
        return _as_cubes(interpret(expression, self._literal, self._product, self._union, positive=positive))

    def _literal(self, atom: Atom, positive: bool) -> set[_Term]:
        return {frozenset([self.numbers[atom.key] if positive else -self.numbers[atom.key]])}

    def _spend(self, literals: int) -> None:
        self.work += literals
        if self.work > MAX_LITERALS:
            raise LimitError(f"writing out the normal form passes the limit of {MAX_LITERALS:,} literals")

    def _union(self, options: list[set[_Term]]) -> set[_Term]:
        self._spend(sum(map(len, options)))
        return set().union(*options)

    def _product(self, factors: list[set[_Term]]) -> set[_Term]:
        common = frozenset().union(*(term for factor in factors if len(factor) == 1 for term in factor))
        self._spend(len(common))
        terms = set() if any(-n in common for n in common) else {common}
        for factor in (factor for factor in factors if len(factor) != 1):
            self._spend(len(factor) * sum(map(len, terms)) + len(terms) * sum(map(len, factor)))
            terms = {left | right for left in terms for right in factor if not any(-n in left for n in right)}
        return terms


def _unabsorbed(terms: Iterable[_Term]) -> list[_Term]:
    """Drop each term that holds a shorter one: a OR (a AND b) is a."""
    by_size = defaultdict(list)
    for term in terms:
        by_size[len(term)].append(term)
    if 0 in by_size:
        return by_size[0]
    kept: list[_Term] = []
    shorter: defaultdict[int, list[_Term]] = defaultdict(list)  # by one of their literals
    for size in sorted(by_size):
        fresh = [t for t in by_size[size] if not any(other <= t for n in t for other in shorter.get(n, ()))]
        for term in fresh:
            shorter[min(term, key=lambda n: len(shorter[n]))].append(term)
        kept += fresh
    return kept
