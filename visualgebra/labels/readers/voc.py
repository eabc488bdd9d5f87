"""PASCAL VOC: an XML file for each image. The parts of an object are not objects."""

from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from visualgebra.labels.readers.box_fields import role_of
from visualgebra.labels.readers.object_tables import ObjectTable, object_table
from visualgebra.labels.readers.objects import Object, corners_of, size_of

NAME = "PASCAL VOC"


def matches(root: Element) -> bool:
    return root.tag == "annotation"


def read(path: Path, root: Element) -> ObjectTable:
    name = PureWindowsPath(root.findtext("filename", "").strip()).name or path.stem
    size = size_of(*(root.findtext(f"size/{side}", "").strip() for side in ("width", "height")))
    objects = []
    for each in root.findall("object"):
        sides = [each.findtext(f"bndbox/{side}", "").strip() or "nan" for side in ("xmin", "xmax", "ymin", "ymax")]
        attributes = {part.tag: part.text for part in each if role_of(part.tag) not in ("", "attribute")}
        attributes |= {
            part.findtext("name", ""): part.findtext("value") for part in each.findall("attributes/attribute")
        }
        if not (label := each.findtext("name", "").strip()):
            raise KeyError("name")
        objects.append(Object(name, label, corners_of(sides[:2], sides[2:]), attributes, size))
    return object_table(path, {name: {"label": []}}, objects)
