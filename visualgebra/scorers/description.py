"""The scorer of longer texts about known nouns, such as `man riding a horse`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.language.descriptions import Description
from visualgebra.language.expression import Concept
from visualgebra.language.names import normalize_name
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.objects import Together
from visualgebra.scorers.scorer import Scorer, Stored, prefixed, under
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.words.vectors import embed


@dataclass(frozen=True, eq=False)
class DescriptionScorer(Scorer[Description]):
    """Scores a text as its nouns, times how much better it fits the image than those nouns alone do.

    `weights` holds the shipped slope and offset of that difference. With none, the text is read as any other word is,
    and is only kept from passing its nouns.
    """

    atom = Description

    weights: dict[str, Tensor]

    @property
    def is_conditional(self) -> bool:  # type: ignore[override]
        return bool(self.weights)

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        return cls(under(data.settings.shipped, "descriptions"))

    def tensors(self) -> dict[str, Tensor]:
        return prefixed(self.weights, "descriptions")

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls(stored.under("descriptions"))

    def module(self, model: Model, atom: Description) -> Leaf:
        leaf = Together([self.linear(model, atom) if self.weights else model.leaf(Concept(atom.name))])
        leaf.uncalibrated = atom.name
        return leaf

    def linear(self, model: Model, atom: Description) -> LinearLeaf:
        if not self.weights:
            return model.linear_leaf(Concept(atom.name))
        slope, offset = self.weights["calibration"].tolist()
        text, nouns = atom.name, [model.words(each.name) for each in atom.concepts]
        for concept, noun in zip(atom.concepts, nouns, strict=True):  # which differ once it has been renamed
            text = f" {text} ".replace(f" {normalize_name(concept.name)} ", f" {normalize_name(noun)} ").strip()
        direction = beyond_nouns(model.fingerprint, text, nouns)
        return LinearLeaf.of(model.encoder, model.encoder.on_features(slope * direction, offset))


def beyond_nouns(fingerprint: Fingerprint, text: str, nouns: Sequence[str]) -> Tensor:
    """Return the vector of what a text says beyond the mere presence of its nouns."""
    described, listed = embed(fingerprint, [f"a photo of {text}.", f"a photo of {' and '.join(nouns)}."])
    return described - listed
