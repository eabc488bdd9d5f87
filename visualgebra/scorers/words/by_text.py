"""Words whose probability is absolute: it depends on one photo alone, by the constants of the backbone."""

from __future__ import annotations

import torch
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.word_constants import WordConstants
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.kinds import with_kinds
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import concept_key
from visualgebra.scorers.modules.detectors import (
    BestRegions,
    DetectedLeaf,
    Detector,
    LearnedDetector,
    WordDetector,
    region_weights,
)
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.words.vectors import attribute_direction, directions, generality


class Words:
    """Finds any word from its text alone, in an image's regions where it has them."""

    def __init__(self, fingerprint: Fingerprint, constants: WordConstants) -> None:
        self.fingerprint, self.constants = fingerprint, constants
        self._detectors: dict[str, Detector] = {}

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights."""
        return {}

    def leaf(self, word: str) -> Leaf:
        """Return the leaf that finds a word in an image's best regions."""
        return DetectedLeaf(BestRegions([self.detector(word)]))

    def linear(self, word: str, encoder: Encoder) -> LinearLeaf:
        """Return a word as one vector on the whole image, which has no room for its kinds."""
        vectors, offsets = self._evidence([with_kinds(word)[0]], word)
        weights = self.constants.on_whole.whole * vectors[0]
        return LinearLeaf.of(encoder, encoder.on_features(weights, float(offsets[0, 0])))

    def linear_on_object(self, attribute: str, target: str, encoder: Encoder) -> LinearLeaf:
        """Return an attribute as one vector on the whole image, given that it shows the object `target`."""
        return LinearLeaf.of(encoder, encoder.on_features(*self._on_object(attribute, target)))

    def detector(self, word: str) -> Detector:
        """Return the detector of a word. A broad word is looked for as each of its kinds too."""
        if word not in self._detectors:
            self._detectors[word] = self._make_detector(word)
        return self._detectors[word]

    def is_learned(self, word: str) -> bool:
        """Return whether a word's detector was learned from photos, and is not made from its text."""
        return False

    def plain(self, noun: str) -> Detector:
        """Return the detector of a noun's own text, without its kinds or anything that was learned of it."""
        vectors, offsets = self._evidence([concept_key(noun)], noun)
        return WordDetector(vectors, self.constants[:3], offsets)

    def _make_detector(self, word: str) -> Detector:
        vectors, offsets = self._evidence(with_kinds(word), word)
        return WordDetector(vectors, self.constants[:3], offsets)

    def attribute(self, attribute: str, target: str) -> Detector:
        """Return the detector of an attribute in the regions that show the object `target`."""
        return LearnedDetector(region_weights(*self._on_object(attribute, target)))

    def _evidence(self, texts: list[str], word: str) -> tuple[Tensor, Tensor]:
        """Return a direction for each text, and their offsets for whole images, cells and objects."""
        vectors = directions(self.fingerprint, texts)
        plainness = generality(self.fingerprint, vectors)
        offsets = torch.stack([scale.generality * plainness + scale.offset for scale in self.constants[:3]])
        return vectors, offsets + self.constants.attribute_offset if is_attribute_word(word) else offsets

    def _on_object(self, attribute: str, target: str) -> tuple[Tensor, float]:
        slope, offset = self.constants.on_object
        attribute, target = (normalize_name(word) or word for word in (attribute, target))
        return slope * attribute_direction(self.fingerprint, attribute, target), offset
