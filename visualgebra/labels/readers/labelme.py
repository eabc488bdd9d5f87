"""LabelMe: a JSON file of shapes for each image."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

from visualgebra.labels.readers.objects import Object, ObjectTable, corners_of, object_table

NAME = "LabelMe"


def matches(content: Any) -> bool:
    return isinstance(content, dict) and {"shapes", "imagePath"} <= content.keys()


def read(path: Path, content: Any) -> ObjectTable:
    name = PureWindowsPath(content["imagePath"]).name
    objects = []
    for shape in content["shapes"]:
        points = shape["points"]
        if shape.get("shape_type") == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        xs, ys = zip(*points, strict=True)
        corners = corners_of(xs, ys, content.get("imageWidth"), content.get("imageHeight"))
        objects.append(Object(name, shape["label"], corners, shape.get("flags") or {}))
    return object_table(path, {name: {"label": [], **(content.get("flags") or {})}}, objects)
