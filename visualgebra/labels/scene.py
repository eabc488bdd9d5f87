"""What a thing, a condition and a relation mean on the objects of some images, whatever found those objects.

Labelled boxes, a detector's boxes and the backbone's objects each have a `Scene`. The first two hold NumPy arrays and
the last holds tensors, so this uses only what both have.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod

import numpy as np

from visualgebra.common.objects import Array, Objects, areas, centres, gaps, intersections, partnered, some_pair, steps
from visualgebra.errors import LimitError, QueryError
from visualgebra.language.attribute_words import CLOSE_UP_SHARE, DISTANT_SHARE
from visualgebra.language.conditions import Conditioned, Either, Measure, Partner, within
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Thing
from visualgebra.language.relations import Placement
from visualgebra.language.semantics import interpret

INSIDE = 0.9  # the share of a box that must lie in another
NEAR = 0.1  # the gap between two boxes is under this share of the picture, on both axes
TOLERANCE = 2e-7  # boxes are stored in single precision, so values this close are equal
MAX_RELATED = 2_000  # boxes in one image, of the classes that a relation names
SIZES = {"close-up": Measure("area", ">", CLOSE_UP_SHARE), "distant": Measure("area", "<", DISTANT_SHARE)}
SIDES = {"left of": (0, 1), "right of": (0, -1), "above": (1, 1), "below": (1, -1)}  # an axis, and a direction on it

_BLOCK_VALUES = 1 << 17


class Scene(ABC):
    """Gives, for each object, the probability that it is a thing. A subclass says what single words are true of it.

    `boxes` are images × objects × 4, and `real` is the probability that each object exists.
    """

    boxes: Array
    real: Array

    @abstractmethod
    def is_a(self, noun: Concept | None) -> Array:
        """Return the probability that each object is a noun, if it exists. None is any object."""

    @abstractmethod
    def has(self, attribute: Concept, positive: bool) -> Array:
        """Return the probability that each object has an attribute or, if not `positive`, lacks it."""

    def scores(self) -> Array:
        """Return what `score` compares."""
        raise QueryError("only a detector's boxes have a score")

    @property
    def opposite(self) -> Scene:
        """The scene in which to look for what must be absent. It is another only where some truths are unknown."""
        return self

    def chances(self, thing: Thing) -> Array:
        """Return the probability that each object exists and is a thing."""
        return self.real * self.fits(thing)

    def objects(self, thing: Thing) -> Objects:
        """Return the boxes with those probabilities."""
        return Objects(self.boxes, self.chances(thing))

    def placed(self, placement: Placement) -> Array:
        """Return, for each image, the probability that two of its objects stand in a relation."""
        return some_pair(self.objects(placement.first), self.objects(placement.second), self.pairs(placement.relation))

    def fits(self, thing: Thing | None) -> Array:
        """Return the probability that each object is a thing, if it exists."""
        if isinstance(thing, Either):
            return _any([self.fits(each) for each in thing.things])
        if isinstance(thing, Conditioned):
            return self.fits(thing.noun) * self.holds(thing.condition)
        if isinstance(thing, Phrase):
            literals = (self.has(Concept(name), positive) for name, positive in thing.attributes)
            return prod(literals, start=self.is_a(Concept(thing.words[-1])))
        assert thing is None or isinstance(thing, Concept)
        return self.is_a(thing)

    def holds(self, condition: Expression) -> Array:
        """Return the probability that each object meets a condition."""
        return interpret(condition, self._literal, _all, _any)

    def has_partner(self, partner: Partner) -> Array:
        """Return the probability that each object stands in a relation to some other."""
        return partnered(self.objects(partner.other), self.pairs(partner.relation))

    def _literal(self, atom: Atom, positive: bool) -> Array:
        if isinstance(atom, Concept):
            return self.has(atom, positive)
        scene = self if positive else self.opposite
        if isinstance(atom, Partner):
            holds = scene.has_partner(atom)
        else:
            assert isinstance(atom, Measure)
            holds = scene.meets(atom) * 1.0
        return holds if positive else 1 - holds

    def meets(self, measure: Measure) -> Array:
        """Return whether each box is as a measure says."""
        if measure.field in ("x", "y"):
            return is_within(centres(self.boxes)[..., "xy".index(measure.field)], measure)
        return is_within(areas(self.boxes) if measure.field == "area" else self.scores(), measure)

    def pairs(self, relation: str) -> Array:
        """Return whether each object stands in a relation to each other one: images × objects × objects."""
        boxes = self.boxes
        if relation in SIDES:
            axis, direction = SIDES[relation]
            return direction * steps(boxes)[..., axis] > TOLERANCE
        if relation not in ("overlaps", "inside", "near"):
            raise QueryError(f"boxes cannot tell what is {relation} what: use overlaps, inside or near in brackets")
        apart = gaps(boxes, boxes) < (NEAR if relation == "near" else 0) - TOLERANCE
        touch = apart[..., 0] & apart[..., 1]
        if relation != "inside":
            return touch
        return touch & (intersections(boxes, boxes) >= (INSIDE - 1e-5) * areas(boxes)[..., None])


def _all(chances: Sequence[Array]) -> Array:
    return prod(chances)


def _any(chances: Sequence[Array]) -> Array:
    return reduce(lambda either, chance: either + chance - either * chance, chances, 0)


def is_within(values: Array, measure: Measure) -> Array:
    """Return whether some values are as a measure says. NaN never is."""
    low, high = measure.span(TOLERANCE)
    return (values >= low) & (values < high)


def nouns_of(atom: Atom) -> list[Concept | None]:
    """Return the nouns of all the objects that an atom is about. None stands for any object."""
    if isinstance(atom, Concept | Phrase):
        return [Concept(atom.words[-1])]
    own: list[Concept | None] = [None] if isinstance(atom, Conditioned) and atom.noun is None else []
    return list(dict.fromkeys([*own, *(noun for part in atom.parts for noun in nouns_of(part))]))


def relations_in(atom: Atom) -> list[Partner | Placement]:
    """Return the relations in an atom, at any depth."""
    return [each for each in within(atom) if isinstance(each, Partner | Placement)]


def require_few(counts: np.ndarray, atom: Atom, ids: Sequence[str]) -> None:
    """Refuse a relation if any image has too many boxes for it. `counts` has the number for each of the `ids`."""
    if counts.max(initial=0) > MAX_RELATED:
        raise LimitError(
            f"{atom}: {ids[int(counts.argmax())]} has {counts.max():,} boxes of those classes, past the limit of "
            f"{MAX_RELATED:,} for a relation"
        )


def in_blocks(counts: np.ndarray, costs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some images that have equally many boxes, and the positions of those boxes: images × boxes.

    `counts` has each image's number of boxes, which lie in the order of their images. An image takes `costs` values to
    compute. Those of one block cost the same, and few enough together to stay in the processor's cache.
    """
    starts, kinds = np.cumsum(counts) - counts, costs * (counts.max(initial=0) + 1) + counts
    order = np.argsort(kinds.astype(np.min_scalar_type(kinds.max(initial=0))), kind="stable")
    for images in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else ():
        size = max(1, _BLOCK_VALUES // max(1, costs[images[0]]))
        for start in range(0, len(images), size):
            block = images[start : start + size]
            yield block, (np.arange(counts[block[0]])[:, None] + starts[block]).T
