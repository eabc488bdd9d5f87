"""What the formats with boxes share: a table of images beside a list of objects, and the labels that follow."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visualgebra.backbones import decoding
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import ConceptLabels, mask_of, reduce_known
from visualgebra.labels.readers import cells
from visualgebra.labels.readers.fact_columns import FactReader
from visualgebra.labels.readers.layouts import read_entries
from visualgebra.labels.readers.votes import is_annotator_name
from visualgebra.language.names import normalize_name
from visualgebra.tables.ids import tidy_id
from visualgebra.tables.table import Table, clean, to_cell

Corners = tuple[float, float, float, float]
Record = dict[str, Any]

# What labelling tools record about a box, as against the thing in it.
_BOOKKEEPING = {
    *("occluded", "rotation", "track id", "keyframe", "outside", "z order", "group id", "source", "id", "index"),
    *("iscrowd", "is crowd", "truncated", "difficult", "area", "score", "confidence", "username", "user id"),
    *("isoccluded", "istruncated", "isgroupof", "isdepiction", "isinside", "supercategory"),
}


class Object(NamedTuple):
    image: str
    label: str
    corners: Corners | None  # as shares of the image; None where the file does not say enough
    attributes: Mapping[str, Any] = {}


Ballot = tuple[Record, list[Object]]  # what one annotator says of a whole image, and the objects that they drew


@dataclass
class ObjectTable(Table):
    objects: list[Object] = field(default_factory=list)
    object_column: str = "label"
    complete: bool = True  # whether the format promises a box for every object


def corners_of(xs: Iterable[Any], ys: Iterable[Any], width: Any = 1, height: Any = 1) -> Corners | None:
    """Return the upright box round some points, in an image of this size."""
    across, down = [float(x) for x in xs], [float(y) for y in ys]
    width, height = float(width or 0), float(height or 0)
    if not (across and down and width > 0 and height > 0 and math.isfinite(sum(across) + sum(down))):
        return None
    return min(across) / width, min(down) / height, max(across) / width, max(down) / height


def corners_of_size(box: Sequence[Any] | None, width: Any = 1, height: Any = 1) -> Corners | None:
    """Return the corners of a box that is given as left, top, width and height."""
    if not box:
        return None
    x, y, across, down = map(float, box[:4])
    return corners_of((x, x + across), (y, y + down), width, height)


def rotated(
    xs: Sequence[float], ys: Sequence[float], degrees: float, pivot: complex
) -> tuple[list[float], list[float]]:
    """Return the four corners of a rectangle with these sides, turned clockwise about a point, in pixels."""
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    points = [(complex(x, y) - pivot) * turn + pivot for x in xs for y in ys]
    return [point.real for point in points], [point.imag for point in points]


def upright_size(path: Path) -> tuple[int, int]:
    """Return an image's width and height as it is shown, or zeros where it cannot be opened."""
    try:
        with decoding.open_header(path) as image:
            return decoding.upright_size(image)
    except Exception:  # indexing reports a photo that cannot be opened
        return 0, 0


def object_table(
    source: object,
    images: Mapping[str, Record | None],
    objects: Iterable[Object],
    *,
    id_column: str = "image",
    object_column: str = "label",
) -> ObjectTable:
    """Return a table with a row for each image, to which its objects' classes are added.

    `images` has each image's own labels, or None where nobody has labelled it. None for the `object_column` says that
    nobody has looked for its objects.
    """
    listed = list(objects)
    records = {name: {id_column: name, **(record or {})} for name, record in images.items()}
    for name, record in images.items():
        if record is not None and record.get(object_column, ()) is not None and (listed or object_column in record):
            tags = to_cell(record.get(object_column) or ())
            records[name][object_column] = {tags} if isinstance(tags, str) else set(tags)
    for each in listed:
        if each.label is None or not str(each.label).strip():
            raise ValueError(f"an object in {each.image} has no name")
        records[each.image][object_column].add(str(each.label))
    table = Table.from_records(str(source), enumerate(records.values(), 1), unit="image", id_column=id_column)
    return ObjectTable(**vars(table), objects=listed, object_column=object_column)


def table_of_checks(
    source: object, images: Iterable[str], checks: Iterable[tuple[str, str, bool]], objects: list[Object]
) -> ObjectTable:
    """Return a table in which an image's classes are unknown, but for those that have a box or were checked."""
    answers = [*((each.image, each.label, True) for each in objects), *checks]
    rows = [(name, "", "") for name in images] + [
        (name, f"label={label}", f"{true:d}") for name, label, true in answers
    ]
    header = ["image", "concept", "value"]
    table = Table.from_rows(str(source), header, enumerate(rows, 1), unit="label", id_column="image")
    return ObjectTable(**vars(table), objects=objects, complete=False)


def table_of_votes(
    source: object, ballots: Mapping[str, Sequence[Ballot]], *, id_column: str, object_column: str
) -> ObjectTable:
    """Return an `object_table` with a row for each annotator of each image, or an unlabelled row where it has none."""
    rows: dict[str, Record | None] = {}
    drawn: list[Object] = []
    several = any(len(given) > 1 for given in ballots.values())
    for image, given in ballots.items():
        if not given:
            rows[image] = None
        for number, (record, objects) in enumerate(given, 1):
            rows[f"{image}\0{number}"] = {**record, id_column: image} | ({"annotator": number} if several else {})
            drawn += [each._replace(image=f"{image}\0{number}") for each in objects]
    table = object_table(source, rows, drawn, id_column=id_column, object_column=object_column)
    table.objects = [each for given in ballots.values() for each in _agreed_objects([objects for _, objects in given])]
    return table


def _agreed_objects(drawings: Sequence[list[Object]]) -> list[Object]:
    """For each class that most annotators drew, return the boxes of one who drew it as most of them did."""
    if len(drawings) == 1:
        return drawings[0]
    chosen = {}
    for label in {each.label for objects in drawings for each in objects}:
        summaries = [
            sorted(str(sorted(each.attributes.items())) for each in objects if each.label == label)
            for objects in drawings
        ]
        drawn = [summary for summary in summaries if summary]
        if 2 * len(drawn) > len(drawings):
            chosen[label] = summaries.index(max(drawn, key=drawn.count))
    return [each for who, objects in enumerate(drawings) for each in objects if chosen.get(each.label) == who]


def read_with_boxes(
    table: ObjectTable, id_column: str | None, columns: Mapping[str, str | None] | None, absent: str, facts: FactReader
) -> tuple[list[str], list[ConceptLabels], Boxes | None]:
    """Return what `read_entries` does, and the boxes. An image has an attribute where one of its objects does."""
    each_box = _box_table(table)
    names = {normalize_name(column.name) for column in each_box.columns[2:]}
    of_boxes = {name: kind for name, kind in (columns or {}).items() if normalize_name(name) in names}
    of_images = {name: kind for name, kind in (columns or {}).items() if name not in of_boxes}
    only_objects = {table.object_column: None} if of_boxes else None
    ids, entries = read_entries(table, id_column, of_images or only_objects, absent, facts)
    position = {name: row for row, name in enumerate(ids)}
    rows = np.array([position.get(tidy_id(each.image.strip()), -1) for each in table.objects], np.int64)
    if not len(rows) or (rows < 0).any():  # the caller chose another column of ids
        return ids, entries, None

    guessed = {column.name: cells.guess_kind(column, unique_ids=False) for column in each_box.columns[2:]}
    kinds = of_boxes if columns is not None else {name: kind for name, kind in guessed.items() if kind in cells.KINDS}
    if columns is None and (left := [name for name in guessed if name not in kinds]):
        table.notes.append(f"left out the boxes' {', '.join(map(repr, left))}: not labels (override: --columns)")
    found = read_entries(each_box, None, {table.object_column: "tags", **dict.fromkeys(kinds), **of_boxes}, "false")[1]
    found = [replace(entry, basis=None) for entry in found]  # a box has all of its attributes
    table.notes += each_box.notes
    categories = [entry for entry in found if entry.column == each_box.columns[1].name]
    attributes = [entry for entry in found if entry.column != each_box.columns[1].name]
    labelled = np.zeros(len(ids), bool)
    classes = [entry for entry in entries if entry.column == each_box.columns[1].name]
    if classes and table.complete and absent == "false":
        labelled = reduce_known(np.logical_and, classes, classes[0].known)
    if attributes:
        table.roles = list(dict.fromkeys(entry.column for entry in attributes)), table.object_column
    entries += _of_images(attributes, rows, each_box.columns[1].codes, labelled)

    corners = np.array([each.corners or (0, 0, 0, 0) for each in table.objects], np.float32).clip(0, 1)
    placed = (corners[:, 2] > corners[:, 0]) & (corners[:, 3] > corners[:, 1])
    if unplaced := sum(each.corners is not None for each in table.objects) - int(placed.sum()):
        table.notes.append(f"{table.source}: {unplaced:,} boxes are empty or outside the image, and count as tags")
    if not placed.any() and not attributes:
        return ids, entries, None
    boxed = labelled.copy()
    boxed[rows[~placed]] = False
    numbers = np.full(len(rows), -1, np.int32)
    for number, entry in enumerate(categories):
        numbers[entry.positives] = number
    spelled, crowd = [str(entry.value) for entry in categories], np.zeros(len(rows), np.int8)
    boxes = Boxes(rows, corners, numbers, spelled, crowd, boxed, attributes=attributes, column=each_box.columns[1].name)
    return ids, entries, boxes.keep(placed).agreeing_with(entries)


def _box_table(table: ObjectTable) -> Table:
    """Return a table with a row for each object: its number, its category, and its attributes."""
    taken = {"box number", *(normalize_name(column.name) for column in table.columns)}
    names = {
        name: f"object {clean(name)}" if normalize_name(name) in taken else name
        for name in dict.fromkeys(name for each in table.objects for name in each.attributes)
        if normalize_name(name) not in _BOOKKEEPING and not is_annotator_name(name)
    }
    records = (
        {"box number": number, table.object_column: (each.label,)}
        | {names[name]: value for name, value in each.attributes.items() if name in names and value != "__undefined__"}
        for number, each in enumerate(table.objects)
    )
    boxes = Table.from_records(table.source, enumerate(records, 1), unit="object", id_column="box number")
    boxes.columns[2:] = [column for column in boxes.columns[2:] if not all(map(cells.is_blank, column.cells))]
    return boxes


def _of_images(
    attributes: list[ConceptLabels], rows: np.ndarray, category: np.ndarray, labelled: np.ndarray
) -> Iterable[ConceptLabels]:
    """Yield the images' attributes. An image lacks one only if all its objects that could have it are known to."""
    settled: dict[int, np.ndarray] = {}
    for entry in attributes:
        if id(entry.mask) not in settled:
            settled[id(entry.mask)] = flags = labelled.copy()
            flags[rows[~entry.known & np.isin(category, category[entry.known])]] = False
        known, positives = settled[id(entry.mask)], np.unique(rows[entry.positives])
        mask = known if known[positives].all() else mask_of(np.union1d(np.flatnonzero(known), positives), len(known))
        yield replace(entry, positives=positives, mask=mask)
