"""The leaves of longer texts about known nouns, such as `man riding a horse`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.language.descriptions import Description
from visualgebra.language.expression import Atom, Concept, Remainder
from visualgebra.scorers.concept.words.vectors import embed
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.remainders import conditional_leaf, remainder_leaf
from visualgebra.scorers.scorer import FitJob, Kind, Stored, under


@dataclass(frozen=True, eq=False)
class Descriptions(Kind):
    """Scores a text as its nouns, times how much better it fits the image than those nouns alone do.

    `weights` holds the shipped slope and offset of that difference. With none, the text is read as any other word is,
    and is only kept from passing its nouns.
    """

    weights: dict[str, Tensor]

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        return model.plus(cls(under(job.shipped, "descriptions")))

    def tensors(self) -> dict[str, Tensor]:
        return {f"descriptions.{name}": value for name, value in self.weights.items()}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls(stored.under("descriptions"))

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        if not isinstance(variable, Remainder) or not isinstance(variable.atom, Description):
            return None
        if self.weights:
            leaf = conditional_leaf(model, variable, model.linear_leaf(variable))
        else:
            leaf = remainder_leaf(model, variable, model.leaf(Concept(variable.name)))
        leaf.uncalibrated = variable.name
        return leaf

    def linear_leaf(self, model: Model, variable: Atom) -> LinearLeaf | None:
        if not isinstance(variable, Remainder) or not isinstance(variable.atom, Description):
            return None
        if not self.weights:
            return model.linear_leaf(Concept(variable.name))
        slope, offset = self.weights["calibration"].tolist()
        direction = beyond_nouns(
            model.fingerprint, variable.name, [model.words(each.name) for each in variable.concepts]
        )
        return LinearLeaf.of(model.encoder, model.encoder.on_features(slope * direction, offset))


def beyond_nouns(fingerprint: Fingerprint, text: str, nouns: Sequence[str]) -> Tensor:
    """Return the vector of what a text says beyond the mere presence of its nouns."""
    described, listed = embed(fingerprint, [f"a photo of {text}.", f"a photo of {' and '.join(nouns)}."])
    return described - listed
