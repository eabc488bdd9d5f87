"""What is given about the images of an index: their labels, and their facts."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from visualgebra.compiler.inference import Inference
from visualgebra.english.reading import Readable, Reading
from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.positions import positions
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Atom, Expression
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.scorers.model import Model


class Known(Inference):
    """Reads queries into a `vocabulary` with the `facts`, and says what those and the `labels` give for their atoms."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's, with the facts of the labels."""
        return self.facts.vocabulary

    @classmethod
    def of(cls, model: Model, labels: Labels | None) -> Known:
        """Return what some labels add to a model, and to the facts that it was fitted with."""
        if not isinstance(labels, Labels | None):
            raise VisualgebraError(f"known= takes Labels, not {type(labels).__name__}: see Labels.read")
        return cls(FactLookup.of(model, labels), labels if labels and (labels.entries or labels.statements) else None)

    def without_labels(self) -> Known:
        """Return the facts alone."""
        return Known(self.facts, None)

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
