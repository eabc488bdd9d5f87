"""The leaf that a model gives each atom of a bound query."""

import torch
from torch import Tensor

from visualgebra.compiler.leaf import Leaf
from visualgebra.compiler.likeness import LikeLeaf
from visualgebra.compiler.linear import Features, LinearLeaf
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.facts import Like
from visualgebra.models.model import Model
from visualgebra.models.operators import starting_vectors


class Leaves:
    """Each leaf is made once, so that queries which share an atom share its scores."""

    def __init__(self, model: Model) -> None:
        self.model, self.theory = model, model.vocabulary.theory
        self.features = Features(model.encoder, self._concepts)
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
            self._made[atom.key] = self._gate(atom) if isinstance(atom, Phrase) else self._concept(atom.name)
        return self._made[atom.key]

    def _concepts(self) -> list[Leaf]:
        return [self.linear(Concept(term.name)) for term in self.model.layout.terms]

    def _from_text(self, text: str) -> LinearLeaf:
        assert self.model.text is not None, "binding lets an unlabelled word through only on a backbone that reads text"
        vectors = self.model.text.vectors([text], self.model.encoder)
        return LinearLeaf(self.features, vectors, caveat=f"{text!r} comes from its words, with no labels")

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

    def _gate(self, phrase: Phrase) -> LinearLeaf:
        model, layout = self.model, self.model.layout
        *attribute_rows, object_row = map(model.row, phrase.words)
        if model.gates is None or None in attribute_rows or (object_row is None and model.word_vectors is None):
            return self._from_text(" ".join(map(model.words, phrase.words)))
        first, *inner = (layout.attributes.index(row) for row in attribute_rows if row is not None)
        key = (phrase.inner.key,)
        if key not in self._rivals:
            if object_row is None:
                word = self._word(phrase.words[-1])
                start = starting_vectors(model.gates.space.settings, word, 1)[0].to(model.device)
                self._rivals[key] = model.gates.of_new(word, start, inner)
            else:
                self._rivals[key] = model.gates.of_known(layout.objects.index(object_row), inner)
        if layout.one_attribute and not inner:
            return LinearLeaf(self.features, self._rivals[key], first)
        term = layout.terms[layout.attributes[first]]
        rivals = [at for at, row in enumerate(layout.attributes) if layout.terms[row].column == term.column]
        rivals = rivals if term.single_valued else [first]
        vectors = self._rivals.setdefault((key, *rivals), self._rivals[key][rivals])
        return LinearLeaf(self.features, vectors, rivals.index(first), exhaustive=False)
