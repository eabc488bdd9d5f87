"""Words with the shipped algebra: 80 nouns that were learned once, and a learned calibration for every other word."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.word_constants import Scale
from visualgebra.language.attribute_words import COLOURS, FRAMING, is_attribute_word
from visualgebra.language.kinds import with_kinds
from visualgebra.language.lexicon import Lexicon, Term
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.scorers.modules.detectors import Detector, LearnedDetector, WordDetector, region_weights
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.scorer import prefixed
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.modules import AnyOf, ByKindOfPicture, NounDetector
from visualgebra.scorers.words.vectors import directions

LEARNED = (*NOUNS, *sorted(FRAMING))  # the words that have a row of their own in the weights
_ROWS = {word: row for row, word in enumerate(LEARNED)}
# Nouns that were learned in one sense only, and how to ask for another.
_SENSES = {
    "mouse": "mouse is searched as a computer mouse: for the animal, try rodent",
    "keyboard": "keyboard is searched as a computer keyboard: for the instrument, try piano",
    "orange": "orange alone is searched as the fruit: for the colour, name its object, as in orange car",
}


class ShippedWords(Words):
    """Takes the place of `Words` in a pretrained model. A saved model keeps its own copy of the `weights`.

    `on_regions`, `on_whole` and `on_objects` have a row for each of the `LEARNED` words. `scale` holds what the three
    cosines of any other word add to its logit, and an offset. `typical` is a vector whose product with that word adds
    to the offset: it lowers a vague word, which is near every photo, and raises what is in many photos and in few
    captions, such as a shirt. `colour_offset` is added for a colour alone, which is true of a picture as soon as
    anything in it has it.

    That calibration was learned on everyday photos. In a catalogue it would call every boot a sandal, so `everyday`
    tells the two kinds of picture apart, and the plain kind keeps the calibration of `Words`.
    """

    def __init__(self, fingerprint: Fingerprint, weights: dict[str, Tensor], terms: Sequence[Term] = ()) -> None:
        assert fingerprint.word_constants is not None
        super().__init__(fingerprint, fingerprint.word_constants)
        self.weights = weights
        self._colours = COLOURS - Lexicon(terms).homonyms  # where `orange` is a label for a colour, it is no fruit

    def tensors(self) -> dict[str, Tensor]:
        return prefixed(self.weights, "nouns")

    def is_learned(self, word: str) -> bool:
        return concept_key(word) in _ROWS and normalize_name(word) not in self._colours

    def leaf(self, word: str) -> Leaf:
        leaf = super().leaf(word)
        leaf.note = _SENSES.get(concept_key(word)) if self.is_learned(word) else None
        return leaf

    def linear(self, word: str, encoder: Encoder) -> LinearLeaf:
        if not self.is_learned(word):
            return super().linear(word, encoder)
        vector = self.weights["on_whole"][_ROWS[concept_key(word)]]
        return LinearLeaf.of(encoder, encoder.on_features(vector[:-1], float(vector[-1])))

    def attribute(self, attribute: str, target: str) -> Detector:
        """A colour's own word says where it is, so the text tower is not needed for each pair."""
        if attribute not in COLOURS:
            return super().attribute(attribute, target)
        slope, offset = self.constants.on_object
        return LearnedDetector(region_weights(slope * directions(self.fingerprint, [attribute])[0], offset))

    def _make_detector(self, word: str) -> Detector:
        if self.is_learned(word):
            row = _ROWS[concept_key(word)]
            return NounDetector(*(self.weights[name][row] for name in ("on_regions", "on_whole", "on_objects")))
        kinds = with_kinds(word)
        learned = [self.detector(kind) for kind in dict.fromkeys(map(concept_key, kinds)) if self.is_learned(kind)]
        by_text = self._by_text([kind for kind in kinds if not self.is_learned(kind)], word)
        return AnyOf([by_text, *learned]) if learned else by_text

    def _by_text(self, texts: list[str], word: str) -> Detector:
        vectors, offsets = self._evidence(texts, word)
        if is_attribute_word(word):
            added = float(self.weights["colour_offset"]) if word.rpartition(" ")[2] in COLOURS else 0.0
            return WordDetector(vectors, self.constants[:3], offsets + added)
        region, mean, whole, offset = self.weights["scale"].tolist()
        scales = self.constants.on_whole, *2 * [Scale(region, mean, whole, 0.0, offset)]
        plain = WordDetector(vectors, self.constants[:3], offsets)
        raised = torch.stack([offsets[0], *2 * [offset + vectors @ self.weights["typical"]]])
        return self.by_kind_of_picture(plain.rescaled(scales, raised), plain)

    def by_kind_of_picture(self, everyday: nn.Module, plain: nn.Module) -> ByKindOfPicture:
        """Return a module that follows `everyday` on photos like those that the algebra learned from, else `plain`."""
        return ByKindOfPicture(self.weights["everyday"], everyday, plain)
