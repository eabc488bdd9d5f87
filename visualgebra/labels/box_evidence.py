"""What boxes say of things: which boxes show one, how many there are, how large, and which comes first."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import ConceptLabels
from visualgebra.language.attribute_words import CLOSE_UP_SHARE, DISTANT_SHARE
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.facts import Comparison
from visualgebra.language.words import words_of

_FRAMING_COLUMN = "\0framing"  # no label file has a column of this name


def framing_labels(boxes: Boxes, word: str) -> tuple[ConceptLabels, ConceptLabels]:
    """Return the labels of `close-up` or `distant` for the images and for the boxes, from the boxes' sizes."""
    shares = (boxes.corners[:, 2:] - boxes.corners[:, :2]).prod(1)
    positives = np.flatnonzero(shares > CLOSE_UP_SHARE if word == "close-up" else shares < DISTANT_SHARE)
    images, known = np.unique(boxes.rows[positives]), boxes.boxed.copy()
    known[images] = True
    every_box = np.ones(len(boxes), bool)
    return ConceptLabels(_FRAMING_COLUMN, word, images, known), ConceptLabels(
        _FRAMING_COLUMN, word, positives, every_box
    )


class BoxEvidence(ABC):
    """Answers counts and placements for `length` images from their `boxes`. A subclass answers for single words."""

    def __init__(self, length: int, boxes: Boxes | None) -> None:
        self.length, self.boxes = length, boxes
        self._rows = boxes.rows if boxes else np.empty(0, np.int64)

    @abstractmethod
    def concept(self, concept: Concept) -> np.ndarray:
        """Return 1, 0 or NaN for each image."""

    @abstractmethod
    def concept_in_boxes(self, concept: Concept) -> np.ndarray | None:
        """Return 1, 0 or NaN for each box, or None if no box speaks of the concept."""

    @abstractmethod
    def is_labelled(self, phrase: Atom, position: int) -> bool:
        """Return whether the label that is named like a phrase's word, if there is one, means the same as it."""

    @abstractmethod
    def phrase(self, phrase: Phrase) -> np.ndarray:
        """Return 1, 0 or NaN for each image."""

    @abstractmethod
    def fact(self, comparison: Comparison) -> np.ndarray:
        """Return 1, 0 or NaN for each image."""

    @abstractmethod
    def unknown(self, atom: Atom) -> np.ndarray:
        """Refuse an atom that labels cannot speak of, or return NaN for each image."""

    def boxes_of(self, thing: Concept | Phrase) -> np.ndarray:
        """Return 1, 0 or NaN for each box, which says whether it shows a concept or a phrase."""
        *attributes, target = thing.concepts
        truths = [self._word_in_boxes(target)]
        for at, (attribute, word) in enumerate(zip(attributes, words_of(thing), strict=False)):
            truth = self._word_in_boxes(attribute) if self.is_labelled(thing, at) else np.full(len(self._rows), np.nan)
            truths.append(1 - truth if word.negated else truth)
        return _decided(np.all(np.equal(truths, 1), 0), np.any(np.equal(truths, 0), 0))

    def _word_in_boxes(self, concept: Concept) -> np.ndarray:
        """A word that is labelled on whole images is false of each box where it is false of the image."""
        truth = self.concept_in_boxes(concept)
        return self.needing([concept])[self._rows] if truth is None else truth

    def _is_complete(self, thing: Concept | Phrase) -> np.ndarray:
        """Return a flag for each image in which every such thing has a box."""
        target = thing.concepts[-1]
        if not self.boxes or self.concept_in_boxes(target) is None:
            return np.zeros(self.length, bool)
        return self.boxes.boxed & ~np.isnan(self.concept(target))

    def numbering(self, thing: Concept | Phrase, fewest: int, most: float) -> np.ndarray:
        """Return whether each image has from `fewest` to `most` of a thing."""
        shown, of_boxes = thing.truth(self), self.boxes_of(thing)
        surely, possibly = (np.bincount(self._rows, flags, self.length) for flags in (of_boxes == 1, of_boxes != 0))
        low = np.where(shown == 0, 0, np.maximum(surely, shown == 1))
        high = np.where(shown == 0, 0, np.where(self._is_complete(thing), np.maximum(possibly, low), np.inf))
        return _decided((fewest <= low) & (high <= most), (high < fewest) | (low > most))

    def in_order(self, first: Concept | Phrase, second: Concept | Phrase, axis: int) -> np.ndarray:
        """Return whether the centre of some `first` comes before that of some `second`: across (0) or down (1)."""
        absent = self.needing([first, second])
        if not self.boxes:
            return absent
        centres = self.boxes.corners[:, axis] + self.boxes.corners[:, axis + 2]

        def holds(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
            earliest, latest = np.full(self.length, np.inf), np.full(self.length, -np.inf)
            np.minimum.at(earliest, self._rows[firsts], centres[firsts])
            np.maximum.at(latest, self._rows[seconds], centres[seconds])
            return earliest < latest  # which one box alone never gives

        firsts, seconds = self.boxes_of(first), self.boxes_of(second)
        ruled_out = self._is_complete(first) & self._is_complete(second) & ~holds(firsts != 0, seconds != 0)
        return _decided(holds(firsts == 1, seconds == 1), ruled_out | (absent == 0))

    def needing(self, atoms: Sequence[Atom]) -> np.ndarray:
        """Return 0 where any of the atoms is false, and NaN elsewhere."""
        truth = np.full(self.length, np.nan, np.float32)
        for atom in atoms:
            truth[atom.truth(self) == 0] = 0
        return truth


def _decided(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    return np.where(false, 0, np.where(true, 1, np.nan)).astype(np.float32)
