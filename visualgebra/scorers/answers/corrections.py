"""The kind that is asked last. It adds a learned correction to whichever leaf the other kinds give a variable."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from visualgebra.language.expression import Atom, Concept, Phrase, Remainder
from visualgebra.scorers.answers.modules import CorrectedOnRegions, CorrectedOnWhole, RivalLeaf, Rivals
from visualgebra.scorers.answers.teaching import corrections_from, pooling_of
from visualgebra.scorers.concept.regions.classifiers import OnRegions
from visualgebra.scorers.lesson import Lesson
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.remainder import RemainderLeaf
from visualgebra.scorers.scorer import FitJob, Kind, Stored


@dataclass(frozen=True, eq=False)
class Answered(Kind):
    """What answers about statements taught, by the key of each variable. It adds no name to the vocabulary.

    For a phrase, a count, a relation or a description, it corrects the module that scores the whole atom, so the
    logic's laws hold as before.
    """

    corrections: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def fit(cls, model: Model, job: FitJob) -> Model:
        kind, (labels, rows) = cls(), job.stated
        model = model.plus(kind)
        if labels is None or not model.fingerprint.width:
            return model
        lesson = Lesson(job.index, labels, rows, model.vocabulary, [], [each.column for each in labels.statements])
        return replace(model, kinds=(*model.kinds[:-1], kind.updated(model, model, lesson)))

    def updated(self, before: Model, after: Model, lesson: Lesson) -> Self:
        """Learn again each variable that the lesson's statements name, or that rests on its concepts."""
        if not lesson.statements and not lesson.labels.statements:
            return self
        uncorrected = replace(after, kinds=after.kinds[: after.kinds.index(self)])
        corrections = self.corrections | corrections_from(uncorrected, lesson)
        return replace(self, corrections={key: each for key, each in corrections.items() if each is not None})

    def settings(self) -> dict[str, Any]:
        return {"answered": list(self.corrections)}

    def tensors(self) -> dict[str, Tensor]:
        return {"answered": torch.stack(list(self.corrections.values()))} if self.corrections else {}

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self:
        return cls(dict(zip(stored.manifest.get("answered", ()), stored.tensors.get("answered", ()), strict=True)))

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        if not self.corrections:
            return None
        rivals = _rivals(model, variable)
        keys = [each.key for each in rivals]
        if self.corrections.keys().isdisjoint(keys):
            return None
        if len(rivals) == 1:
            return self._corrected(model, variable)
        shared = model.shared("answered", keys[0], lambda: Rivals([self._corrected(model, each) for each in rivals]))
        return RivalLeaf(shared, keys.index(variable.key)).described_as(model.leaf_before(self, variable))

    def _corrected(self, model: Model, variable: Atom) -> Leaf:
        leaf = model.leaf_before(self, variable)
        if (weights := self.corrections.get(variable.key)) is None:
            return leaf

        def corrected(base: nn.Module) -> Leaf:
            if model.kind(OnRegions) is None:
                return CorrectedOnWhole(base, LinearLeaf.of(model.encoder, weights))
            return CorrectedOnRegions(base, weights, pooling_of(model, variable))

        if isinstance(leaf, RemainderLeaf):
            return leaf.with_whole(corrected(leaf.whole))
        return corrected(leaf).described_as(leaf)


def _rivals(model: Model, variable: Atom) -> list[Atom]:
    """Return the variables of which only one can hold, such as the values of a column. This is one of them."""
    if (column := model.theory.column(variable)) is None:
        return [variable]
    options: list[Atom] = [Concept(term.name) for term in model.learned.values()]
    if isinstance(variable, Remainder):
        options = [Remainder(Phrase(each.name, variable.words[-1])) for each in options]
    return [each for each in options if model.theory.column(each) == column]
