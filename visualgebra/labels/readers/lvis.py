"""LVIS: COCO's layout, but a category is absent from an image, or lacks boxes there, only where the file says so."""

from pathlib import Path
from typing import Any

from visualgebra.labels.readers import coco
from visualgebra.labels.readers.object_tables import ObjectTable, table_of_checks

NAME = "LVIS"


def matches(content: Any) -> bool:
    first = content["images"][:1] if coco.matches(content) else []
    return any(isinstance(image, dict) and "neg_category_ids" in image for image in first)


def read(path: Path, content: Any) -> ObjectTable:
    objects = coco.read_objects(path, content)
    categories = {category["id"]: category["name"] for category in content["categories"]}
    absent, incomplete = (
        [(coco.name_of(image), categories[each]) for image in content["images"] for each in image.get(key, ())]
        for key in ("neg_category_ids", "not_exhaustive_category_ids")
    )
    checks = [*((*pair, False) for pair in absent), *((*pair, True) for pair in incomplete)]
    table = table_of_checks(path, checks, objects)
    table.incomplete = incomplete
    return table
