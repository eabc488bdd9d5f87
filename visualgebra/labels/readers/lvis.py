"""LVIS: COCO's layout, but a category is absent from an image only where the file says so."""

from pathlib import Path
from typing import Any

from visualgebra.labels.readers import coco
from visualgebra.labels.readers.objects import ObjectTable, table_of_checks

NAME = "LVIS"


def matches(content: Any) -> bool:
    first = content["images"][:1] if coco.matches(content) else []
    return any(isinstance(image, dict) and "neg_category_ids" in image for image in first)


def read(path: Path, content: Any) -> ObjectTable:
    names, objects = coco.read_objects(path, content)
    categories = {category["id"]: category["name"] for category in content["categories"]}
    checks = [
        (names[image["id"]], categories[each], answer)
        for image in content["images"]
        for key, answer in (("neg_category_ids", False), ("not_exhaustive_category_ids", True))
        for each in image.get(key, ())
    ]
    return table_of_checks(path, names.values(), checks, objects)
