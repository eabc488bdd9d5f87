"""COCO's JSON for objects and panoptic segments, as CVAT, Roboflow and many other tools also write it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.readers.box_fields import role_of
from visualgebra.labels.readers.object_tables import ObjectTable, table_of_objects
from visualgebra.labels.readers.objects import NOWHERE, ObjectArrays, Record, corners_of, fields_of, rotated, size_of
from visualgebra.tables.table import Column, to_cell

NAME = "COCO"


def matches(content: Any) -> bool:
    listed = isinstance(content, dict) and isinstance(content.get("images"), list)
    return listed and bool({"categories", "annotations"} & content.keys())


def read(path: Path, content: Any) -> ObjectTable:
    return table_of_objects(path, read_objects(path, content))


def name_of(image: Record) -> str:
    return str(image.get("file_name") or image["coco_url"].rpartition("/")[2])


def read_objects(path: Path, content: Any) -> ObjectArrays:
    """Return the objects, with all the images and categories in the file's order."""
    annotations, images = content.get("annotations"), content["images"]
    if annotations is None:
        raise DataError(f"{path} lists images, but no annotations: give a file that has labels")
    if any("caption" in first and "category_id" not in first for first in annotations[:1]):
        raise DataError(f"{path} holds captions, not labels: give COCO's instances file, or search by words")
    if len({image["id"] for image in images}) < len(images):
        raise DataError(f"{path} gives two images the same id, so their annotations cannot be told apart")
    if "segments_info" in (keys := set().union(*annotations)):
        annotations = [{**each, **part} for each in annotations for part in each.get("segments_info", [{}])]
        keys = set().union(*annotations)
    rows = _numbers(path, annotations, "image", images)
    classes = _numbers(path, annotations, "category", content["categories"])
    corners = _corners([each.get("bbox") or NOWHERE for each in annotations])
    fields = {key: _field(key, annotations) for key in sorted(keys) if role_of(key) not in ("", "attribute")}
    if "attributes" in keys:
        attributes = [found if isinstance(found := each.get("attributes"), dict) else {} for each in annotations]
        fields = fields_of(attributes) | fields
        _turn(corners, annotations, attributes)
    return ObjectArrays(
        Column("", [name_of(image) for image in images], rows),
        Column("", [to_cell(category["name"]) for category in content["categories"]], classes),
        corners,
        np.array([size_of(each.get("width"), each.get("height")) for each in images], np.float32).reshape(-1, 2)[rows],
        fields,
    )


def _numbers(path: Path, annotations: list[Record], kind: str, listed: list[Record]) -> np.ndarray:
    """Return the position of each annotation's image or category in its list."""
    positions, key = {each["id"]: position for position, each in enumerate(listed)}, f"{kind}_id"
    numbers = np.array([positions.get(each[key], -1) for each in annotations], np.int32)
    if (numbers < 0).any():
        at = int(numbers.argmin())
        raise DataError(f"{path}, annotation {at + 1}: its {kind}, {str(annotations[at][key])[:40]}, is not listed")
    return numbers


def _corners(boxes: list[Sequence[Any]]) -> np.ndarray:
    """Return the corners of boxes that are given as left, top, width and height."""
    if set(map(len, boxes)) != {4}:
        boxes = [box[:4] for box in boxes]
    start, size = np.hsplit(np.array(boxes, float).reshape(len(boxes), 4), 2)
    return np.hstack([np.minimum(start, start + size), np.maximum(start, start + size)], dtype=np.float32)


def _field(key: str, annotations: list[Record]) -> Column | np.ndarray:
    values = [each.get(key) for each in annotations]
    try:
        return np.array(values, float).reshape(len(values))
    except (ValueError, TypeError):
        return Column.of(key, list(map(to_cell, values)))


def _turn(corners: np.ndarray, annotations: list[Record], attributes: list[Record]) -> None:
    """Turn each box by its `rotation`, as CVAT writes it. The box of an outline is upright already."""
    for at, own in enumerate(attributes):
        if isinstance(angle := own.get("rotation"), int | float) and angle and not annotations[at].get("segmentation"):
            corners[at] = corners_of(*rotated(corners[at, ::2].tolist(), corners[at, 1::2].tolist(), angle)) or NOWHERE
