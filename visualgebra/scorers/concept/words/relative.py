"""Words on a backbone that has no constants for them. A word then says how far an image stands out from its folder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from visualgebra.language.expression import Atom
from visualgebra.scorers.concept.words.text_space import TextSpace
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.phrase.on_regions import phrase_of
from visualgebra.scorers.scorer import FitJob, Kind, Stored, is_concept


@dataclass(frozen=True, eq=False)
class RelativeWords(Kind):
    """Makes any word or phrase a linear classifier, on the scale of the folder that the model was fitted on."""

    space: TextSpace

    @staticmethod
    def _applies(model: Model) -> bool:
        return model.fingerprint.reads_text and model.fingerprint.word_constants is None

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        return model.plus(cls(TextSpace.of(job.index, model.encoder))) if cls._applies(model) else model

    def tensors(self) -> dict[str, Tensor]:
        return self.space.state_dict(prefix="text.")

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self | None:
        if not cls._applies(model) or not stored.under("text"):
            return None
        return cls(stored.restore("text", TextSpace(model.fingerprint)))

    def binding(self) -> dict[str, Any]:
        return {"open_words": True}

    def linear_leaf(self, model: Model, variable: Atom) -> LinearLeaf | None:
        if not is_concept(variable) and phrase_of(variable) is None:
            return None
        text = " ".join(map(model.words, variable.words))
        leaf = LinearLeaf.of(model.encoder, self.space.vectors([text], model.encoder)[0])
        leaf.uncalibrated, leaf.is_relative = variable.text, True
        return leaf
