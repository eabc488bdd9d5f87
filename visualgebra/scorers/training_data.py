"""What a fit learns from: which images and concepts it will use, and each concept's targets."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from visualgebra.errors import DataError, QueryError
from visualgebra.index.contents import sample_rows, typical_rows
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.entries import reduce_known
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term, Vocabulary
from visualgebra.language.names import quote
from visualgebra.scorers.settings import Operators
from visualgebra.scorers.solvers.folds import make_folds
from visualgebra.storage.checksums import digest

MAX_IMAGES = 100_000
FOLDS = 5
_SAMPLE = 8192  # images
_FEW = 30  # labels. So few, and all alike, were chosen as answers are, whatever file they came in

Validation = Labels | Iterable[str] | float | None


@dataclass(frozen=True)
class FitSettings:
    """How to fit. These are the `Algebra`'s own, with the pretrained weights to start from, if any."""

    operators: Operators = field(default_factory=Operators)
    adapter: bool | None = None
    svm: bool = False
    shipped: dict[str, Tensor] = field(default_factory=dict)
    seed: int = 0
    tick: Callable[[], object] = lambda: None  # moves the progress bar on
    is_rough: bool = False  # for a model that only judges labels: it spends less on the nouns that were shipped


@dataclass(frozen=True, eq=False)
class TrainingData:
    """An index, and the labelled images of it that a fit will use. Held-out ones only choose settings and calibrate."""

    index: Index
    settings: FitSettings = field(default_factory=FitSettings)
    given: Labels | None = None  # the labels as the user gave them
    labels: Labels | None = None  # those to learn from, under the index's ids
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of each image of `labels` in the index
    held_out: np.ndarray | None = None  # positions in `labels`
    terms: list[Term] = field(default_factory=list)  # the concepts, with those that cannot be learned
    report: dict[str, object] = field(default_factory=dict)

    @property
    def training(self) -> np.ndarray:
        """The positions in `labels` that are not held out."""
        return np.setdiff1d(np.arange(len(self.rows)), [] if self.held_out is None else self.held_out)

    @cached_property
    def typical(self) -> np.ndarray:
        """The rows that show how the images vary. Of all that a fit stores, only answers read any other."""
        rows = typical_of(self.index, self.given)
        return sample_rows(self.index, _SAMPLE) if rows is None else rows

    @cached_property
    def not_held_out(self) -> tuple[np.ndarray, Labels | None]:
        """The rows and labels that may be trained on. With no labels at all, any images will do."""
        if self.labels is None:
            return np.arange(len(self.index)), None
        return self.rows[self.training], self.labels.take(self.training)


class Targets(NamedTuple):
    """What is known of a concept: for each image 1, 0, a soft label's share, or NaN.

    Each target is either among the `labels` or among the `answers`. `in_files` is what the label files alone say.
    """

    labels: np.ndarray
    answers: np.ndarray
    in_files: np.ndarray

    @classmethod
    def of(cls, labels: Labels, name: str, vocabulary: Vocabulary) -> Targets:
        """Return the targets of the concept `name`."""
        try:
            entry = labels.truths.entry(name, vocabulary)
        except QueryError:
            return cls(*np.full((3, len(labels)), np.nan, np.float32))
        targets, in_files = entry.targets(), entry.from_files.targets()
        is_label = targets == in_files
        if is_label.sum() < _FEW and len(np.unique(targets[is_label])) < 2:
            is_label[:] = False
        return cls(np.where(is_label, targets, np.nan), np.where(is_label, np.nan, targets), in_files)

    @property
    def has_answers(self) -> bool:
        """Whether any image was answered for."""
        return not np.isnan(self.answers).all()


def typical_of(index: Index, labels: Labels | None) -> np.ndarray | None:
    """Return the `typical_rows` for a fit. It has none without label files, or if its words are relative to the folder.

    Answered images do not count, so that an answer changes no other concept.
    """
    if labels is None or (index.fingerprint.reads_text and index.fingerprint.word_constants is None):
        return None
    matched, rows, _ = labels.align(index.ids)
    in_files = reduce_known(np.logical_or, [each.from_files for each in matched.entries], np.zeros(len(rows), bool))
    return typical_rows(index, rows[in_files]) if in_files.any() else None


def label_checksums(index: Index, rows: np.ndarray, targets: np.ndarray) -> str:
    """Return checksums of a concept's `targets` at some `rows`, as words. Those that are NaN do not count.

    One goes by the rows, and one by the photos' files, which stays when other photos come or are renamed.
    """
    rows, targets = rows[~np.isnan(targets)].astype(np.int64), targets[~np.isnan(targets)]
    if index.digests is None:
        return digest(rows, targets)
    order = np.lexsort((targets, files := index.digests[rows]))
    return f"{digest(rows, targets)} {digest(files[order], targets[order])}"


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


def training_data(index: Index, labels: Labels | None, validation: Validation, settings: FitSettings) -> TrainingData:
    """Match labels to an index, and set aside the images that `validation` names."""
    reads_text, given, rng = index.fingerprint.reads_text, labels, np.random.default_rng(settings.seed)
    if labels is None and not reads_text:
        raise DataError(f"{index.fingerprint.name or 'this backbone'} reads no text: give labels, or use 'siglip2'")
    if labels is None or not labels.entries:
        return TrainingData(index, settings, given)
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
    terms = usable_vocabulary(labels, reads_text=reads_text).terms
    return TrainingData(index, settings, given, labels, rows[kept], held_out, terms, report)


def held_out_folds(index: Index, rows: np.ndarray, truth: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return for each fold a flag for each of the `rows` that it holds out. Copies of one image share a fold."""
    _, firsts, copies = np.unique(TrainingImages.of(index, rows).embeddings, return_index=True, return_inverse=True)
    return [np.isin(copies, part) for part in make_folds(truth[firsts], FOLDS, np.random.default_rng(seed))]
