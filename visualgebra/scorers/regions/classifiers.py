"""Labelled concepts on regions: a classifier of each region, which corrects the concept's word."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.index import Index
from visualgebra.labels.vocabulary import Term
from visualgebra.language.expression import Concept
from visualgebra.language.names import name_key
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector, LearnedDetector, chained, region_weights
from visualgebra.scorers.regions import fitting
from visualgebra.scorers.regions.locators import fit_locators
from visualgebra.scorers.scorer import Stored, prefixed
from visualgebra.scorers.solvers.chance import at_chance, at_chance_on_folds
from visualgebra.scorers.solvers.corrections import Solver, fit_to_labels, refine_by_labels
from visualgebra.scorers.training_data import Targets, TrainingData

LOCATOR_SHARE = 0.5  # of a concept's starting point, where boxes have taught a locator; the rest is its word
_CONCEPTS = 96  # that are fitted at a time


@dataclass(frozen=True, eq=False)
class RegionClassifiers:
    """What label files taught about regions, by concept key. Each vector is that of a `LearnedDetector`."""

    moments: Tensor  # as `fitting.moments_of` gives them
    calibration: Tensor = field(default_factory=lambda: torch.tensor([1.0, 0.0]))  # of boxed attributes: slope, offset
    vectors: dict[str, Tensor] = field(default_factory=dict)  # added to each word, from labels of whole images
    locators: dict[str, Tensor] = field(default_factory=dict)  # from boxes: whether a region lies on such an object

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> tuple[Self, dict[str, Any]]:
        """Return the classifiers, and what to add to the model's report."""
        index, fitted = data.index, cls(fitting.moments_of(data.index, data.typical))
        rows, labels = data.not_held_out
        if labels is None:
            return fitted, {}
        terms, is_rough = list(model.learned.values()), data.settings.is_rough
        if labels.boxes and not (is_rough and not any(_starts_from_boxes(model, term) for term in terms)):
            locators, found = fit_locators(model, fitted.moments, index, labels, rows)
            fitted = replace(fitted, locators=locators, calibration=fitted.calibration if found is None else found)
        vectors, chance, refine = dict[str, Tensor](), list[str](), partial(refine_by_labels, is_rough=is_rough)
        for start in range(0, len(terms), _CONCEPTS):
            targets = {each: Targets.of(labels, each.name, model.vocabulary) for each in terms[start:][:_CONCEPTS]}
            truths = {term: each.labels for term, each in targets.items() if not np.isnan(each.labels).all()}
            if truths:
                known = ~np.isnan(list(truths.values())).all(0)
                truths = {term: truth[known] for term, truth in truths.items()}
                vectors |= fitted._learn(model, index, rows[known], truths, refine)
                chance += () if is_rough else _at_chance(model, index, rows[known], truths)
        return replace(fitted, vectors=vectors), {"images": len(data.rows), "chance": chance}

    def _learn(
        self, model: Model, index: Index, rows: np.ndarray, truths: dict[Term, np.ndarray], refine: Solver
    ) -> dict[str, Tensor]:
        """Return the vector of each concept: what boxes give it to start from, corrected by its truth at some rows."""
        starts, vectors = {term: self._start(model, term) for term in truths}, {}
        detectors = {term: found for term in truths if (found := _detector(model, term.name, starts[term]))}
        strongest = fitting.best_regions(list(detectors.values()), index, rows, model.device)
        for term, beliefs, places in zip(detectors, *strongest, strict=True):
            pools, solve = fitting.pools_at(places, index), refine if _is_shipped(model, term) else fit_to_labels
            learned = fitting.correction(self.moments, index, rows, beliefs, pools, truths[term], solve)
            vectors[name_key(term.name)] = chained(starts[term], learned)
        for term, truth in truths.items():
            if term not in detectors and (truth > 0.5).any() and (truth < 0.5).any():
                vectors[name_key(term.name)] = fitting.from_nothing(self.moments, index, rows, truth, model.device)
        return vectors

    def _start(self, model: Model, term: Term) -> Tensor | None:
        """Return what boxes add to a word before labels correct it."""
        if not _starts_from_boxes(model, term) or (locator := self.locators.get(name_key(term.name))) is None:
            return None
        if model.concepts.words is None:
            return locator
        word_alone = region_weights(torch.zeros(model.fingerprint.width), 0.0, share=1.0)
        return word_alone.lerp(locator, LOCATOR_SHARE)

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights."""
        by_concept = prefixed(self.vectors, "corrections") | prefixed(self.locators, "locators")
        return prefixed({"moments": self.moments, "calibration": self.calibration, **by_concept}, "regions")

    @classmethod
    def load(cls, stored: Stored) -> Self | None:
        """Return the classifiers as they were saved, or None if the model reads no regions."""
        if not (held := stored.under("regions")):
            return None
        return cls(
            held["moments"], held["calibration"], stored.under("regions.corrections"), stored.under("regions.locators")
        )

    def detector(self, model: Model, name: str) -> Detector | None:
        """Return a concept's word with what labels added to it. Either may be missing."""
        key = name_key(name)
        return model.shared("labelled detector", key, lambda: _detector(model, name, self.vectors.get(key)))

    def locator(self, model: Model, concept: Concept) -> Detector | None:
        """Return the detector that boxes, or else other labels, have taught for a concept."""
        if concept.key in self.locators:
            return LearnedDetector(self.locators[concept.key])
        return self.detector(model, concept.name) if concept.key in self.vectors else None


def _is_shipped(model: Model, term: Term) -> bool:
    return (words := model.concepts.words) is not None and words.is_learned(model.words(term.name))


def _starts_from_boxes(model: Model, term: Term) -> bool:
    """Return whether a concept's locator is part of its probability. An attribute's has seen objects only."""
    return term.role != "attribute" and not _is_shipped(model, term)


def _detector(model: Model, name: str, learned: Tensor | None) -> Detector | None:
    words = model.concepts.words
    word = words.detector(model.words(name)) if words else None
    detector = word if learned is None else LearnedDetector(learned, word)
    return detector and detector.to(model.device)


def _at_chance(model: Model, index: Index, rows: np.ndarray, truths: dict[Term, np.ndarray]) -> Sequence[str]:
    """Return the concepts that neither their words nor a classifier of held-out images tell better than chance."""
    terms, targets = list(truths), torch.from_numpy(np.column_stack(list(truths.values())))
    doubted = list(range(len(terms)))
    if (words := model.concepts.words) is not None:
        detectors = [words.detector(model.words(term.name)).to(model.device) for term in terms]
        doubted = at_chance(fitting.best_regions(detectors, index, rows, model.device)[0].T, targets, len(terms))
    if not doubted:
        return []
    features = model.encoder.features(index.embeddings[rows]).cpu()
    return [terms[doubted[at]].name for at in at_chance_on_folds(features, targets[:, doubted])]
