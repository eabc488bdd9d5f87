"""Apple's Create ML: for each image, its objects by centre and size in pixels, or its tags."""

from pathlib import Path
from typing import Any

from visualgebra.labels.readers.object_tables import ObjectTable, table_of_objects
from visualgebra.labels.readers.objects import NO_SIZE, Object, ObjectArrays, corners_of_size

NAME = "Create ML"


def _objects(record: Any) -> Any:
    return record.get("annotations", record.get("annotation")) or []


def matches(content: Any) -> bool:
    records = [record for record in content if isinstance(record, dict)] if isinstance(content, list) else []
    first = next((found for record in records if isinstance(found := _objects(record), list) and found), [None])[0]
    return isinstance(first, dict) and {"label", "coordinates"} <= first.keys()


def read(path: Path, content: Any) -> ObjectTable:
    records = {
        record.get("image") or record.get("imagefilename") or record["imageFilename"]: record for record in content
    }
    objects = []
    for name, record in records.items():
        for each in _objects(record):
            x, y, width, height = (each["coordinates"][key] for key in ("x", "y", "width", "height"))
            corners = corners_of_size((x - width / 2, y - height / 2, width, height))
            objects.append(Object(name, each["label"], corners, {"confidence": each.get("confidence")}, NO_SIZE))
    return table_of_objects(path, ObjectArrays.of(objects, records))
