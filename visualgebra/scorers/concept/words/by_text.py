"""Words whose probability is absolute: it depends on one photo alone, by the constants of the backbone."""

from __future__ import annotations

from typing import Any, Self

import torch
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.word_constants import WordConstants
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.expression import Atom, Phrase
from visualgebra.language.kinds import with_kinds
from visualgebra.language.names import normalize_name
from visualgebra.scorers.concept.words.vectors import attribute_direction, directions, generality
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import (
    BestRegions,
    DetectedLeaf,
    Detector,
    LearnedDetector,
    WordDetector,
    region_weights,
)
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.phrase.modules import PhraseDetector
from visualgebra.scorers.phrase.on_regions import phrase_leaf, phrase_of
from visualgebra.scorers.scorer import FitJob, Kind, Stored, is_concept


class Words(Kind):
    """Finds any word or phrase from its text alone, in an image's regions where it has them."""

    def __init__(self, fingerprint: Fingerprint, constants: WordConstants) -> None:
        self.fingerprint, self.constants = fingerprint, constants
        self._detectors: dict[str, Detector] = {}

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """Return the words of a model's backbone, if that has constants for them and the model has no others."""
        constants = model.fingerprint.word_constants
        return None if constants is None or model.kind(Words) else cls(model.fingerprint, constants)

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        return model.plus(words) if (words := cls.of(model)) else model

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self | None:
        return cls.of(model)

    def binding(self) -> dict[str, Any]:
        return {"open_words": True}

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        if (phrase := phrase_of(variable)) is not None:
            return phrase_leaf(model, phrase)
        if not is_concept(variable):
            return None
        leaf = DetectedLeaf(BestRegions([self.detector(variable.name)]))
        leaf.uncalibrated = variable.text
        return leaf

    def linear_leaf(self, model: Model, variable: Atom) -> LinearLeaf | None:
        if (phrase := phrase_of(variable)) is not None:
            weights, bias = self._on_object(*map(model.words, phrase.words))
        elif is_concept(variable):  # one vector has no room for a word's kinds
            vectors, offsets = self._evidence([with_kinds(variable.name)[0]], variable.name)
            weights, bias = self.constants.on_whole.whole * vectors[0], float(offsets[0, 0])
        else:
            return None
        leaf = LinearLeaf.of(model.encoder, model.encoder.on_features(weights, bias))
        leaf.uncalibrated = variable.text
        return leaf

    def locator(self, model: Model, atom: Atom) -> Detector | None:
        if not isinstance(atom, Phrase):
            return self.detector(model.words(atom.name)) if is_concept(atom) else None
        target = model.locator(atom.object)
        attributes = [self.attribute(model.words(name), model.words(atom.object.name)) for name, _ in atom.attributes]
        return target and PhraseDetector(target, attributes, [1 if has else -1 for _, has in atom.attributes])

    def detector(self, word: str) -> Detector:
        """Return the detector of a word. A broad word is looked for as each of its kinds too."""
        if word not in self._detectors:
            self._detectors[word] = self._make_detector(word)
        return self._detectors[word]

    def is_learned(self, word: str) -> bool:
        """Return whether a word's detector was learned from photos, and is not made from its text."""
        return False

    def _make_detector(self, word: str) -> Detector:
        vectors, offsets = self._evidence(with_kinds(word), word)
        return WordDetector(vectors, self.constants[:2], offsets)

    def attribute(self, attribute: str, target: str) -> Detector:
        """Return the detector of an attribute in the regions that show the object `target`."""
        return LearnedDetector(region_weights(*self._on_object(attribute, target)))

    def _evidence(self, texts: list[str], word: str) -> tuple[Tensor, Tensor]:
        """Return a direction for each text, and their offsets for whole images and then for regions."""
        vectors = directions(self.fingerprint, texts)
        plainness = generality(self.fingerprint, vectors)
        offsets = torch.stack([scale.generality * plainness + scale.offset for scale in self.constants[:2]])
        return vectors, offsets + self.constants.attribute_offset if is_attribute_word(word) else offsets

    def _on_object(self, attribute: str, target: str) -> tuple[Tensor, float]:
        slope, offset = self.constants.on_object
        attribute, target = (normalize_name(word) or word for word in (attribute, target))
        return slope * attribute_direction(self.fingerprint, attribute, target), offset
