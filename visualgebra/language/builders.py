"""Writing queries in Python: attributes, counts and relations."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from visualgebra.errors import QueryError
from visualgebra.language import expression as ast
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Bound, Concept, Expression, Or, Query, any_of
from visualgebra.language.parsing import parse
from visualgebra.language.relations import Placement, relation_named
from visualgebra.language.words import phrase


class Attribute:
    """A word that modifies an object. Call it on the object to get a phrase.

    `name` is the word. Attributes combine with `&`, `|`, `^` and `~`, and the result is about one object.

    >>> print(Attribute("old")(Attribute("wooden")("chair OR table")))
    old wooden chair OR old wooden table
    >>> print(((Attribute("red") | Attribute("blue")) & ~Attribute("old"))("car"))
    red (NOT old) car OR blue (NOT old) car
    """

    def __init__(self, name: str) -> None:
        self.condition: Expression = Concept(name)
        self.name = self.condition.name

    @classmethod
    def _of(cls, condition: Expression) -> Attribute:
        attribute = cls(str(condition))
        attribute.condition = condition
        return attribute

    def __call__(self, target: Query) -> Expression:
        return phrase([self.condition, parse(target)])

    def __and__(self, other: Attribute) -> Attribute:
        return self._of(self.condition & _condition(other))

    def __or__(self, other: Attribute) -> Attribute:
        return self._of(self.condition | _condition(other))

    def __xor__(self, other: Attribute) -> Attribute:
        return self._of(self.condition ^ _condition(other))

    def __invert__(self) -> Attribute:
        return self._of(~self.condition)

    def __repr__(self) -> str:
        return f"Attribute({self.name!r})" if isinstance(self.condition, Atom) else f"<Attribute {self.name}>"


def _condition(attribute: Attribute) -> Expression:
    if not isinstance(attribute, Attribute):
        raise QueryError(f"an Attribute combines with another, not with {attribute!r}: call it on its object first")
    return attribute.condition


def _count(bound: Bound, number: int, queries: Iterable[Query | Iterable[Query]]) -> Expression:
    groups = ([item] if isinstance(item, Expression | str) else item for item in queries)
    return ast.Count(bound, number, *(query for group in groups for query in group))


def at_least(n: int, *queries: Query | Iterable[Query]) -> Expression:
    """Return the query that holds when `n` or more of the `queries` do. They come one by one, or as a list.

    >>> print(at_least(2, "a", "b", "NOT c"))
    AT LEAST 2 OF (a, b, NOT c)
    """
    return _count("AT LEAST", n, queries)


def at_most(n: int, *queries: Query | Iterable[Query]) -> Expression:
    """Return the query that holds when `n` or fewer of the `queries` do. They come one by one, or as a list.

    >>> print(at_most(1, ["a", "b", "c"]))
    AT MOST 1 OF (a, b, c)
    """
    return _count("AT MOST", n, queries)


def exactly(n: int, *queries: Query | Iterable[Query]) -> Expression:
    """Return the query that holds when just `n` of the `queries` do. They come one by one, or as a list.

    >>> exactly(1, "a", "b").evaluate({"a": True, "b": True})
    False
    """
    return _count("EXACTLY", n, queries)


class Number:
    """How many of a `subject` an image shows. Compare it with `<`, `<=`, `==`, `!=`, `>=` or `>` to get a query.

    The subject is one noun or phrase. Python binds `&` and `|` tighter than `<`, so put each comparison in brackets.

    >>> print((Number("red car") >= 2) & (Number("person") == 0))
    count(red car) >= 2 AND count(person) = 0
    """

    def __init__(self, subject: Query) -> None:
        self.subject = parse(subject).thing("Number takes")

    def __repr__(self) -> str:
        return f"Number({str(self.subject)!r})"

    def __lt__(self, number: int) -> Expression:
        return Quantity(self.subject, "<", number)

    def __le__(self, number: int) -> Expression:
        return Quantity(self.subject, "<=", number)

    def __gt__(self, number: int) -> Expression:
        return Quantity(self.subject, ">", number)

    def __ge__(self, number: int) -> Expression:
        return Quantity(self.subject, ">=", number)

    def __eq__(self, number: Any) -> Expression:  # type: ignore[override]
        return Quantity(self.subject, "=", number)

    def __ne__(self, number: Any) -> Expression:  # type: ignore[override]
        return ~(self == number)

    def __and__(self, other: object) -> Expression:
        raise QueryError(f"put each comparison in brackets, as in ({self!r} >= 2) & ...")

    __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = __and__


class Relation:
    """Where one thing is in relation to another. Call it on two nouns or phrases to get a query.

    `name` is "left of", "right of", "above", "below", "on", "under" or "next to".

    >>> print(Relation("left of")("red cup", "laptop OR book"))
    red cup left of laptop OR red cup left of book
    """

    def __init__(self, name: str) -> None:
        self.name = relation_named(name)

    def __call__(self, first: Query, second: Query) -> Expression:
        sides = (parse(side) for side in (first, second))
        firsts, seconds = (side.operands if isinstance(side, Or) else (side,) for side in sides)
        return any_of([Placement(self.name, one, other) for one in firsts for other in seconds])

    def __repr__(self) -> str:
        return f"Relation({self.name!r})"
