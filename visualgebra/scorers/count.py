"""The scorer of counts, such as `count(dog) >= 2`. Each thing has one distribution over its number."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from visualgebra.errors import QueryError
from visualgebra.index.arrays import spread_rows
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.conditions import without_true
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Concept
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.instances import MOST, TINY, InstanceNetwork
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import ObjectModule, require_regions
from visualgebra.scorers.modules.part import Part
from visualgebra.scorers.scorer import Scorer, Stored
from visualgebra.scorers.solvers.newton import fit_logistic
from visualgebra.scorers.training_data import TrainingData

_NEW_NOUNS = 30  # of those that are not shipped, only the commonest are calibrated
_IMAGES = 300  # for each noun
_SLOPE_SPREAD, _SHARED_SPREAD, _OWN_SPREAD = 0.15, 0.3, 0.5  # how far boxes may move the calibration


class CountLogits(Part):
    """Gives the logits of two or more of a `thing`, three or more, and so on, given one: images × (`MOST` - 1)."""

    def __init__(self, thing: ObjectModule, network: InstanceNetwork) -> None:
        super().__init__()
        self.thing, self.network = thing, network

    def forward(self, images: Images) -> Tensor:
        found = self.thing.of(images)
        chances = self.network.count(found.objects, found.missed, found.numbers).exp() + TINY
        return chances.flip(1).cumsum(1).flip(1)[:, 1:].log() - chances.cumsum(1)[:, :-1].log()


class AtLeast(Leaf):
    """Gives the logit of a `number` or more, given one, with the `slope` and `offset` of a calibration."""

    def __init__(self, counts: CountLogits, number: int, slope: float, offset: float, text: str) -> None:
        super().__init__()
        self.counts, self.number, self.slope, self.offset, self._text = counts, number, slope, offset, text

    def forward(self, images: Images) -> Tensor:
        require_regions(images, self._text)
        return self.slope * images.result(self.counts)[:, self.number - 2] + self.offset


class Calibration(NamedTuple):
    """What a user's boxes have done to the logits of counts: a `slope`, an `offset`, and further `offsets` by noun."""

    slope: float
    offset: float
    offsets: dict[str, float]

    @classmethod
    def fit(cls, examples: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Calibration:
        """Return the calibration that fits some logits to their truth, which `examples` holds by noun."""
        if not examples:
            return cls(1.0, 0.0, {})
        logits, truth = (np.concatenate(each).astype(np.float64) for each in zip(*examples.values(), strict=True))
        owners = np.repeat(np.eye(len(examples)), [len(pair[0]) for pair in examples.values()], 1)
        inputs, prior = np.vstack([np.ones_like(logits), logits, owners]), np.r_[0.0, 1.0, np.zeros(len(examples))]
        ridge = np.r_[_SHARED_SPREAD, _SLOPE_SPREAD, np.full(len(examples), _OWN_SPREAD)] ** -2.0
        offset, slope, *own = map(float, fit_logistic(inputs, truth, prior, ridge, prior))
        return cls(slope, offset, dict(zip(examples, own, strict=True)))


@dataclass(frozen=True, eq=False)
class CountScorer(Scorer[Quantity]):
    """Counts a thing's objects, with those that were missed. `calibration` is what a user's boxes have taught."""

    atom = Quantity
    is_conditional = True

    calibration: Calibration

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        examples, network = {}, model.concepts.network(model)
        for noun, labels, rows in _boxed_nouns(model, data):
            truth = np.stack([labels.truth_of_bound(Quantity(noun, ">=", n), model.vocabulary) for n in (2, 3)], 1)
            known = ~np.isnan(truth)
            # Truth that is all on one side says only which images were labelled.
            if (truth[:, 0] == 0).any() and (truth[:, 0] == 1).any() and (thing := model.objects(noun)) is not None:
                with torch.no_grad():
                    (logits,) = Images.of(data.index, rows, model.device).run([CountLogits(thing, network)])
                examples[noun.key] = logits[:, :2].cpu().numpy()[known].clip(-10, 10), truth[known]
        return cls(Calibration.fit(examples))

    def settings(self) -> dict[str, Any]:
        return {"counts": self.calibration}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls(Calibration(*stored.manifest.get("counts", Calibration.fit({}))))

    def module(self, model: Model, count: Quantity) -> Leaf:
        subject, text = count.subject, f"count({without_true(count.subject.text)})"
        if count.number > MOST:
            raise QueryError(
                f"a number above {MOST - 1} cannot be told from a larger one, and the query needs to know whether "
                f"{count}. Count boxes with --detections (in Python, give them to compile), or else: "
                f"ask for {text} >= {MOST}"
            )
        if (thing := model.objects(subject)) is None:
            raise QueryError(f"{text} needs regions, and a backbone that can find it in them: use siglip2")
        slope, offset, offsets = self.calibration
        network = model.concepts.network(model)
        counts = model.shared("counts", subject.key, lambda: CountLogits(thing, network))
        leaf = AtLeast(counts, count.number, slope, offset + offsets.get(subject.key, 0.0), text)
        if not isinstance(subject, Concept) or not (model.concepts.is_pretrained or subject.key in offsets):
            leaf.uncalibrated = text
        return leaf


def _boxed_nouns(model: Model, data: TrainingData) -> Iterator[tuple[Concept, Labels, np.ndarray]]:
    """Yield the nouns that a fit's boxes show, each with the labels and the index rows of some images that show it."""
    if data.labels is None or not data.labels.boxes or data.index.regions is None:
        return
    rows, labels = data.not_held_out
    assert labels is not None
    terms = sorted(model.learned.values(), key=lambda term: -term.positives)
    terms = [term for term in terms if term.role != "attribute" and term.positives >= MIN_EXAMPLES]
    shipped = [term for term in terms if concept_key(term.words) in NOUNS]
    for term in shipped + [term for term in terms if term not in shipped][:_NEW_NOUNS]:
        shown = np.flatnonzero(labels.truth_of_bound(Concept(term.name), model.vocabulary) == 1)
        if len(shown) and (labels.box_truth(term.name, model.vocabulary) == 1).any():
            chosen = shown[spread_rows(len(shown), _IMAGES)]
            yield Concept(term.name), labels.take(chosen), rows[chosen]
