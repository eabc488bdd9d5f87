"""What atoms about objects say of each other: `dog[area > 0.2]` implies `dog[area > 0.1]`.

Whatever a picture shows, a few of its objects are enough to give every thing and count of a query the same truth: for
each thing, as many as the query counts of it. So the logic gives the picture that many slots, each of which may hold an
object with any nouns, attributes and box, and ties each atom to what the slots hold.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from visualgebra.language.conditions import CONTACTS, Conditioned, Either, Measure, Partner, within
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import (
    FALSE,
    TRUE,
    Atom,
    Concept,
    Count,
    Expression,
    Phrase,
    Thing,
    all_of,
    any_of,
    replace_atoms,
    signed,
)
from visualgebra.language.nouns import known_noun
from visualgebra.logic.groups import connected
from visualgebra.logic.theory import Theory

MAX_SLOTS = 16  # for things that share a noun. Past it, the logic does without their larger counts, and then the rest
_TOLERANCE = 1e-14  # less than any two values that print differently


class _Variable(Atom):
    """Something that is true or false of the object in one slot."""

    __slots__ = ()

    def __init__(self, name: str) -> None:
        self._set(name=name, key=name, words=(name,))

    def _label(self) -> object:
        return _Variable, self.key


def object_axioms(atoms: Sequence[Atom], theory: Theory) -> Expression:
    """Return what holds among some bound atoms in every picture, beyond what their definitions say."""
    inner = [each for atom in atoms if atom.parts or isinstance(atom, Conditioned) for each in within(atom)]
    if not theory.regions or not any(isinstance(atom, Conditioned | Quantity) for atom in inner):
        return TRUE
    named = [*(atom for atom in inner if not isinstance(atom, Concept)), *(each for a in inner for each in a.parts)]
    things = {atom.key: atom for atom in named if isinstance(atom, Thing)}
    for atom in atoms:  # a word alone may be about the whole picture, as `indoors` is
        if isinstance(atom, Concept) and atom.is_thing and known_noun(atom.name):
            things[atom.key] = atom
    numbers: dict[str, set[int]] = defaultdict(lambda: {1})
    for count in (atom for atom in inner if isinstance(atom, Quantity)):
        ends = count.span[0], count.span[1] + 1
        numbers[count.subject.key].update(int(number) for number in ends if 1 <= number < math.inf)
    listed = list(things.values())
    nouns = [_nouns(thing) for thing in listed]
    groups = connected(nouns) if all(nouns) else [list(range(len(listed)))]
    axioms = (_axioms([listed[at] for at in group], numbers, theory, group[0]) for group in groups if len(group) > 1)
    return all_of([axiom for group in axioms for axiom in group])


def _nouns(thing: Thing) -> set[str]:
    """Return the keys of the nouns in a thing, or none if it is about any object."""
    if any(isinstance(each, Conditioned) and each.noun is None for each in within(thing)):
        return set()
    return {each.concepts[-1].key for each in within(thing) if isinstance(each, Concept | Phrase)}


def _axioms(things: list[Thing], numbers: dict[str, set[int]], theory: Theory, group: int) -> Iterator[Expression]:
    for most in range(MAX_SLOTS, 0, -1):
        counted = {thing: sorted(number for number in numbers[thing.key] if number <= most) for thing in things}
        if (size := sum(each[-1] for each in counted.values())) <= MAX_SLOTS:
            break
    else:
        return
    slots = [_Slot(f"\0{group} {at}\0", theory.homonyms) for at in range(size)]
    for thing, wanted in counted.items():
        holds = [slot.holds(thing) for slot in slots]
        for number in wanted:
            yield ~(Quantity(thing, ">=", number) ^ Count("AT LEAST", number, *holds))
    for slot in slots:
        yield from slot.axioms()


class _Slot:
    """Writes things in terms of the variables of one possible object."""

    def __init__(self, prefix: str, homonyms: frozenset[str]) -> None:
        self._prefix, self._homonyms = prefix, homonyms
        self._cuts: dict[str, set[float]] = defaultdict(set)
        self._partners: dict[Partner, Atom] = {}

    def holds(self, thing: Thing | None) -> Expression:
        """Return the condition that the slot holds such a thing, or with None any object."""
        if isinstance(thing, Either):
            return any_of([self.holds(each) for each in thing.things])
        if isinstance(thing, Conditioned):
            return self.holds(thing.noun) & replace_atoms(thing.condition, self._has)
        if thing is None:
            return self._variable("\0is filled")
        attributes = thing.attributes if isinstance(thing, Phrase) else ()
        literals = (signed(self._has(Concept(name)), has) for name, has in attributes)
        return all_of([self.holds(None), self._variable(thing.concepts[-1].key), *literals])

    def axioms(self) -> Iterator[Expression]:
        """Yield what holds among the variables that `holds` has used."""
        for field, cuts in self._cuts.items():
            yield from (self._reaches(field, low) | ~self._reaches(field, high) for low, high in pairwise(sorted(cuts)))
        for partner, variable in self._partners.items():
            yield ~variable | partner.other
            if partner.relation in CONTACTS:
                looser = (Partner(each, partner.other) for each in CONTACTS[CONTACTS.index(partner.relation) + 1 :])
                yield from (~variable | self._variable(each.key) for each in looser)

    def _has(self, atom: Atom) -> Expression:
        if isinstance(atom, Measure):
            low, high = atom.span(_TOLERANCE)
            self._cuts[atom.field].update(filter(math.isfinite, (low, high)))
            return self._reaches(atom.field, low) & ~self._reaches(atom.field, high)
        if isinstance(atom, Partner):
            return self._partners.setdefault(atom, self._variable(atom.key))
        return self._variable(atom.key + "\0colour" * (atom.key in self._homonyms))

    def _reaches(self, field: str, cut: float) -> Expression:
        return self._variable(f"\0{field} {cut!r}") if math.isfinite(cut) else TRUE if cut < 0 else FALSE

    def _variable(self, key: str) -> Atom:
        return _Variable(self._prefix + key)
