"""What some labels say about the atoms of a model's query, where they may know only a few of its concepts."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.labels.entries import ConceptLabels
from visualgebra.labels.labels import Labels
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.labels.truth import LabelEvidence
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.attribute_words import BOX_FLAGS, FRAMING
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.facts import Comparison
from visualgebra.language.names import normalize_name


class PartialEvidence(LabelEvidence):
    """Answers atoms that are bound to a model's `vocabulary`, with NaN wherever the `labels` do not say."""

    def __init__(self, labels: Labels, vocabulary: Vocabulary) -> None:
        self.labels = labels.without_missing_keywords
        super().__init__(self.labels.truths, vocabulary)
        self._truths: dict[str, np.ndarray] = {}

    def truth(self, atom: Atom) -> np.ndarray:
        """Return 1, 0 or NaN for each labelled image."""
        if atom.key not in self._truths:
            self._truths[atom.key] = atom.truth(self)
        return self._truths[atom.key]

    def unknown(self, atom: Atom) -> np.ndarray:
        return np.full(len(self.labels), np.nan, np.float32)

    def fact(self, comparison: Comparison) -> np.ndarray:
        """A fact is looked up in the images that are searched, and never counts as a label."""
        return self.unknown(comparison)

    def concept(self, concept: Concept) -> np.ndarray:
        term = self.vocabulary.by_key.get(concept.key, Term(concept.name))
        column = normalize_name(term.column or "")
        siblings = [entry for entry in self.labels.entries if entry.value and normalize_name(entry.column) == column]
        own = self._entry(term)
        truth = self.unknown(concept) if own is None else own.truth()
        if own is None and len(siblings) > 1 and all(each.mask is siblings[0].mask for each in siblings):
            truth[siblings[0].known] = 0  # the cells of its column are filled in, and none of them names it
        if term.single_valued:  # an image that has another value of its column does not have this one
            exclusive = (self._entry(each) for each in self.vocabulary.terms if each.column == term.column)
            for other in [*filter(None, exclusive), *siblings]:
                truth[other.positives[np.isnan(truth[other.positives])]] = 0
        return truth

    def entry(self, concept: Concept) -> ConceptLabels | None:
        return self._entry(self.vocabulary.by_key.get(concept.key, Term(concept.name)))

    def is_labelled(self, attribute: Concept) -> bool:
        return not self.truths.is_other_sense(attribute)

    def phrase(self, phrase: Phrase) -> np.ndarray:
        """Where a picture has many objects, only a box shows that the words of a phrase are true of the same one."""
        *attributes, noun = phrase.concepts
        words = [self.truth(each) if self.is_labelled(each) else self.unknown(each) for each in attributes]
        words.append(self.truth(noun))
        is_boxed = all(self.of_boxes(concept) is not None for concept in phrase.concepts)
        if (is_boxed or not self.vocabulary.regions) and not any(np.isnan(truth).all() for truth in words):
            with suppress(QueryError):
                return self.labels.truth_of_bound(phrase, self.vocabulary)
        # What is nowhere in the picture is not on the object either.
        truth = self.unknown(phrase)
        if len(phrase.negated) == len(words) - 1:
            truth[np.all([words[at] == 0 for at in phrase.negated], 0) & (words[-1] == 1)] = 1
        truth[np.any([each == 0 for at, each in enumerate(words) if at not in phrase.negated], 0)] = 0
        return truth

    def _entry(self, term: Term) -> ConceptLabels | None:
        """Find the labels of a model's concept: in its own column, or under its words where those mean nothing else."""
        column, theirs = normalize_name(term.column or ""), self.labels.vocabulary
        options = self.labels.truths.matching(term, self.vocabulary)
        if term.name in FRAMING | BOX_FLAGS and term.name in self.truths.looked_up:
            return self.truths.looked_up[term.name][0]
        same = [each for each in options if normalize_name(each.column or "") == column]
        if not same and len(set(options)) == 1 and len(self.vocabulary.lookup(term.words)) <= 1:
            is_bare = None in (term.value, options[0].value) or any(map(is_tag_name, [str(options[0].column), column]))
            same = options if is_bare else []
        return self.labels.truths.entry(same[0].name, theirs) if same else None
