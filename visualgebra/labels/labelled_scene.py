"""Labelled boxes as a `Scene`. They add only that an object, its place or a word about it may be unknown.

So each question is asked twice: with all that is unknown counting against it, and then for it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Protocol

import numpy as np

from visualgebra.labels.boxes import Boxes
from visualgebra.labels.scene import MAX_RELATED, SIDES, Scene, in_blocks, nouns_of, relations_in, require_few
from visualgebra.language.conditions import CONTACTS, Conditioned, Measure, Partner, within
from visualgebra.language.expression import Atom, Concept, Phrase, Thing


@dataclass
class LabelledObjects:
    """Some labelled boxes and the objects that may have none, in the order of their images.

    `rows` has each object's image, and `boxes` its position among the labels' boxes, or -1 if it may not exist.
    `nouns` and `attributes` hold 1, 0 or NaN for each object, by a concept's key. The noun None is any object.
    """

    rows: np.ndarray
    boxes: np.ndarray
    nouns: dict[str | None, np.ndarray]
    attributes: dict[str, np.ndarray]


@dataclass
class LabelledScene(Scene):
    """The objects of a `source` at some `slots` (images × objects). All that is unknown is taken to be `guess`."""

    labelled: Boxes
    source: LabelledObjects
    slots: np.ndarray
    guess: bool

    def __post_init__(self) -> None:
        self._at = self.source.boxes[self.slots]
        self.real = ((self._at >= 0) | self.guess).astype(np.float32)

    def _of_boxes(self, values: np.ndarray, otherwise: float) -> np.ndarray:
        result = np.full((*self._at.shape, *values.shape[1:]), otherwise, values.dtype)
        result[self._at >= 0] = values[self._at[self._at >= 0]]
        return result

    @cached_property
    def boxes(self) -> np.ndarray:
        """The corners of each box."""
        return self._of_boxes(self.labelled.corners, 0)

    @cached_property
    def fewest(self) -> np.ndarray:
        """How many objects each box holds at least."""
        return self._of_boxes(self.labelled.crowd, 0).clip(min=1)

    def count(self, thing: Thing) -> np.ndarray:
        """Return how many of a thing each image has. One that may lack a box stands for any number."""
        return np.where(self.chances(thing) > 0, np.where(self._at < 0, np.inf, self.fewest), 0).sum(-1)

    @cached_property
    def opposite(self) -> LabelledScene:
        """The same objects with the other guess."""
        return replace(self, guess=not self.guess)

    def is_a(self, noun: Concept | None) -> np.ndarray:
        return np.nan_to_num(self.source.nouns[None if noun is None else noun.key][self.slots], nan=self.guess)

    def has(self, attribute: Concept, positive: bool) -> np.ndarray:
        truth = self.source.attributes[attribute.key][self.slots]
        return np.nan_to_num(truth if positive else 1 - truth, nan=self.guess)

    def scores(self) -> np.ndarray:
        """A labelled object is certain."""
        return np.ones(self.slots.shape)

    def _is_known(self, *, size: bool) -> np.ndarray:
        """Return whether each object's centre is known and, with `size`, its whole box."""
        return self._of_boxes(self.labelled.measured if size else self.labelled.crowd == 0, False)

    def meets(self, measure: Measure) -> np.ndarray:
        is_known = self._is_known(size=measure.field == "area") | (measure.field == "score")
        return np.where(is_known, super().meets(measure), self.guess)

    def pairs(self, relation: str) -> np.ndarray:
        """Boxes never show what is on, under or next to what. But what is not near a thing is not on it."""
        is_known = self._is_known(size=relation not in SIDES)
        if relation in (*SIDES, *CONTACTS):
            holds = super().pairs(relation)
        else:
            holds = self.guess & (super().pairs("near") | (relation != "on"))
        return np.where(is_known[..., None] & is_known[..., None, :], holds, self.guess)


class WordLabels(Protocol):
    """What some labels say of single words, for their images with these `ids` and for their `boxes`."""

    ids: list[str]
    boxes: Boxes

    def in_boxes(self, word: Concept, *, is_attribute: bool) -> np.ndarray:
        """Return 1, 0 or NaN for each box."""

    def may_lack_box(self, word: Concept | None, *, is_attribute: bool) -> np.ndarray:
        """Return, for each image, whether a word may be true of an object that has no box. None is true of any."""


def bounds(words: WordLabels, atom: Atom, ask: Callable[[LabelledScene], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each image, the least and the greatest number that `ask` could give of the objects in an atom."""
    source, related = _objects_in(words, atom), relations_in(atom)
    counts = np.bincount(source.rows, minlength=len(words.ids))
    if any(isinstance(each, Partner) for each in related):
        require_few(counts, atom, words.ids)
    least, most = np.zeros(len(counts)), np.where(counts > 0, np.inf, 0)
    for images, slots in in_blocks(counts, counts**2 if related else counts):
        if 0 < slots.shape[1] <= (MAX_RELATED if related else np.inf):  # a fit asks for sides, and must not fail
            scene = LabelledScene(words.boxes, source, slots, guess=False)
            least[images], most[images] = ask(scene), ask(scene.opposite)
    return least, most


def settled_boxes(words: WordLabels, thing: Thing) -> tuple[np.ndarray, np.ndarray]:
    """Return whether the labels say of each image just which objects are a thing, and the positions of those boxes."""
    source = _objects_in(words, thing)
    counts = np.bincount(source.rows, minlength=len(words.ids))
    if related := relations_in(thing):
        require_few(counts, thing, words.ids)
    is_settled, found = counts == 0, [np.empty(0, np.int64)]
    for images, slots in in_blocks(counts, counts**2 if related else counts):
        if slots.shape[1]:
            scene = LabelledScene(words.boxes, source, slots, guess=False)
            is_one = scene.chances(thing) > 0
            is_settled[images] = (is_one == (scene.opposite.chances(thing) > 0)).all(-1)
            found.append(source.boxes[slots][is_one & is_settled[images, None]])
    return is_settled, np.sort(np.concatenate(found))


def _objects_in(words: WordLabels, atom: Atom) -> LabelledObjects:
    """Return the boxes that an atom may be about, and a pair of further objects wherever some may lack a box."""
    nouns = {None if noun is None else noun.key: noun for noun in nouns_of(atom)}
    named = [each.concepts[:-1] for each in within(atom) if isinstance(each, Phrase)]
    conditions = (each.condition.atoms() for each in within(atom) if isinstance(each, Conditioned))
    attributes = {each.key: each for each in chain(*named, *conditions) if isinstance(each, Concept)}

    def read(word: Concept | None, is_attribute: bool) -> tuple[np.ndarray, np.ndarray]:
        boxed = np.ones(len(words.boxes)) if word is None else words.in_boxes(word, is_attribute=is_attribute)
        return boxed, words.may_lack_box(word, is_attribute=is_attribute)

    of_nouns = {key: read(noun, False) for key, noun in nouns.items()}
    boxes = np.flatnonzero(np.any([boxed != 0 for boxed, _ in of_nouns.values()], 0))
    images = np.flatnonzero(np.any([more for _, more in of_nouns.values()], 0)).repeat(2)
    rows = np.concatenate([words.boxes.rows[boxes], images])
    order = np.argsort(rows, kind="stable")

    def joined(boxed: np.ndarray, more: np.ndarray) -> np.ndarray:
        return np.concatenate([boxed[boxes], np.where(more[images], np.float32("nan"), np.float32(0))])[order]

    return LabelledObjects(
        rows[order],
        np.concatenate([boxes, np.full(len(images), -1)])[order],
        {key: joined(*truths) for key, truths in of_nouns.items()},
        {key: joined(*read(attribute, True)) for key, attribute in attributes.items()},
    )
