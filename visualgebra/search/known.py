"""What is given about the images of an index: their labels, their facts, and a detector's boxes."""

from __future__ import annotations

import copy
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from visualgebra.compiler.inference import Inference
from visualgebra.english.reading import Readable, Reading
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.detected_scene import DetectedWords
from visualgebra.labels.detections import Detections
from visualgebra.labels.labelled_scene import settled_boxes
from visualgebra.labels.labels import Labels
from visualgebra.labels.positions import positions
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Atom, Expression, Thing
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.scorers.model import Model


class Known(Inference):
    """Reads queries into a `vocabulary` with the `facts`, and says what those and the `labels` give for their atoms."""

    detections: Detections | None = None
    detected_words: DetectedWords | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's, with the facts of the labels and the detector's classes."""
        return self.facts.vocabulary

    @classmethod
    def of(cls, model: Model, labels: Labels | None, detections: Detections | None = None) -> Known:
        """Return what some labels and detections add to a model, and to the facts that it was fitted with."""
        if not isinstance(labels, Labels | None):
            raise VisualgebraError(f"known= takes Labels, not {type(labels).__name__}: see Labels.read")
        if not isinstance(detections, Detections | None):
            raise VisualgebraError(
                f"detections= takes Detections, not {type(detections).__name__}: see Detections.read"
            )
        facts, words = FactLookup.of(model, labels), None
        if detections is not None:
            facts.vocabulary, words = detections.added_to(facts.vocabulary)
        known = cls(facts, labels if labels and (labels.entries or labels.statements) else None)
        known.detections, known.detected_words = detections, words
        return known

    def with_labels(self, labels: Labels | None) -> Known:
        """Return the same facts and detections with other labels."""
        other = Known(self.facts, labels)
        other.detections, other.detected_words = self.detections, self.detected_words
        return other

    def without_labels(self) -> Known:
        """Return the facts and the detections alone."""
        return self.with_labels(None)

    @cached_property
    def without_detections(self) -> Known:
        """The facts and the labels alone. The model then scores the detector's classes too."""
        other = copy.copy(self)
        other.detections = other.detected_words = None
        return other

    def is_detected(self, atom: Atom) -> bool:
        """Return whether the detections answer all of an atom."""
        return self.detected_words is not None and self.detected_words.unanswered(atom) is None

    def read(self, query: Readable, index: Index | None = None) -> Reading:
        """Return a query in the names of the model and the facts. An `index` adds its files' names and facts."""
        try:
            return self.vocabulary.read(query, index)
        except QueryError as error:
            if error.name and self.labels is not None and (terms := self.labels.vocabulary.lookup(error.name)):
                fix = f"fit again, or look it up with --facts {shlex.quote(str(terms[0].column))}"
                error.args = (f"the labels have {error.name!r}, but the model did not learn it: {fix}",)
            raise

    def truth_of_parts(
        self, atoms: Sequence[Atom], index: Index, rows: np.ndarray
    ) -> Iterator[tuple[Atom, np.ndarray]]:
        """Yield each atom's truth at these rows. Where that is not known, yield the truth of its concepts too."""
        truths = {atom: self.truth(atom, index, rows) for atom in atoms}
        yield from truths.items()
        open_rows: dict[Atom, np.ndarray] = {}
        for atom in atoms:
            for concept in (concept for concept in atom.concepts if concept not in truths):
                open_rows[concept] = open_rows.get(concept, False) | np.isnan(truths[atom])
        for part, wanted in open_rows.items():
            yield part, np.where(wanted, self.truth(part, index, rows), np.nan)

    def labelled_objects(self, thing: Thing, index: Index, rows: np.ndarray) -> dict[str, list[list[float]]]:
        """Return, by id, the corners of a thing's labelled boxes in those `rows` where the labels settle them."""
        if self._evidence is None or not (boxes := self._evidence.labels.boxes):
            return {}
        is_settled, found = settled_boxes(self._evidence, thing)
        places = zip(positions(self._evidence.labels, index)[rows].tolist(), rows.tolist(), strict=True)
        ids = {place: index.ids[row] for place, row in places if place >= 0 and is_settled[place]}
        corners: dict[str, list[list[float]]] = {name: [] for name in ids.values()}
        for place, box in zip(boxes.rows[found].tolist(), boxes.corners[found].tolist(), strict=True):
            if place in ids:
                corners[ids[place]].append(box)
        return corners

    def truth_of_query(self, query: Expression, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return 1, 0 or NaN for a query at these rows, which must all be labelled. Every concept must have labels."""
        assert self.labels is not None
        truth, place_of = np.full(len(index), np.nan, np.float32), positions(self.labels, index)
        for case in self.facts.split(query, index, rows):
            surely, possibly = (
                self.labels.truth_of_bound(each, self.vocabulary)[place_of[case.rows]]
                for each in (case.surely, case.possibly)
            )
            truth[case.rows] = np.where(surely == 1, 1, np.where(possibly == 0, 0, np.nan))
        return truth[rows]
