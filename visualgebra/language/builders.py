"""Writing queries in Python: attributes, counts, facts and relations."""

from __future__ import annotations

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any, ClassVar

from visualgebra.errors import QueryError
from visualgebra.language import expression as ast
from visualgebra.language.brackets import as_condition
from visualgebra.language.conditions import conditioned, one_thing
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Bound, Concept, Expression, Or, Phrase, Query, any_of
from visualgebra.language.facts import Comparison
from visualgebra.language.parsing import parse
from visualgebra.language.phrases import is_sentence
from visualgebra.language.relations import Placement, relation_named
from visualgebra.language.words import phrase, words_of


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


def where(things: Expression, condition: Query | Attribute) -> Expression:
    """Return a thing, or each of an OR of things, with a condition on one object."""
    query = condition.condition if isinstance(condition, Attribute) else parse(condition)
    return conditioned(_no_sentence(things, "a condition is on"), as_condition(query))


def _no_sentence(things: Expression, context: str) -> Expression:
    """Refuse words such as `dog on a sofa` where one thing must stand. They would be taken for its name."""
    for atom in things.atoms():
        if isinstance(atom, Phrase) and is_sentence(words_of(atom)):
            raise QueryError(f"{context} one noun or phrase: if {atom} is one name, quote it")
    return things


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


class _Comparable(ABC):
    """Makes a query of each of Python's comparisons."""

    _example: ClassVar[str]

    @abstractmethod
    def _compared(self, relation: str, value: Any) -> Expression: ...

    def __lt__(self, value: object) -> Expression:
        return self._compared("<", value)

    def __le__(self, value: object) -> Expression:
        return self._compared("<=", value)

    def __gt__(self, value: object) -> Expression:
        return self._compared(">", value)

    def __ge__(self, value: object) -> Expression:
        return self._compared(">=", value)

    def __eq__(self, value: object) -> Expression:  # type: ignore[override]
        return self._compared("=", value)

    def __ne__(self, value: object) -> Expression:  # type: ignore[override]
        return ~(self == value)

    def __and__(self, other: object) -> Expression:
        raise QueryError(f"put each comparison in brackets, as in ({self!r} {self._example}) & ...")

    __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = __rshift__ = __rrshift__ = __and__


class Number(_Comparable):
    """How many of a `subject` an image shows. Compare it with `<`, `<=`, `==`, `!=`, `>=` or `>` to get a query.

    The subject is a noun, a phrase or an OR of them.
    Python binds `&` and `|` tighter than `<`, so put each comparison in brackets.

    >>> print((Number("red car") >= 2) & (Number("person") == 0))
    count(red car) >= 2 AND count(person) = 0
    """

    _example = ">= 2"

    def __init__(self, subject: Query) -> None:
        self.subject = one_thing(parse(subject), "Number takes")

    def __repr__(self) -> str:
        return f"Number({str(self.subject)!r})"

    def _compared(self, relation: str, value: Any) -> Expression:
        return Quantity(self.subject, relation, value)


class Field(_Comparable):
    """A fact, to compare with a number, a date or a text by `<`, `<=`, `>`, `>=`, `==` or `!=`.

    `name` is a column of the label file, or a fact of the file, such as `taken` or `camera`. The result is a query.
    Python binds `&` and `|` tighter than `<`, so put each comparison in brackets.

    >>> print((Field("price") < 100) & (Field("taken") >= "2024-06") & "boots")
    price < 100 AND taken >= 2024-06 AND boots
    """

    _example = "< 100"

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise QueryError(f"a Field takes the name of a fact, not {name!r}")
        self.name = name.strip()

    def __repr__(self) -> str:
        return f"Field({self.name!r})"

    def _compared(self, relation: str, value: object) -> Expression:
        return Comparison(self.name, relation, _text(value))


def _text(value: object) -> str:
    if type(value).__name__ in ("bool", "bool_"):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real) or type(value).__name__ == "Decimal":
        if math.isfinite(number := float(str(value) if hasattr(value, "dtype") else value)):  # type: ignore[arg-type]
            return repr(number).removesuffix(".0")
    elif isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S")
    elif isinstance(value, str | date | os.PathLike) or type(value).__name__ == "datetime64":
        if text := str(value).strip():
            return text
    elif isinstance(value, Expression):
        raise QueryError("put each comparison in brackets, as in (Field('price') < 100) & ...")
    raise QueryError(f"a fact is compared with a finite number, a date or a text, not {value!r}")


class Relation:
    """Where one thing is in relation to another. Call it on two nouns or phrases to get a query.

    `name` is "left of", "right of", "above", "below", "on", "under" or "next to".

    >>> print(Relation("left of")("red cup", "laptop OR book"))
    red cup left of laptop OR red cup left of book
    """

    def __init__(self, name: str) -> None:
        self.name = relation_named(name)

    def __call__(self, first: Query, second: Query) -> Expression:
        sides = (_no_sentence(parse(side), f"each side of {self.name!r} is") for side in (first, second))
        firsts, seconds = (side.operands if isinstance(side, Or) else (side,) for side in sides)
        return any_of([Placement(self.name, one, other) for one in firsts for other in seconds])

    def __repr__(self) -> str:
        return f"Relation({self.name!r})"
