"""LabelMe: a JSON file of shapes for each image. Shapes of one class in one group are the parts of one object."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

from visualgebra.labels.readers.object_tables import ObjectTable, object_table
from visualgebra.labels.readers.objects import Object, Record, as_one, corners_of, size_of

NAME = "LabelMe"
_NO_CLASSES = ("__ignore__", "_background_")


def matches(content: Any) -> bool:
    return isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()


def read(path: Path, content: Any) -> ObjectTable:
    name = PureWindowsPath(content["imagePath"]).name
    size = size_of(content.get("imageWidth"), content.get("imageHeight"))
    groups: dict[object, list[Object]] = {}
    for number, shape in enumerate(content["shapes"]):
        if shape["label"] not in _NO_CLASSES:
            key = number if shape.get("group_id") is None else (shape["label"], shape["group_id"])
            corners = corners_of((x for x, _ in _points(shape)), (y for _, y in _points(shape)))
            groups.setdefault(key, []).append(Object(name, shape["label"], corners, shape.get("flags") or {}, size))
    own = {flag: value for flag, value in (content.get("flags") or {}).items() if flag not in _NO_CLASSES}
    return object_table(path, {name: {"label": [], **own}}, map(as_one, groups.values()))


def _points(shape: Record) -> list[Any]:
    if shape.get("shape_type") != "circle":
        return shape["points"]
    (x, y), radius = shape["points"][0], math.dist(*shape["points"])
    return [(x - radius, y - radius), (x + radius, y + radius)]
