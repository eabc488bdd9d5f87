"""The scorer of phrases, such as `red car`: one object must have the noun and its attributes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Concept, Phrase, Remainder
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.phrases import BestOfPhrase, PhraseDetector
from visualgebra.scorers.phrase.shipped import ShippedAttributes
from visualgebra.scorers.scorer import Scorer, Stored
from visualgebra.scorers.training_data import TrainingData

_LIKELY = 3.0  # the logit that two attributes of an image are on the same object, which one vector cannot tell


@dataclass(frozen=True, eq=False)
class PhraseScorer(Scorer[Phrase]):
    """Scores a phrase by the `shipped` attribute operators, unless labels have taught it directly."""

    atom = Phrase

    shipped: ShippedAttributes | None = None

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        return cls(ShippedAttributes.fit(model, data))

    def settings(self) -> dict[str, Any]:
        return {"sizes": self.shipped.sizes} if self.shipped else {}

    def tensors(self) -> dict[str, Tensor]:
        return self.shipped.tensors() if self.shipped else {}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls(ShippedAttributes.load(stored))

    def pairs(self, model: Model) -> dict[Phrase, int]:
        """Return the attribute-object pairs that have operators, each with the labelled images that showed it."""
        whole = model.concepts.whole
        return (whole.pairs() if whole else {}) | (self.shipped.pairs(model) if self.shipped else {})

    def module(self, model: Model, atom: Phrase) -> Leaf | None:
        if model.theory.is_conditional(Remainder(atom)):  # a catalogue's labels have taught it on whole images
            return None
        shipped = self.shipped and self.shipped.module(model, atom, lambda: _best_regions(model, atom))
        return shipped or _best_regions(model, atom)

    def linear(self, model: Model, atom: Phrase) -> LinearLeaf | None:
        concepts, encoder = model.concepts, model.encoder
        if len(atom.words) > 2:
            return LinearLeaf.of(encoder, encoder.on_features(torch.zeros_like(encoder.mean), _LIKELY))
        if atom.negated:
            plain = model.linear_leaf(model.theory.remainder(Phrase(*atom.words)))
            leaf = LinearLeaf.of(encoder, -plain.vector)
            leaf.uncalibrated = plain.uncalibrated
            return leaf
        if concepts.whole and (labelled := concepts.whole.pair_leaf(model, atom)):
            return labelled
        if (source := concepts.words or concepts.relative) is None:
            return None
        attribute, target = map(model.words, atom.words)
        leaf = source.linear_on_object(attribute, target, encoder)
        leaf.uncalibrated = Remainder(atom).text
        return leaf

    def locator(self, model: Model, atom: Phrase) -> Detector | None:
        if model.concepts.words is None and model.concepts.regions is None:
            return None
        target, names = model.locator(atom.object), atom.concepts[:-1]
        attributes = [found for name in names if (found := _attribute(model, name, atom.object))]
        if target is None or len(attributes) < len(names):
            return None
        return PhraseDetector(target, attributes, [1 if has else -1 for _, has in atom.attributes])


def _attribute(model: Model, attribute: Concept, target: Concept) -> Detector | None:
    """Return the detector of an attribute on an object: by boxes, else by enough labels, else by the words."""
    words, regions, term = model.concepts.words, model.concepts.regions, model.learned.get(attribute.key)
    has_labels = term and min(term.positives, term.negatives) >= MIN_EXAMPLES
    is_taught = regions and (attribute.key in regions.locators or (has_labels and attribute.key in regions.vectors))
    if words is None or is_taught:
        return model.locator(attribute)
    return words.attribute(model.words(attribute.name), model.words(target.name))


def _best_regions(model: Model, phrase: Phrase) -> Leaf | None:
    """Return the module that scores a phrase by its locator's best regions. Only boxes calibrate it."""
    if not isinstance(detector := model.locator(phrase), PhraseDetector):
        return None
    regions, target = model.concepts.regions, model.leaf(phrase.object)
    is_boxed = regions is not None and all(concept.key in regions.locators for concept in phrase.concepts)
    calibration = regions.phrases.tolist() if regions and is_boxed else (1.0, 0.0)
    leaf = BestOfPhrase(detector, calibration, None if target.reads_regions else target)
    leaf.uncalibrated = None if is_boxed else phrase.text
    return leaf
