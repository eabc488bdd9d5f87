"""Labels kept as JSON: lines, a list of records, a mapping from images, COCO, and Label Studio's exports."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.labels.readers.table import Table
from visualgebra.labels.readers.text_tables import open_text

Record = dict[str, Any]
_STUDIO_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def _decode(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise DataError(f"{path}, {place}: not valid JSON ({error.msg})") from None


def _record(path: Path, place: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise DataError(f"{path}, {place}: expected an object with an image and its labels")
    return value


def read_json_lines(path: Path, encoding: str | None) -> Table:
    with open_text(path, encoding) as file:
        records = (
            (number, _record(path, f"line {number}", _decode(path, line.strip(), number)))
            for number, line in enumerate(file, 1)
            if line.strip(" \t\r\n\x1a")
        )
        return Table.from_records(str(path), records)


def read_json(path: Path, encoding: str | None) -> Table:
    with open_text(path, encoding) as file:
        text = file.read()
    if re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
        return read_json_lines(path, encoding)
    content = _decode(path, text, 1)
    id_column = None
    try:
        if isinstance(content, dict) and {"images", "categories"} <= content.keys():
            content, id_column = _coco(path, content), "image"
        elif isinstance(content, dict):
            content = [
                {"image": name, **(value if isinstance(value, dict) else {"label": value})}
                for name, value in content.items()
            ]
        if not isinstance(content, list):
            raise DataError(f"{path} holds no list of images")
        records = [_record(path, f"record {number}", item) for number, item in enumerate(content, 1)]
        if records and "data" in records[0] and {"annotations", "completions"} & records[0].keys():
            records, id_column = _label_studio(path, records), "file_name"
        elif any("annotation_id" in record for record in records):
            records = [_label_studio_min(record) for record in records]
    except (KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} does not follow its format: a field is missing or of the wrong type ({error})"
        ) from None
    return Table.from_records(str(path), enumerate(records, 1), unit="record", id_column=id_column)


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
    """The image behind an upload (which gains a random prefix), a local-files address or a URL."""
    if "/data/local-files/?d=" in address:
        return unquote(address.split("?d=", 1)[1])
    name = unquote(address.split("?")[0])
    return re.sub(r"^[0-9a-f]{8}-", "", name.rsplit("/", 1)[-1]) if "/data/upload/" in name else name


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
