"""What is known about one concept, held in memory that follows the number of answers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visualgebra.language.names import normalize_name

STATEMENT = "query:"  # starts the name of a phrase, a count, a relation or a whole query that was answered
_ONE_OBJECT = re.compile(STATEMENT + r"@((?:\d\.\d{3} ?){4})@(.+)")


def is_statement(name: str) -> bool:
    """Return whether the name of a column, or an answer's `concept` cell, is that of a statement."""
    return name[: len(STATEMENT)].lower() == STATEMENT


Box = tuple[float, ...]  # left, top, right and bottom, as shares of the upright picture


def one_object(name: str, box: Box | None) -> str:
    """Return the name of the statement that a `box` shows a concept or a phrase. With no box, return that `name`."""
    return name if box is None else f"{STATEMENT}@{' '.join(f'{side:.3f}' for side in box)}@{name}"


def split_object(name: str) -> tuple[str, Box | None]:
    """Undo `one_object`.

    >>> split_object(one_object("dog", (0, 0.25, 0.5, 1))), split_object("dog")
    (('dog', (0.0, 0.25, 0.5, 1.0)), ('dog', None))
    """
    found = _ONE_OBJECT.fullmatch(name)
    return (found[2], tuple(map(float, found[1].split()))) if found else (name, None)


class Basis(IntEnum):
    """Why a concept counts as false of an image, from the surest reason to the weakest."""

    STATED = 0
    NO_TAG = 1  # a table's list of tags lacks it, and that list may or may not be complete
    NO_KEYWORD = 2  # the photo's own keywords lack it, and those are never complete


class FewRows(NamedTuple):
    """Stands for a mask of this length that is true at these sorted rows."""

    rows: np.ndarray
    length: int


def distinct(rows: np.ndarray) -> np.ndarray:
    """Return the sorted, distinct rows. `np.unique` is several times slower on rows that are nearly in order."""
    rows = np.sort(rows).astype(np.int64)
    return np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])


def mask_of(rows: np.ndarray, length: int) -> np.ndarray | FewRows:
    """Return these rows as a mask, or as a list where that is smaller."""
    if 8 * len(rows) < length:
        return FewRows(distinct(rows), length)
    return _flags(rows, length)


def _flags(rows: np.ndarray, length: int) -> np.ndarray:
    flags = np.zeros(length, bool)
    flags[rows] = True
    return flags


@dataclass(frozen=True)
class ConceptLabels:
    """What is known about one concept. `value` is None for a yes/no column."""

    column: str
    value: str | None
    positives: np.ndarray  # sorted rows
    mask: np.ndarray | FewRows  # the rows that have an answer; the values of one column may share one object
    shares: np.ndarray | None = None  # of soft labels, for each row. Over a half is true, and a half is unknown
    unanswered: ConceptLabels | None = None  # where answers have added to it, what the label files alone said
    basis: np.ndarray | None = None  # the `Basis` of each row, if any is not STATED; a column's values may share it

    @property
    def known(self) -> np.ndarray:
        """A flag for each row. It may be made anew each time: to find entries that share one, compare `mask`."""
        return _flags(*self.mask) if isinstance(self.mask, FewRows) else self.mask

    @property
    def answers(self) -> int:
        return len(self.mask.rows) if isinstance(self.mask, FewRows) else int(np.count_nonzero(self.mask))

    @cached_property
    def key(self) -> tuple[str, str]:
        """Its column and its words, however they are spelled."""
        return normalize_name(self.column), normalize_name(self.value or self.column)

    def truth(self) -> np.ndarray:
        """Return 1, 0 or NaN (unknown) for each row."""
        values = np.where(self.known, np.float32(0), np.float32("nan"))
        values[self.positives] = 1
        return values

    def targets(self) -> np.ndarray:
        """Return what a model should learn for each row: the share of a soft label, else 1 or 0, or NaN (unknown)."""
        return self.truth() if self.shares is None else self.shares.copy()

    def resting_on(self, basis: Basis) -> np.ndarray:
        """Flag the rows that are false for this reason."""
        if self.basis is None:
            return np.zeros(len(self.known), bool)
        flags = (self.basis == basis) & self.known
        flags[self.positives] = False
        return flags

    @property
    def from_files(self) -> ConceptLabels:
        """What was known before any answer. Unlike a label file, answers are no fair sample of the images."""
        return self.unanswered or self

    @classmethod
    def from_targets(cls, column: str, value: str | None, targets: np.ndarray) -> ConceptLabels:
        """Return the entry that has these `targets`."""
        is_soft = ((targets > 0) & (targets < 1)).any()
        known = mask_of(np.flatnonzero((targets > 0.5) | (targets < 0.5)), len(targets))
        return cls(column, value, np.flatnonzero(targets > 0.5), known, targets.astype(np.float32) if is_soft else None)


def as_answers(entries: Sequence[ConceptLabels], length: int) -> list[ConceptLabels]:
    """Return entries of `length` rows, marked as coming from answers alone."""
    nothing = FewRows(np.empty(0, np.int64), length)
    return [replace(each, unanswered=ConceptLabels(each.column, each.value, nothing.rows, nothing)) for each in entries]


def moved(entries: Sequence[ConceptLabels], position: np.ndarray, length: int) -> list[ConceptLabels]:
    """Return the entries with each row at its new `position` among `length` rows, or dropped where that is -1."""

    def move(rows: np.ndarray) -> np.ndarray:
        new = position[rows]
        return np.sort(new[new >= 0])

    def move_values(values: np.ndarray, missing: float) -> np.ndarray:
        places, new = position[: len(values)], np.full(length, missing, values.dtype)
        new[places[places >= 0]] = values[places >= 0]
        return new

    bases: dict[int, np.ndarray] = {}
    masks: dict[int, np.ndarray | FewRows] = {}  # entries that shared a mask go on sharing one

    def move_entry(entry: ConceptLabels) -> ConceptLabels:
        mask = entry.mask
        if id(mask) not in masks:
            masks[id(mask)] = mask_of(move(mask.rows if isinstance(mask, FewRows) else np.flatnonzero(mask)), length)
        unanswered = entry.unanswered and move_entry(entry.unanswered)
        if entry.basis is not None and id(entry.basis) not in bases:
            bases[id(entry.basis)] = move_values(entry.basis, Basis.STATED)
        positives, basis = move(entry.positives), bases.get(id(entry.basis))
        shares = None if entry.shares is None else move_values(entry.shares, np.nan)
        return ConceptLabels(entry.column, entry.value, positives, masks[id(mask)], shares, unanswered, basis)

    return list(map(move_entry, entries))


def distinct_bases(entries: Sequence[ConceptLabels]) -> list[np.ndarray]:
    return list({id(entry.basis): entry.basis for entry in entries if entry.basis is not None}.values())


def rests_on(entries: Sequence[ConceptLabels], basis: Basis) -> bool:
    """Return whether any of the entries may be false of an image for this reason."""
    return any((each == basis).any() for each in distinct_bases(entries))


def without(entries: Sequence[ConceptLabels], basis: Basis) -> list[ConceptLabels]:
    """Return the entries with what is false only for this reason left unknown."""
    others: dict[tuple[int, int], np.ndarray] = {}  # the known rows with another basis, found once for each column

    def reduced(entry: ConceptLabels) -> ConceptLabels:
        if entry.basis is None:
            return entry
        if (key := (id(entry.mask), id(entry.basis))) not in others:
            others[key] = np.flatnonzero(entry.known & (entry.basis != basis))
        if len(others[key]) == entry.answers:
            return entry
        return replace(entry, mask=mask_of(np.concatenate([others[key], entry.positives]), len(entry.basis)))

    return list(map(reduced, entries))


def reduce_known(combine: Callable[..., np.ndarray], entries: Sequence[ConceptLabels], start: np.ndarray) -> np.ndarray:
    """Combine `start` with each distinct mask of known rows, one at a time, and return the result."""
    for entry in {id(entry.mask): entry for entry in entries}.values():
        start = combine(start, entry.known)
    return start
