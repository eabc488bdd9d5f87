"""What a vocabulary adds to logic: a phrase implies its object, and some values exclude each other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from visualgebra.errors import QueryError
from visualgebra.language.expression import Atom, Expression, Phrase, Query, as_expression, atoms


class Theory:
    """`columns` gives the single-valued column, if any, of each concept's key. Unbound, there are no facts."""

    def __init__(self, columns: Mapping[str, str] | None = None) -> None:
        self.bound = columns is not None
        self.columns = columns or {}

    def lineage(self, atom: Atom) -> list[Atom]:
        """An atom's object, each phrase built on that in turn, and last the atom itself."""
        chain = [atom]
        while self.bound and isinstance(chain[-1], Phrase):
            chain.append(chain[-1].inner)
        return chain[::-1]

    def parts(self, expression: Expression) -> list[Atom]:
        """The distinct atoms of a query, with all that they are built on."""
        return atoms(*(part for atom in atoms(expression) for part in self.lineage(atom)))


class Given(Protocol):
    """`Labels`, or a fitted `Algebra`."""

    @property
    def vocabulary(self) -> Any: ...


def bind_all(given: Given | None, *queries: Query) -> tuple[Theory, list[Expression]]:
    if given is None:
        return Theory(), [as_expression(query) for query in queries]
    if not hasattr(given, "vocabulary"):
        raise QueryError(f"given= takes Labels or a fitted Algebra, not {type(given).__name__}")
    return given.vocabulary.theory, [given.vocabulary.bind(query) for query in queries]
