"""Things with a condition on one object, such as `person[area < 0.01 AND NOT overlaps helmet]`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from visualgebra.errors import QueryError
from visualgebra.language.expression import (
    MAX_ATTRIBUTES,
    TRUE,
    And,
    Atom,
    Concept,
    Expression,
    Not,
    Or,
    Phrase,
    Remainder,
    Thing,
    all_of,
    any_of,
    replace_atoms,
)
from visualgebra.language.names import name_key, quote
from visualgebra.language.printing import label, pieces
from visualgebra.language.relations import RELATIONS, WORDINGS, Placement

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.binding import Binder
    from visualgebra.language.contexts import Definitions, Evidence

MEASURES = ("area", "x", "y", "score")
CONTACTS = ("inside", "overlaps", "near")  # the relations that stand only in brackets. Each implies the next
PARTNER_WORDINGS = WORDINGS | {relation: relation for relation in CONTACTS} | {"overlapping": "overlaps"}
ANY_OBJECT_WORDS = ("object", "objects", "thing", "things")


class OfOneObject(Atom):
    """An atom that is true or false of one object, and so stands only in brackets."""

    __slots__ = ()

    def bind(self, binder: Binder) -> NoReturn:
        """Refuse it, as a `binder` meets it only outside brackets."""
        raise QueryError(f"{self} is said of one object, so it needs brackets, as in person[{self}]")


class Measure(OfOneObject):
    """Compares a `field` of an object's box, which is one of `MEASURES`, by a `relation` with a `value`."""

    __slots__ = ("field", "relation", "value")
    __match_args__ = ("field", "relation", "value")
    field: str
    relation: str  # "<", "<=", "=", ">=" or ">"
    value: float

    def __init__(self, field: str, relation: str, value: float) -> None:
        name = f"{field} {relation} {value:.12g}"
        if not 0 <= value <= 1:
            raise QueryError(f"{name}: in brackets, {field} is a share from 0 to 1, as in {field} {relation} 0.25")
        self._set(name=name, key=f"{name}\0measure", words=(name,), field=field, relation=relation, value=value)

    def _arguments(self) -> tuple[Any, ...]:
        return self.field, self.relation, self.value

    def span(self, tolerance: float) -> tuple[float, float]:
        """Return the values for which this holds: from the first up to the second. Within `tolerance` is equal."""
        low, high = self.value - tolerance, self.value + tolerance
        spans = {"<": (-math.inf, low), "<=": (-math.inf, high), ">": (high, math.inf), ">=": (low, math.inf)}
        return spans.get(self.relation, (low, high))


class Partner(OfOneObject):
    """Says that an object stands in a `relation` to some other object, which is the thing `other`."""

    __slots__ = ("other", "relation")
    __match_args__ = ("relation", "other")
    relation: str
    other: Thing

    def __init__(self, relation: str, other: Expression) -> None:
        other = other.thing(f"{relation!r} is followed by")
        name, typed = (f"{relation} {without_true(each)}" for each in (_name(other), other.text))
        key = f"{relation}\0{other.key}\0partner"
        self._set(name=name, key=key, words=(name,), typed=(typed,), relation=relation, other=other)

    def _arguments(self) -> tuple[Any, ...]:
        return self.relation, self.other

    @property
    def text(self) -> str:
        """The relation, and the other thing as it was typed."""
        return self.typed[0]

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The other thing."""
        return (self.other,)

    def as_typed(self) -> Atom:
        """Return the same relation to the other thing under its typed name."""
        return Partner(self.relation, self.other.as_typed())

    def canonical(self) -> Atom:
        """Return the same relation to the other thing in its one spelling."""
        return Partner(self.relation, self.other.canonical())


class Conditioned(Thing):
    """Says that some object is a `noun`, and meets a `condition`. `Concept.where` makes one.

    `noun` is a concept or a phrase, or None for any object. The atoms of `condition` are concepts, which are
    attributes of the object, and `Measure`s and `Partner`s.
    """

    __slots__ = ("condition", "noun")
    __match_args__ = ("noun", "condition")
    noun: Concept | Phrase | None
    condition: Expression

    def __init__(self, noun: Concept | Phrase | None, condition: Expression) -> None:
        parts = list(pieces(condition))
        name = "".join(each if isinstance(each, str) else _name(each) for each in parts)
        keys = "".join(each if isinstance(each, str) else getattr(each, "key", label(each)) + "\1" for each in parts)
        self._set(
            name=(name := f"{'object' if noun is None else _name(noun)}[{name}]"),
            key=f"{'' if noun is None else noun.key}\0[{keys}]",
            words=(name,),
            typed=(f"{'object' if noun is None else noun.text}[{condition}]",),
            noun=noun,
            condition=condition,
        )

    def _arguments(self) -> tuple[Any, ...]:
        return self.noun, self.condition

    def _maker(self) -> Callable[..., Expression]:
        return conditioned

    def _label(self) -> object:
        return Conditioned, name_key(self.text)

    @property
    def text(self) -> str:
        """The noun and the condition as they were typed."""
        return self.typed[0]

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The noun, and the other things that the condition names."""
        others = (part for atom in self.condition.atoms() for part in atom.parts if isinstance(atom, Partner))
        return tuple(dict.fromkeys([*([] if self.noun is None else [self.noun]), *others]))

    @property
    def concepts(self) -> list[Concept]:
        """The concepts in the condition, and last those of the noun."""
        atoms = [*self.condition.atoms(), *([] if self.noun is None else [self.noun])]
        return list(dict.fromkeys(concept for atom in atoms[::-1] for concept in atom.concepts[::-1]))[::-1]

    @property
    def _terms(self) -> tuple[Expression, ...]:
        """The parts of the condition that must all hold."""
        return self.condition.operands if isinstance(self.condition, And) else (self.condition,)

    def _phrase(self) -> tuple[Concept | Phrase | None, list[Expression]]:
        """Return the noun with the attributes that the condition demands, and the rest of the condition."""
        if self.noun is None:
            return None, list(self._terms)
        attributes, rest = list(self.noun.attributes) if isinstance(self.noun, Phrase) else [], []
        for term in self._terms:
            atom = term.operand if isinstance(term, Not) else term
            if isinstance(atom, Concept) and len(attributes) < MAX_ATTRIBUTES:
                attributes.append((atom.name, atom is term))
            elif term != TRUE:
                rest.append(term)
        words, negated = [name for name, _ in attributes], [at for at, (_, has) in enumerate(attributes) if not has]
        return Phrase(*words, self.noun.words[-1], negated=negated) if words else self.noun, rest

    def broader(self) -> list[Thing]:
        """Return this thing, unless a phrase says the same, and then the phrases and the noun that it implies."""
        phrase, rest = self._phrase()
        return [*([self.canonical()] if rest else []), *([] if phrase is None else phrase.broader())]

    def as_typed(self) -> Atom:
        """Return the same thing under the names that were typed."""
        return self._with(lambda atom: atom.as_typed())

    def canonical(self) -> Conditioned:
        """Return the same thing with each of its atoms in its one spelling."""
        return self._with(lambda atom: atom.canonical())

    def _with(self, change: Any) -> Conditioned:
        return Conditioned(None if self.noun is None else change(self.noun), replace_atoms(self.condition, change))

    def bind(self, binder: Binder) -> Expression:
        """Return the label or the fact of this whole spelling if `binder` has one, and else the bound thing."""
        if binder.lexicon.is_name(self.text):
            return binder.words(Concept(self.text))
        noun = ANY_OBJECT if self.noun is None else binder.thing(self.noun)
        condition = replace_atoms(self.condition, lambda atom: binder.of_one_object(atom, noun))
        return conditioned(noun, condition)

    def simpler(self) -> Atom | None:
        """Return an atom that says the same of an image with no brackets, or with simpler ones, if there is one."""
        phrase, rest = self._phrase()
        if phrase is None or not rest:
            return phrase
        if len(rest) == 1 and isinstance(only := rest[0], Partner) and only.relation in RELATIONS:
            return Placement(only.relation, phrase, only.other)
        if len(rest) == 1 and isinstance(rest[0], Or) and all(isinstance(each, Concept) for each in rest[0].atoms()):
            return Either(*(Conditioned(phrase, each) for each in rest[0].operands))
        return None

    def definition(self, definitions: Definitions) -> Expression:
        """Return the `definitions` of what is `simpler`, or else all that this thing implies AND a remainder."""
        if (simpler := self.simpler()) is not None:
            return simpler.definition(definitions)
        phrase, rest = self._phrase()
        implied = [*([] if phrase is None else [phrase]), *(each.other for each in rest if isinstance(each, Partner))]
        return all_of([*(thing.definition(definitions) for thing in implied), Remainder(self.canonical())])

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return whether the boxes in `evidence` show such an object."""
        return evidence.conditioned(self) if (simpler := self.simpler()) is None else simpler.truth(evidence)


class Either(Thing):
    """The objects that are any of some `things`. It is what `count(dog OR cat)` counts."""

    __slots__ = ("things",)
    __match_args__ = ("things",)
    things: tuple[Thing, ...]

    def __init__(self, *things: Expression) -> None:
        checked = tuple(thing.thing("each alternative in count() is") for thing in things)
        name, typed = (" OR ".join(map(without_true, map(text, checked))) for text in (_name, label))
        key = "\0or\0".join(sorted({thing.key for thing in checked})) + "\0either"
        self._set(name=name, key=key, words=(name,), typed=(typed,), things=checked)

    def _arguments(self) -> tuple[Any, ...]:
        return self.things

    @property
    def text(self) -> str:
        """The things as they were typed."""
        return self.typed[0]

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The things."""
        return self.things

    def broader(self) -> list[Thing]:
        """Return this thing alone."""
        return [self.canonical()]

    def as_typed(self) -> Atom:
        """Return the same things under the names that were typed."""
        return Either(*(thing.as_typed() for thing in self.things))

    def canonical(self) -> Either:
        """Return the same things in their one spelling and order."""
        return Either(*sorted((thing.canonical() for thing in self.things), key=lambda thing: thing.key))

    def bind(self, binder: Binder) -> Expression:
        """Return the same alternatives of what `binder` takes each thing for."""
        return Either(*map(binder.thing, self.things))

    def definition(self, definitions: Definitions) -> Expression:
        """Return the OR of the things' `definitions`."""
        return any_of([thing.definition(definitions) for thing in self.things])

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return whether `evidence` shows any of the things."""
        return evidence.any_of(self.things)


def conditioned(things: Expression | None, condition: Expression) -> Expression:
    """Return a thing, or each of an OR of things, with a condition added. None is any object."""
    if things is None:
        return Conditioned(None, condition)
    if isinstance(things, Or):
        return any_of([conditioned(each, condition) for each in things.operands])
    thing = things.thing("brackets follow")
    if isinstance(thing, Conditioned):
        return Conditioned(thing.noun, condition if thing.condition == TRUE else thing.condition & condition)
    assert isinstance(thing, Concept | Phrase)
    return Conditioned(thing, condition)


def one_thing(things: Expression, context: str) -> Thing:
    """Return a thing, or an OR of things, as one. For any other query, raise an error that starts with `context`."""
    return Either(*things.operands) if isinstance(things, Or) else things.thing(context)


def within(atom: Atom) -> Iterator[Atom]:
    """Yield an atom, and all that it is made of at any depth: its things, and the atoms of their conditions."""
    yield atom
    if isinstance(atom, Conditioned):
        below = [*([] if atom.noun is None else [atom.noun]), *atom.condition.atoms()]
    else:
        below = [] if isinstance(atom, Phrase) else list(atom.parts)
    for each in below:
        yield from within(each)


def without_true(text: str) -> str:
    """Return `object` for `object[TRUE]`, as it is written in brackets and counts."""
    return "object" if text == "object[TRUE]" else text


def _name(node: Expression) -> str:
    """Return an atom in the names that a model knows, so that it reads back."""
    if not isinstance(node, Atom) or node.typed == node.words:
        return label(node)
    return quote(node.name) if isinstance(node, Concept) else node.name


ANY_OBJECT = Conditioned(None, TRUE)
