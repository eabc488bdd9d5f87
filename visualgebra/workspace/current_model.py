"""The model with the answers. It is fitted once on the label files, and an answer refits only its own concept."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.entries import split_object
from visualgebra.labels.labels import Labels
from visualgebra.labels.statements import labels_of_answers
from visualgebra.language.names import name_key
from visualgebra.workspace.current_answers import CurrentAnswers
from visualgebra.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra


@dataclass(frozen=True, eq=False)
class CurrentModel:
    """An `algebra` that has learned from the `answers`, and the `labels` with those answers added.

    `kept` are the concepts that were not refitted, because that would lose the labels of a saved model.
    """

    answers: CurrentAnswers
    algebra: Algebra
    labels: Labels | None
    kept: frozenset[str] = frozenset()

    @classmethod
    def before_answers(cls, snapshot: Snapshot) -> CurrentModel:
        """Return the snapshot's own model and labels."""
        return cls(CurrentAnswers(snapshot), snapshot.base, snapshot.labels)

    @property
    def snapshot(self) -> Snapshot:
        """What the answers are applied to."""
        return self.answers.snapshot

    @property
    def index(self) -> Index:
        """The images."""
        return self.snapshot.index

    @property
    def notes(self) -> list[str]:
        """Notes on the answers that have no photo, and on each concept that was not refitted."""
        kept = "stays as the saved model learned it, so an answer about it corrects only its own photo"
        return [*self.answers.notes, *(f"{name!r} {kept}" for name in sorted(self.kept))]

    def with_answers(self, answers: CurrentAnswers) -> CurrentModel:
        """Return the model with other answers. Only the concepts whose answers changed are refitted."""
        snapshot, now, then = self.snapshot, answers.by_concept, self.answers.by_concept
        changed = {name for name in {*now, *then} if now.get(name) is not then.get(name)}
        if not changed:
            return replace(self, answers=answers)
        labels, answered = _with_labels(snapshot, labels_of_answers(answers, "the answers")), set(now)
        things = {split_object(name)[0] for name in answered}
        kept = frozenset(
            name for name in things if snapshot.is_saved and refit_would_lose_labels(snapshot.base, name, labels)
        )
        # A concept whose last answer was taken back must score just as it did before any.
        had, has = (each.first_names if each else {} for each in (self.labels, labels))
        algebra, names = (self.algebra, changed) if changed <= answered and had == has else (snapshot.base, answered)
        if refitted := sorted({split_object(name)[0] for name in names} - kept):
            algebra = algebra.update(snapshot.index, labels, refitted)
        return CurrentModel(answers, algebra, labels, kept)


def _with_labels(snapshot: Snapshot, answered: Labels | None) -> Labels | None:
    """Return the labels of the label files with those of the answers, each on the very photo that it is about."""
    if answered is None or (labels := snapshot.aligned_labels) is None:
        return answered or snapshot.labels
    labelled = set(labels.ids)
    others = [image for image in answered.ids if image not in labelled]
    if (match_ids(others, labels.ids) >= 0).any():  # a join would take 2024/a.jpg for a.jpg, unless it sees both
        both = Labels([*labels.ids, *others], [])
        both.chosen[:] = True
        labels = labels.join(both)
    return labels.join(answered)


def refit_would_lose_labels(algebra: Algebra, concept: str, labels: Labels | None) -> bool:
    """Return whether a saved model was taught a concept by more answers than are at hand to teach it again."""
    if not any(name_key(term.name) in algebra.model_.corrections for term in algebra.vocabulary.lookup(concept)):
        return False
    then, now = (
        sum(term.positives + term.negatives for term in given.vocabulary.lookup(concept)) if given else 0
        for given in (algebra, labels)
    )
    return now < then
