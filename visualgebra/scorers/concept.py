"""The scorer of one name. Labels teach it where there are any, and any other word is read from its text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from torch import Tensor

from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term, Vocabulary
from visualgebra.language.expression import Concept
from visualgebra.language.fact_names import FactName
from visualgebra.scorers.deferred import DeferredLeaf
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import BestRegions, DetectedLeaf, Detector, Sum
from visualgebra.scorers.modules.instances import InstanceNetwork
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.objects import NounObjects, ObjectModule
from visualgebra.scorers.phrase.colours import AnywhereColoured, colour_detector, colours_by_text, is_colour
from visualgebra.scorers.regions.classifiers import LOCATOR_SHARE, RegionClassifiers
from visualgebra.scorers.regions.fitting import uses_regions
from visualgebra.scorers.scorer import Scorer, Stored, prefixed, under
from visualgebra.scorers.shipped import instance_weights
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.whole_image.classifiers import WholeImageClassifiers
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.relative import RelativeWords
from visualgebra.scorers.words.shipped import ShippedWords
from visualgebra.scorers.words.text_space import TextSpace
from visualgebra.scorers.words.vectors import number_directions


@dataclass(frozen=True, eq=False)
class ConceptScorer(Scorer[Concept]):
    """Scores a name by the first of these that knows it: labels on `regions`, labels on `whole` images, or its text.

    A backbone with constants for its text has `words`. One that reads text without them has `relative` words.
    """

    atom = Concept

    words: Words | None = None
    relative: RelativeWords | None = None
    whole: WholeImageClassifiers | None = None
    regions: RegionClassifiers | None = None
    colours: dict[str, Tensor] = field(default_factory=dict)  # the weights of the colour operator
    instances: dict[str, Tensor] = field(default_factory=instance_weights)  # as `instance_weights` has them

    @classmethod
    def of_words(cls, model: Model, shipped: dict[str, Tensor]) -> Self:
        """Return the scorer that knows only a backbone's words, and any `shipped` nouns."""
        if (constants := model.fingerprint.word_constants) is None:
            return cls()
        nouns = under(shipped, "nouns")
        words = ShippedWords(model.fingerprint, nouns, model.terms) if nouns else Words(model.fingerprint, constants)
        colours = under(shipped, "colours") or (colours_by_text(model.fingerprint) if constants.texts else {})
        return cls(words, colours=colours)

    @classmethod
    def fitted(cls, model: Model, data: TrainingData) -> Model:
        """Return the model with its concepts. Their fit also chooses its encoder, and adds to its report.

        Beside regions, few things read whole images, so their classifiers wait unless an adapter was asked for.
        """
        scorer = cls.of_words(model, data.settings.shipped)
        if scorer.words is None and model.fingerprint.reads_text:
            scorer = replace(scorer, relative=RelativeWords(TextSpace.of(data, model.encoder)))
        on_regions = bool(model.fingerprint.width) and uses_regions(data.index, data.labels)
        if data.labels is not None:
            scorer = replace(scorer, whole=(whole := WholeImageClassifiers.of(model, data)))
            if not on_regions or data.settings.adapter:
                fitted = whole.fitted.get()
                model = replace(model, encoder=fitted.encoder, report=model.report | fitted.report)
        if not on_regions:
            return model.plus(scorer)
        regions, report = RegionClassifiers.fit(model.plus(scorer), data)
        return model.plus(replace(scorer, regions=regions), report=model.report | report)

    def settings(self) -> dict[str, Any]:
        return {"regions": self.regions is not None} | (self.whole.settings() if self.whole else {"operators": None})

    def tensors(self) -> dict[str, Tensor]:
        parts: list[Any] = [self.words, self.relative, self.whole, self.regions]
        tensors = {name: value for part in parts if part for name, value in part.tensors().items()}
        tensors |= prefixed(self.colours, "colours")
        return tensors | (prefixed(self.instances, "instances") if self.words or self.regions else {})

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        start = cls.of_words(model, stored.tensors)
        relative = None if start.words else RelativeWords.load(model, stored)
        whole, regions = WholeImageClassifiers.load(model, stored), RegionClassifiers.load(stored)
        instances = stored.under("instances") or start.instances
        return replace(start, relative=relative, whole=whole, regions=regions, instances=instances)

    @property
    def is_pretrained(self) -> bool:
        """Whether it has the shipped nouns."""
        return isinstance(self.words, ShippedWords)

    def vocabulary(self, terms: Sequence[Term], facts: Iterable[FactName]) -> Vocabulary:
        """Return what a query may name: the labelled `terms`, the `facts`, and any other word that can be scored."""
        vectors = self.whole and self.whole.word_vectors
        return Vocabulary(
            terms,
            open_words=bool(self.words or self.relative),
            open_object=vectors.knows if vectors else None,
            regions=self.regions is not None,
            facts=facts,
        )

    def module(self, model: Model, atom: Concept) -> Leaf | None:
        term = model.learned.get(atom.key)
        if term and self.whole and atom.key in self.whole.layout.rows:
            leaf = self._on_regions(model, atom, term)
        else:
            leaf = self._by_words(model, model.words(atom.name))
        if leaf is not None and not (self.words and self.words.is_learned(model.words(atom.name))):
            leaf.uncalibrated = _unless_calibrated(atom, term)
        return leaf

    def _by_words(self, model: Model, word: str) -> Leaf | None:
        if self.words is None:
            return None
        leaf = self.words.leaf(word)
        if self.colours and is_colour(word) and not self.words.is_learned(word):
            return AnywhereColoured(leaf, colour_detector(model, word))
        return leaf

    def _on_regions(self, model: Model, atom: Concept, term: Term) -> Leaf | None:
        """Return a labelled concept's leaf on regions. Images that have none get its classifier of whole images."""
        if self.regions is None or self.whole is None:
            return None
        classes = [term]
        if term.single_valued:
            classes = [each for each in model.learned.values() if each.single_valued and each.column == term.column]
        detectors = [detector for each in classes if (detector := self.regions.detector(model, each.name))]
        if len(detectors) < len(classes):
            return None
        best, whole = model.shared("best regions", classes[0].name, lambda: BestRegions(detectors)), self.whole
        on_whole = DeferredLeaf(lambda: whole.leaf(model, atom), whole.key)
        return DetectedLeaf(best, classes.index(term), on_whole)

    def linear(self, model: Model, atom: Concept) -> LinearLeaf | None:
        term, text = model.learned.get(atom.key), model.words(atom.name)
        if self.whole and atom.key in self.whole.layout.rows:
            leaf = self.whole.leaf(model, atom)
        elif source := self.words or self.relative:
            leaf = source.linear(text, model.encoder)
            if self.words and self.words.is_learned(text):
                return leaf
        elif term is not None:  # only answers have taught it
            leaf = LinearLeaf.of(model.encoder, model.encoder.mean.new_zeros(model.encoder.width + 1))
        elif self.whole and self.whole.word_vectors:
            leaf = self.whole.new_object(model, atom.name)
        else:
            return None
        leaf.uncalibrated = _unless_calibrated(atom, term)
        return leaf

    def objects(self, model: Model, atom: Concept) -> ObjectModule | None:
        if (locator := model.locator(atom)) is None:
            return None
        leaf, word = model.leaf_before_objects(atom), model.words(atom.name)
        numbers = number_directions(model.fingerprint, word, self.instances["numbers"])
        detector = leaf.detector or locator
        if self.regions and atom.key in self.regions.locators:  # boxes know best which of the regions are such objects
            detector = Sum([detector, locator], [1 - LOCATOR_SHARE, LOCATOR_SHARE])
        by_text = self.words.plain(word) if self.words and self.words.is_learned(word) else detector
        return NounObjects(leaf, detector, by_text, self.network(model), numbers)

    def network(self, model: Model) -> InstanceNetwork:
        """Return the one network that finds and counts the objects of every noun."""
        return model.shared("instances", "", lambda: InstanceNetwork(under(self.instances, "layers")))

    def locator(self, model: Model, atom: Concept) -> Detector | None:
        learned = self.regions and self.regions.locator(model, atom)
        return learned or (self.words.detector(model.words(atom.name)) if self.words else None)


def _unless_calibrated(atom: Concept, term: Term | None) -> str | None:
    """Return a concept's text if too few labels have calibrated it."""
    return None if term and min(term.positives, term.negatives) >= MIN_EXAMPLES else atom.text
