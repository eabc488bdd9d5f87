"""The facts that a model was fitted with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from visualgebra.backbones.images import is_image_name
from visualgebra.labels.labels import Labels
from visualgebra.language.fact_names import FactName
from visualgebra.language.facts import Comparison
from visualgebra.scorers.model import Model
from visualgebra.scorers.scorer import Scorer, Stored
from visualgebra.scorers.training_data import TrainingData

_MOST_VALUES = 1000  # of one fact, that a saved model lists


@dataclass(frozen=True, eq=False)
class FactScorer(Scorer[Comparison]):
    """The `names` of the facts, and their `values` for each image. A saved model keeps only the names.

    A fact has no module. It is looked up first, and `cases` then says what is left of the query for each image.
    """

    atom = Comparison

    names: list[FactName]
    values: Labels | None = None

    @classmethod
    def fit(cls, model: Model, data: TrainingData) -> Self:
        if data.given is None or not data.given.fact_columns:
            return cls([])
        return cls(list(data.given.vocabulary.facts.given.values()), data.given.only_facts())

    def settings(self) -> dict[str, Any]:
        return {"facts": [[*name._replace(values=_listed(name.values))] for name in self.names]}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls([FactName(*name) for name in stored.manifest["facts"]])

    def module(self, model: Model, atom: Comparison) -> None:
        return None


def _listed(values: Sequence[str]) -> list[str]:
    """Return the values of a fact that a saved model may list: none where they are many, or are the names of photos."""
    return [] if len(values) > _MOST_VALUES or any(map(is_image_name, values)) else list(values)
