"""From a table with objects to the images' labels and their `Boxes`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import ConceptLabels, mask_of, reduce_known
from visualgebra.labels.readers import cells
from visualgebra.labels.readers.fact_columns import FactReader
from visualgebra.labels.readers.layouts import Kinds, read_entries
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.spelling import spelling_key
from visualgebra.language.names import normalize_name
from visualgebra.tables.ids import tidy_id
from visualgebra.tables.table import Column, Table, clean

NOT_LABELS = (
    "holds a detector's scored boxes, and predictions are not labels: give it with --detections, or to Detections.read"
)


def read_with_boxes(
    table: ObjectTable, id_column: str | None, columns: Kinds | None, absent: str, facts: FactReader
) -> tuple[list[str], list[ConceptLabels], Boxes | None]:
    """Return what `read_entries` does, and the boxes. An image has an attribute where one of its objects does."""
    objects = table.objects
    if objects.is_predicted:
        raise DataError(f"{table.source} {NOT_LABELS}")
    stated = _attribute_columns(table)
    names = {normalize_name(column.name) for column in stated}
    of_boxes = {name: kind for name, kind in (columns or {}).items() if normalize_name(name) in names}
    of_images = {name: kind for name, kind in (columns or {}).items() if name not in of_boxes}
    only_objects = {table.object_column: None} if of_boxes else None
    ids, entries = read_entries(table, id_column, of_images or only_objects, absent, facts)
    position = {name: row for row, name in enumerate(ids)}
    rows = np.array([position.get(tidy_id(str(name).strip()), -1) for name in objects.image.cells])[objects.image.codes]
    if (rows < 0).any():  # the caller chose another column of ids
        return ids, entries, None

    column = clean(table.object_column)
    shown = [entry for entry in entries if entry.column == column]
    labelled = np.zeros(len(ids), bool)  # the images of which every class is known
    if shown and absent == "false" and not table.by_checks:
        labelled = reduce_known(np.logical_and, shown, shown[0].known)
    numbers = {spelling_key(str(entry.value)): number for number, entry in enumerate(shown)}
    classes = np.array([numbers.get(spelling_key(clean(str(name))), -1) for name in objects.label.cells], np.int32)
    boxes = Boxes(
        rows,
        objects.corners.clip(0, 1),
        classes[objects.label.codes],
        [str(entry.value) for entry in shown],
        objects.crowd,
        labelled | (table.by_checks and absent == "false"),
        flags=objects.flags,
        attributes=_attributes(table, stated, None if columns is None else of_boxes),
        column=column,
    ).keep(objects.real)
    if unreal := len(objects) - len(boxes):
        table.notes.append(f"{table.source}: {unreal:,} boxes are scored 0, and were left out")
    if boxes.attributes:
        table.roles = list(dict.fromkeys(entry.column for entry in boxes.attributes)), table.object_column
    entries += _of_images(boxes.attributes, boxes.rows, boxes.classes, labelled)

    placed = _are_placed(table)[objects.real]
    if not placed.any() and not boxes.attributes:
        return ids, entries, None
    listed = [(position.get(tidy_id(image)), numbers.get(spelling_key(label))) for image, label in table.incomplete]
    pairs = np.array([pair for pair in listed if None not in pair], np.int64).reshape(-1, 2)
    incomplete = np.concatenate([pairs, np.column_stack([boxes.rows[~placed], boxes.classes[~placed]])])
    return ids, entries, _without_parts(replace(boxes, incomplete=incomplete).keep(placed)).agreeing_with(entries)


def _are_placed(table: ObjectTable) -> np.ndarray:
    """Flag the objects that lie in their image, and note the others. A keypoint lies there, and all zeros is no box."""
    left, top, right, bottom = table.objects.corners.T
    placed = (left < 1) & (top < 1) & (right > 0) & (bottom > 0)
    if outside := np.count_nonzero(~placed & ~np.isnan(left)):
        table.notes.append(f"{table.source}: {outside:,} boxes are empty or outside the image, and count as tags")
    return placed


def _without_parts(boxes: Boxes) -> Boxes:
    """Leave out each keypoint that lies in a box of its own class, since it marks that object and is no other."""
    is_point = ~boxes.measured & (boxes.crowd == 0)
    groups = boxes.rows * (len(boxes.names) + 1) + boxes.classes
    wholes = defaultdict(list)
    for at in np.flatnonzero(~is_point & np.isin(groups, groups[is_point])).tolist():
        wholes[groups[at]].append(at)
    wanted = np.ones(len(boxes), bool)
    for at in np.flatnonzero(is_point).tolist() if wholes else ():
        margins = (boxes.corners[at] - boxes.corners[wholes[groups[at]]]) * (1, 1, -1, -1)
        wanted[at] = not (margins >= 0).all(1).any()
    return boxes.keep(wanted)


def _attribute_columns(table: ObjectTable) -> list[Column]:
    """Return the objects' attributes that are ever filled in, under names that the images' columns do not have."""
    taken = {"box number", *map(normalize_name, table.names)}
    return [
        replace(column, name=f"object {clean(name)}" if normalize_name(name) in taken else clean(name))
        for name, column in table.objects.with_role("attribute").items()
        if isinstance(column, Column) and not all(map(cells.is_blank, column.cells))
    ]


def _attributes(
    table: ObjectTable, columns: list[Column], named: Mapping[str, str | None] | None
) -> list[ConceptLabels]:
    """Return the concepts in the `named` columns, or in all that hold labels, with a row for each object."""
    if named is None:
        left = [column.name for column in columns if cells.guess_kind(column, unique_ids=False) not in cells.KINDS]
        named = dict.fromkeys(column.name for column in columns if column.name not in left)
        if left:
            table.notes.append(f"left out the boxes' {', '.join(map(repr, left))}: not labels (override: --columns)")
    if not named:
        return []
    numbers = np.arange(len(table.objects))
    each_box = [Column("box number", list(map(str, numbers.tolist())), numbers), *columns]
    boxes = Table(table.source, each_box, numbers + 1, "object", "box number", notes=table.notes)
    found = read_entries(boxes, None, named, "false")[1]
    return [replace(entry, basis=None) for entry in found]  # a box has all of its attributes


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
