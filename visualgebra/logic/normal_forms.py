"""CNF, DNF and simplification."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from visualgebra.errors import LimitError
from visualgebra.language.expression import FALSE, TRUE, Atom, Expression, Query, atoms
from visualgebra.language.semantics import interpret
from visualgebra.logic.canonical import factored
from visualgebra.logic.circuit import Circuit
from visualgebra.logic.measures import literal_count, term_bound
from visualgebra.logic.sat import witness
from visualgebra.logic.sympy_bridge import Cube
from visualgebra.logic.theory import Given, Theory, bind_all
from visualgebra.logic.truth_tables import MAX_NAMES, Tables, from_cubes

MAX_TERMS = 10_000
MAX_LITERALS = 3_000_000

_Term = frozenset[int]  # positions from 1, negative where negated


def to_dnf(q: Query, *, given: Given | None = None) -> Expression:
    """An equivalent OR of ANDs. One that could pass 10,000 terms is refused.

    >>> print(to_dnf("a AND (b OR NOT c)"))
    a AND b OR a AND NOT c
    """
    theory, (expression,) = bind_all(given, q)
    return normal_form(expression, theory, dnf=True)


def to_cnf(q: Query, *, given: Given | None = None) -> Expression:
    """An equivalent AND of ORs. One that could pass 10,000 clauses is refused.

    >>> print(to_cnf("a XOR b"))
    (a OR b) AND (NOT a OR NOT b)
    """
    theory, (expression,) = bind_all(given, q)
    return normal_form(expression, theory, dnf=False)


def normal_form(expression: Expression, theory: Theory, *, dnf: bool) -> Expression:
    """A CNF is the DNF of the negation, negated."""
    names = atoms(expression)
    bound = term_bound(expression, positive=dnf)
    cubes = None
    if len(names) <= MAX_NAMES:
        tables = Tables(names, theory)
        table = tables.of(expression if dnf else ~expression)
        cubes = tables.smallest_cover(table & tables.possible, table | (tables.full ^ tables.possible))
    if cubes is None or len(cubes) > bound:
        form, unit = ("DNF", "terms") if dnf else ("CNF", "clauses")
        if bound > MAX_TERMS and bound > literal_count(expression):
            size = f"{bound:,}" if bound < 10**12 else f"2**{bound.bit_length() - 1} or more"
            raise LimitError(f"the {form} could have {size} {unit}, past the limit of {MAX_TERMS:,}")
        cubes = _Distributor(names).run(expression, positive=dnf)
    order = sorted(cubes, key=lambda cube: [(position, sign != dnf) for position, sign in cube])
    return from_cubes(order, names, positive=dnf)


class _Distributor:
    """Multiplies a query out. SymPy's own distribution recurses, and is slow past a few hundred terms."""

    def __init__(self, names: list[Atom]) -> None:
        self.numbers = {atom.key: position + 1 for position, atom in enumerate(names)}
        self.work = 0

    def run(self, expression: Expression, *, positive: bool) -> list[Cube]:
        terms = interpret(expression, self._literal, self._product, self._union, positive=positive)
        return [tuple(sorted((abs(n) - 1, n > 0) for n in term)) for term in _unabsorbed(terms)]

    def _literal(self, atom: Atom, positive: bool) -> set[_Term]:
        return {frozenset([self.numbers[atom.key] * (1 if positive else -1)])}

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


def simplify(q: Query, *, given: Given | None = None) -> Expression:
    """An equivalent query with no more literals. With up to twelve names, those that do not matter go.

    >>> print(simplify("(a AND b) OR (a AND c) OR (a AND b AND d)"))
    a AND (b OR c)
    """
    theory, (expression,) = bind_all(given, q)
    circuit = Circuit()
    tidy = circuit.to_expression(circuit.add(expression))
    if len(atoms(tidy)) <= MAX_NAMES:
        return min(factored(tidy, theory), tidy, expression, key=literal_count)
    if witness(expression, theory) is None:
        return FALSE
    if witness(~expression, theory) is None:
        return TRUE
    options = [tidy, expression]
    for dnf in (True, False):
        if term_bound(tidy, positive=dnf) <= min(literal_count(expression), 1000):
            options.append(normal_form(tidy, theory, dnf=dnf))
    return min(options, key=literal_count)
