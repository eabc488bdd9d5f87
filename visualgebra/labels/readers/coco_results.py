"""COCO's results: a bare list of scored boxes, whose images and categories are listed in another file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers import coco
from visualgebra.labels.readers.boxed_labels import NOT_LABELS
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.readers.objects import Record
from visualgebra.tables.records import read_json

NAME = "COCO's results"
_MOST_TRIED = 20


def matches(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and {"image_id", "category_id", "score"} <= first.keys() and "label" not in first


def read(path: Path, content: Any, image_list: Path | None = None) -> ObjectTable:
    """Read the results with their `image_list`, or with the one beside them."""
    if image_list is None:
        image_list, listed = _list_beside(path, content)
    elif not _is_list(listed := read_json(image_list, None)):
        raise DataError(f"{image_list} is no COCO file with images and categories")
    table = coco.read(path, {"images": listed["images"], "categories": listed["categories"], "annotations": content})
    table.notes.append(f"{path} was read with the images and categories of {image_list}")
    return table


def _is_list(content: Any) -> bool:
    return coco.matches(content) and "categories" in content


def _list_beside(path: Path, results: list[Record]) -> tuple[Path, Record]:
    """Return the COCO file that lists all the results' images. Several must agree."""
    wanted, found = {each["image_id"] for each in results}, {}
    files = sorted(file for pattern in ("*.json", "annotations/*.json") for file in path.parent.glob(pattern))
    for file in [file for file in files if file != path][:_MOST_TRIED]:
        with suppress(DataError, LookupError, TypeError):
            if _is_list(content := read_json(file, None)) and wanted <= {each["id"] for each in content["images"]}:
                found[file] = {key: content[key] for key in ("images", "categories")}
    if not found:
        raise DataError(
            f"{path} {NOT_LABELS}. It names its images by number, so the COCO file that lists them must lie beside it, "
            "or be given as images="
        )
    first, *others = found
    if other := next((file for file in others if _names(found[file]) != _names(found[first])), None):
        raise DataError(
            f"{path} {NOT_LABELS}. Its images may be those of {first} or of {other}: keep only the right one "
            "beside it, or give that as images="
        )
    return first, found[first]


def _names(listed: Record) -> tuple[Record, Record]:
    images = {each["id"]: coco.name_of(each) for each in listed["images"]}
    return images, {each["id"]: each["name"] for each in listed["categories"]}
