"""How many of a thing an image shows: `count(dog) >= 2`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from visualgebra.errors import LimitError, QueryError
from visualgebra.language.conditions import one_thing, without_true
from visualgebra.language.expression import TRUE, Atom, Expression, Remainder, Thing, all_of
from visualgebra.language.names import name_key

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.binding import Binder
    from visualgebra.language.contexts import Definitions, Evidence

MAX_NUMBER = 100  # for the logic, which has a variable for each number up to it
_RELATIONS = {"<": "<", "<=": "<=", "≤": "<=", "=": "=", "==": "=", ">=": ">=", "≥": ">=", ">": ">"}


class Quantity(Atom):
    """Says that the number of `subject` in an image stands in a `relation` to a `number`. `Number` makes one."""

    __slots__ = ("number", "relation", "subject")
    __match_args__ = ("subject", "relation", "number")
    subject: Thing
    relation: str  # "<", "<=", "=", ">=" or ">"
    number: int

    def __init__(self, subject: Expression, relation: str, number: int) -> None:
        if relation not in _RELATIONS:
            raise QueryError(f"a count is compared by <, <=, =, >= or >, not {relation!r}")
        if isinstance(number, bool) or not hasattr(number, "__index__") or number < 0:
            raise QueryError(f"a count is compared with a whole number from 0 up, not {number!r}")
        relation, number, subject = _RELATIONS[relation], int(number), one_thing(subject, "count() takes")
        name, typed = (f"count({without_true(each)}) {relation} {number}" for each in (subject.name, subject.text))
        key = f"{name_key(name)}\0count"
        self._set(name=name, key=key, words=(name,), typed=(typed,), subject=subject, relation=relation, number=number)

    def _arguments(self) -> tuple[Any, ...]:
        return self.subject, self.relation, self.number

    def _label(self) -> object:
        return Quantity, self.subject._label(), self.relation, self.number

    @property
    def span(self) -> tuple[int, float]:
        """The fewest and the most of the subject for which this holds."""
        fewest = {">": self.number + 1, ">=": self.number, "=": self.number}.get(self.relation, 0)
        return fewest, {"<": self.number - 1, "<=": self.number, "=": self.number}.get(self.relation, math.inf)

    @property
    def text(self) -> str:
        """The count, with its subject as it was typed."""
        return self.typed[0]

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The thing that is counted."""
        return (self.subject,)

    def as_typed(self) -> Atom:
        """Return the same count of the subject under its typed name."""
        return Quantity(self.subject.as_typed(), self.relation, self.number)

    def canonical(self) -> Atom:
        """Return the same count of the subject in its one spelling."""
        return Quantity(self.subject.canonical(), self.relation, self.number)

    def bind(self, binder: Binder) -> Expression:
        """Return the same count of what `binder` takes the subject for."""
        return Quantity(binder.thing(self.subject), self.relation, self.number)

    def definition(self, definitions: Definitions) -> Expression:
        """Return the subject's `definitions` AND a remainder for each step from one to two, and so on."""
        if self.number > MAX_NUMBER:
            raise LimitError(f"{self} passes the limit of {MAX_NUMBER} things in a count")
        return by_ends(self, lambda number: self._at_least(number, definitions))

    def _at_least(self, number: int, definitions: Definitions) -> Expression:
        """Return the definition of `>= number`. Three red cars are two red cars and one more, and also three cars."""
        steps = (Quantity(thing, ">=", step) for step in range(2, number + 1) for thing in self.subject.broader()[::-1])
        return all_of([self.subject.definition(definitions), *map(Remainder, steps)])

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return whether the boxes in `evidence` come to such a number."""
        return evidence.numbering(self.subject, *self.span)


def by_ends(count: Quantity, at_least: Callable[[int], Expression]) -> Expression:
    """Return a count as its fewest and no more than its most. `at_least` writes "so many or more", from 1 up."""
    fewest, most = count.span
    enough = at_least(fewest) if fewest else TRUE
    if most == math.inf:
        return enough
    too_many = at_least(int(most) + 1) if most >= 0 else TRUE
    return enough & ~too_many if fewest else ~too_many
