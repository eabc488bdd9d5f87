"""LabelMe: a JSON file of shapes for each image. Shapes of one class in one group are the parts of one object."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

from visualgebra.labels.readers.objects import Object, ObjectTable, Record, corners_of, object_table

NAME = "LabelMe"
_NO_CLASSES = ("__ignore__", "_background_")


def matches(content: Any) -> bool:
    return isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()


def read(path: Path, content: Any) -> ObjectTable:
    name = PureWindowsPath(content["imagePath"]).name
    groups: dict[object, list[Record]] = {}
    for number, shape in enumerate(content["shapes"]):
        if shape["label"] not in _NO_CLASSES:
            key = number if shape.get("group_id") is None else (shape["label"], shape["group_id"])
            groups.setdefault(key, []).append(shape)
    objects = []
    for shapes in groups.values():
        points = [point for shape in shapes for point in _points(shape)]
        size = content.get("imageWidth"), content.get("imageHeight")
        flags: Record = {}
        for shape in shapes:
            flags |= {flag: flags.get(flag) or value for flag, value in (shape.get("flags") or {}).items()}
        corners = corners_of((x for x, _ in points), (y for _, y in points), *size)
        objects.append(Object(name, shapes[0]["label"], corners, flags))
    own = {flag: value for flag, value in (content.get("flags") or {}).items() if flag not in _NO_CLASSES}
    return object_table(path, {name: {"label": [], **own}}, objects)


def _points(shape: Record) -> list[Any]:
    if shape.get("shape_type") != "circle":
        return shape["points"]
    (x, y), radius = shape["points"][0], math.dist(*shape["points"])
    return [(x - radius, y - radius), (x + radius, y + radius)]
