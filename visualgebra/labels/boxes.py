"""Boxes round the objects in the images, drawn by a person or by a detector, and what is true of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from visualgebra.index.matching import match_ids
from visualgebra.labels.entries import ConceptLabels, mask_of, moved
from visualgebra.language.names import normalize_name
from visualgebra.storage.checksums import digest


@dataclass(frozen=True)
class Boxes:
    """The boxes of a `Labels` or a `Detections`.

    Attributes:
        rows: for each box, its image's row.
        corners: boxes × 4: left, top, right and bottom, as shares of the upright image. A keypoint's are its place.
        classes: for each box, a position in `names`, or -1 where it has no name.
        names: the classes' names.
        crowd: for each box, 0 if it holds one object, else the fewest that it holds, of unknown size and place.
        searched: for each image, whether a box was drawn for every object of the classes that its labels speak of.
        incomplete: pairs of an image's row and a class, which may have more objects there than boxes.
        scores: for each box, the probability that it is real. None where a person drew them.
        flags: by name, such as `truncated`, 1, 0 or NaN for each box. They are looked up and never learned.
        attributes: the attributes' concepts, with a row for each box.
        column: the labels' column that holds the classes.
    """

    rows: np.ndarray
    corners: np.ndarray
    classes: np.ndarray
    names: list[str]
    crowd: np.ndarray
    searched: np.ndarray
    incomplete: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    scores: np.ndarray | None = None
    flags: Mapping[str, np.ndarray] = field(default_factory=dict)
    attributes: list[ConceptLabels] = field(default_factory=list)
    column: str = "label"

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Boxes({len(self):,} in {np.count_nonzero(np.bincount(self.rows)):,} images)"

    @cached_property
    def measured(self) -> np.ndarray:
        """For each box, whether it outlines one object, which a crowd and a keypoint do not."""
        left, top, right, bottom = self.corners.T
        if self.scores is not None:
            return ~np.isnan(left)
        return (self.crowd == 0) & (right > left) & (bottom > top)

    @cached_property
    def areas(self) -> np.ndarray:
        """Each object's share of its picture, or NaN where it is not `measured`."""
        left, top, right, bottom = self.corners.T
        return np.where(self.measured, (right - left) * (bottom - top), np.float32("nan"))

    @cached_property
    def centres(self) -> np.ndarray:
        """Boxes × 2: each object's middle, across and down, or NaN for a crowd."""
        centres = (self.corners[:, :2] + self.corners[:, 2:]) / 2
        centres[self.crowd > 0] = np.nan
        return centres

    @cached_property
    def boxed(self) -> np.ndarray:
        """For each image, whether every object that its labels speak of has a box."""
        return self._searched_but(self.incomplete[:, 0])

    def complete(self, name: str) -> np.ndarray:
        """Return, for each image, whether every object of this class has a box, if its labels speak of the class."""
        rows, classes = self.incomplete.T
        return self._searched_but(rows[classes == self._numbers.get(normalize_name(name), -2)])

    def _searched_but(self, rows: np.ndarray) -> np.ndarray:
        flags = self.searched.copy()
        flags[rows] = False
        return flags

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {normalize_name(name): number for number, name in enumerate(self.names)}

    @cached_property
    def categories(self) -> list[ConceptLabels]:
        """The classes as concepts, with a row for each box. A box is of one class, and so of no other."""
        order, named = np.argsort(self.classes, kind="stable"), self.classes >= 0
        groups = np.split(order, np.searchsorted(self.classes[order], np.arange(len(self.names))))[1:]
        return [ConceptLabels(self.column, name, own, named) for name, own in zip(self.names, groups, strict=True)]

    @property
    def checksum(self) -> str:
        truths = [digest(list(e.key), e.positives.astype(np.int64), np.packbits(e.known)) for e in self.attributes]
        numbers = [each.astype(np.int64) for each in (self.rows, self.classes, self.crowd, self.incomplete)]
        return digest(*numbers, self.names, self.corners, np.packbits(self.searched), truths)

    def keep(self, wanted: np.ndarray) -> Boxes:
        """Return only the boxes that the mask `wanted` flags."""
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def take(self, boxes: np.ndarray) -> Boxes:
        """Return the boxes at these distinct positions, in that order."""
        position = np.full(len(self) if self.attributes else 0, -1)
        if self.attributes:
            position[boxes] = np.arange(len(boxes))
        return replace(
            self,
            rows=self.rows[boxes],
            corners=self.corners[boxes],
            classes=self.classes[boxes],
            crowd=self.crowd[boxes],
            scores=None if self.scores is None else self.scores[boxes],
            flags={name: values[boxes] for name, values in self.flags.items()},
            attributes=moved(self.attributes, position, len(boxes)),
        )

    def moved(self, position: np.ndarray, length: int) -> Boxes:
        """Return the boxes with each image at its new `position` among `length` images, or dropped where that is -1."""
        kept = self.keep(position[self.rows] >= 0)
        searched = np.zeros(length, bool)
        searched[position[position >= 0]] = self.searched[position >= 0]
        pairs = np.column_stack([position[self.incomplete[:, 0]], self.incomplete[:, 1]])
        return replace(kept, rows=position[kept.rows], searched=searched, incomplete=pairs[pairs[:, 0] >= 0])

    def join(self, later: Boxes) -> Boxes:
        """Return these labelled boxes with `later` ones, which replace those of their classes and images."""
        names = self.names + [name for name in later.names if normalize_name(name) not in self._numbers]
        numbers = {normalize_name(name): number for number, name in enumerate(names)}
        renumbered = np.array([*(numbers[normalize_name(name)] for name in later.names), -1], np.int32)
        redrawn = later.searched.copy()
        redrawn[later.rows] = True

        def stands(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
            return ~(redrawn[rows] & np.isin(classes, renumbered[:-1]))

        first = self.keep(stands(self.rows, self.classes))
        ours, theirs = first._gaps(), later._gaps()
        theirs[:, 1] = renumbered[theirs[:, 1]]
        flags = {
            name: np.concatenate(
                [part.flags.get(name, np.full(len(part), np.nan, np.float32)) for part in (first, later)]
            )
            for name in {**first.flags, **later.flags}
        }
        return Boxes(
            np.concatenate([first.rows, later.rows]),
            np.concatenate([first.corners, later.corners]),
            np.concatenate([first.classes, renumbered[later.classes]]),
            names,
            np.concatenate([first.crowd, later.crowd]),
            first.searched | later.searched,
            np.concatenate([ours[stands(*ours.T)], theirs]),
            flags=flags,
            attributes=_stacked(first, later),
            column=self.column,
        )

    def _gaps(self) -> np.ndarray:
        """Return the `incomplete` pairs, and those of the boxes in images that were not searched."""
        unsure = ~self.searched[self.rows]
        return np.concatenate([self.incomplete, np.column_stack([self.rows[unsure], self.classes[unsure]])])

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

        An image loses its boxes if its labels deny one. A class that they name, and that has no box, is incomplete.
        """
        counterparts = self.counterparts(entries)
        numbers = {id(entry): number for number, entry in enumerate(self.categories)}
        searched, denied, pairs = self.searched.copy(), np.zeros(len(self.searched), bool), [self.incomplete]
        for entry in entries:
            if own := counterparts.get(entry.key):
                shown = self.rows[own.positives]
                denied[shown[~np.isin(shown, entry.positives)]] = True
                unboxed = entry.positives[~np.isin(entry.positives, shown)]
                if id(own) in numbers:
                    pairs.append(np.column_stack([unboxed, np.full(len(unboxed), numbers[id(own)])]))
                else:
                    searched[unboxed] = False
        incomplete = np.unique(np.concatenate(pairs), axis=0)
        return replace(self.keep(~denied[self.rows]), searched=searched & ~denied, incomplete=incomplete)


def _stacked(above: Boxes, below: Boxes) -> list[ConceptLabels]:
    """Return the attributes of two sets of boxes, one after the other."""
    count, groups = len(above) + len(below), defaultdict(list)
    for part, places in ((above, np.arange(len(above))), (below, np.arange(len(above), count))):
        for entry in moved(part.attributes, places, count):
            groups[entry.key].append(entry)
    return [
        replace(
            group[0],
            positives=np.concatenate([entry.positives for entry in group]),
            mask=mask_of(np.flatnonzero(group[0].known | group[-1].known), count),
        )
        for group in groups.values()
    ]


def join_boxes(
    earlier: Boxes | None, later: Boxes | None, later_ids: list[str], ids: list[str], entries: Sequence[ConceptLabels]
) -> Boxes | None:
    """Return the boxes of two labels once joined.

    `ids` and `entries` are the joined ones, which start with the earlier.
    """
    earlier = earlier and earlier.moved(np.arange(len(earlier.searched)), len(ids))
    later = later and later.moved(match_ids(later_ids, ids), len(ids))
    joined = earlier.join(later) if earlier and later else earlier or later
    return joined and joined.agreeing_with(entries)
