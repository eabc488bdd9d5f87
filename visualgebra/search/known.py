"""What is given about the images of an index: their labels, the facts of a label file, and their files' facts."""

from __future__ import annotations

import copy
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from visualgebra.errors import DataError, QueryError, VisualgebraError
from visualgebra.index.file_facts import file_fact, matching_paths
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.entries import ConceptLabels
from visualgebra.labels.fact_names import FILE_FACTS
from visualgebra.labels.facts import compare
from visualgebra.labels.labels import Labels
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.dates import show_date
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Query
from visualgebra.language.facts import Comparison, Like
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
        self._truths: dict[str, np.ndarray | None] = {}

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
        other.labels, other._truths = None, {}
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
        if self.labels is None or (truth := self._labelled(atom)) is None:
            return np.full(len(rows), np.nan, np.float32)
        return _at(truth, positions(self.labels, index)[rows])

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

    def _labelled(self, atom: Atom) -> np.ndarray | None:
        """The truth for each labelled image; None where the labels do not speak of the atom."""
        if self.labels is not None and atom.key not in self._truths and not isinstance(atom, Like):
            truth = self._phrase(self.labels, atom) if isinstance(atom, Phrase) else self._concept(self.labels, atom)
            self._truths[atom.key] = truth
        return self._truths.get(atom.key)

    def _concept(self, labels: Labels, atom: Atom) -> np.ndarray | None:
        term = self.vocabulary.by_key.get(atom.key, Term(atom.name))
        column = normalize_name(term.column or "")
        siblings = [entry for entry in labels.entries if entry.value and normalize_name(entry.column) == column]
        own = _entry(term, self.vocabulary, labels)
        truth = np.full(len(labels), np.nan, np.float32) if own is None else own.truth()
        if own is None and len(siblings) > 1 and all(each.mask is siblings[0].mask for each in siblings):
            truth[siblings[0].known] = 0  # the cells of its column are filled in, and none of them names it
        rivals = [each for each in self.vocabulary.terms if term.single_valued and each.column == term.column]
        found = (_entry(rival, self.vocabulary, labels) for rival in rivals)
        for other in [*filter(None, found), *siblings] if rivals else ():
            truth[other.positives[np.isnan(truth[other.positives])]] = 0
        return None if np.isnan(truth).all() else truth

    def _phrase(self, labels: Labels, atom: Phrase) -> np.ndarray | None:
        words = [self._labelled(Concept(word)) for word in atom.words]
        if all(truth is not None for truth in words):
            with suppress(QueryError):
                return labels.truth_of_bound(atom, self.vocabulary)
        # What is nowhere in the picture is not on the object either.
        needed = [truth for at, truth in enumerate(words) if truth is not None and at not in atom.negated]
        return np.where(np.any(np.equal(needed, 0), 0), np.float32(0), np.float32("nan")) if needed else None


def _entry(term: Term, ours: Vocabulary, labels: Labels) -> ConceptLabels | None:
    """The labels of a model's concept: in its own column, or under its words where those can mean nothing else."""
    column, theirs = normalize_name(term.column or ""), labels.vocabulary
    options = theirs.lookup(term.qualified) + theirs.lookup(term.words)
    same = [each for each in options if normalize_name(each.column or "") == column]
    if not same and len(set(options)) == 1 and len(ours.lookup(term.words)) <= 1:
        bare = None in (term.value, options[0].value) or is_tag_name(str(options[0].column)) or is_tag_name(column)
        same = options * bare
    return labels.truths.entry(same[0].name, theirs) if same else None


def _at(truth: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.append(truth, np.float32("nan"))[places]
