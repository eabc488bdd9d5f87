"""The scorer of counts, such as `count(dog) >= 2`. One operator gives any noun a distribution over its number."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from visualgebra.errors import QueryError
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import SHAPE_FEATURES, NeedsRegions, Pooled
from visualgebra.scorers.objects import (
    UNCHANGED,
    Calibration,
    boxed_nouns,
    noun_reader,
    object_detector,
    scores_and_truth,
)
from visualgebra.scorers.scorer import Scorer, Stored, prefixed, under
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.words.vectors import contrast

MOST = 5  # the distribution is over 0, 1, 2, 3, 4, and this many or more
SHARPNESS = 0.5  # of the softmax over an object's regions. A soft one takes in the less likely of several objects too


def untrained(width: int) -> dict[str, Tensor]:
    """Return the operator with nothing learned: it reads only the direction from "a dog" to "several dogs"."""
    zeros = {
        "on_object": [width],
        "on_whole": [width],
        "on_shape": [SHAPE_FEATURES],
        "by_noun": [len(NOUNS)],
        "bias": [],
    }
    weights = {name: torch.zeros(shape) for name, shape in zeros.items()}
    return weights | {"text": torch.tensor([40.0, 0.0]), "steps": -torch.arange(MOST - 1.0)}


@dataclass(frozen=True, eq=False)
class CountScorer(Scorer[Quantity]):
    """The number operator. It gives one score, and each of its `steps` turns that into "so many or more, given one".

    `calibration` is what a user's boxes have done to it.
    """

    atom = Quantity
    is_conditional = True

    weights: dict[str, Tensor]
    is_trained: bool
    calibration: Calibration = UNCHANGED

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        weights = under(data.settings.shipped, "counts")
        scorer, examples = cls(weights or untrained(model.fingerprint.width), bool(weights)), {}
        for noun, labels, rows in boxed_nouns(model, data):
            if scorer._pooled(model, noun) is not None:
                counts = (Quantity(noun, ">=", number) for number in (2, 3))
                found = [scores_and_truth(model, data, scorer._at_least(model, q), q, labels, rows) for q in counts]
                examples[noun.key] = (
                    np.concatenate([logits for logits, _ in found]),
                    np.concatenate([t for _, t in found]),
                )
        return replace(scorer, calibration=Calibration.fit(examples))

    def settings(self) -> dict[str, Any]:
        return {"counts": self.calibration}

    def tensors(self) -> dict[str, Tensor]:
        return prefixed(self.weights, "counts") if self.is_trained else {}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        weights, calibration = stored.under("counts"), Calibration(*stored.manifest.get("counts", UNCHANGED))
        return cls(weights or untrained(model.fingerprint.width), bool(weights), calibration)

    def module(self, model: Model, count: Quantity) -> Leaf:
        if count.number > MOST:
            raise QueryError(
                f"a number above {MOST - 1} cannot be told from a larger one, and the query needs to know whether "
                f"{count}: ask for count({count.subject}) >= {MOST}"
            )
        leaf = self._at_least(model, count)
        if count.subject.parts or not (self.is_trained or count.subject.key in self.calibration.offsets):
            leaf.uncalibrated = f"count({count.subject})"
        return leaf

    def _at_least(self, model: Model, count: Quantity) -> Leaf:
        if (pooled := self._pooled(model, count.subject)) is None:
            raise QueryError(
                f"count({count.subject}) needs regions, and a backbone that can find it in them: use siglip2"
            )
        step = float(self.weights["steps"][count.number - 2])
        return NeedsRegions(self.calibration.applied(pooled, count.subject.key, step), f"count({count.subject})")

    def _pooled(self, model: Model, subject: Atom) -> Pooled | None:
        def make() -> Pooled | None:
            if (target := object_detector(model, subject)) is None:
                return None
            words = [model.words(concept.name) for concept in subject.concepts]
            direction = torch.zeros(model.fingerprint.width)
            if model.fingerprint.word_constants is not None:
                direction = contrast(model.fingerprint, "number", words[-1])
            return noun_reader(self.weights, target, SHARPNESS, direction, " ".join(words))

        return model.shared("number", subject.key, make)
