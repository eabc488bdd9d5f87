"""Where one thing is in relation to another: `cup left of laptop`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import listed
from visualgebra.language.expression import Atom, Expression, Phrase, Remainder, Thing, all_of
from visualgebra.language.names import name_key, normalize_name
from visualgebra.language.nouns import concept_key
from visualgebra.language.word_groups import describes_scene, is_quoted

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.binding import Binder
    from visualgebra.language.contexts import Definitions, Evidence

RELATIONS = ("left of", "right of", "above", "below", "on", "under", "next to")
# Each way to write a relation, and the relation.
WORDINGS = {relation: relation for relation in RELATIONS}
WORDINGS |= {
    f"{opening}{side}{noun} of": f"{side} of"
    for side in ("left", "right")
    for opening in ("to the ", "on the ", "at the ", "to ")
    for noun in ("", " side")
}
WORDINGS |= {"on top of": "on", "atop": "on", "beneath": "under", "underneath": "under"}
WORDINGS |= {"beside": "next to", "right next to": "next to", "alongside": "next to"}
_SWAPPED = {"right of": "left of", "below": "above"}
# After `on` or `under`, these name the scene or make an idiom. They are no object with a place in the picture.
_SETTINGS = frozenset(
    listed(
        """beach, board, bottom, campus, coast, construction, court, day, display, duty, farm, field, fire, floor, foot,
        grass, ground, highway, hill, holiday, honeymoon, horizon, horseback, ice, island, lake, lawn, left, mountain,
        ocean, path, pavement, pitch, platform, rail, repair, right, river, road, runway, safari, sale, sand, sea,
        shore, side, sidewalk, sky, slope, snow, stage, street, sun, tarmac, top, tour, track, trail, trip, vacation,
        walk, water, wave, way, background, night, morning, evening, weekend, birthday, christmas, star, rain"""
    )
)


def is_setting(relation: str, name: str) -> bool:
    """Return whether `name` after `relation` tells where or when a picture was taken, as `on the beach` does."""
    return relation in ("on", "under") and concept_key(normalize_name(name).rpartition(" ")[2] or name) in _SETTINGS


class Placement(Atom):
    """Says that some `first` thing stands in a `relation` to some `second` thing. `Relation` makes one."""

    __slots__ = ("first", "relation", "second")
    __match_args__ = ("relation", "first", "second")
    relation: str
    first: Thing
    second: Thing

    def __init__(self, relation: str, first: Expression, second: Expression) -> None:
        relation = relation_named(relation)
        first, second = (side.thing(f"each side of {relation!r} is") for side in (first, second))
        name = f"{first.name} {relation} {second.name}"
        key = f"{first.key}\0{relation}\0{name_key(second.name)}"
        typed = (f"{_side(first)} {relation} {_side(second, is_setting(relation, second.words[-1]))}",)
        self._set(name=name, key=key, words=(name,), typed=typed, relation=relation, first=first, second=second)

    def _arguments(self) -> tuple[Any, ...]:
        return self.relation, self.first, self.second

    def _label(self) -> object:
        return Placement, self.relation, self.first._label(), self.second._label()

    @property
    def text(self) -> str:
        """The two sides as they were typed, with the relation between them."""
        return self.typed[0]

    @property
    def title(self) -> str:
        """The same with no quotes."""
        return f"{self.first.title} {self.relation} {self.second.title}"

    @property
    def parts(self) -> tuple[Atom, ...]:
        """The two sides."""
        return self.first, self.second

    def as_typed(self) -> Atom:
        """Return the same placement of the two sides under their typed names."""
        return Placement(self.relation, self.first.as_typed(), self.second.as_typed())

    def canonical(self) -> Placement:
        """Return the one way to say this that the logic and the modules use: never `right of` or `below`."""
        first, second = self.first.canonical(), self.second.canonical()
        if self.relation in _SWAPPED or (self.relation == "next to" and second.key < first.key):
            first, second = second, first
        return Placement(_SWAPPED.get(self.relation, self.relation), first, second)

    def bind(self, binder: Binder) -> Expression:
        """Return the label of this whole name if `binder` has one, and else the placement of the bound sides."""
        label = binder.label(self.title)
        if label is not None:
            return label
        return Placement(self.relation, binder.thing(self.first), binder.thing(self.second))

    def definition(self, definitions: Definitions) -> Expression:
        """Return the `definitions` of both sides AND a remainder. A red cup on a desk is also a cup on a desk."""
        bare = Placement(self.relation, self.first.broader()[-1], self.second.broader()[-1])
        remainders = dict.fromkeys(Remainder(each.canonical()) for each in (bare, self))
        return all_of([self.first.definition(definitions), self.second.definition(definitions), *remainders])

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Return what `evidence` says. Boxes show what is left of or above what, but not what touches what."""
        return evidence.placement(self)


def _side(thing: Thing, is_scenery: bool = False) -> str:
    """Return a side's text. Without their brackets, `(sleeping cat) on (beach)` would read back as a description."""
    apart = thing.apart if isinstance(thing, Phrase) else ()
    bare = [word for at, word in enumerate(thing.typed) if not (at in apart or is_quoted(word) or word.isdigit())]
    return f"({thing.text})" if is_scenery or describes_scene(bare) else thing.text


def relation_named(relation: str) -> str:
    """Return the one of `RELATIONS` that a wording stands for, or raise an error that lists them."""
    if not isinstance(relation, str) or normalize_name(relation) not in WORDINGS:
        raise QueryError(f"there is no relation {relation!r}: choose from {', '.join(RELATIONS)}")
    return WORDINGS[normalize_name(relation)]
