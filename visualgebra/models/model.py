"""Everything that `fit` learns, and the classifier that it holds for each atom of a bound query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term, Vocabulary
from visualgebra.language.expression import Atom, Phrase, name_key
from visualgebra.models.composition import Composition
from visualgebra.models.encoder import Encoder
from visualgebra.models.gates import Gates
from visualgebra.models.linear import apply_platt
from visualgebra.models.operators import starting_vectors
from visualgebra.models.text import TextSpace
from visualgebra.models.word_vectors import WordVectors
from visualgebra.storage.checksums import digest


class Layout:
    """Which row of the primitives is what: each usable concept, then "other" for each single-valued column."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [term for term in terms if not term.problem]
        self.rows = {name_key(term.name): row for row, term in enumerate(self.terms)}
        columns = defaultdict(list)
        for row, term in enumerate(self.terms):
            if term.single_valued:
                columns[str(term.column)].append(row)
        self.groups = {name: [*rows, len(self.terms) + at] for at, (name, rows) in enumerate(columns.items())}
        self.size = len(self.terms) + len(self.groups)
        self.attributes = [row for row, term in enumerate(self.terms) if term.role == "attribute"]
        self.objects = [row for row, term in enumerate(self.terms) if term.role == "object"]
        # Where every image has just one attribute, the gates of an object share out its probability.
        attributes = [term for term in terms if term.role == "attribute"]
        self.one_attribute = (
            len({term.column for term in attributes}) == 1
            and all(term.single_valued for term in attributes)
            and sum(term.positives for term in attributes if not term.problem)
            >= 0.99 * (attributes[0].positives + attributes[0].negatives)
            and len(self.attributes) > 1
        )

    @property
    def attribute_names(self) -> list[str]:
        return [self.terms[row].name for row in self.attributes]

    def find_attribute(self, name: str, vocabulary: Vocabulary) -> int | None:
        """The position among the attributes of the one that `name` stands for."""
        names = self.attribute_names
        return next((names.index(term.name) for term in vocabulary.lookup(name) if term.name in names), None)


@dataclass(frozen=True, eq=False)
class Leaf:
    """One row of `vectors`. Where there are several, they compete: their probabilities are scaled to sum to 1."""

    vectors: Tensor
    position: int = 0
    caveat: str | None = None  # why its probabilities are uncalibrated
    bounded: bool = True  # a concept or a gate, whose logits are capped; False for a whole query's hyperplane

    @cached_property
    def checksum(self) -> str:
        return digest(self.vectors.cpu().numpy(), self.position)

    @property
    def vector(self) -> Tensor:
        return self.vectors[self.position]


@dataclass(eq=False)
class Model:
    fingerprint: Fingerprint
    terms: list[Term]
    encoder: Encoder
    raw: Tensor  # the primitives before calibration
    calibration: Tensor
    trained_on: np.ndarray  # sorted hashes of the labelled images' embeddings
    gates: Gates | None = None
    composition: Composition | None = None
    text: TextSpace | None = None
    report: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.layout = Layout(self.terms)
        self.primitives = apply_platt(self.raw, self.calibration)
        source = None if self.gates is None else self.gates.space.settings.word_vectors
        self.word_vectors = None if source is None else WordVectors(source)
        self.vocabulary = Vocabulary(
            self.terms,
            open_words=self.text is not None,
            open_object=self.word_vectors.knows if self.word_vectors else None,
        )
        self._groups: dict[object, Tensor] = {name: self.primitives[rows] for name, rows in self.layout.groups.items()}
        self._leaves: dict[str, Leaf] = {}

    @property
    def device(self) -> torch.device:
        return self.raw.device

    @cached_property
    def checksum(self) -> str:
        """Of the encoder, which with a leaf's own vectors decides its scores."""
        return digest(*(value.cpu().numpy() for value in self.encoder.state_dict().values()))

    @cached_property
    def precise_encoder(self) -> Encoder:
        encoder = Encoder(len(self.encoder.mean), self.encoder.hidden).to(self.device, torch.float64)
        encoder.load_state_dict(self.encoder.state_dict())
        return encoder

    def row(self, name: str) -> int | None:
        return self.layout.rows.get(name_key(name))

    def words(self, name: str) -> str:
        row = self.row(name)
        return name if row is None else self.layout.terms[row].words

    def leaf(self, atom: Atom) -> Leaf:
        """A concept's classifier, or a phrase's gate."""
        if atom.key not in self._leaves:
            self._leaves[atom.key] = self._gate(atom) if isinstance(atom, Phrase) else self._concept(atom.name)
        return self._leaves[atom.key]

    def _from_text(self, text: str) -> Leaf:
        assert self.text is not None, "binding lets an unlabelled word through only on a backbone that reads text"
        return Leaf(self.text.vectors([text], self.encoder), caveat=f"{text!r} comes from its words, with no labels")

    def _word(self, name: str) -> Tensor:
        assert self.word_vectors is not None, "binding lets a new object through only where there are word vectors"
        return torch.from_numpy(self.word_vectors([name])).to(self.device)

    def _concept(self, name: str) -> Leaf:
        row = self.row(name)
        if row is None and self.text is None and self.gates is not None:
            vector = self.gates.likeness(self._word(name)) @ self.primitives[self.layout.objects]
            return Leaf(vector[None], caveat=f"the object {name!r} comes from its word vector, with no labels")
        if row is None:
            return self._from_text(name)
        term = self.layout.terms[row]
        few = (
            f"{term.name!r} has few labels, and leans on its words"
            if min(term.positives, term.negatives) < MIN_EXAMPLES
            else None
        )
        if term.single_valued:
            return Leaf(self._groups[term.column], self.layout.groups[str(term.column)].index(row), few)
        return Leaf(self.primitives[row : row + 1], caveat=few)

    def _gate(self, phrase: Phrase) -> Leaf:
        *attribute_rows, object_row = map(self.row, phrase.words)
        if self.gates is None or None in attribute_rows or (object_row is None and self.word_vectors is None):
            return self._from_text(" ".join(map(self.words, phrase.words)))
        first, *inner = (self.layout.attributes.index(row) for row in attribute_rows if row is not None)
        key = (phrase.inner.key,)
        if key not in self._groups:
            if object_row is None:
                word = self._word(phrase.words[-1])
                start = starting_vectors(self.gates.space.settings, word, 1)[0].to(self.device)
                self._groups[key] = self.gates.of_new(word, start, inner)
            else:
                self._groups[key] = self.gates.of_known(self.layout.objects.index(object_row), inner)
        if self.layout.one_attribute and not inner:
            return Leaf(self._groups[key], first)
        return Leaf(self._groups[key][first : first + 1])

    def examples_of(self, phrase: Phrase) -> int | None:
        """How many labelled images showed a phrase's first attribute with its object, where both have labels."""
        attribute, target = self.row(phrase.words[0]), self.row(phrase.words[-1])
        if self.gates is None or attribute is None or target is None:
            return None
        return int(self.gates.counts[self.layout.attributes.index(attribute), self.layout.objects.index(target)])


def image_hashes(embeddings: np.ndarray) -> np.ndarray:
    """Tells the images that a model was fitted on from others, whatever their folder or their names."""
    import xxhash

    rows = np.ascontiguousarray(embeddings, np.float16)
    return np.fromiter((xxhash.xxh3_64_intdigest(row.data) >> 1 for row in rows), np.int64, len(rows))
