"""Everything that `fit` learns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import RLock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.fact_names import FactName
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.expression import Phrase, name_key
from visualgebra.models.detectors import Detector, RegionModel
from visualgebra.models.gates import Gates
from visualgebra.models.text import TextSpace
from visualgebra.models.words import Word, scale_of
from visualgebra.modules.composition import Composition
from visualgebra.modules.encoder import Encoder
from visualgebra.modules.settings import Composer
from visualgebra.solvers.linear import apply_platt

_COMPOSING = RLock()  # so that two threads do not both train one composer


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
class DeferredComposer:
    """All that training a composer needs besides the model, kept until `neural` is first used."""

    settings: Composer
    seed: int
    embeddings: np.ndarray  # of some images, on which it learns to follow `exact`
    train: Callable[[Model, DeferredComposer], Composition]


@dataclass(eq=False)
class Model:
    fingerprint: Fingerprint
    terms: list[Term]
    encoder: Encoder
    raw: Tensor  # the primitives before calibration
    calibration: Tensor
    trained_on: TrainingImages
    gates: Gates | None = None
    composer: Composition | DeferredComposer | None = None
    text: TextSpace | None = None
    report: dict[str, Any] = field(default_factory=dict)  # for people to read
    svm: bool = False  # whether `raw` holds the weights of SVMs
    facts: Labels | None = None  # those of the labels that it was fitted with. Only their names are saved
    regions: RegionModel | None = None  # where an image is taken to show many objects
    adjustments: Tensor | None = None  # what `update` has added to the calibrated primitives

    def __post_init__(self) -> None:
        self.layout = Layout(self.terms)
        self.primitives = apply_platt(self.raw, self.calibration)
        if self.adjustments is not None:
            self.primitives += self.adjustments
        source = None if self.gates is None else self.gates.space.settings.word_vectors
        self.word_vectors = None if source is None else WordVectors(source)
        self.vocabulary = Vocabulary(
            self.terms,
            open_words=self.text is not None,
            open_object=self.word_vectors.knows if self.word_vectors else None,
            regions=self.regions is not None,
            facts=[FactName(*fact) for fact in self.report.get("facts", ())],
        )

    @classmethod
    def blank(cls) -> Model:
        """A model with no concepts, which is enough for facts and example images."""
        return cls(Fingerprint(None, 0), [], Encoder(0), torch.zeros(0, 1), torch.zeros(2, 0), TrainingImages())

    @property
    def device(self) -> torch.device:
        return self.raw.device

    @property
    def composition(self) -> Composition | None:
        """The composer, trained now if it was deferred."""
        if isinstance(self.composer, DeferredComposer):
            with _COMPOSING:
                if isinstance(self.composer, DeferredComposer):
                    self.composer = self.composer.train(self, self.composer)
        return self.composer

    def row(self, name: str) -> int | None:
        return self.layout.rows.get(name_key(name))

    def words(self, name: str) -> str:
        row = self.row(name)
        return name if row is None else self.layout.terms[row].words

    @property
    def absolute(self) -> bool:
        """Whether a word's probability is absolute, and not relative to the images that the model was fitted on."""
        return self.text is not None and scale_of(self.fingerprint, regions=False) is not None

    def detector(self, name: str, learned: Tensor | None = None) -> Detector:
        scales = [scale_of(self.fingerprint, regions=regions) for regions in (False, True)]
        return Detector(Word.of(self.fingerprint, self.words(name)), scales, learned)

    def examples_of(self, phrase: Phrase) -> int | None:
        """How many labelled images showed a phrase's first attribute with its object, where both have labels."""
        attribute, target = self.row(phrase.words[0]), self.row(phrase.words[-1])
        if self.gates is None or attribute not in self.layout.attributes or target not in self.layout.objects:
            return None
        return int(self.gates.counts[self.layout.attributes.index(attribute), self.layout.objects.index(target)])
