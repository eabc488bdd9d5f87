"""Label Studio's JSON export. A task's labels are those of its ground-truth annotation, else the majority's."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.labels.readers.object_tables import Ballot, ObjectTable, table_of_votes
from visualgebra.labels.readers.objects import Corners, Object, Record, corners_of, rotated
from visualgebra.tables.ids import tidy_id

NAME = "Label Studio"
_GEOMETRY = {"x", "points", "rle"}


def matches(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "data" in first and bool({"annotations", "completions"} & first.keys())


def read(path: Path, content: Any) -> ObjectTable:
    annotations: dict[str, list[Record]] = {}
    for number, task in enumerate(content, 1):
        if (key := image_key(task["data"])) is None:
            raise DataError(f"{path}, task {number}: its data names no image")
        given = task.get("annotations") or task.get("completions") or []
        annotations.setdefault(image_id(task["data"][key]), []).extend(given)
    return table_of_annotations(path, annotations, "file_name")


def image_id(address: str) -> str:
    if (name := tidy_id(address)) != address:
        return name
    name = unquote(address.split("?")[0])
    return name.rpartition("/")[2] if "/data/upload/" in name else name


def image_key(data: Record) -> str | None:
    """Return the field of a task that names its image."""
    named = (key for key, value in data.items() if isinstance(value, str) and is_image_name(image_id(value)))
    return next(named, "image" if isinstance(data.get("image"), str) else None)


def table_of_annotations(path: Path, annotations: dict[str, list[Record]], id_column: str) -> ObjectTable:
    """Return the table of some images' annotations, each of which is a vote."""
    ballots: dict[str, list[Ballot]] = {}
    controls: list[str] = []
    listed: set[str] = set()  # controls that can hold several tags, where no answer means none
    for name, given in annotations.items():
        done = [each for each in given if not each.get("was_cancelled")]
        counted = [each for each in done if each.get("ground_truth")] or done
        ballots[name] = [_ballot(name, each["result"] or [], controls, listed) for each in counted]
    for record, _ in (ballot for given in ballots.values() for ballot in given):
        record |= {control: tags[0] for control, tags in record.items() if control not in listed}
        record |= {control: [] for control in sorted(listed - record.keys())}
    return table_of_votes(path, ballots, id_column=id_column, object_column=next(iter(controls), "label"))


def _ballot(image: str, results: list[Record], controls: list[str], listed: set[str]) -> Ballot:
    """Return what one annotation says. Results with a shape and the same id are about one region.

    The names of the controls that draw regions are added to `controls`, and of those that list tags to `listed`.
    """
    record: Record = {}
    regions, objects = defaultdict(list), []
    for number, result in enumerate(results):
        if _GEOMETRY & result.get("value", {}).keys():
            regions[result.get("id", number)].append(result)
        elif tags := list(_tags(result)):
            record.setdefault(control := str(result["from_name"]), []).extend(tags)
            if len(record[control]) > 1 or "choices" not in result["value"]:
                listed.add(control)
    for parts in regions.values():
        parts = sorted((part for part in parts if any(_tags(part))), key=lambda part: "choices" in part["value"])
        if parts:
            attributes = {str(part["from_name"]): list(_tags(part)) for part in parts[1:]}
            objects += [Object(image, label, _corners(parts[0]), attributes) for label in _tags(parts[0])]
            controls.append(str(parts[0]["from_name"]))
    return record, objects


def _tags(result: Record) -> Iterator[str]:
    for key, items in result.get("value", {}).items():
        if key == "choices" or key.endswith("labels"):
            yield from items
        elif key == "taxonomy":
            yield from (step for route in items for step in route)


def _corners(result: Record) -> Corners | None:
    """Return a shape's box, from percent. A rectangle turns about its top left corner, an ellipse about its centre."""
    shape = result["value"]
    width, height = (result.get(key) or shape.get(key) or 1 for key in ("original_width", "original_height"))
    if "points" in shape:
        return corners_of((x / 100 for x, _ in shape["points"]), (y / 100 for _, y in shape["points"]))
    if "radiusX" in shape:
        xs, ys = ([shape[axis] + sign * shape[f"radius{axis.upper()}"] for sign in (-1, 1)] for axis in "xy")
    elif "height" in shape and "x" in shape:
        xs, ys = [shape["x"], shape["x"] + shape["width"]], [shape["y"], shape["y"] + shape["height"]]
    else:  # a keypoint, or a brush's strokes
        return corners_of([shape["x"] / 100], [shape["y"] / 100]) if "x" in shape else None
    pivot = complex(shape["x"] * width, shape["y"] * height)
    xs, ys = rotated([x * width for x in xs], [y * height for y in ys], shape.get("rotation") or 0, pivot)
    return corners_of((x / (100 * width) for x in xs), (y / (100 * height) for y in ys))
