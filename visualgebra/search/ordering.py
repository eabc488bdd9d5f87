"""Which images are given, in what order, and with which notes, once they are scored. It needs no torch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.errors import DataError, warn
from visualgebra.index.copies import Copies
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.language.printing import shorten

DEFAULT_K = 20
NEVER = "the query can never hold, so nothing matches"


class Note(str):
    """A note that ends with `advice` about a command's options. `plain` is the note alone, as the app shows it."""

    plain: str

    def __new__(cls, plain: str, advice: str = "") -> Note:
        note = super().__new__(cls, plain + advice)
        note.plain = plain
        return note


class Found(NamedTuple):
    """The `rows` that match best, in order, with their `probabilities`.

    `why_empty` is the note, if any, which says that no image really matches.
    """

    rows: np.ndarray
    probabilities: np.ndarray
    notes: list[str]
    why_empty: str | None = None


def how_many(k: int | None, least: float | None) -> int | None:
    """Return how many results to give. With a `least` probability, the default is every match."""
    return DEFAULT_K if k is None and least is None else k


def allowed_rows(index: Index, only: Iterable[str] | None, exclude: Iterable[str] | None) -> np.ndarray | None:
    """Return a flag for each image, or None if all are allowed. Ids are matched as those of labels are."""
    if only is None and exclude is None:
        return None
    allowed = np.full(len(index), only is None)
    for name, listed in (("only", only), ("exclude", exclude)):
        if listed is None:
            continue
        ids = list(dict.fromkeys([listed] if isinstance(listed, str) else map(str, listed)))
        rows = match_ids(ids, index.ids)
        if name == "only" and ids and (rows < 0).all():
            raise DataError(
                f"no id to keep is in the index: {ids[0]!r} against ids like {next(iter(index.ids), None)!r}"
            )
        if (rows < 0).any():
            warn(f"{(rows < 0).sum():,} of the ids for '{name}' are not in the index, such as {ids[rows.argmin()]!r}")
        allowed[rows[rows >= 0]] = name == "only"
    return allowed


def best_first(
    index: Index, rows: np.ndarray, logits: np.ndarray, predicted: np.ndarray, k: int | None, least: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best `k` of some rows that have a probability of `least` or more, and those probabilities.

    Equal `logits` are ordered by the model's own `predicted` ones, and then by id. Both are rounded to single
    precision first, so that equal images tie exactly. Of a photo's copies, only the best is given.
    """
    copies = Copies.of(index)
    logits, predicted = (each.astype(np.float32).astype(np.float64) for each in (logits, predicted))
    order = np.flatnonzero(sigmoid(logits) >= (least or 0))
    order = order[np.lexsort((-predicted[order], -logits[order]))]
    first, second = logits[order], predicted[order]
    starts = np.flatnonzero(np.r_[True, (first[1:] != first[:-1]) | (second[1:] != second[:-1]), True])
    for at in np.flatnonzero(np.diff(starts) > 1).tolist():
        tied = slice(starts[at], starts[at + 1])
        order[tied] = sorted(order[tied].tolist(), key=lambda position: index.ids[rows[position]])
    order = order[: copies.enough_for(k)]
    order = order[copies.firsts(rows[order], k)]
    return rows[order], sigmoid(logits[order])


def copies_note(index: Index, rows: np.ndarray) -> Note | None:
    """Return a note if any of these rows has copies."""
    copies = Copies.of(index)
    copied = [row for row in rows.tolist() if copies.has_any(row)]
    if not copied:
        return None
    example = f"{index.ids[copied[0]]} also lies at {shorten(', '.join(copies.elsewhere(copied[0])), 200)}"
    if len(copied) == 1:
        return Note(f"a photo is ranked once: {example}")
    return Note(f"{len(copied):,} of these have copies, and are ranked once: {example}", ". --details lists them all")


def missing_notes(left_out: int, doubted: int, facts: str) -> list[str]:
    """Return the notes on the images that were `left_out`, or are `doubted`, for lack of some `facts`."""
    notes = []
    if left_out:
        images = "1 image was" if left_out == 1 else f"{left_out:,} images were"
        notes.append(f"{images} left out for lack of a fact that the query needs: {facts}")
    if doubted:
        images = "1 image lacks" if doubted == 1 else f"{doubted:,} images lack"
        notes.append(f"{images} a fact ({facts}), and can match only by the rest of the query")
    return notes
