"""The three-valued truth of a concept, a phrase or a query, according to some labels."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import ConceptLabels, reduce_known
from visualgebra.labels.facts import Fact, truth_of_fact
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.expression import Atom, Concept, Expression, Phrase
from visualgebra.language.facts import Comparison
from visualgebra.language.names import name_key
from visualgebra.language.semantics import interpret

_TRUTHS = np.array([0, np.nan, 1], np.float32)  # by level


@dataclass(eq=False)
class Truths:
    """The parts of a `Labels` that decide what is true of each image."""

    ids: list[str]
    entries: list[ConceptLabels]
    vocabulary: Vocabulary  # a term for each entry
    boxes: Boxes | None
    fact_columns: list[Fact]

    @cached_property
    def _by_key(self) -> dict[str, ConceptLabels]:
        return dict(zip(self.vocabulary.by_key, self.entries, strict=True))

    def entry(self, word: str, vocabulary: Vocabulary) -> ConceptLabels:
        """Another vocabulary may spell a concept otherwise, or have a value that no image here happens to show."""
        if vocabulary is self.vocabulary and name_key(word) in self._by_key:
            return self._by_key[name_key(word)]
        term = vocabulary.by_key.get(name_key(word), Term(word))
        found = self.vocabulary.lookup(term.qualified) or self.vocabulary.lookup(term.words)
        if len(found) == 1 and (found[0].column == term.column or all(e.column != term.column for e in self.entries)):
            return self._by_key[name_key(found[0].name)]
        siblings = [entry for entry in self.entries if entry.column == term.column and entry.value is not None]
        if not siblings:
            raise QueryError(f"the labels say nothing of {word!r}")
        known = reduce_known(np.logical_and, siblings, np.ones(len(self.ids), bool))
        return ConceptLabels(siblings[0].column, term.words, np.empty(0, np.int64), known)

    @cached_property
    def _counterparts(self) -> dict[tuple[str, str], ConceptLabels]:
        return self.boxes.counterparts(self.entries) if self.boxes else {}

    def of_boxes(self, entry: ConceptLabels) -> np.ndarray | None:
        """1, 0 or NaN for each box; None where the concept is labelled on whole images only."""
        if not self.boxes:
            return None
        if entry.key in self._counterparts:
            return self._counterparts[entry.key].truth()
        siblings = [each for (column, _), each in self._counterparts.items() if column == entry.key[0]]
        if len(entry.positives) or not siblings:
            return None
        known = reduce_known(np.logical_and, siblings, np.ones(len(self.boxes), bool))
        return np.where(known, np.float32(0), np.float32("nan"))

    def of_query(self, bound: Expression, vocabulary: Vocabulary) -> np.ndarray:
        """Return 1, 0 or NaN for each image. The query is bound to `vocabulary`."""
        evidence = LabelEvidence(self, vocabulary)

        # With unknown halfway between false and true, AND is the minimum and OR the maximum.
        levels = interpret(
            bound,
            lambda atom, positive: _level(atom.truth(evidence), not positive),
            lambda parts: reduce(np.minimum, parts, np.full(len(self.ids), 2, np.int8)),
            lambda parts: reduce(np.maximum, parts, np.zeros(len(self.ids), np.int8)),
        )
        return _TRUTHS[levels]


@dataclass
class LabelEvidence:
    """Answers the atoms of a query that is bound to `vocabulary`, and refuses one that the labels do not speak of."""

    truths: Truths
    vocabulary: Vocabulary

    def concept(self, concept: Concept) -> np.ndarray:
        return self.truths.entry(concept.name, self.vocabulary).truth()

    def phrase(self, phrase: Phrase) -> np.ndarray:
        """With boxes, a phrase needs one box of which all its words hold. Without, it is the AND of its words."""
        boxes, negated = self.truths.boxes, phrase.negated
        entries = [self.truths.entry(word, self.vocabulary) for word in phrase.words]
        of_images = [_level(entry.truth(), at in negated) for at, entry in enumerate(entries)]
        of_boxes = [self.truths.of_boxes(entry) for entry in entries]
        if not boxes or all(truth is None for truth in of_boxes[:-1]) or of_boxes[-1] is None:
            return _TRUTHS[reduce(np.minimum, of_images)]
        on_one_box = reduce(np.minimum, (_level(t, at in negated) for at, t in enumerate(of_boxes) if t is not None))
        best = np.where(boxes.boxed & entries[-1].known, 0, 1).astype(np.int8)
        np.maximum.at(best, boxes.rows, on_one_box)
        # Another box may have the attribute that this one lacks, so a negated one sets no bound.
        bounds = (level for at, level in enumerate(of_images) if at not in negated or of_boxes[at] is None)
        return _TRUTHS[reduce(np.minimum, bounds, best)]

    def fact(self, comparison: Comparison) -> np.ndarray:
        self.vocabulary.facts.require(comparison)
        return truth_of_fact(comparison, self.truths.fact_columns, self.truths.ids)

    def unknown(self, atom: Atom) -> np.ndarray:
        raise QueryError(f"the labels say nothing of {atom}")


def _level(truth: np.ndarray, negated: bool) -> np.ndarray:
    """Return 0, 1 or 2 for false, unknown or true."""
    level = np.nan_to_num(2 * truth, nan=1).astype(np.int8)
    return 2 - level if negated else level
