"""Looking up facts for the images of an index: in label files, and in the images' own files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.errors import QueryError, VisualgebraError
from visualgebra.index.file_facts import TEXT_FACTS, file_fact, matching_paths, matching_texts
from visualgebra.index.index import Index
from visualgebra.labels.facts import compare
from visualgebra.labels.labels import Labels
from visualgebra.labels.positions import positions
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.dates import show_date
from visualgebra.language.expression import Expression
from visualgebra.language.fact_names import FILE_FACTS
from visualgebra.language.facts import Comparison
from visualgebra.language.names import nearest, normalize_name, quote
from visualgebra.scorers.fact import cases

if TYPE_CHECKING:
    from visualgebra.scorers.model import Model


class FactLookup:
    """Answers comparisons that are bound to `vocabulary`. A fact comes from the first of the `sources` that has it."""

    def __init__(self, vocabulary: Vocabulary, sources: Sequence[Labels]) -> None:
        self.vocabulary = vocabulary
        self._facts = {normalize_name(fact.name): (fact, each) for each in sources[::-1] for fact in each.fact_columns}

    @classmethod
    def of(cls, model: Model | None, labels: Labels | None) -> FactLookup:
        """Return the facts of some labels, and after them those that any model was fitted with."""
        vocabulary = Vocabulary([]) if model is None else model.vocabulary
        own = [model.facts.values] if model and model.facts and model.facts.values else []
        if labels is None:
            return cls(vocabulary, own)
        # What the model has as a fact is one in these labels too, however they were read.
        columns = labels.vocabulary.facts.columns
        if also := [name for name in vocabulary.facts.without_order if normalize_name(name) in columns]:
            labels = labels.only_facts(also)
        given = [fact.described for fact in labels.fact_columns]
        vocabulary = vocabulary.with_facts(given) if given else vocabulary  # a copy indexes its names anew
        return cls(vocabulary, [labels, *own])

    def split(self, query: Expression, index: Index, rows: np.ndarray) -> list[cases.Case]:
        """Group some rows by what their facts leave of a query."""
        return cases.split(query, rows, lambda comparison, some: self.truth(comparison, index, some))

    def split_leniently(self, query: Expression, index: Index, rows: np.ndarray) -> list[cases.Case]:
        """Do what `split` does, but take a fact that is not at hand for one that every image lacks."""

        def truth(comparison: Comparison, some: np.ndarray) -> np.ndarray:
            try:
                return self.truth(comparison, index, some)
            except VisualgebraError:
                return np.full(len(some), np.nan)

        return cases.split(query, rows, truth)

    def truth(self, comparison: Comparison, index: Index, rows: np.ndarray) -> np.ndarray:
        """Return 1 or 0 for each of these rows, or NaN where the fact is missing."""
        name = normalize_name(comparison.field)
        if name in self._facts:
            fact, labels = self._facts[name]
            if len(index) and not index.ids[0]:
                raise QueryError(f"{comparison}: facts are looked up by id, so pass an Index, not raw embeddings")
            return fact.truth(comparison, positions(labels, index)[rows])
        if name in self.vocabulary.facts.given:
            raise QueryError(
                f"{comparison}: a saved model holds no facts. Give the label file with the column "
                f"{comparison.field!r} (--labels, known=)"
            )
        self.vocabulary.facts.require(comparison)
        if name == "path":
            return matching_paths(comparison.value, [index.ids[row] for row in rows.tolist()]).astype(np.float32)
        values = file_fact(index, name, rows)
        if name in TEXT_FACTS:
            return matching_texts(name, comparison.value, values)
        ends = values + 1 if name == "taken" else np.nextafter(values, np.inf)
        return compare(np.column_stack([values, ends]), comparison)

    def doubts(self, query: Expression, index: Index) -> Iterator[str]:
        """Yield a note for each pattern that no path, camera or place fits, which is most likely a slip."""
        for each in cases.comparisons(query):
            chunks = (index.ids[start : start + 1000] for start in range(0, len(index), 1000))
            if each.kind == "path" and len(index) and not any(matching_paths(each.value, c).any() for c in chunks):
                yield f"no image fits {each}: paths start inside the folder, as {index.ids[0]!r} does"
            if each.kind == "text":
                texts = np.array(sorted(set(file_fact(index, each.field, np.arange(len(index)))) - {""}), object)
                if len(texts) and not matching_texts(each.field, each.value, texts).any():
                    yield f"no image fits {each}. Nearest: {', '.join(map(quote, nearest(each.value, texts.tolist())))}"

    def of_image(self, index: Index, row: int) -> dict[str, str]:
        """Return an image's facts as text, by name. Those that are missing are left out."""
        shown: dict[str, str | None] = {}
        for name in (fact.name for fact in FILE_FACTS if self.vocabulary.facts.by_name.get(fact.name) is fact):
            if name == "path":
                shown[name] = index.ids[row]
            elif index.folder is not None:
                shown[name] = _as_text(name, file_fact(index, name, np.array([row]))[0])
        for fact, labels in self._facts.values():
            position = positions(labels, index)[row]
            shown[fact.name] = fact.text(position) if position >= 0 else None
        return {name: text for name, text in shown.items() if text is not None}


def _as_text(name: str, value: str | float) -> str | None:
    if isinstance(value, str):
        return value or None
    if np.isnan(value):
        return None
    return show_date((value, value + 1)) if name == "taken" else f"{value:.10g}"


def require_facts(bound: Expression, vocabulary: Vocabulary, labels: Labels | None) -> None:
    """Raise an error, before anything is embedded, for an unknown fact or a bad cell in a compared column."""
    vocabulary.facts.require(bound)
    for comparison in cases.comparisons(bound):
        for fact in labels.fact_columns if labels else ():
            if fact.name == comparison.field:
                fact.truth(comparison)
