"""COCO's results: a bare list of scored boxes, whose images and categories are listed in another file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers import coco
from visualgebra.labels.readers.boxed_labels import NOT_LABELS
from visualgebra.labels.readers.object_tables import ObjectTable, table_of_objects
from visualgebra.labels.readers.objects import NO_SIZE, Object, ObjectArrays, Record, corners_of_size
from visualgebra.tables.records import read_json

NAME = "COCO's results"
_MOST_TRIED = 20


def matches(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and {"image_id", "category_id", "score"} <= first.keys() and "label" not in first


def read(path: Path, content: Any, image_list: Path | None = None) -> ObjectTable:
    """Read the results with their `image_list`, or with the one beside them."""
    if image_list is None:
        if (beside := _list_beside(path, content)) is None:
            return _read_alone(path, content)
        image_list, listed = beside
    elif not _is_list(listed := read_json(image_list, None)):
        raise DataError(f"{image_list} is no COCO file that lists images")
    numbers = dict.fromkeys(each["category_id"] for each in content)
    categories = listed.get("categories") or [{"id": number, "name": number} for number in numbers]
    table = coco.read(path, {"images": listed["images"], "categories": categories, "annotations": content})
    table.notes.append(f"{path} was read with the images and categories of {image_list}")
    return table


def _read_alone(path: Path, results: list[Record]) -> ObjectTable:
    """Read results that name their own images, as those of Ultralytics do."""
    if "file_name" not in results[0] and str(results[0]["image_id"]).isdigit():
        raise DataError(
            f"{path} {NOT_LABELS}. It names its images by number, so the COCO file that lists them must lie beside it, "
            "or be given as images="
        )
    objects = [
        Object(
            str(each.get("file_name", each["image_id"])),
            each["category_id"],
            corners_of_size(each["bbox"]),
            {"score": each["score"]},
            NO_SIZE,
        )
        for each in results
    ]
    return table_of_objects(path, ObjectArrays.of(objects))


def files_in(folder: Path) -> list[Path]:
    """Return the lists of results among the first JSON files at the top of a folder."""
    found = []
    for file in sorted(folder.glob("*.json"))[:_MOST_TRIED]:
        with suppress(DataError):
            found += [file] if matches(read_json(file, None)) else []
    return found


def _is_list(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("images"), list)


def _list_beside(path: Path, results: list[Record]) -> tuple[Path, Record] | None:
    """Return the COCO file that lists all the results' images, if there is one. Several must agree."""
    wanted, found = {each["image_id"] for each in results}, {}
    files = sorted(file for pattern in ("*.json", "annotations/*.json") for file in path.parent.glob(pattern))
    for file in [file for file in files if file != path][:_MOST_TRIED]:
        with suppress(DataError, LookupError, TypeError):
            if _is_list(content := read_json(file, None)) and wanted <= {each["id"] for each in content["images"]}:
                found[file] = {key: content.get(key, []) for key in ("images", "categories")}
    if not found:
        return None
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
