"""From a file, a frame or supervision's records to a detector's `Boxes`, through the readers of labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.common.garbage import collector_paused
from visualgebra.errors import DataError
from visualgebra.index.ignoring import list_photos
from visualgebra.index.matching import match_ids
from visualgebra.labels.boxes import Boxes
from visualgebra.labels.readers import box_rows, coco, coco_results, formats
from visualgebra.labels.readers.box_fields import is_yes_or_no, role_of, truth_of
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.readers.objects import NO_SIZE, ObjectArrays, all_of_size, size_of
from visualgebra.labels.readers.placing import placed
from visualgebra.labels.spelling import spelling_key
from visualgebra.language.names import normalize_name
from visualgebra.tables.arrays import Arrays
from visualgebra.tables.files import open_parquet, vector_columns
from visualgebra.tables.ids import read_ids
from visualgebra.tables.records import JSON_SUFFIXES, read_json
from visualgebra.tables.table import Column, Table, clean

Images = str | Path | Mapping[str, Sequence[float]] | Iterable[str] | None
Classes = Mapping[int, str] | Sequence[str] | None
Found = tuple[list[str], Boxes, list[str]]  # the ids, the boxes and the notes

_FORMATS = f"COCO with scores, YOLO with confidences, or a table with a score, {box_rows.COLUMNS}"
_MOST_OUTSIDE = 0.1  # the share of boxes that may lie wholly outside their pictures


@collector_paused()
def from_file(path: Path, images: Images, classes: Classes, encoding: str | None, separator: str | None) -> Found:
    if path.is_dir() and (results := coco_results.files_in(path)):
        if len(results) > 1:
            raise DataError(f"{path} holds several lists of results: give one, such as {results[0]}")
        path = results[0]
    if path.suffix.lower() == ".parquet" and path.is_file():
        return _found(*_objects_in(_parquet(path)), path, images, classes)
    if isinstance(images, str | Path) and Path(images).is_file() and path.suffix.lower() in JSON_SUFFIXES:
        content = read_json(path, encoding)
        if content == [] or coco_results.matches(content):
            return _from_table(formats.read_as(coco_results, path, content, Path(images)), path, None, classes)
    return _from_table(formats.read_as_stated(path, encoding, separator), path, images, classes)


def _parquet(path: Path) -> Arrays:
    with open_parquet(path) as file:
        vectors = [name for name in vector_columns(file.schema_arrow) if not box_rows.may_list_boxes(name)]
        return Arrays.of_arrow(str(path), file.read([name for name in file.schema_arrow.names if name not in vectors]))


def _from_table(table: Table, path: Path, images: Images, classes: Classes) -> Found:
    if not isinstance(table, ObjectTable) or not (table.objects or _found_nothing(table)):
        raise DataError(f"{path} holds no boxes: give {_FORMATS}")
    return _found(table, table.objects, path, images, classes)


def _found_nothing(table: ObjectTable) -> bool:
    """Say whether a table with no boxes lists images that have no object, and is no file of other labels."""
    return table.names[1:] == [table.object_column] and not any(table.columns[1].cells)


def from_frame(frame: Any, images: Images, classes: Classes) -> Found:
    return _found(*_objects_in(Arrays.of_frame(frame)), None, images, classes)


def _objects_in(arrays: Arrays) -> tuple[Table, ObjectArrays]:
    head = arrays.head()
    if (layout := box_rows.layout_of(head)) is None:
        shown = ", ".join(repr(name[:30]) for name in head.names[:12])
        raise DataError(f"{head.source} needs columns for a score, {box_rows.COLUMNS}; it has {shown}")
    wanted = [name for name in layout.others if role_of(name) != "attribute" or arrays.may_be_yes_or_no(name)]
    return head, box_rows.read_objects(head, replace(layout, others=wanted), arrays.texts, arrays.values)[0]


def from_supervision(records: Mapping[str, Any], images: Images, classes: Classes) -> Found:
    """Read a record with the fields `xyxy`, `confidence`, `class_id` and `data` for each image."""
    if not isinstance(records, Mapping) or not all(hasattr(each, "xyxy") for each in records.values()):
        raise DataError("expected a mapping from each image's id to its supervision Detections")
    names: list[str] = []
    scores, corners = [np.empty(0)], [np.empty((0, 4))]
    for image, each in records.items():
        if len(each.xyxy):
            labels = getattr(each, "data", {}).get("class_name", each.class_id)
            if labels is None or each.confidence is None:
                raise DataError(f"the detections of {image} have no {'class_id' if labels is None else 'confidence'}")
            names += map(str, labels)
            scores.append(each.confidence)
            corners.append(each.xyxy)
    rows = np.repeat(np.arange(len(records), dtype=np.int32), [len(each.xyxy) for each in records.values()])
    objects = ObjectArrays(
        Column("", list(map(str, records)), rows),
        Column.of("", names),
        np.concatenate(corners, dtype=np.float32),
        all_of_size(NO_SIZE, len(rows)),
        {"score": np.concatenate(scores)},
    )
    return _found(Table("the mapping", [], rows), objects, None, images, classes)


def _found(table: Table, objects: ObjectArrays, path: Path | None, images: Images, classes: Classes) -> Found:
    """Return the detections among some objects. `table` names their source, and has the notes."""
    scores = _scores(table.source, objects)
    listed, folder = _listed_images(images)
    numbers = np.arange(len(objects.image.cells))
    ids, rows = list[str](), numbers
    if len(numbers):
        _, ids, rows = read_ids(Table(table.source, [replace(objects.image, codes=numbers)], numbers), None)
    if (rows < 0)[objects.image.codes].any():
        raise DataError(f"{table.source} has a box with no image")
    if listed:
        found = match_ids(ids, list(listed))
        if ids and (found < 0).all():
            raise DataError(f"{table.source} has ids like {ids[0]!r}, and the images ids like {next(iter(listed))!r}")
        unboxed = np.setdiff1d(np.arange(len(listed)), found).tolist()
        if unboxed and (found < 0).any():
            table.notes.append(about_strays(table.source, ids, found))
        ids += map(list(listed).__getitem__, unboxed)
        if np.isnan(objects.sizes[:, 0]).any():
            given = np.array([*listed.values(), NO_SIZE], np.float32)[found[rows]][objects.image.codes]
            objects = replace(objects, sizes=np.where(np.isnan(objects.sizes), given, objects.sizes))
    corners = _shares(table, objects, path, folder)
    names, codes = _classes(table.source, objects.label, classes)
    own = {normalize_name(name): each for name, each in objects.with_role("attribute").items() if is_yes_or_no(each)}
    flags = {name: truth_of(values) for name, values in own.items()} | objects.flags
    crowd, searched = np.zeros(len(objects), np.int8), np.ones(len(ids), bool)
    boxes = Boxes(rows[objects.image.codes], corners, codes, names, crowd, searched, scores=scores, flags=flags)
    return ids, boxes, table.notes


def about_strays(source: str, ids: Sequence[str], rows: np.ndarray) -> str:
    """Return the warning that some of a detector's images were not found, while others pass as having no object."""
    strays = np.flatnonzero(rows < 0).tolist()
    return (
        f"{len(strays):,} images in {source} match none of the images, such as {ids[strays[0]]!r}. "
        "An image that is not matched has no object"
    )


def _scores(source: str, objects: ObjectArrays) -> np.ndarray:
    if objects.scores is None and len(objects):
        raise DataError(
            f"{source} has no score or confidence for its boxes. If a person drew them, give it with --labels, or to "
            "Labels.read"
        )
    scores = np.empty(0, np.float32) if objects.scores is None else objects.scores.astype(np.float32)
    if not (valid := (scores >= 0) & (scores <= 1)).all():
        at = int(valid.argmin())
        cause = "no score" if np.isnan(scores[at]) else f"the score {scores[at]:g}"
        raise DataError(f"{source}: {_box(objects, at)} has {cause}. Give each box a probability, from 0 to 1")
    return scores


def _box(objects: ObjectArrays, at: int) -> str:
    image, label = (column.cells[column.codes[at]] for column in (objects.image, objects.label))
    return f"a box of {label} in {image}"


def _listed_images(images: Images) -> tuple[dict[str, Sequence[float]], Path | None]:
    """Return the size of each image that the detector saw, as far as it is given, and their folder."""
    if not isinstance(images, str | Path):
        sizes = images if isinstance(images, Mapping) else dict.fromkeys(() if images is None else images, NO_SIZE)
        return {str(name): size for name, size in sizes.items()}, None
    if Path(images).is_dir():
        return dict.fromkeys(list_photos(Path(images)).files, NO_SIZE), Path(images)
    content = read_json(Path(images), None)
    try:
        return {coco.name_of(each): size_of(each.get("width"), each.get("height")) for each in content["images"]}, None
    except (LookupError, TypeError, ValueError, AttributeError):
        raise DataError(f"{images} is neither a folder of photos nor a COCO file that lists them") from None


def _shares(table: Table, objects: ObjectArrays, path: Path | None, folder: Path | None) -> np.ndarray:
    """Return the corners as shares. Refuse boxes that miss their pictures, as those on another size of them do."""
    if not (finite := np.isfinite(objects.corners).all(1)).all():
        raise DataError(f"{table.source}: {_box(objects, int(finite.argmin()))} has no place. Give all its numbers")
    found, unsized = placed(objects, path, folder)
    if unsized:
        table.notes.append(
            f"{table.source} has no width and height for {unsized:,} images, so their boxes can only be counted: "
            "add those columns, or give the photos as images="
        )
    left, top, right, bottom = found.corners.T
    outside = (left > 1) | (top > 1) | (right < 0) | (bottom < 0)
    if np.count_nonzero(outside) > _MOST_OUTSIDE * len(outside):
        image = objects.image.cells[objects.image.codes[outside.argmax()]]
        raise DataError(
            f"{table.source}: {np.count_nonzero(outside):,} of {len(outside):,} boxes lie outside their pictures, as "
            f"in {image}. Give the width and height of the picture that the detector saw"
        )
    return found.corners.clip(0, 1, out=found.corners)


def _classes(source: str, label: Column, classes: Classes) -> tuple[list[str], np.ndarray]:
    """Return the classes' names, with near spellings as one, and each box's position among them."""
    given = dict(classes if isinstance(classes, Mapping) else enumerate(() if classes is None else classes))
    named = {str(number): name for number, name in given.items()}
    cells = [clean(cell if isinstance(cell, str) else " ".join(cell)) for cell in label.cells]
    if named and all(cell.isdigit() for cell in cells) and (lacking := set(cells) - named.keys()):
        raise DataError(f"{source}: class {min(lacking)} is not among the {len(named)} classes")
    spelled = [named.get(cell, cell) for cell in cells]
    names: dict[str, str] = {}
    for name in (*named.values(), *spelled):
        names.setdefault(spelling_key(name), name)
    numbers = {key: number for number, key in enumerate(names)}
    return list(names.values()), np.array([numbers[spelling_key(name)] for name in spelled], np.int32)[label.codes]
