"""Boxes round the objects in the images, and what is true of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from visualgebra.index.matching import match_ids
from visualgebra.labels.entries import ConceptLabels, mask_of, moved
from visualgebra.storage.checksums import digest


@dataclass(frozen=True)
class Boxes:
    """The boxes of a `Labels`. `Labels.box_truth` says what each one shows.

    Attributes:
        rows: for each box, its image's row in the labels.
        corners: boxes × 4: left, top, right and bottom, as shares of the upright image.
        boxed: for each image, whether every object that its labels speak of has a box.
        categories: the objects' concepts, with a row for each box.
        attributes: the attributes' concepts, with a row for each box.
    """

    rows: np.ndarray
    corners: np.ndarray
    boxed: np.ndarray
    categories: list[ConceptLabels]
    attributes: list[ConceptLabels]

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Boxes({len(self):,} in {len(np.unique(self.rows)):,} images)"

    @property
    def checksum(self) -> str:
        entries = [*self.categories, *self.attributes]
        truths = [digest(list(e.key), e.positives.astype(np.int64), np.packbits(e.known)) for e in entries]
        return digest(self.rows.astype(np.int64), self.corners, np.packbits(self.boxed), truths)

    def keep(self, wanted: np.ndarray) -> Boxes:
        """Return only the boxes that the mask `wanted` flags."""
        position, count = np.where(wanted, np.cumsum(wanted) - 1, -1), int(wanted.sum())
        categories, attributes = (moved(entries, position, count) for entries in (self.categories, self.attributes))
        return Boxes(self.rows[wanted], self.corners[wanted], self.boxed, categories, attributes)

    def moved(self, position: np.ndarray, length: int) -> Boxes:
        """Return the boxes with each image at its new `position` among `length` images, or dropped where that is -1."""
        kept = self.keep(position[self.rows] >= 0)
        boxed = np.zeros(length, bool)
        boxed[position[position >= 0]] = self.boxed[position >= 0]
        return replace(kept, rows=position[kept.rows], boxed=boxed)

    def join(self, later: Boxes) -> Boxes:
        """Return these boxes with `later` ones on the same rows, which replace those of their categories and images."""
        theirs = {entry.key[1] for entry in later.categories}
        replaced = np.zeros(len(self), bool)
        for entry in self.categories:
            replaced[entry.positives] |= entry.key[1] in theirs
        first = self.keep(~(replaced & (later.boxed[self.rows] | np.isin(self.rows, later.rows))))
        count = len(first) + len(later)
        every_box = np.ones(count, bool)  # a box is of one category, and so of no other

        def stacked(above: list[ConceptLabels], below: list[ConceptLabels], categories: bool) -> list[ConceptLabels]:
            groups = defaultdict(list)
            for entries, places in ((above, np.arange(len(first))), (below, np.arange(len(first), count))):
                for entry in moved(entries, places, count):
                    groups[entry.key[1] if categories else entry.key].append(entry)
            return [
                replace(
                    group[0],
                    positives=np.concatenate([entry.positives for entry in group]),
                    mask=every_box if categories else mask_of(np.flatnonzero(group[0].known | group[-1].known), count),
                )
                for group in groups.values()
            ]

        return Boxes(
            np.concatenate([first.rows, later.rows]),
            np.concatenate([first.corners, later.corners]),
            first.boxed | later.boxed,
            stacked(first.categories, later.categories, True),
            stacked(first.attributes, later.attributes, False),
        )

    def counterparts(self, entries: Sequence[ConceptLabels]) -> dict[tuple[str, str], ConceptLabels]:
        """Return the boxes' own entry for each image-level entry that they speak of, by that entry's key."""
        by_words = defaultdict(list)
        for entry in entries:
            by_words[entry.key[1]].append(entry.key)
        found = {}
        for entry in (*self.attributes, *self.categories):
            options = by_words[entry.key[1]]
            if entry.key in options or len(options) == 1:
                found[entry.key if entry.key in options else options[0]] = entry
        return found

    def agreeing_with(self, entries: Sequence[ConceptLabels]) -> Boxes:
        """Return the boxes that agree with the image-level labels, which win.

        An image loses its boxes if its labels deny one, and is not `boxed` if they name an object that has none.
        """
        counterparts = self.counterparts(entries)
        boxed, denied = self.boxed.copy(), np.zeros(len(self.boxed), bool)
        for entry in entries:
            if entry.key in counterparts:
                shown = self.rows[counterparts[entry.key].positives]
                boxed[np.setdiff1d(entry.positives, shown)] = False
                denied[np.setdiff1d(shown, entry.positives)] = True
        return replace(self.keep(~denied[self.rows]), boxed=boxed & ~denied)


def join_boxes(
    earlier: Boxes | None, later: Boxes | None, later_ids: list[str], ids: list[str], entries: Sequence[ConceptLabels]
) -> Boxes | None:
    """Return the boxes of two labels once joined.

    `ids` and `entries` are the joined ones, which start with the earlier.
    """
    earlier = earlier and earlier.moved(np.arange(len(earlier.boxed)), len(ids))
    later = later and later.moved(match_ids(later_ids, ids), len(ids))
    joined = earlier.join(later) if earlier and later else earlier or later
    return joined and joined.agreeing_with(entries)
