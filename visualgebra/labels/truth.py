"""The three-valued truth of a concept, a phrase or a query, according to some labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import ConceptLabels, reduce_known
from visualgebra.labels.facts import Fact, truth_of_fact
from visualgebra.labels.labelled_scene import bounds
from visualgebra.labels.scene import SIZES, is_within
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.attribute_words import BOX_FLAGS, FRAMING
from visualgebra.language.conditions import Conditioned
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Thing
from visualgebra.language.facts import Comparison
from visualgebra.language.names import name_key
from visualgebra.language.relations import Placement
from visualgebra.language.semantics import interpret

_TRUTHS = np.array([0, np.nan, 1], np.float32)  # by level
_LOOKED_UP = "\0looked up"  # the column of sizes and flags. No label file has one of this name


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
    def looked_up(self) -> dict[str, tuple[ConceptLabels, ConceptLabels]]:
        """For `close-up`, `distant` and each flag that no label names: the images' entry, and the boxes'."""
        if not (boxes := self.boxes):
            return {}
        sizes = {word: np.where(boxes.measured, is_within(boxes.areas, size), np.nan) for word, size in SIZES.items()}
        truths = {**sizes, **boxes.flags}
        return {word: _looked_up(word, truths[word], boxes) for word in truths if not self.vocabulary.find(word)}

    def is_class(self, entry: ConceptLabels) -> bool:
        """Return whether a concept is one of the boxes' classes."""
        return entry.key in self._classes

    @cached_property
    def _classes(self) -> dict[tuple[str, str], ConceptLabels]:
        own = set(map(id, self.boxes.categories if self.boxes else ()))
        return {entry.key: entry for entry in self.entries if id(self._counterparts.get(entry.key)) in own}

    @cached_property
    def is_fully_boxed(self) -> np.ndarray:
        """For each image, whether every object of every class has a box."""
        boxed = self.boxes.boxed.copy() if self.boxes else np.zeros(len(self.ids), bool)
        return reduce_known(np.logical_and, list(self._classes.values()), boxed)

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
        if word in FRAMING | BOX_FLAGS and word in self.looked_up:
            return self.looked_up[word][0]
        siblings = [entry for entry in self.entries if entry.column == term.column and entry.value is not None]
        if not siblings:
            raise QueryError(f"the labels say nothing of {word!r}")
        known = reduce_known(np.logical_and, siblings, np.ones(len(self.ids), bool))
        return ConceptLabels(siblings[0].column, term.words, np.empty(0, np.int64), known)

    @cached_property
    def _counterparts(self) -> dict[tuple[str, str], ConceptLabels]:
        found = self.boxes.counterparts(self.entries) if self.boxes else {}
        return found | {of_images.key: of_boxes for of_images, of_boxes in self.looked_up.values()}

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

    def is_other_sense(self, attribute: Concept) -> bool:
        """Return whether an attribute is a colour, while the label of its name is a thing, as `orange` can be."""
        return attribute.key in self.vocabulary.homonyms and self.vocabulary.is_label(attribute.name)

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


class LabelEvidence:
    """Answers the atoms of a query that is bound to `vocabulary`, and refuses one that the labels do not speak of."""

    def __init__(self, truths: Truths, vocabulary: Vocabulary) -> None:
        self.truths, self.vocabulary, self.ids = truths, vocabulary, truths.ids
        nothing, nowhere = np.empty(0, np.int32), np.zeros(len(self.ids), bool)
        self.boxes = truths.boxes or Boxes(nothing, np.empty((0, 4)), nothing, [], nothing, nowhere)

    def entry(self, concept: Concept) -> ConceptLabels | None:
        """Return the labels of a concept."""
        return self.truths.entry(concept.name, self.vocabulary)

    def is_labelled(self, attribute: Concept) -> bool:
        """Return whether the label that is named like an attribute, if there is one, means the same as it."""
        if self.truths.is_other_sense(attribute):
            raise QueryError(f"the labels say nothing of the colour {attribute.name!r}")
        return True

    def concept(self, concept: Concept) -> np.ndarray:
        return self.truths.entry(concept.name, self.vocabulary).truth()

    def of_boxes(self, concept: Concept) -> np.ndarray | None:
        """Return 1, 0 or NaN for each box, or None if no box speaks of the concept."""
        entry = self.entry(concept)
        return None if entry is None else self.truths.of_boxes(entry)

    def in_boxes(self, word: Concept, *, is_attribute: bool) -> np.ndarray:
        """A word that is labelled on whole images is false of each box where it is false of the image."""
        if is_attribute and not self.is_labelled(word):
            return np.full(len(self.boxes), np.nan, np.float32)
        truth = self.of_boxes(word)
        return self.needing([word])[self.boxes.rows] if truth is None else truth

    def may_lack_box(self, word: Concept | None, *, is_attribute: bool) -> np.ndarray:
        boxes, entry = self.boxes, None if word is None else self.entry(word)
        if word is not None and is_attribute and not self.is_labelled(word):
            return np.ones(len(self.ids), bool)
        crowds = boxes.crowd > 0
        if word is not None and entry is not None and self.truths.is_class(entry):
            complete, crowds = boxes.complete(entry.key[1]) & entry.known, crowds & (self.of_boxes(word) != 0)
        elif word is None or self.of_boxes(word) is not None:
            complete = self.truths.is_fully_boxed.copy()
        else:
            complete = np.zeros(len(self.ids), bool)
        complete[boxes.rows[crowds]] = False
        return ~complete if word is None else ~complete & (self.concept(word) != 0)

    def phrase(self, phrase: Phrase) -> np.ndarray:
        """With boxes, a phrase needs one box of which all its words hold. Without, it is the AND of its words."""
        *attributes, noun = phrase.concepts
        literals = [(each, at in phrase.negated) for at, each in enumerate(attributes) if self.is_labelled(each)]
        is_boxed = self.of_boxes(noun) is not None
        boxed = [(each, lacks) for each, lacks in literals if is_boxed and self.of_boxes(each) is not None]
        levels = [_level(self.concept(each), lacks) for each, lacks in literals if (each, lacks) not in boxed]
        if boxed:
            negated = [at for at, (_, lacks) in enumerate(boxed) if lacks]
            levels.append(_level(self._some(Phrase(*(each.name for each, _ in boxed), noun.name, negated=negated))))
        return _TRUTHS[reduce(np.minimum, levels, _level(self.concept(noun)))]

    def conditioned(self, thing: Conditioned) -> np.ndarray:
        return self._some(thing)

    def _some(self, thing: Thing) -> np.ndarray:
        least, most = bounds(self, thing, lambda scene: scene.count(thing))
        return _decided(least > 0, most == 0)

    def numbering(self, thing: Thing, fewest: int, most: float) -> np.ndarray:
        shown, (low, high) = thing.truth(self), bounds(self, thing, lambda scene: scene.count(thing))
        low = np.where(shown == 0, 0, np.maximum(low, shown == 1))
        high = np.where(shown == 0, 0, np.maximum(high, low))
        return _decided((fewest <= low) & (high <= most), (high < fewest) | (low > most))

    def placement(self, placement: Placement) -> np.ndarray:
        least, most = bounds(self, placement, lambda scene: scene.placed(placement))
        return _decided(least > 0, (most == 0) | (self.needing(placement.parts) == 0))

    def any_of(self, atoms: Sequence[Atom]) -> np.ndarray:
        return _TRUTHS[reduce(np.maximum, (_level(atom.truth(self)) for atom in atoms))]

    def needing(self, atoms: Sequence[Atom]) -> np.ndarray:
        truth = np.full(len(self.ids), np.nan, np.float32)
        for atom in atoms:
            truth[atom.truth(self) == 0] = 0
        return truth

    def fact(self, comparison: Comparison) -> np.ndarray:
        self.vocabulary.facts.require(comparison)
        return truth_of_fact(comparison, self.truths.fact_columns, self.truths.ids)

    def unknown(self, atom: Atom) -> np.ndarray:
        raise QueryError(f"the labels say nothing of {atom}")


def _looked_up(word: str, truth: np.ndarray, boxes: Boxes) -> tuple[ConceptLabels, ConceptLabels]:
    """Return a word's labels for the images and for the `boxes`, from its `truth` for each box."""
    images, known = np.unique(boxes.rows[truth == 1]), boxes.boxed.copy()
    known[boxes.rows[np.isnan(truth) | (boxes.crowd > 0)]] = False
    known[images] = True
    of_boxes = ConceptLabels(_LOOKED_UP, word, np.flatnonzero(truth == 1), ~np.isnan(truth))
    return ConceptLabels(_LOOKED_UP, word, images, known), of_boxes


def _decided(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    return np.where(false, 0, np.where(true, 1, np.nan)).astype(np.float32)


def _level(truth: np.ndarray, negated: bool = False) -> np.ndarray:
    """Return 0, 1 or 2 for false, unknown or true."""
    level = np.nan_to_num(2 * truth, nan=1).astype(np.int8)
    return 2 - level if negated else level
