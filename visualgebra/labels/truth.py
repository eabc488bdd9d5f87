"""The three-valued truth of a concept, a phrase or a query, according to some labels."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.labels.box_evidence import BoxEvidence, framing_labels
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import ConceptLabels, reduce_known
from visualgebra.labels.facts import Fact, truth_of_fact
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.attribute_words import FRAMING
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

    @cached_property
    def framing(self) -> dict[str, tuple[ConceptLabels, ConceptLabels]]:
        """For `close-up` and `distant`, unless a label has the name: the entry of the images, and that of the boxes."""
        if not self.boxes:
            return {}
        return {word: framing_labels(self.boxes, word) for word in FRAMING if not self.vocabulary.find(word)}

    def matching(self, term: Term, vocabulary: Vocabulary) -> list[Term]:
        """Return the labels that may be another `vocabulary`'s term. A plural is not, if that has it as well."""
        if found := self.vocabulary.lookup(term.qualified) + self.vocabulary.lookup(term.words):
            return list(dict.fromkeys(found))
        return [each for each in self.vocabulary.find(term.words) if not vocabulary.is_label(each.words)]

    def entry(self, word: str, vocabulary: Vocabulary) -> ConceptLabels:
        """Return the labels of a concept of `vocabulary`, which may spell it otherwise or have more values."""
        if vocabulary is self.vocabulary and name_key(word) in self._by_key:
            return self._by_key[name_key(word)]
        term = vocabulary.by_key.get(name_key(word), Term(word))
        found = self.vocabulary.lookup(term.qualified) or self.matching(term, vocabulary)
        if len(found) == 1 and (found[0].column == term.column or all(e.column != term.column for e in self.entries)):
            return self._by_key[name_key(found[0].name)]
        if word in FRAMING and word in self.framing:
            return self.framing[word][0]
        siblings = [entry for entry in self.entries if entry.column == term.column and entry.value is not None]
        if not siblings:
            raise QueryError(f"the labels say nothing of {word!r}")
        known = reduce_known(np.logical_and, siblings, np.ones(len(self.ids), bool))
        return ConceptLabels(siblings[0].column, term.words, np.empty(0, np.int64), known)

    @cached_property
    def _counterparts(self) -> dict[tuple[str, str], ConceptLabels]:
        found = self.boxes.counterparts(self.entries) if self.boxes else {}
        return found | {of_images.key: of_boxes for of_images, of_boxes in self.framing.values()}

    def of_boxes(self, entry: ConceptLabels) -> np.ndarray | None:
        """Return 1, 0 or NaN for each box, or None if the concept is labelled on whole images only."""
        if not self.boxes:
            return None
        if entry.key in self._counterparts:
            return self._counterparts[entry.key].truth()
        siblings = [each for (column, _), each in self._counterparts.items() if column == entry.key[0]]
        if len(entry.positives) or not siblings:
            return None
        known = reduce_known(np.logical_and, siblings, np.ones(len(self.boxes), bool))
        return np.where(known, np.float32(0), np.float32("nan"))

    def is_other_sense(self, phrase: Atom, position: int) -> bool:
        """Return whether a phrase's word is a colour, while the label of its name is a thing, as `orange` can be."""
        word, is_attribute = phrase.words[position], position < len(phrase.words) - 1
        return is_attribute and name_key(word) in self.vocabulary.homonyms and self.vocabulary.is_label(word)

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


class LabelEvidence(BoxEvidence):
    """Answers the atoms of a query that is bound to `vocabulary`, and refuses one that the labels do not speak of."""

    def __init__(self, truths: Truths, vocabulary: Vocabulary) -> None:
        super().__init__(len(truths.ids), truths.boxes)
        self.truths, self.vocabulary = truths, vocabulary

    def concept(self, concept: Concept) -> np.ndarray:
        return self.truths.entry(concept.name, self.vocabulary).truth()

    def concept_in_boxes(self, concept: Concept) -> np.ndarray | None:
        return self.truths.of_boxes(self.truths.entry(concept.name, self.vocabulary))

    def is_labelled(self, phrase: Atom, position: int) -> bool:
        if self.truths.is_other_sense(phrase, position):
            raise QueryError(f"the labels say nothing of the colour {phrase.words[position]!r}")
        return True

    def phrase(self, phrase: Phrase) -> np.ndarray:
        """With boxes, a phrase needs one box of which all its words hold. Without, it is the AND of its words."""
        boxes, negated = self.boxes, phrase.negated
        words = [word for at, word in enumerate(phrase.words) if self.is_labelled(phrase, at)]
        entries = [self.truths.entry(word, self.vocabulary) for word in words]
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
