"""CVAT for images: one XML file of shapes and tags, each with its attributes.

Shapes of one class in one group are the parts of one object.
"""

from pathlib import Path
from xml.etree.ElementTree import Element

from visualgebra.errors import DataError
from visualgebra.labels.readers.object_tables import ObjectTable, object_table
from visualgebra.labels.readers.objects import Corners, Object, Record, as_one, corners_of, rotated, size_of

NAME = "CVAT"


def matches(root: Element) -> bool:
    return root.tag == "annotations"


def read(path: Path, root: Element) -> ObjectTable:
    if root.find("track") is not None:
        raise DataError(f"{path} is CVAT for video, which names no images: export it as 'CVAT for images 1.1'")
    images: dict[str, Record] = {}
    objects: list[Object] = []
    names = [image.get("name") for image in root.findall("image")]
    shared = len(set(names)) < len(names)  # a project's subsets each have a folder, and may use one name
    for image in root.findall("image"):
        name = "/".join(filter(None, [image.get("subset"), image.attrib["name"]])) if shared else image.attrib["name"]
        record = images.setdefault(name, {"label": []})
        size = size_of(image.get("width"), image.get("height"))
        groups: dict[object, list[Object]] = {}
        for shape in image.findall("*[@label]"):
            attributes = {each.attrib["name"]: each.text or "" for each in shape.findall("attribute")}
            if shape.tag == "tag":
                record["label"].append(shape.attrib["label"])
                record |= {key: text for key, text in attributes.items() if text != "__undefined__" and key != "label"}
            elif shape.get("outside") != "1":
                flags = {"occluded": shape.get("occluded")}
                part = Object(name, shape.attrib["label"], _corners(shape), flags | attributes, size)
                group = shape.get("group_id", "0")
                groups.setdefault(shape if group == "0" else (part.label, group), []).append(part)
        objects += map(as_one, groups.values())
    return object_table(path, images, objects)


def _corners(shape: Element) -> Corners | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "box":
        xs, ys = numbers("xtl", "xbr"), numbers("ytl", "ybr")
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        xs, ys = [x - across, x + across], [y - down, y + down]
    elif shape.tag == "mask":
        x, y, across, down = numbers("left", "top", "width", "height")
        xs, ys = [x, x + across], [y, y + down]
    else:  # a skeleton's points are in its children
        parts = [part for part in shape.iter() if part.get("outside") != "1"]
        points = [point.split(",") for part in parts for point in part.get("points", "").split(";") if point]
        xs, ys = [float(x) for x, _ in points], [float(y) for _, y in points]
    if xs and (degrees := float(shape.get("rotation", 0))):
        xs, ys = rotated(xs, ys, degrees)
    return corners_of(xs, ys)
