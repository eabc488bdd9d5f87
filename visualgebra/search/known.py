"""What is given about the images of an index: their labels, the facts of a label file, and their files' facts."""

from __future__ import annotations

import copy
import shlex
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from visualgebra.errors import DataError, QueryError, VisualgebraError
from visualgebra.index.file_facts import file_fact, matching_paths
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.fact_names import FILE_FACTS
from visualgebra.labels.facts import compare
from visualgebra.labels.labels import Labels
from visualgebra.labels.partial import PartialEvidence
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.dates import show_date
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Query
from visualgebra.language.facts import Comparison
from visualgebra.language.names import normalize_name
from visualgebra.models.model import Model
from visualgebra.search import cases

_positions: WeakKeyDictionary[Labels, WeakKeyDictionary[Index, np.ndarray]] = WeakKeyDictionary()


def positions(labels: Labels, index: Index) -> np.ndarray:
    """For each image of the index, its position in the labels, or -1."""
    by_index = _positions.setdefault(labels, WeakKeyDictionary())
    if index not in by_index:
        rows = match_ids(labels.ids, index.ids)
        if len(labels) and len(index) and (rows < 0).all():
            raise DataError(
                f"no label matches an image: the labels have ids like {labels.ids[0]!r}, and the images ids like "
                f"{index.ids[0]!r}. If another column holds the ids, pass --id-column"
            )
        by_index[index] = np.full(len(index), -1)
        by_index[index][rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return by_index[index]


class Known:
    """The atoms asked about are bound to `vocabulary`. A fact comes from the first of `facts` that has it."""

    def __init__(self, vocabulary: Vocabulary, labels: Labels | None, facts: Sequence[Labels]) -> None:
        self.vocabulary, self.labels = vocabulary, labels
        self._facts = {normalize_name(fact.name): (fact, each) for each in facts[::-1] for fact in each.fact_columns}
        self._evidence = None if labels is None else PartialEvidence(labels, vocabulary)

    @classmethod
    def of(cls, model: Model, labels: Labels | None) -> Known:
        """What these labels add to a model, and to the facts that it was fitted with."""
        if not isinstance(labels, Labels | None):
            raise VisualgebraError(f"known= takes Labels, not {type(labels).__name__}: see Labels.read")
        # What the model has as a fact is one in these labels too, however they were read.
        columns = set() if labels is None else labels.vocabulary.facts.columns
        also = [name for name in model.vocabulary.facts.without_order if normalize_name(name) in columns]
        theirs = labels.only_facts(also) if labels is not None and also else labels
        given = [] if theirs is None else [fact.described for fact in theirs.fact_columns]
        facts = [each for each in (theirs, model.facts) if each is not None]
        vocabulary = model.vocabulary.with_facts(given) if given else model.vocabulary  # a copy indexes its names anew
        return cls(vocabulary, labels if labels and labels.entries else None, facts)

    def without_labels(self) -> Known:
        other = copy.copy(self)
        other.labels = other._evidence = None
        return other

    def bind(self, query: Query) -> tuple[Expression, list[str]]:
        try:
            return self.vocabulary.bind_with_notes(query)
        except QueryError as error:
            if error.name and self.labels is not None and (terms := self.labels.vocabulary.lookup(error.name)):
                fix = f"fit again, or look it up with --facts {shlex.quote(str(terms[0].column))}"
                error.args = (f"the labels have {error.name!r}, but the model did not learn it: {fix}",)
            raise

    def parts(self, atoms: Sequence[Atom], index: Index, rows: np.ndarray) -> Iterator[tuple[Atom, np.ndarray]]:
        """Each atom's truth at these rows; and, where a phrase's is not known, that of its words."""
        truths = {atom: self.truth(atom, index, rows) for atom in atoms}
        yield from truths.items()
        open_rows: dict[Atom, np.ndarray] = {}
        for phrase in (atom for atom in atoms if isinstance(atom, Phrase)):
            for word in (word for word in map(Concept, phrase.words) if word not in truths):
                open_rows[word] = open_rows.get(word, False) | np.isnan(truths[phrase])
        for part, wanted in open_rows.items():
            yield part, np.where(wanted, self.truth(part, index, rows), np.nan)

    def truth_of_query(self, query: Expression, index: Index, rows: np.ndarray) -> np.ndarray:
        """1, 0 or NaN for each of these rows, all of which are labelled. Every concept must have labels."""
        assert self.labels is not None
        truth = np.full(len(rows), np.nan, np.float32)
        for case in cases.split(query, np.arange(len(rows)), lambda atom, at: self.truth(atom, index, rows[at])):
            places = positions(self.labels, index)[rows[case.rows]]
            surely, possibly = (self.labels.truth_of_bound(each, self.vocabulary)[places] for each in case[1:3])
            truth[case.rows] = np.where(surely == 1, 1, np.where(possibly == 0, 0, np.nan))
        return truth

    def truth(self, atom: Atom, index: Index, rows: np.ndarray) -> np.ndarray:
        """1, 0 or NaN for each of these rows."""
        if isinstance(atom, Comparison):
            return self._compared(atom, index, rows)
        if self._evidence is None or np.isnan(truth := self._evidence.truth(atom)).all():
            return np.full(len(rows), np.nan, np.float32)
        return _at(truth, positions(self._evidence.labels, index)[rows])

    def _compared(self, comparison: Comparison, index: Index, rows: np.ndarray) -> np.ndarray:
        name = normalize_name(comparison.field)
        if name in self._facts:
            fact, labels = self._facts[name]
            if not any(index.ids[:1]) and len(index):
                raise QueryError(f"{comparison}: facts are looked up by id, so pass an Index, not raw embeddings")
            return _at(fact.truth(comparison), positions(labels, index)[rows])
        if name in self.vocabulary.facts.given:
            raise QueryError(
                f"{comparison}: a saved model holds no facts. Give the label file with the column "
                f"{comparison.field!r} (--labels, known=)"
            )
        self.vocabulary.facts.require(comparison)
        if name == "path":
            return matching_paths(comparison.value, [index.ids[row] for row in rows.tolist()]).astype(np.float32)
        values = file_fact(index, name, rows)
        ends = values + 1 if name == "taken" else np.nextafter(values, np.inf)
        return compare(np.column_stack([values, ends]), comparison)

    def doubts(self, query: Expression, index: Index) -> Iterator[str]:
        """A pattern that no path fits is most likely a slip."""
        for each in cases.comparisons(query):
            chunks = (index.ids[start : start + 1000] for start in range(0, len(index), 1000))
            if each.kind == "path" and len(index) and not any(matching_paths(each.value, c).any() for c in chunks):
                yield f"no image fits {each}: paths start inside the folder, as {index.ids[0]!r} does"

    def facts_of(self, index: Index, row: int) -> dict[str, str]:
        """An image's facts as text, by name. Those that are missing are left out."""
        shown: dict[str, str | None] = {}
        for name in (fact.name for fact in FILE_FACTS if self.vocabulary.facts.by_name.get(fact.name) is fact):
            if name == "path":
                shown[name] = index.ids[row]
            elif index.folder is not None and not np.isnan(value := file_fact(index, name, np.array([row]))[0]):
                shown[name] = show_date((value, value + 1)) if name == "taken" else f"{value:.0f}"
        for fact, labels in self._facts.values():
            position = positions(labels, index)[row]
            shown[fact.name] = fact.text(position) if position >= 0 else None
        return {name: text for name, text in shown.items() if text is not None}


def _at(truth: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.append(truth, np.float32("nan"))[places]
