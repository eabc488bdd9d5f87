"""COCO's JSON for objects and panoptic segments, as CVAT, Roboflow and many other tools also write it."""

from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers.objects import Object, ObjectTable, corners_of_size, object_table

NAME = "COCO"


def matches(content: Any) -> bool:
    listed = isinstance(content, dict) and isinstance(content.get("images"), list)
    return listed and bool({"categories", "annotations"} & content.keys())


def read(path: Path, content: Any) -> ObjectTable:
    names, objects = read_objects(path, content)
    return object_table(path, {name: {"label": []} for name in names.values()}, objects)


def read_objects(path: Path, content: Any) -> tuple[dict[Any, str], list[Object]]:
    """Return the images' names by their numbers, and the objects."""
    annotations = content.get("annotations")
    if annotations is None:
        raise DataError(f"{path} lists images, but no annotations: give a file that has labels")
    if any("caption" in first and "category_id" not in first for first in annotations[:1]):
        raise DataError(f"{path} holds captions, not labels: give COCO's instances file, or search by words")
    categories = {category["id"]: category["name"] for category in content["categories"]}
    images = {image["id"]: image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise DataError(f"{path} gives two images the same id, so their annotations cannot be told apart")
    names = {key: image.get("file_name") or image["coco_url"].rpartition("/")[2] for key, image in images.items()}
    objects = []
    for number, annotation in enumerate(annotations, 1):
        for part in annotation.get("segments_info", [annotation]):
            if annotation["image_id"] not in images or part["category_id"] not in categories:
                raise DataError(f"{path}, annotation {number}: its image or its category is not listed")
            image = images[annotation["image_id"]]
            corners = corners_of_size(part.get("bbox"), image.get("width"), image.get("height"))
            attributes = part["attributes"] if isinstance(part.get("attributes"), dict) else {}
            objects.append(Object(names[image["id"]], categories[part["category_id"]], corners, attributes))
    return names, objects
