"""How large a query is, and how large its normal forms could be, without expanding it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from visualgebra.english.reading import Given, Readable
from visualgebra.language.expression import Atom, Expression, atoms
from visualgebra.language.semantics import interpret
from visualgebra.language.walk import walk
from visualgebra.logic.theory import bind_all


@dataclass(frozen=True, repr=False)
class Complexity:
    names: int  # distinct ones; a phrase is one
    literals: int  # with repeats
    depth: int  # operators above the deepest name
    cnf_clauses: int  # upper bounds
    dnf_terms: int

    def __repr__(self) -> str:
        # Python refuses to print an integer of thousands of digits.
        fields = (
            f"{name}={value if value.bit_length() <= 64 else f'about 2**{value.bit_length() - 1}'}"
            for name, value in vars(self).items()
        )
        return f"Complexity({', '.join(fields)})"


def literal_count(expression: Expression) -> int:
    return walk(expression, lambda node, below: 1 if isinstance(node, Atom) else sum(below))


def term_bound(expression: Expression, *, positive: bool) -> int:
    """Return the most terms in the DNF of a query or, if not `positive`, clauses in its CNF."""
    rows = 1 << len(atoms(expression))
    return interpret(
        expression,
        lambda atom, sign: 1,
        lambda counts: reduce(lambda left, right: min(left * right, rows), counts, 1),
        lambda counts: min(sum(counts), rows),
        positive=positive,
    )


def complexity(q: Readable, *, given: Given | None = None) -> Complexity:
    """Return the numbers of names, literals and levels in the query `q`, and bounds on the sizes of its normal forms.

    Nothing is expanded. `given` (labels, an algebra or `Rules`) binds the query first.

    >>> complexity("(a AND b) OR (c AND d) OR NOT a")
    Complexity(names=4, literals=5, depth=2, cnf_clauses=4, dnf_terms=3)
    """
    _, (expression,) = bind_all(given, q)
    return Complexity(
        names=len(atoms(expression)),
        literals=literal_count(expression),
        depth=walk(expression, lambda _, below: 1 + max(below, default=-1)),
        cnf_clauses=term_bound(expression, positive=False),
        dnf_terms=term_bound(expression, positive=True),
    )
