"""The one policy for refits: a model is fitted whole once, and labels that come later refit only their own concepts.

Later labels are a user's answers, or a few rows added to a label file where a whole fit would void many cached scores.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from visualgebra.errors import log
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.labels import Labels
from visualgebra.labels.statements import labels_of_answers
from visualgebra.storage.cache import cache_folder, recall, remember
from visualgebra.storage.checksums import digest
from visualgebra.workspace.additions import Snapshot
from visualgebra.workspace.loaded import Loaded
from visualgebra.workspace.standing import Standing

if TYPE_CHECKING:
    from visualgebra.algebra import Algebra


@dataclass(frozen=True, eq=False)
class Taught:
    """The model once it has learned from the answers that are `standing`, and the `labels` with those added.

    `kept` are the concepts that the answers did not refit, as a saved model knows more of them.
    """

    standing: Standing
    algebra: Algebra
    labels: Labels | None
    kept: frozenset[str] = frozenset()

    @classmethod
    def before_answers(cls, loaded: Loaded) -> Taught:
        """Return the model and the labels as they were loaded."""
        return cls(Standing(loaded), loaded.algebra, loaded.labels)

    @property
    def loaded(self) -> Loaded:
        """What there was before any answer."""
        return self.standing.loaded

    @property
    def index(self) -> Index:
        """The images."""
        return self.loaded.index

    @property
    def notes(self) -> list[str]:
        """A note for each concept that the answers did not refit."""
        kept = "stays as the saved model learned it, so an answer about it corrects only its own photo"
        return [f"{name!r} {kept}" for name in sorted(self.kept)]

    def with_answers(self, standing: Standing) -> Taught:
        """Return the model with other answers. Only the concepts whose answers changed are refitted."""
        loaded, now, then = self.loaded, standing.answers, self.standing.answers
        changed = {name for name in {*now, *then} if now.get(name) is not then.get(name)}
        if not changed:
            return replace(self, standing=standing)
        labels, taught = _with_labels(loaded, labels_of_answers(standing, "the answers")), set(now)
        kept = frozenset(name for name in taught if loaded.is_saved and _knows_better(loaded.algebra, name, labels))
        # A concept with no answer left must be just as it was loaded.
        start, names = (self.algebra, changed) if changed <= taught else (loaded.algebra, taught)
        return Taught(standing, refit(start, loaded.index, labels, names - kept), labels, kept)


def _with_labels(loaded: Loaded, answered: Labels | None) -> Labels | None:
    """Return the labels of the label files with those of the answers, each on the very photo that it is about."""
    if answered is None or (labels := loaded.aligned_labels) is None:
        return answered or loaded.labels
    labelled = set(labels.ids)
    others = [image for image in answered.ids if image not in labelled]
    if (match_ids(others, labels.ids) >= 0).any():  # a join would take 2024/a.jpg for a.jpg, unless it sees both
        both = Labels([*labels.ids, *others], [])
        both.chosen[:] = True
        labels = labels.join(both)
    return labels.join(answered)


def refit(algebra: Algebra, index: Index, labels: Labels | None, concepts: Collection[str]) -> Algebra:
    """Return a model in which some concepts have learned from all their labels, and the others score as they did."""
    return algebra.update(index, labels, sorted(concepts)) if concepts else algebra


def _knows_better(algebra: Algebra, concept: str, labels: Labels | None) -> bool:
    """Return whether a refit would forget labels that a saved model had."""
    if not algebra.model_.update_forgets:
        return False
    then, now = (
        sum(term.positives + term.negatives for term in given.vocabulary.lookup(concept)) if given else 0
        for given in (algebra, labels)
    )
    return now < then


def fit_or_refit(algebra: Algebra, index: Index, labels: Labels | None) -> tuple[Algebra, bool]:
    """Return the unfitted `algebra` fitted on some labels, and whether that was done from the cache.

    On an index whose scores are cached, labels that add a little to those of the last whole fit refit that model.
    """
    from visualgebra.compiler.methods import find_method
    from visualgebra.scorers.training_data import usable_vocabulary
    from visualgebra.search import cached_scores
    from visualgebra.workspace.model_cache import cached_fit, model_key, recall_model, settings_key

    if labels is None or labels.boxes or not labels.entries or len(index) < cached_scores.MIN_IMAGES:
        return cached_fit(algebra, index, labels)
    matched, rows, _ = labels.align(index.ids)
    terms = usable_vocabulary(matched, reads_text=index.fingerprint.reads_text).terms
    concepts = [[term.name, term.role, term.single_valued, bool(term.problem)] for term in terms]
    note = cache_folder() / "fits" / digest(settings_key(algebra, index), concepts)
    key, images = model_key(algebra, index, labels), digest(index.checksum, index.regions_checksum)
    whole = recall_model(algebra, key)
    if whole is None and not find_method(algebra.method).composes and (last := recall(note)):
        checksum, base, content = last.split(b" ", 2)
        gained = Snapshot.from_bytes(content).additions(matched, rows) if checksum.decode() == images else None
        if gained and (earlier := recall_model(algebra, base.decode())):
            log.info("refitted only %s, which gained labels: the command `fit` refits all", ", ".join(gained))
            return refit(earlier, index, labels, gained), True
    fitted = cached_fit(algebra, index, labels) if whole is None else (whole, True)
    remember(note, f"{images} {key} ".encode() + Snapshot.of(matched, rows).to_bytes())
    return fitted
