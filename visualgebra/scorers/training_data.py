"""Which images and concepts a fit will use, decided from the labels and the ids alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from visualgebra.errors import DataError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term, Vocabulary
from visualgebra.language.names import quote
from visualgebra.scorers.solvers.folds import make_folds

MAX_IMAGES = 100_000
FOLDS = 5

Validation = Labels | Iterable[str] | float | None


@dataclass
class TrainingSet:
    """The labelled images that a fit will use, and the concepts that it can learn from them."""

    vocabulary: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    labels: Labels | None = None  # under the index's ids
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of the labelled images in the index
    held_out: np.ndarray | None = None  # positions in `labels`
    report: dict[str, object] = field(default_factory=dict)

    def not_held_out(self, index: Index) -> tuple[np.ndarray, Labels | None]:
        """Return the rows and labels that may be trained on. With no labels at all, any images will do."""
        if self.labels is None:
            return np.arange(len(index)), None
        kept = np.setdiff1d(np.arange(len(self.rows)), [] if self.held_out is None else self.held_out)
        return self.rows[kept], self.labels.take(kept)


def usable_vocabulary(labels: Labels, *, reads_text: bool) -> Vocabulary:
    """Return the labels' terms, each with the reason, if any, that it cannot be learned."""

    def problem(term: Term) -> str | None:
        name = quote(term.name)
        if reads_text or min(term.positives, term.negatives) >= MIN_EXAMPLES:
            return None
        if term.positives and not term.negatives:
            return (
                f"{name} has no negative examples. Label at least {MIN_EXAMPLES} images that lack it, "
                "or let an absent tag count as false (--absent false)"
            )
        return (
            f"{name} has too few examples ({term.positives} positive, {term.negatives} negative). "
            f"Label at least {MIN_EXAMPLES} of each"
        )

    terms = [replace(term, problem=problem(term)) for term in labels.vocabulary.terms]
    return Vocabulary(terms, open_words=reads_text, facts=labels.vocabulary.facts.given.values())


def _informative(labels: Labels, rng: np.random.Generator) -> np.ndarray:
    """Return the rows with any label; past MAX_IMAGES, a sample that keeps enough of each rare concept."""
    rows = labels.answered()
    if len(rows) <= MAX_IMAGES:
        return rows
    priority = rng.random(len(labels))
    for entry in labels.entries:
        priority[rng.permutation(entry.positives)[: 4 * MIN_EXAMPLES]] -= 1
    return np.sort(rows[np.argsort(priority[rows])[:MAX_IMAGES]])


def training_set(index: Index, labels: Labels | None, validation: Validation, rng: np.random.Generator) -> TrainingSet:
    """Match labels to an index, and set aside the images that `validation` names."""
    if not isinstance(index, Index) or not isinstance(labels, Labels | None):
        raise VisualgebraError("fit takes an Index and Labels: see Index.build and Labels.read")
    reads_text = index.fingerprint.reads_text
    if labels is None:
        if not reads_text:
            raise DataError(f"{index.fingerprint.name or 'this backbone'} reads no text: give labels, or use 'siglip2'")
        return TrainingSet(Vocabulary([], open_words=True))
    if not labels.entries:
        return TrainingSet(Vocabulary([], open_words=reads_text))
    if isinstance(validation, Labels):
        labels, validation = labels.join(validation), validation.ids
    matched, rows, unmatched = labels.align(index.ids)
    report = {"rows": len(labels), "matched": len(matched), "unmatched": unmatched[:5], "notes": labels.notes}
    kept = _informative(matched, rng)
    if not len(kept):
        raise DataError("every label of the matched images is blank: fill some in")
    labels, held_out = matched.take(kept), None
    if isinstance(validation, int | float):
        held_out = np.sort(rng.permutation(len(labels))[: round(max(0, validation) * len(labels))])
    elif validation is not None:
        found = match_ids(list(validation), labels.ids)
        held_out = np.sort(found[found >= 0])
    if held_out is not None and not 0 < len(held_out) < len(labels):
        raise DataError(f"validation must hold some of the {len(labels):,} labelled images, not {len(held_out):,}")
    return TrainingSet(usable_vocabulary(labels, reads_text=reads_text), labels, rows[kept], held_out, report)


def held_out_folds(index: Index, rows: np.ndarray, truth: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return for each fold a flag for each of the `rows` that it holds out. Copies of one image share a fold."""
    _, firsts, copies = np.unique(TrainingImages.of(index, rows).embeddings, return_index=True, return_inverse=True)
    return [np.isin(copies, part) for part in make_folds(truth[firsts], FOLDS, np.random.default_rng(seed))]
