"""LVIS: COCO's layout, but a category is absent from an image only where the file says so."""

from pathlib import Path
from typing import Any

from visualgebra.labels.readers import coco
from visualgebra.labels.readers.objects import ObjectTable
from visualgebra.tables.table import Table

NAME = "LVIS"


def matches(content: Any) -> bool:
    first = content["images"][:1] if coco.matches(content) else []
    return any(isinstance(image, dict) and "neg_category_ids" in image for image in first)


def read(path: Path, content: Any) -> ObjectTable:
    names, objects = coco.read_objects(path, content)
    categories = {category["id"]: category["name"] for category in content["categories"]}
    rows = [(name, "", "") for name in names.values()]
    rows += [(each.image, f"label={each.label}", "1") for each in objects]
    for image in content["images"]:
        for key, answer in (("neg_category_ids", "0"), ("not_exhaustive_category_ids", "1")):
            rows += [(names[image["id"]], f"label={categories[each]}", answer) for each in image.get(key, ())]
    header = ["image", "concept", "value"]
    table = Table.from_rows(str(path), header, enumerate(rows, 1), unit="label", id_column="image")
    return ObjectTable(**vars(table), objects=objects, complete=False)
