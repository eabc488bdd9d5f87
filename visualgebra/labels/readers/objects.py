"""The objects of a file with boxes, as the file states them. Labels and detections are both made from these."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from visualgebra.labels.readers.box_fields import CROWDS, FLAGS, Values, numbers_of, role_of, truth_of
from visualgebra.tables.table import Column, to_cell

Corners = tuple[float, float, float, float]
Size = tuple[float, float]
Record = dict[str, Any]

SHARES: Size = (1, 1)  # the size of every image, where corners are shares of it
NO_SIZE: Size = (math.nan, math.nan)
NOWHERE: Corners = (math.nan, math.nan, math.nan, math.nan)


class Object(NamedTuple):
    image: str
    label: str
    corners: Corners | None  # None where the file does not say
    attributes: Mapping[str, Any] = {}  # all its other fields, such as a score, by the file's own names
    size: Size = SHARES  # of its image, in the unit of the corners


@dataclass(frozen=True)
class ObjectArrays:
    """Many `Object`s, with an array for each field. `image` and `label` may also have cells that no object uses."""

    image: Column
    label: Column
    corners: np.ndarray
    sizes: np.ndarray
    fields: Mapping[str, Values] = field(default_factory=dict)

    @classmethod
    def of(cls, objects: Iterable[Object], images: Iterable[str] = (), classes: Iterable[str] = ()) -> ObjectArrays:
        """Return some objects, in these `images` and of these `classes` or others."""
        listed = list(objects)
        if nameless := next((each for each in listed if each.label is None), None):
            raise ValueError(f"an object in {nameless.image} has no name")
        return cls(
            _column([each.image for each in listed], images),
            _column([str(each.label) for each in listed], classes),
            np.array([each.corners or NOWHERE for each in listed], np.float32).reshape(-1, 4),
            np.array([each.size for each in listed], np.float32).reshape(-1, 2),
            fields_of([each.attributes for each in listed]),
        )

    def __len__(self) -> int:
        return len(self.corners)

    def __iter__(self) -> Iterator[Object]:
        columns = (self.image, self.label, self.corners, self.sizes, *self.fields.values())
        for image, label, corners, size, *values in zip(*map(_listed, columns), strict=True):
            yield Object(image, label, tuple(corners), dict(zip(self.fields, values, strict=True)), tuple(size))

    def with_role(self, role: str) -> dict[str, Values]:
        """Return the fields whose `role_of` is this."""
        return {name: values for name, values in self.fields.items() if role_of(name) == role}

    @cached_property
    def scores(self) -> np.ndarray | None:
        """Each object's score, or NaN. None if none has one."""
        found = map(numbers_of, self.with_role("score").values())
        return next((scores for scores in found if not np.isnan(scores).all()), None)

    @cached_property
    def is_predicted(self) -> bool:
        """Whether a detector drew the boxes. Scores that are all 0 or 1 are a person's answers."""
        return self.scores is not None and bool((abs(self.scores * (1 - self.scores)) > 0).any())

    @cached_property
    def real(self) -> np.ndarray:
        """A flag for each object that is not scored 0."""
        return np.ones(len(self), bool) if self.scores is None else self.scores != 0

    @property
    def crowd(self) -> np.ndarray:
        """For each box, 0 if it holds one object, else the fewest that it holds. -1 in its field is a doubt."""
        fewest = np.zeros(len(self), np.int8)
        for role, least in CROWDS.items():
            for values in self.with_role(role).values():
                fewest[numbers_of(values) < 0] = 1
                fewest[truth_of(values) == 1] = least
        return fewest

    @property
    def flags(self) -> dict[str, np.ndarray]:
        """1, 0 or NaN for each object, under each of `FLAGS` that the file states of any."""
        stated = {role: [truth_of(values) for values in self.with_role(role).values()] for role in FLAGS}
        return {role: np.fmax.reduce(truths) for role, truths in stated.items() if not np.isnan(truths).all()}


def _column(values: Sequence[str], first: Iterable[str]) -> Column:
    numbers = {text: number for number, text in enumerate(dict.fromkeys([*first, *values]))}
    return Column("", list(numbers), np.fromiter(map(numbers.__getitem__, values), np.int32, len(values)))


def _listed(values: Values) -> Iterable[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else map(values.cells.__getitem__, values.codes.tolist())


def fields_of(records: Sequence[Mapping[str, Any]]) -> dict[str, Values]:
    """Return a column for each field of some records that says anything of their objects."""
    names = filter(role_of, dict.fromkeys(name for record in records for name in record))
    return {name: Column.of(name, [_cell(record.get(name)) for record in records]) for name in names}


def _cell(value: Any) -> Any:
    return "" if isinstance(value, str) and value == "__undefined__" else to_cell(value)  # CVAT's word for no value


def all_of_size(size: Size, count: int) -> np.ndarray:
    """Return the `sizes` of so many objects whose images have one size, in no memory."""
    return np.broadcast_to(np.array(size, np.float32), (count, 2))


def size_of(width: Any, height: Any) -> Size:
    """Return an image's size as a file states it, which may be as text, as zeros or not at all."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else NO_SIZE


def corners_of(xs: Iterable[Any], ys: Iterable[Any]) -> Corners | None:
    """Return the upright box round some points."""
    across, down = [float(x) for x in xs], [float(y) for y in ys]
    if not (across and down and math.isfinite(sum(across) + sum(down))):
        return None
    return min(across), min(down), max(across), max(down)


def corners_of_size(box: Sequence[Any] | None) -> Corners | None:
    """Return the corners of a box that is given as left, top, width and height."""
    if not box:
        return None
    x, y, across, down = map(float, box[:4])
    return corners_of((x, x + across), (y, y + down))


def rotated(
    xs: Sequence[float], ys: Sequence[float], degrees: float, pivot: complex | None = None
) -> tuple[list[float], list[float]]:
    """Return the four corners of a rectangle with these sides, turned clockwise about a point or its middle."""
    pivot = complex(sum(xs) / len(xs), sum(ys) / len(ys)) if pivot is None else pivot
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    points = [(complex(x, y) - pivot) * turn + pivot for x in xs for y in ys]
    return [point.real for point in points], [point.imag for point in points]


def as_one(parts: Sequence[Object]) -> Object:
    """Return the object that these shapes are the parts of. It has what any of them has."""
    boxes = [part.corners for part in parts if part.corners]
    corners = corners_of((x for box in boxes for x in box[::2]), (y for box in boxes for y in box[1::2]))
    attributes: Record = {}
    for part in parts:
        attributes |= {name: value for name, value in part.attributes.items() if _says_no(attributes.get(name))}
    return parts[0]._replace(corners=corners, attributes=attributes)


def _says_no(value: Any) -> bool:
    return not value or value in ("0", "false", "__undefined__")
