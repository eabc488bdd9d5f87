"""The scorer of phrases, such as `red car`: one object must have the noun and its attributes."""

from __future__ import annotations

import torch

from visualgebra.language.attribute_words import COLOURS, FRAMING
from visualgebra.language.expression import Phrase, Remainder
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.objects import Exists, Having, Located, ObjectModule
from visualgebra.scorers.phrase.attributes import attribute_detector
from visualgebra.scorers.phrase.colours import BASIC_COLOURS, COLOUR_CHOICES
from visualgebra.scorers.scorer import Scorer

_LIKELY = 3.0  # the logit that two attributes of an image are on the same object, which one vector cannot tell


class PhraseScorer(Scorer[Phrase]):
    """Scores a phrase on its noun's objects."""

    atom = Phrase

    def pairs(self, model: Model) -> dict[Phrase, int]:
        """Return the attribute-object pairs that have operators, each with the labelled images that showed it.

        Labels that have attributes of their own describe their images better than the colours of everyday nouns.
        """
        terms, pairs = model.learned.values(), model.concepts.whole.pairs() if model.concepts.whole else {}
        if not model.concepts.is_pretrained or any(term.role == "attribute" for term in terms):
            return pairs
        nouns = [term.name for term in terms if concept_key(term.words) not in COLOURS] or NOUNS
        return pairs | {Phrase(colour, noun): 0 for colour in BASIC_COLOURS for noun in nouns}

    def objects(self, model: Model, atom: Phrase) -> ObjectModule | None:
        if (noun := model.objects(atom.object)) is None:
            return None
        names = atom.concepts[:-1]
        attributes = [found for name in names if (found := attribute_detector(model, name, atom.object))]
        signs = [1 if has else -1 for _, has in atom.attributes]
        return Having(noun, attributes, signs) if len(attributes) == len(names) else None

    def module(self, model: Model, atom: Phrase) -> Leaf | None:
        # A catalogue's labels have taught a conditional phrase on whole images.
        if model.theory.is_conditional(Remainder(atom)) or (thing := model.objects(atom)) is None:
            return None
        leaf, boxed = Exists(thing), model.concepts.regions.locators if model.concepts.regions else {}
        others = " and ".join(sorted(each.key for each in atom.concepts[:-1] if each.key not in FRAMING))
        if not (model.concepts.is_pretrained and others in ("", *COLOUR_CHOICES)) and any(
            c.key not in boxed for c in atom.concepts
        ):
            leaf.uncalibrated = atom.text
        return leaf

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
        return None if (thing := model.objects(atom)) is None else Located(thing)
