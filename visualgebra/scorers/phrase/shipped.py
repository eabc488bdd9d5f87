"""The shipped attribute operators: the colours, `close-up` and `distant`, and any other attribute by its text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from visualgebra.language.attribute_words import COLOURS, FRAMING
from visualgebra.language.expression import Concept, Phrase
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import Colour, NeedsRegions, Pooled, Refined, Score, Together
from visualgebra.scorers.objects import (
    UNCHANGED,
    Calibration,
    boxed_nouns,
    noun_reader,
    object_detector,
    scores_and_truth,
)
from visualgebra.scorers.scorer import Stored, prefixed, under
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.words.shipped import ShippedWords
from visualgebra.scorers.words.vectors import attribute_direction, contrast, directions

BASIC_COLOURS = ("black", "white", "gray", "brown", "red", "orange", "yellow", "green", "blue", "purple", "pink")
# What the colour operator chooses among. An object that is black and white looks like neither, and counts for both.
COLOUR_CHOICES = (*BASIC_COLOURS, "black and white")
SHARPNESS, SIZE_SHARPNESS = 1.5, 0.8  # of the softmax over an object's regions
_MANY_COLOURS = {"colorful", "colourful", "multicolored", "multicoloured"}


def choices_with(colour: str) -> list[int]:
    """Return the positions of the `COLOUR_CHOICES` that count for a basic colour."""
    return [at for at, choice in enumerate(COLOUR_CHOICES) if colour in choice.split()]


def _has_operator(word: str) -> bool:
    """Return whether an attribute is a size or a colour, whose operators were learned."""
    return word in FRAMING or word.rpartition(" ")[2] in COLOURS - _MANY_COLOURS


@dataclass(frozen=True, eq=False)
class ShippedAttributes:
    """Scores a phrase as its object times each attribute, which is read from the mean of the object's regions.

    The `weights` are the shipped ones. `sizes` holds what a user's boxes have done to `close-up` and `distant`.
    """

    weights: dict[str, Tensor]
    sizes: dict[str, Calibration] = field(default_factory=dict)

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self | None:
        """Return the shipped operators with their sizes refined on the data's boxes, or None if none are shipped."""
        if not (weights := under(data.settings.shipped, "attributes")):
            return None
        shipped, examples = cls(weights), {word: dict[str, Any]() for word in FRAMING if word not in model.learned}
        for noun, labels, rows in boxed_nouns(model, data):
            for word, by_noun in examples.items():
                if (target := object_detector(model, noun)) is not None:
                    module = shipped.operator(model, word, noun, target)
                    by_noun[noun.key] = scores_and_truth(model, data, module, Phrase(word, noun.name), labels, rows)
        return replace(shipped, sizes={word: Calibration.fit(each) for word, each in examples.items()})

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights."""
        return prefixed(self.weights, "attributes")

    @classmethod
    def load(cls, stored: Stored) -> Self | None:
        """Return the operators as they were saved, or None if the model has none."""
        if not (weights := stored.under("attributes")):
            return None
        return cls(weights, {word: Calibration(*each) for word, each in stored.manifest["sizes"].items()})

    def pairs(self, model: Model) -> dict[Phrase, int]:
        """Labels that have attributes of their own describe their images better than the colours of everyday nouns."""
        if any(term.role == "attribute" for term in model.learned.values()):
            return {}
        nouns = [term.name for term in model.learned.values() if concept_key(term.words) not in COLOURS] or NOUNS
        return {Phrase(colour, noun): 0 for colour in BASIC_COLOURS for noun in nouns}

    def module(self, model: Model, phrase: Phrase, by_words: Callable[[], Leaf | None]) -> Leaf | None:
        """Return the module of a phrase, or None if labels have taught it. `by_words` gives one with no operators."""
        words, regions = model.concepts.words, model.concepts.regions
        boxed = regions.locators if regions else {}
        labelled = {each.key for each in model.theory.variables(phrase)} & model.learned.keys()
        attributes, noun = phrase.concepts[:-1], phrase.object
        target = object_detector(model, noun)
        if target is None or all(each.key in labelled and (each.key in boxed or not regions) for each in attributes):
            return None  # a catalogue's labels, or boxes with attributes, have taught such a phrase directly
        operators = []
        for each in attributes:
            operator = self.operator(model, model.words(each.name), noun, target)
            if each.key in labelled and words and (taught := model.locator(each)):
                untaught = None if each.key in boxed else words.detector(model.words(each.name))
                operator = Refined(untaught and operator, target, SHARPNESS, taught, untaught)
            operators.append(operator)
        signs = [1 if has else -1 for _, has in phrase.attributes]
        leaf = Together([model.leaf(noun), *operators], [1, *signs])
        # An attribute that has only its text is calibrated for everyday photos, as a noun that has only its text is.
        is_by_text = not any(_has_operator(model.words(each.name)) or each.key in labelled for each in attributes)
        if is_by_text and isinstance(words, ShippedWords) and (plain := by_words()):
            leaf = Together([words.by_kind_of_picture(leaf, plain)])
        others = [each.key for each in attributes if each.key not in FRAMING]
        if others and " and ".join(sorted(others)) not in COLOUR_CHOICES:
            leaf.uncalibrated = phrase.text
        return leaf

    def operator(self, model: Model, word: str, noun: Concept, target: Detector) -> nn.Module:
        """Return the module that gives the logit that a noun, which `target` finds, has the attribute `word`."""
        if word in FRAMING:
            text = model.words(noun.name)
            direction = contrast(model.fingerprint, "size", text)
            pooled = noun_reader(under(self.weights, word), target, SIZE_SHARPNESS, direction, text)
            return NeedsRegions(self.sizes.get(word, UNCHANGED).applied(pooled, noun.key), f"{word} {noun.text}")
        if _has_operator(word):
            return self._colour(model, word, noun, target)
        direction = attribute_direction(model.fingerprint, word, model.words(noun.name))
        slope, offset = self.weights["by_text"].tolist()
        return Score(self._pooled(target, direction[None], torch.zeros(1)), slope, offset)

    def _colour(self, model: Model, word: str, noun: Concept, target: Detector) -> Colour:
        vectors, biases, offset = self.weights["colours"], self.weights["biases"], float(self.weights["offset"])
        colours = model.shared("colours", noun.key, lambda: self._pooled(target, vectors, biases))
        if word in BASIC_COLOURS:
            return Colour(colours, choices_with(word), offset)
        # A shade is its basic colour, moved by the difference between their words.
        own, basic = directions(model.fingerprint, [word])[0], directions(model.fingerprint, BASIC_COLOURS)
        last, nearest = concept_key(word.rpartition(" ")[2]), int((normalize(basic - basic.mean(0)) @ own).argmax())
        at = BASIC_COLOURS.index(last) if last in BASIC_COLOURS else nearest
        moved = vectors[at] + float(self.weights["slope"]) * (own - basic[at])
        bias = biases[at] - (moved - vectors[at]) @ self.weights["centre"]
        return Colour(colours, choices_with(BASIC_COLOURS[at]), offset, self._pooled(target, moved[None], bias[None]))

    def _pooled(self, target: Detector, vectors: Tensor, biases: Tensor) -> Pooled:
        mean_share, whole_share = self.weights["context"].tolist()
        return Pooled(target, SHARPNESS, vectors, whole_share * vectors, biases, mean_share=mean_share)
