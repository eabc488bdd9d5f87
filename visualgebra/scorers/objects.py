"""What the operators on regions share: where an object is, reading it, and refining that on a user's boxes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.index.arrays import blocks, spread_rows
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Atom, Concept, Expression
from visualgebra.language.nouns import NOUNS, concept_key
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.objects import Pooled, Score
from visualgebra.scorers.solvers.newton import fit_logistic
from visualgebra.scorers.training_data import TrainingData

_NEW_NOUNS = 30  # of those that are not shipped, the commonest refine an operator: each costs some texts to embed
_IMAGES = 300  # for each noun
_SLOPE_SPREAD, _SHARED_SPREAD, _OWN_SPREAD = 0.15, 0.3, 0.5  # how far boxes may move an operator's calibration


def object_detector(model: Model, thing: Atom) -> Detector | None:
    """Return the detector by which an operator finds a noun or a phrase: a noun's own, or else its locator."""
    own = None if thing.parts else model.leaf(thing).detector
    return own or model.locator(thing)


def boxed_nouns(model: Model, data: TrainingData) -> Iterator[tuple[Concept, Labels, np.ndarray]]:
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


def scores_and_truth(
    model: Model, data: TrainingData, module: nn.Module, query: Expression, labels: Labels, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a module's logits for those rows where the labels settle a query, and the query's truth there."""
    truth = labels.truth_of_bound(query, model.vocabulary)
    known, module = ~np.isnan(truth), module.to(model.device)
    parts = (Images.of(data.index, part, model.device).run([module])[0].cpu() for _, part in blocks(rows[known], 512))
    return torch.cat([torch.empty(0), *parts]).numpy(), truth[known]


class Calibration(NamedTuple):
    """What a user's boxes have done to an operator's logit: a `slope`, an `offset`, and further `offsets` by noun."""

    slope: float
    offset: float
    offsets: dict[str, float]

    @classmethod
    def fit(cls, examples: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Calibration:
        """Return the calibration that fits an operator's logits to their truth, which `examples` holds by noun."""
        examples = {key: pair for key, pair in examples.items() if len(pair[0])}
        if not examples:
            return UNCHANGED
        logits, truth = (np.concatenate(each).astype(np.float64) for each in zip(*examples.values(), strict=True))
        owners = np.repeat(np.eye(len(examples)), [len(pair[0]) for pair in examples.values()], 1)
        inputs, prior = np.vstack([np.ones_like(logits), logits, owners]), np.r_[0.0, 1.0, np.zeros(len(examples))]
        ridge = np.r_[_SHARED_SPREAD, _SLOPE_SPREAD, np.full(len(examples), _OWN_SPREAD)] ** -2.0
        offset, slope, *own = map(float, fit_logistic(inputs, truth, prior, ridge, prior))
        return cls(slope, offset, dict(zip(examples, own, strict=True)))

    def applied(self, pooled: Pooled, noun: str, offset: float = 0.0) -> Score:
        """Return the logit of a noun's score, once an `offset` has been added to that."""
        return Score(pooled, self.slope, self.slope * offset + self.offset + self.offsets.get(noun, 0.0))


UNCHANGED = Calibration(1.0, 0.0, {})


def noun_reader(
    weights: Mapping[str, Tensor], target: Detector, sharpness: float, direction: Tensor, word: str
) -> Pooled:
    """Return the module that reads a number or a size, from an operator's `weights` and the `direction` of its text.

    A shipped noun has an offset of its own, for how often it comes in numbers or fills the frame.
    """
    of_object, of_whole = weights["text"].tolist()
    on_object, on_whole = weights["on_object"] + of_object * direction, weights["on_whole"] + of_whole * direction
    noun = concept_key(word)
    bias = weights["bias"] + (weights["by_noun"][NOUNS.index(noun)] if noun in NOUNS else 0)
    return Pooled(target, sharpness, on_object[None], on_whole[None], bias[None], on_shape=weights["on_shape"][None])
