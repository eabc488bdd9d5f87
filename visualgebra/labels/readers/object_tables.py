"""What the readers of formats with boxes give: a table of the images' labels, beside their objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from visualgebra.labels.entries import distinct
from visualgebra.labels.readers.box_fields import role_of
from visualgebra.labels.readers.objects import Object, ObjectArrays, Record
from visualgebra.tables.table import Cell, Column, Table, clean, to_cell

Ballot = tuple[Record, list[Object]]  # what one annotator says of a whole image, and the objects that they drew


@dataclass
class ObjectTable(Table):
    objects: ObjectArrays = field(default_factory=lambda: ObjectArrays.of(()))
    object_column: str = "label"
    by_checks: bool = False  # whether a class is known of an image only where it has a box or was checked
    incomplete: list[tuple[str, str]] = field(default_factory=list)  # an image, and a class that lacks boxes there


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
    listed = objects if isinstance(objects, ObjectArrays) else ObjectArrays.of(objects, images)
    records = {name: {id_column: name, **(record or {})} for name, record in images.items()}
    for name, record in images.items():
        if record is not None and record.get(object_column, ()) is not None and (listed or object_column in record):
            tags = to_cell(record.get(object_column) or ())
            records[name][object_column] = {tags} if isinstance(tags, str) else set(tags)
    for image, label in _classes_shown(listed):
        records[image][object_column].add(label)
    table = Table.from_records(str(source), enumerate(records.values(), 1), unit="image", id_column=id_column)
    return ObjectTable(**vars(table), objects=listed, object_column=object_column)


def table_of_objects(
    source: object, objects: ObjectArrays, *, id_column: str = "image", object_column: str = "label"
) -> ObjectTable:
    """Return what `object_table` would for images that have no labels but their objects, with no loop over those."""
    images, classes = _shown(objects)
    bare = np.flatnonzero(np.bincount(images, minlength=len(objects.image.cells)) == 0)
    order = np.argsort(rows := np.concatenate([images, bare]), kind="stable")
    codes = np.concatenate([classes, np.full(len(bare), len(objects.label.cells))])[order]
    tags: list[Cell] = [*((clean(str(name)),) for name in objects.label.cells), ()]
    used = list(dict.fromkeys(codes.tolist()))  # concepts come in the order in which they are first met
    numbers = np.zeros(len(tags), np.int32)
    numbers[used] = np.arange(len(used))
    columns = [
        Column(id_column, [str(name).strip() for name in objects.image.cells], rows[order]),
        Column(clean(object_column), [tags[code] for code in used], numbers[codes]),
    ]
    return ObjectTable(
        str(source), columns, rows[order] + 1, "image", id_column, objects=objects, object_column=object_column
    )


def _shown(objects: ObjectArrays) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of each image and each class that has a box there, once, with the classes by name."""
    names = list(map(str, objects.label.cells))
    if (nameless := np.array([not name.strip() for name in names], bool)[objects.label.codes]).any():
        raise ValueError(f"an object in {objects.image.cells[objects.image.codes[nameless.argmax()]]} has no name")
    by_name = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    pairs = objects.image.codes.astype(np.int64) * len(names) + np.argsort(by_name)[objects.label.codes]
    images, ranks = np.divmod(distinct(pairs[objects.real]), max(1, len(names)))
    return images, by_name[ranks]


def _classes_shown(objects: ObjectArrays) -> list[tuple[str, str]]:
    pairs = zip(*(numbers.tolist() for numbers in _shown(objects)), strict=True)
    return [(str(objects.image.cells[image]), str(objects.label.cells[label])) for image, label in pairs]


def table_of_checks(source: object, checks: Iterable[tuple[str, str, bool]], objects: ObjectArrays) -> ObjectTable:
    """Return a table in which an image's classes are unknown, but for those that have a box or were checked."""
    answers = [*((image, label, True) for image, label in _classes_shown(objects)), *checks]
    rows = [(name, "", "") for name in objects.image.cells]
    rows += [(name, f"label={label}", f"{true:d}") for name, label, true in answers]
    header = ["image", "concept", "value"]
    table = Table.from_rows(str(source), header, enumerate(rows, 1), unit="label", id_column="image")
    return ObjectTable(**vars(table), objects=objects, by_checks=True)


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
    agreed = (each for given in ballots.values() for each in _agreed_objects([objects for _, objects in given]))
    table.objects = ObjectArrays.of(agreed, ballots)
    return table


def _agreed_objects(drawings: Sequence[list[Object]]) -> list[Object]:
    """For each class that most annotators drew, return the boxes of one who drew it as most of them did."""
    if len(drawings) == 1:
        return drawings[0]
    chosen = {}
    for label in {each.label for objects in drawings for each in objects}:
        summaries = [sorted(_summary(each) for each in objects if each.label == label) for objects in drawings]
        drawn = [summary for summary in summaries if summary]
        if 2 * len(drawn) > len(drawings):
            chosen[label] = summaries.index(max(drawn, key=drawn.count))
    return [each for who, objects in enumerate(drawings) for each in objects if chosen.get(each.label) == who]


def _summary(each: Object) -> str:
    return str(sorted(item for item in each.attributes.items() if role_of(item[0]) == "attribute"))
