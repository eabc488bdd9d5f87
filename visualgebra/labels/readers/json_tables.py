"""The JSON of labelling tools: COCO, and Label Studio's exports."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.tables.files import table_from_json
from visualgebra.tables.ids import tidy_id
from visualgebra.tables.table import Table

Record = dict[str, Any]
_STUDIO_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def read_export(path: Path, content: Any) -> Table:
    first = content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}
    try:
        if isinstance(content, dict) and {"images", "categories"} <= content.keys():
            content = _coco(path, content)
        elif "data" in first and {"annotations", "completions"} & first.keys():
            content = _label_studio(path, content)
        elif first and any("annotation_id" in record for record in content):
            content = [_label_studio_min(record) for record in content]
    except (KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} does not follow its format: a field is missing or of the wrong type ({error})"
        ) from None
    return table_from_json(path, content)


def _coco(path: Path, content: Record) -> list[Record]:
    names = {category["id"]: category["name"] for category in content["categories"]}
    tags: dict[Any, list[str]] = {image["id"]: [] for image in content["images"]}
    for number, annotation in enumerate(content.get("annotations", []), 1):
        for segment in annotation.get("segments_info", [annotation]):
            if annotation["image_id"] not in tags or segment["category_id"] not in names:
                raise DataError(f"{path}, annotation {number}: its image or its category is not listed")
            tags[annotation["image_id"]].append(names[segment["category_id"]])
    return [{"image": image["file_name"], "label": sorted(set(tags[image["id"]]))} for image in content["images"]]


def _studio_id(address: str) -> str:
    return unquote(tidy_id(address).split("?")[0]) if tidy_id(address) == address else tidy_id(address)


def _studio_tags(value: Record) -> Iterator[str]:
    for key, items in value.items():
        if key == "choices" or key.endswith("labels"):
            yield from items
        elif key == "taxonomy":
            yield from (step for route in items for step in route)


def _label_studio(path: Path, tasks: list[Record]) -> list[Record]:
    """Each task's ground-truth annotation, else its last. Predictions and skipped tasks are not labels."""
    answers: list[tuple[str, dict[str, list[str]] | None]] = []
    listed: dict[str, None] = {}  # controls that can hold several tags, where no answer means none
    for number, task in enumerate(tasks, 1):
        addresses = [value for value in task["data"].values() if isinstance(value, str)]
        image = next((name for name in map(_studio_id, addresses) if is_image_name(name)), task["data"].get("image"))
        if image is None:
            raise DataError(f"{path}, task {number}: its data names no image")
        done = [a for a in task.get("annotations") or task.get("completions") or [] if not a.get("was_cancelled")]
        tags: dict[str, list[str]] = defaultdict(list)
        for result in sorted(done, key=lambda a: bool(a.get("ground_truth")))[-1]["result"] if done else []:
            if found := list(_studio_tags(result.get("value", {}))):
                tags[result["from_name"]] += found
                if len(found) > 1 or "choices" not in result["value"]:
                    listed[result["from_name"]] = None
        answers.append((image, tags if done else None))
    return [
        {"file_name": image}
        | {name: [] for name in (listed if answer is not None else ())}
        | {name: found if name in listed else found[0] for name, found in (answer or {}).items()}
        for image, answer in answers
    ]


def _label_studio_min(record: Record) -> Record:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return _studio_id(value) if is_image_name(value.split("?")[0]) or "?d=" in value else value
        parts = value if isinstance(value, list) else [value]
        return [tag for part in parts if isinstance(part, dict) for tag in _studio_tags(part)] or value

    return {name: cell(value) for name, value in record.items() if name not in _STUDIO_BOOKKEEPING}
