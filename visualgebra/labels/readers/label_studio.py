"""Label Studio's JSON export. A task's labels are those of its ground-truth annotation, else of its last."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.labels.readers.objects import Corners, Object, ObjectTable, Record, corners_of, object_table, rotated
from visualgebra.tables.ids import tidy_id

NAME = "Label Studio"
_GEOMETRY = {"x", "points", "rle"}


def matches(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "data" in first and bool({"annotations", "completions"} & first.keys())


def read(path: Path, content: Any) -> ObjectTable:
    results: dict[str, list[Record] | None] = {}
    several = 0
    for number, task in enumerate(content, 1):
        if (key := image_key(task["data"])) is None:
            raise DataError(f"{path}, task {number}: its data names no image")
        done = [a for a in task.get("annotations") or task.get("completions") or [] if not a.get("was_cancelled")]
        done.sort(key=lambda annotation: bool(annotation.get("ground_truth")))
        name = image_id(task["data"][key])
        results[name] = done[-1]["result"] if done else results.get(name)
        several += len(done) > 1 and not done[-1].get("ground_truth")
    return table_of_results(path, results, "file_name", several)


def image_id(address: str) -> str:
    if (name := tidy_id(address)) != address:
        return name
    name = unquote(address.split("?")[0])
    return name.rpartition("/")[2] if "/data/upload/" in name else name


def image_key(data: Record) -> str | None:
    """The field of a task that names its image."""
    named = (key for key, value in data.items() if isinstance(value, str) and is_image_name(image_id(value)))
    return next(named, "image" if isinstance(data.get("image"), str) else None)


def table_of_results(path: Path, results: dict[str, list[Record] | None], id_column: str, several: int) -> ObjectTable:
    """Results with a shape and one id are about one region. The others are about the whole image."""
    images: dict[str, Record | None] = {}
    objects, controls = [], []
    listed = set()  # controls that can hold several tags, where no answer means none
    for name, found in results.items():
        record: Record = {}
        regions = defaultdict(list)
        for number, result in enumerate(found or []):
            if _GEOMETRY & result.get("value", {}).keys():
                regions[result.get("id", number)].append(result)
            elif tags := list(_tags(result)):
                record.setdefault(str(result["from_name"]), []).extend(tags)
        for parts in regions.values():
            parts = sorted((part for part in parts if any(_tags(part))), key=lambda part: "choices" in part["value"])
            if parts:
                attributes = {str(part["from_name"]): list(_tags(part)) for part in parts[1:]}
                objects += [Object(name, label, _corners(parts[0]), attributes) for label in _tags(parts[0])]
                controls.append(str(parts[0]["from_name"]))
        listed |= {control for control, tags in record.items() if len(tags) > 1}
        listed |= {r["from_name"] for r in found or [] if r.get("from_name") in record and "choices" not in r["value"]}
        images[name] = None if found is None else record
    for name, answers in images.items():
        if answers is not None:
            single = {control: tags[0] for control, tags in answers.items() if control not in listed}
            images[name] = answers | single | {control: [] for control in sorted(listed - answers.keys())}
    table = object_table(path, images, objects, id_column=id_column, object_column=next(iter(controls), "label"))
    if several:
        table.notes.append(f"{path}: {several:,} tasks have several annotations, and the last of each was read")
    return table


def _tags(result: Record) -> Iterator[str]:
    for key, items in result.get("value", {}).items():
        if key == "choices" or key.endswith("labels"):
            yield from items
        elif key == "taxonomy":
            yield from (step for route in items for step in route)


def _corners(result: Record) -> Corners | None:
    """Shapes are in percent of the image. A rectangle turns about its top left corner, an ellipse about its centre."""
    shape = result["value"]
    width, height = (result.get(key) or shape.get(key) or 1 for key in ("original_width", "original_height"))
    if "points" in shape:
        return corners_of((x for x, _ in shape["points"]), (y for _, y in shape["points"]), 100, 100)
    if "radiusX" in shape:
        xs, ys = ([shape[axis] + sign * shape[f"radius{axis.upper()}"] for sign in (-1, 1)] for axis in "xy")
    elif "height" in shape and "x" in shape:
        xs, ys = [shape["x"], shape["x"] + shape["width"]], [shape["y"], shape["y"] + shape["height"]]
    else:
        return None
    pivot = complex(shape["x"] * width, shape["y"] * height)
    turned = rotated([x * width for x in xs], [y * height for y in ys], shape.get("rotation") or 0, pivot)
    return corners_of(*turned, 100 * width, 100 * height)
