"""Detections: a detector's boxes, each real with the probability of its score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.matching import match_ids
from visualgebra.labels.boxes import Boxes

if TYPE_CHECKING:
    from visualgebra.index.index import Index


class Detections:
    """A detector's boxes. Each is real with the probability of its score, apart from the others.

    ids: the images, in order, with those that have no box.
    boxes: the `rows`, `corners`, `classes` and `scores` of the boxes, in the order of their images.
    notes: what was guessed or left out in reading.
    """

    def __init__(self, ids: list[str], boxes: Boxes, notes: Sequence[str] = ()) -> None:
        self.ids, self.boxes, self.notes = ids, _by_image(boxes), list(notes)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Detections({len(self):,} images, {len(self.boxes):,} boxes, {len(self.classes):,} classes)"

    @property
    def classes(self) -> list[str]:
        """The names of the classes that the detector knows."""
        return self.boxes.names

    def boxes_in(self, index: Index) -> Boxes:
        """Return the boxes with the rows of an index. An image that the detections do not name has no object.

        index: the images that are searched.
        """
        rows = match_ids(self.ids, index.ids)
        if len(rows) and (rows < 0).all():
            raise DataError(
                f"no detection matches an image: the detections have ids like {self.ids[0]!r}, and the images ids like "
                f"{next(iter(index.ids), None)!r}"
            )
        return _by_image(replace(self.boxes.moved(rows, len(index.ids)), searched=np.ones(len(index.ids), bool)))


def _by_image(boxes: Boxes) -> Boxes:
    is_sorted = (boxes.rows[1:] >= boxes.rows[:-1]).all()
    return boxes if is_sorted else boxes.take(np.argsort(boxes.rows, kind="stable"))
