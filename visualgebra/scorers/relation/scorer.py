"""The scorer of relations, such as `cup left of laptop`. A relation is one module, which applies to any two nouns."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np
import torch
from torch import Tensor

from visualgebra.errors import QueryError
from visualgebra.language.relations import Placement
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import NeedsRegions
from visualgebra.scorers.objects import boxed_nouns, object_detector
from visualgebra.scorers.relation.module import RelationModule, relation_logits
from visualgebra.scorers.scorer import Scorer, Stored, prefixed, under
from visualgebra.scorers.solvers.optimise import minimise
from visualgebra.scorers.training_data import TrainingData

SIDES = ("left of", "above")  # the relations that boxes settle
# With nothing learned: the weights of the step's features, as `step_features` orders them, and a bias.
UNTRAINED = {
    "left of": (2.0, 0, 0, 0, 0, 0, 0, -0.5),
    "above": (0, 2.0, 0, 0, 0, 0, 0, -0.5),
    "on": (0, 0, 0, 0, 0, 2.0, 1.5, -1.5),
    "under": (0, 0, 0, 0, 0, 2.0, -1.5, -1.5),
    "next to": (0, 0, 0, -2.0, 0, 2.0, 0, -0.5),
}
_NOUNS = 12  # the commonest, whose pairs refine the sides
_RIDGE = 10.0


@dataclass(frozen=True, eq=False)
class RelationScorer(Scorer[Placement]):
    """The `weights` of each relation that has learned any: those shipped, with the sides refined on a user's boxes."""

    atom = Placement
    is_conditional = True

    weights: dict[str, Tensor]

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        shipped = cls(under(data.settings.shipped, "relations"))
        examples = _pairs_in_boxes(model, data)
        refined = {side: refine(shipped._weights(side), a, b, truth) for side, (a, b, truth) in examples.items()}
        return cls(shipped.weights | refined)

    def tensors(self) -> dict[str, Tensor]:
        return prefixed(self.weights, "relations")

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls(stored.under("relations"))

    def module(self, model: Model, placement: Placement) -> Leaf:
        first, second = (object_detector(model, side) for side in placement.parts)
        if first is None or second is None:
            raise QueryError(f"{placement} needs regions, and a backbone that can find both sides in them: use siglip2")
        module = RelationModule(first, second, self._weights(placement.relation))
        leaf = NeedsRegions(module, placement.text)
        if placement.relation not in SIDES or placement.relation not in self.weights:
            leaf.uncalibrated = placement.relation
        return leaf

    def _weights(self, relation: str) -> Tensor:
        return self.weights.get(relation, torch.tensor(UNTRAINED[relation]))


def refine(start: Tensor, first: Tensor, second: Tensor, truth: Tensor, ridge: float = _RIDGE) -> Tensor:
    """Return a relation's weights, fitted to the `truth` for pairs of maps and drawn towards their `start`."""
    weights = start.clone().requires_grad_()

    def loss() -> Tensor:
        logits = relation_logits(first, second, weights)
        errors = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
        return errors + ridge / 2 * (weights - start).square().sum()

    minimise(loss, [weights], iterations=25)
    return weights.detach()


def _pairs_in_boxes(model: Model, data: TrainingData) -> dict[str, list[Tensor]]:
    """Return for each side the maps of pairs of boxed nouns in one image, and whether the first is on that side."""
    found: dict[str, list[tuple[Tensor, ...]]] = {side: [] for side in SIDES}
    nouns = sorted(boxed_nouns(model, data), key=lambda each: -len(each[2]))[:_NOUNS]
    for (noun, labels, rows), (other, _, _) in permutations(nouns, 2):
        detectors = [detector for each in (noun, other) if (detector := object_detector(model, each))]
        truths = np.stack([labels.truth_of_bound(Placement(side, noun, other), model.vocabulary) for side in SIDES])
        both = (labels.truth_of_bound(other, model.vocabulary) == 1) & ~np.isnan(truths).any(0)
        if len(detectors) == 2 and both.any():
            first, second = Images.of(data.index, rows[both], model.device).run(detectors)
            for side, truth in zip(SIDES, truths[:, both], strict=True):
                found[side].append((first.cpu(), second.cpu(), torch.from_numpy(truth)))
    return {side: list(map(torch.cat, zip(*parts, strict=True))) for side, parts in found.items() if parts}
