"""The facts that a model was fitted with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from visualgebra.labels.labels import Labels
from visualgebra.language.fact_names import FactName
from visualgebra.scorers.model import Model
from visualgebra.scorers.scorer import FitJob, Kind, Stored

_MOST_VALUES = 1000  # of one fact, that a saved model lists


@dataclass(frozen=True, eq=False)
class Facts(Kind):
    """The `names` of the facts, and their `values` for each image. A saved model keeps only the names.

    A fact has no module. It is looked up first, and `cases` then says what is left of the query for each image.
    """

    names: list[FactName]
    values: Labels | None = None

    @classmethod
    def of(cls, labels: Labels | None) -> Self:
        """Return the facts among some labels."""
        if labels is None or not labels.fact_columns:
            return cls([])
        names = labels.vocabulary.facts.given.values()
        short = [name if len(name.values) <= _MOST_VALUES else name._replace(values=[]) for name in names]
        return cls(short, labels.only_facts())

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        return model.plus(cls.of(job.given))

    def settings(self) -> dict[str, Any]:
        return {"facts": [[*name._replace(values=list(name.values))] for name in self.names]}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls([FactName(*name) for name in stored.manifest["facts"]])

    def binding(self) -> dict[str, Any]:
        return {"facts": self.names}
