"""The leaf that a model gives each atom of a bound query."""

import numpy as np
import torch
from torch import Tensor

from visualgebra.compiler.leaf import Leaf
from visualgebra.compiler.likeness import LikeLeaf
from visualgebra.compiler.linear import Features, LinearLeaf
from visualgebra.index.index import Index
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.facts import Like
from visualgebra.models.model import Model
from visualgebra.models.words import GATE, Word, attribute_vector, scale_of
from visualgebra.modules.operators import starting_vectors

_LIKELY = 3.0


class Leaves:
    """Each leaf is made once, so that queries which share an atom share its scores."""

    def __init__(self, model: Model) -> None:
        self.model, self.theory = model, model.vocabulary.theory
        self.features = Features(model.encoder, self._concepts)
        self.whole = self  # the leaves that need no regions
        self._made: dict[str, LinearLeaf] = {}
        self._examples: dict[str, LikeLeaf] = {}
        self._rivals: dict[object, Tensor] = {name: model.primitives[at] for name, at in model.layout.groups.items()}

    def __call__(self, atom: Atom) -> Leaf:
        """A concept's classifier, a phrase's gate, or likeness to an example."""
        if isinstance(atom, Like):
            return self._examples.setdefault(atom.key, LikeLeaf(atom.image))
        return self.linear(atom)

    def linear(self, atom: Atom) -> LinearLeaf:
        """The same as one vector on the whole image's features, which is what `neural` composes."""
        if atom.key not in self._made:
            self._made[atom.key] = (
                self._gate(getattr(atom, "atom", atom)) if len(atom.words) > 1 else self._concept(atom.name)
            )
        return self._made[atom.key]

    def where(self, atom: Atom, index: Index, rows: np.ndarray) -> np.ndarray | None:
        """Images × regions: the logit that each region shows the atom. None where only whole images are seen."""
        return None

    def _concepts(self) -> list[Leaf]:
        return [self.linear(Concept(term.name)) for term in self.model.layout.terms]

    def _from_text(self, text: str) -> LinearLeaf:
        assert self.model.text is not None, "binding lets an unlabelled word through only on a backbone that reads text"
        caveat, scale = (
            f"{text!r} comes from its words, with no labels",
            scale_of(self.model.fingerprint, regions=False),
        )
        if scale is None:
            return LinearLeaf(self.features, self.model.text.vectors([text], self.model.encoder), caveat=caveat)
        return self._on_embeddings(Word.of(self.model.fingerprint, text, kinds=False).hyperplane(scale), caveat)

    def _on_embeddings(self, vector: Tensor, caveat: str | None) -> LinearLeaf:
        """From weights on the raw embedding, and a bias."""
        encoder, (weights, bias) = self.model.encoder, vector.to(self.model.device).split([len(vector) - 1, 1])
        parts = [weights * encoder.scale, weights.new_zeros(encoder.hidden), bias + weights @ encoder.mean]
        return LinearLeaf(self.features, torch.cat(parts)[None], caveat=caveat)

    def _word(self, name: str) -> Tensor:
        assert self.model.word_vectors is not None, "binding lets a new object through only with word vectors"
        return torch.from_numpy(self.model.word_vectors([name])).to(self.model.device)

    def _concept(self, name: str) -> LinearLeaf:
        model, row = self.model, self.model.row(name)
        if row is None and model.text is None and model.gates is not None:
            vector = model.gates.likeness(self._word(name)) @ model.primitives[model.layout.objects]
            caveat = f"the object {name!r} comes from its word vector, with no labels"
            return LinearLeaf(self.features, vector[None], caveat=caveat)
        if row is None:
            return self._from_text(name)
        term, few = model.layout.terms[row], None
        if min(term.positives, term.negatives) < MIN_EXAMPLES:
            few = f"{term.name!r} has few labels, and leans on its words"
        if term.single_valued:
            position = model.layout.groups[str(term.column)].index(row)
            return LinearLeaf(self.features, self._rivals[term.column], position, few)
        return LinearLeaf(self.features, model.primitives[row : row + 1], caveat=few)

    def _gate_from_text(self, attribute: str, target: str) -> LinearLeaf:
        if not self.model.absolute:
            return self._from_text(f"{attribute} {target}")
        vector = GATE[0] * attribute_vector(self.model.fingerprint, attribute, target)
        caveat = f"'{attribute} {target}' comes from its words, with no labels"
        return self._on_embeddings(torch.cat([vector, torch.tensor(GATE[1:])]), caveat)

    def _gate(self, phrase: Phrase) -> LinearLeaf:
        model, layout = self.model, self.model.layout
        if len(phrase.words) > 2:  # one vector cannot tell whether two attributes are on the same object
            return self._on_embeddings(torch.cat([torch.zeros(model.fingerprint.width), torch.tensor([_LIKELY])]), None)
        if phrase.negated:
            plain = self.linear(self.theory.remainder(Phrase(*phrase.words)))
            return LinearLeaf(self.features, -plain.vector[None], caveat=plain.caveat)
        attribute_row, object_row = map(model.row, phrase.words)
        known_object = object_row in layout.objects or (object_row is None and model.word_vectors is not None)
        if model.gates is None or attribute_row not in layout.attributes or not known_object:
            return self._gate_from_text(*map(model.words, phrase.words))
        first, key = layout.attributes.index(attribute_row), (phrase.inner.key,)
        if key not in self._rivals:
            if object_row is None:
                word = self._word(phrase.words[-1])
                start = starting_vectors(model.gates.space.settings, word, 1)[0].to(model.device)
                self._rivals[key] = model.gates.of_new(word, start)
            else:
                self._rivals[key] = model.gates.of_known(layout.objects.index(object_row))
            if model.adjustments is not None:
                self._rivals[key] += model.adjustments[layout.attributes]
        if layout.one_attribute:
            return LinearLeaf(self.features, self._rivals[key], first)
        term = layout.terms[layout.attributes[first]]
        rivals = [at for at, row in enumerate(layout.attributes) if layout.terms[row].column == term.column]
        rivals = rivals if term.single_valued else [first]
        vectors = self._rivals.setdefault((key, *rivals), self._rivals[key][rivals])
        return LinearLeaf(self.features, vectors, rivals.index(first), exhaustive=False)
