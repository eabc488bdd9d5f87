"""Label Studio's JSON-MIN, CSV and TSV exports: a record for each annotation, with a field for each control."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers.label_studio import image_id, image_key, table_of_annotations
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.readers.objects import Record
from visualgebra.tables.table import Table, to_cell

NAME = "Label Studio"
_SHAPE = ("x", "y", "width", "height", "points", "rle")  # results that share these are about one region
_BOOKKEEPING = {
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "was_cancelled"),
    *("ground_truth", "reviews", "comments", "history", "state"),
}


def matches(content: Any) -> bool:
    records = [dict.fromkeys(content.names)] if isinstance(content, Table) else content
    return isinstance(records, list) and any(
        isinstance(record, dict) and "annotation_id" in record and {"annotator", "lead_time"} & record.keys()
        for record in records
    )


def read(path: Path, content: Any) -> ObjectTable:
    records = content
    if isinstance(content, Table):
        records = [{name: _decoded(cell) for name, cell in row.items()} for row in content.records()]
    if (key := image_key(records[0])) is None:
        raise DataError(f"{path}: its first task names no image")
    annotations: dict[str, list[Record]] = {}
    for record in records:
        given = annotations.setdefault(image_id(record[key]), [])
        if record.get("annotation_id") not in (None, ""):
            results = [
                {"from_name": control, "value": value, "id": str([value.get(part) for part in _SHAPE])}
                for control, cell in record.items()
                if control != key and control not in _BOOKKEEPING
                for value in _values(cell)
            ]
            flags = {flag: str(record.get(flag)).lower() == "true" for flag in ("was_cancelled", "ground_truth")}
            given.append({"result": results, **flags})
    table = table_of_annotations(path, annotations, key)
    table.notes += content.notes if isinstance(content, Table) else []
    if table.objects and len(set(table.names) - {"annotator"}) > 2:
        table.notes.append(f"{path} ties no choice to a region: for phrases about one object, use the full JSON export")
    return table


def _decoded(cell: Any) -> Any:
    return json.loads(cell) if isinstance(cell, str) and cell.startswith(('{"', '[{"', '["', "[]")) else cell


def _values(cell: Any) -> Iterator[Record]:
    """Yield the results in a cell. A lone choice is written as bare text, and a lone result without its list."""
    for part in cell if isinstance(cell, list) else [cell]:
        if isinstance(part, dict):
            yield part
        elif text := to_cell(part):
            yield {"choices": [text] if isinstance(text, str) else list(text)}
