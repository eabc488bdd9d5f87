"""The leaves of a model whose backbone has absolute words: detectors wherever they do better than one vector."""

import numpy as np
import torch

from visualgebra.compiler.leaf import Leaf
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.regional import ConceptLeaf, PhraseLeaf
from visualgebra.index.index import Index
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.facts import Comparison, Like
from visualgebra.language.names import name_key
from visualgebra.models.detectors import Correction, Detector
from visualgebra.models.model import Model
from visualgebra.models.words import GATE, attribute_vector


def leaves_of(model: Model) -> Leaves:
    return RegionalLeaves(model) if model.absolute else Leaves(model)


class RegionalLeaves(Leaves):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.whole = Leaves(model)
        self.features = self.whole.features
        self._regional: dict[str, Leaf] = {}
        self._detectors: dict[str, Detector] = {}

    def __call__(self, atom: Atom) -> Leaf:
        if atom.key not in self._regional:
            self._regional[atom.key] = self._make(atom)
        return self._regional[atom.key]

    def where(self, atom: Atom, index: Index, rows: np.ndarray) -> np.ndarray | None:
        if index.regions is None or isinstance(atom, Comparison | Like):
            return None
        leaf = self(self.theory.remainder(atom) if isinstance(atom, Phrase) else atom)
        return leaf.where(index, rows) if isinstance(leaf, ConceptLeaf | PhraseLeaf) else None

    def _make(self, atom: Atom) -> Leaf:
        model = self.model
        if len(atom.words) > 1:
            return self.whole(atom) if self.theory.is_conditional(atom) else self._phrase(getattr(atom, "atom", atom))
        row = model.row(atom.name)
        if isinstance(atom, Like) or (row is not None and model.regions is None):
            return self.whole(atom)
        linear, terms = self.whole.linear(atom), model.layout.terms
        if row is None:
            return ConceptLeaf([self._detector(atom.name)], 0, self._detector(atom.name), caveat=linear.caveat)
        rows = model.layout.groups[str(terms[row].column)][:-1] if terms[row].single_valued else [row]
        rivals = [self._detector(terms[each].name) for each in rows]
        return ConceptLeaf(rivals, rows.index(row), self._locator(atom.name), linear, linear.caveat)

    def _learned(self, name: str, part: str) -> torch.Tensor | None:
        return None if self.model.regions is None else getattr(self.model.regions, part).get(name_key(name))

    def _detector(self, name: str) -> Detector:
        if name_key(name) not in self._detectors:
            self._detectors[name_key(name)] = self.model.detector(name, self._learned(name, "corrections"))
        return self._detectors[name_key(name)]

    def _locator(self, name: str) -> Detector:
        learned = self._learned(name, "locators")
        return self._detector(name) if learned is None else Detector(learned=learned)

    def _attribute(self, name: str, target: str) -> Detector:
        """Whether a region of the object has the attribute: by boxes, else by labels, else by the words."""
        if self._learned(name, "locators") is not None or self._learned(name, "corrections") is not None:
            return self._locator(name)
        vector = attribute_vector(self.model.fingerprint, self.model.words(name), self.model.words(target))
        return Detector(learned=Correction.on_region(GATE[0] * vector, GATE[1]))

    def _phrase(self, gate: Phrase) -> Leaf:
        phrase, target = Phrase(*gate.words, negated=gate.negated), gate.object.name
        attributes = [(self._attribute(name, target), positive) for name, positive in phrase.attributes]
        boxed = all(self._learned(word, "locators") is not None for word in phrase.words)
        calibration = self.model.regions.phrases if boxed and self.model.regions else torch.tensor([1.0, 0.0])
        caveat = None if boxed else f"which object is {phrase} comes from no boxes"
        if all(self(Concept(word)).caveat for word in phrase.words):
            caveat = None  # its words say so already
        return PhraseLeaf(phrase, self, self._locator(target), attributes, calibration, caveat)
