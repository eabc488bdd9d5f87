"""A detector's boxes as a `Scene`, and the words that they answer."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.scene import SIDES, SIZES, Scene, nouns_of
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.conditions import CONTACTS, Conditioned, Either, Measure, Partner, within
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.names import normalize_name
from visualgebra.language.relations import Placement


class DetectedWords:
    """The classes and the flags of some `boxes`. `spellings` has, by key, the words for a model's concepts."""

    def __init__(self, boxes: Boxes, spellings: Mapping[str, str] | None = None) -> None:
        self._spellings = spellings or {}
        self._kinds: Mapping[str, Sequence[Atom]] = {}
        self._names = np.array([*map(normalize_name, boxes.names), ""])  # the last is that of a box with no class
        classes = {normalize_name(name): Term(name, name, role="object") for name in boxes.names if name}
        flags = {name: Term(name, name, role="attribute") for name in (*boxes.flags, *SIZES) if name not in classes}
        self.vocabulary = Vocabulary([*classes.values(), *flags.values()], regions=True)

    def with_kinds(self, kinds: Mapping[str, Sequence[Atom]]) -> DetectedWords:
        """Return the same words, where a class takes in the classes among its `kinds`, which go by its key."""
        other = copy.copy(self)
        other._kinds = kinds
        return other

    def term(self, concept: Concept, *, is_attribute: bool = False) -> Term | None:
        """Return the class, the flag or the size that a concept is, if any. The colour orange is no class."""
        words = self._spellings.get(concept.key, concept.name)
        found = self.vocabulary.find(words) if type(concept) is Concept else []
        if len(found) != 1 or (is_attribute and found[0].role == "object" and is_attribute_word(words)):
            return None
        return found[0]

    def classes(self, noun: Concept | None) -> np.ndarray:
        """Return, for each class number, whether an object of that class can be a noun. None is any object."""
        term = None if noun is None else self.term(noun)
        if noun is None or term is None or term.role != "object":
            return np.ones(len(self._names), bool)
        kinds = (self.term(kind) for kind in self._kinds.get(noun.key, ()) if isinstance(kind, Concept))
        return np.isin(self._names, [normalize_name(each.name) for each in (term, *kinds) if each is not None])

    def classes_in(self, atom: Atom) -> np.ndarray:
        """Return, for each class number, whether an atom is about objects of that class."""
        return np.any([self.classes(noun) for noun in nouns_of(atom)], 0)

    def unanswered(self, atom: Atom) -> str | None:
        """Return the first word or part of an atom that the boxes cannot answer, or None if they answer all of it."""
        for each in within(atom):
            attributes = each.concepts[:-1] if isinstance(each, Phrase) else []
            if isinstance(each, Conditioned):
                attributes = [word for word in each.condition.atoms() if isinstance(word, Concept)]
            if missing := [word for word in attributes if self.term(word, is_attribute=True) is None]:
                return missing[0].name
            if isinstance(each, Concept | Phrase) and each.is_thing:
                if self.term(each.concepts[-1]) is None:
                    return each.words[-1]
            elif isinstance(each, Partner | Placement):
                if each.relation not in (*SIDES, *CONTACTS):
                    return each.relation
            elif not isinstance(each, Conditioned | Either | Measure | Quantity):
                return each.title
        return None


@dataclass
class DetectedScene(Scene):
    """The `detected` boxes at some `slots` (images × objects), each real with the probability of its score."""

    detected: Boxes
    words: DetectedWords
    slots: np.ndarray

    def __post_init__(self) -> None:
        self.real = self.scores().astype(np.float64)

    @cached_property
    def boxes(self) -> np.ndarray:
        """The corners of each box."""
        corners = self.detected.corners.take(self.slots.T, 0).swapaxes(0, 1)
        if np.isnan(corners.sum()):
            raise QueryError(
                "the detections give pixels and no image sizes, so only their counts are known: "
                "pass the images' folder or sizes (images= in Python)"
            )
        return corners

    @cached_property
    def _classes(self) -> np.ndarray:
        return self.detected.classes[self.slots]

    def scores(self) -> np.ndarray:
        assert self.detected.scores is not None
        return self.detected.scores[self.slots]

    def is_a(self, noun: Concept | None) -> np.ndarray:
        term = None if noun is None else self.words.term(noun)
        if term is None or term.role == "object":
            return self.words.classes(noun)[self._classes]
        if term.name not in self.detected.flags:
            return self.meets(SIZES[term.name])
        if np.isnan(flags := self.detected.flags[term.name][self.slots]).any():
            raise QueryError(f"the detections leave {term.name!r} empty for some boxes: fill it in with 1 or 0")
        return flags

    def has(self, attribute: Concept, positive: bool) -> np.ndarray:
        return self.is_a(attribute) == positive


class WorldsScene(Scene):
    """The images of a `scene` several times over, one copy after the other. `real` says what exists in each copy."""

    def __init__(self, scene: Scene, real: np.ndarray) -> None:
        self._scene, self._copies = scene, len(real)
        self.real, self.boxes = real.reshape(-1, real.shape[-1]), None  # only the scene itself reads its boxes

    def _copied(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values] * self._copies)

    def is_a(self, noun: Concept | None) -> np.ndarray:
        return self._copied(self._scene.is_a(noun))

    def has(self, attribute: Concept, positive: bool) -> np.ndarray:
        return self._copied(self._scene.has(attribute, positive))

    def meets(self, measure: Measure) -> np.ndarray:
        return self._copied(self._scene.meets(measure))

    def pairs(self, relation: str) -> np.ndarray:
        return self._copied(self._scene.pairs(relation))
