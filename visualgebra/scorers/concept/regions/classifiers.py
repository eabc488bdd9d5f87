"""The leaves of labelled concepts and phrases that are learned on regions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.index import Index
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.language.expression import Atom, Concept, Phrase
from visualgebra.language.names import name_key
from visualgebra.scorers.concept.regions import fitting as teaching
from visualgebra.scorers.concept.regions.locators import fit_locators
from visualgebra.scorers.concept.words.by_text import Words
from visualgebra.scorers.lesson import Lesson, with_sample
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import (
    BestRegions,
    DetectedLeaf,
    Detector,
    LearnedDetector,
    chained,
    region_weights,
)
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.phrase.modules import PhraseDetector
from visualgebra.scorers.phrase.on_regions import phrase_leaf, phrase_of
from visualgebra.scorers.scorer import FitJob, Kind, Stored
from visualgebra.scorers.solvers.chance import at_chance
from visualgebra.scorers.solvers.corrections import Solver, fit_to_answers, fit_to_labels, refine_by_labels

LOCATOR_SHARE = 0.5  # of a concept's starting point, where boxes have taught a locator; the rest is its word
_CONCEPTS = 96  # that are taught at a time
_BY_CONCEPT = ("corrections", "locators", "answered")


@dataclass(frozen=True, eq=False)
class OnRegions(Kind):
    """What labels taught about regions, by concept key. Each vector is that of a `LearnedDetector`."""

    update_forgets = True

    moments: Tensor  # as `teaching.moments_of` gives them
    phrases: Tensor = field(default_factory=lambda: torch.tensor([1.0, 0.0]))  # the slope and offset of their logits
    corrections: dict[str, Tensor] = field(default_factory=dict)  # to each word, from labels of whole images
    locators: dict[str, Tensor] = field(default_factory=dict)  # from boxes: whether a region lies on such an object
    answered: dict[str, Tensor] = field(default_factory=dict)  # the `corrections` with what answers added to them

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        if not model.fingerprint.width or not teaching.uses_regions(job.index, job.labels):
            return model
        kind = cls(teaching.moments_of(job.index))
        if job.labels is None:
            return model.plus(kind)
        labels, rows, vocabulary = job.labels.take(job.training), job.rows[job.training], model.plus(kind).vocabulary
        if labels.boxes:
            locators, phrases = fit_locators(model.plus(kind), kind.moments, job.index, labels, rows)
            kind = replace(kind, locators=locators, phrases=kind.phrases if phrases is None else phrases)

        def lesson(terms: Sequence[Term]) -> Lesson:
            return Lesson(job.index, labels, rows, vocabulary, terms)

        terms = list(model.learned.values())
        for start in range(0, len(terms), _CONCEPTS):
            kind = kind.updated(model, model, lesson(terms[start : start + _CONCEPTS]))
        if doubted := [model.learned[name_key(name)] for name in model.report.get("chance", ())]:
            return model.plus(kind, report=model.report | {"chance": _still_at_chance(model, lesson(doubted))})
        return model.plus(kind)

    def updated(self, before: Model, after: Model, lesson: Lesson) -> Self:
        """Learn each concept from its label files, unless it knows them already, and then from its answers.

        Both steps start afresh, so the order of the answers does not matter.
        """
        index = lesson.index
        if index.regions is None or not lesson.terms:
            return self
        corrections, answered = dict(self.corrections), dict(self.answered)
        if terms := [term for term in lesson.terms if not lesson.adds_answers_only(term)]:
            truths = np.stack([lesson.parts(term)[0] for term in terms])
            known, starts = ~np.isnan(truths).all(0), {term: self._start(after, term) for term in terms}
            solvers: dict[Term, Solver] = {
                term: refine_by_labels if _is_shipped(after, term) else fit_to_labels for term in terms
            }
            self._learn(corrections, after, starts, index, lesson.rows[known], truths[:, known], solvers)
        truths = np.stack([lesson.parts(term)[1] for term in lesson.terms])
        starts = {term: corrections.get(name_key(term.name), self._start(after, term)) for term in lesson.terms}
        calibrated = {term for term in starts if name_key(term.name) in corrections or _is_shipped(after, term)}
        solvers = {term: partial(fit_to_answers, is_calibrated=term in calibrated) for term in starts}
        self._learn(answered, after, starts, index, *with_sample(index, lesson.rows, truths), solvers)
        return replace(self, corrections=corrections, answered=answered)

    def _learn(
        self,
        vectors: dict[str, Tensor],
        model: Model,
        starts: dict[Term, Tensor | None],
        index: Index,
        rows: np.ndarray,
        truths: np.ndarray,
        solvers: dict[Term, Solver],
    ) -> None:
        """Set the `vectors` of some concepts to their `starts`, corrected by their `truths`. Drop those with none."""
        wanted = {term: truth for term, truth in zip(starts, truths, strict=True) if not np.isnan(truth).all()}
        for term in starts:
            vectors.pop(name_key(term.name), None)
        detectors = {term: found for term in wanted if (found := _detector(model, term.name, starts[term]))}
        strongest = teaching.best_regions(list(detectors.values()), index, rows, model.device)
        for term, beliefs, places in zip(detectors, *strongest, strict=True):
            pools = teaching.pools_at(places, index)
            learned = teaching.correction(self.moments, index, rows, beliefs, pools, wanted[term], solvers[term])
            vectors[name_key(term.name)] = chained(starts[term], learned)
        for term, truth in wanted.items():
            if term not in detectors and (truth > 0.5).any() and (truth < 0.5).any():
                vectors[name_key(term.name)] = teaching.from_nothing(self.moments, index, rows, truth, model.device)

    def settings(self) -> dict[str, Any]:
        return {"regions": True}

    def tensors(self) -> dict[str, Tensor]:
        tensors = {"regions.moments": self.moments, "regions.phrases": self.phrases}
        for name in _BY_CONCEPT:
            tensors |= {f"regions.{name}.{key}": value for key, value in getattr(self, name).items()}
        return tensors

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self | None:
        if not (held := stored.under("regions")):
            return None
        return cls(held["moments"], held["phrases"], *(stored.under(f"regions.{name}") for name in _BY_CONCEPT))

    def binding(self) -> dict[str, Any]:
        return {"regions": True}

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        if (phrase := phrase_of(variable)) is not None:
            is_boxed = all(concept.key in self.locators for concept in phrase.concepts)
            return phrase_leaf(model, phrase, self.phrases.tolist() if is_boxed else None)
        if (term := model.learned.get(variable.key)) is None:
            return None
        rivals = [term]
        if term.single_valued:
            rivals = [each for each in model.learned.values() if each.single_valued and each.column == term.column]
        detectors = [detector for each in rivals if (detector := self._corrected(model, each.name))]
        if len(detectors) < len(rivals):
            return None
        best = model.shared("best regions", rivals[0].name, lambda: BestRegions(detectors))
        leaf = DetectedLeaf(best, rivals.index(term), on_whole := model.linear_leaf(variable))
        leaf.uncalibrated = None if _is_shipped(model, term) else on_whole.uncalibrated
        return leaf

    def locator(self, model: Model, atom: Atom) -> Detector | None:
        if not isinstance(atom, Phrase):
            if atom.key in self.locators:
                return LearnedDetector(self.locators[atom.key])
            return self._corrected(model, atom.name) if atom.key in self._learned else None
        target, names = model.locator(atom.object), atom.concepts[:-1]
        attributes = [found for name in names if (found := self._attribute(model, name, atom.object))]
        if target is None or len(attributes) < len(names):
            return None
        return PhraseDetector(target, attributes, [1 if has else -1 for _, has in atom.attributes])

    def _attribute(self, model: Model, attribute: Concept, target: Concept) -> Detector | None:
        """Return the detector of an attribute on an object: by boxes, else by enough labels, else by the words."""
        words, term = model.kind(Words), model.learned.get(attribute.key)
        is_taught = term and attribute.key in self._learned and min(term.positives, term.negatives) >= MIN_EXAMPLES
        if words is None or attribute.key in self.locators or is_taught:
            return model.locator(attribute)
        return words.attribute(model.words(attribute.name), model.words(target.name))

    @cached_property
    def _learned(self) -> dict[str, Tensor]:
        return self.corrections | self.answered

    def _corrected(self, model: Model, name: str) -> Detector | None:
        key = name_key(name)
        return model.shared("corrected", key, lambda: _detector(model, name, self._learned.get(key)))

    def _start(self, model: Model, term: Term) -> Tensor | None:
        """Return what boxes add to a word before labels correct it. An attribute's locator has seen objects only."""
        if term.role == "attribute" or (locator := self.locators.get(name_key(term.name))) is None:
            return None
        if model.kind(Words) is None:
            return locator
        word_alone = region_weights(torch.zeros(model.fingerprint.width), 0.0, share=1.0)
        return None if _is_shipped(model, term) else word_alone.lerp(locator, LOCATOR_SHARE)


def _is_shipped(model: Model, term: Term) -> bool:
    return (words := model.kind(Words)) is not None and words.is_learned(term.words)


def _detector(model: Model, name: str, learned: Tensor | None) -> Detector | None:
    """Return a concept's word with what was `learned` added to it. Either may be missing."""
    words = model.kind(Words)
    word = words.detector(model.words(name)) if words else None
    detector = word if learned is None else LearnedDetector(learned, word)
    return detector and detector.to(model.device)


def _still_at_chance(model: Model, lesson: Lesson) -> list[str]:
    """Return which of the concepts that whole images did not show are not shown by their words in a region either."""
    if (words := model.kind(Words)) is None:
        return [term.name for term in lesson.terms]
    detectors = [words.detector(term.words).to(model.device) for term in lesson.terms]
    logits = teaching.best_regions(detectors, lesson.index, lesson.rows, model.device)[0]
    truths = torch.from_numpy(np.column_stack([lesson.targets(term) for term in lesson.terms]))
    return [lesson.terms[at].name for at in at_chance(logits.T, truths, len(detectors))]
