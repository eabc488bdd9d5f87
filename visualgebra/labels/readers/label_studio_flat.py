"""Label Studio's JSON-MIN, CSV and TSV exports: a record for each annotation, with a field for each control."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers.label_studio import image_id, image_key, table_of_results
from visualgebra.labels.readers.objects import ObjectTable, Record
from visualgebra.tables.table import Table, to_cell

NAME = "Label Studio"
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
    results: dict[str, list[Record] | None] = {}
    annotations: Counter[str] = Counter()
    for record in records:
        name = image_id(record[key])
        results.setdefault(name, None)
        if record.get("annotation_id") not in (None, "") and str(record.get("was_cancelled")).lower() != "true":
            results[name] = [
                {"from_name": control, "value": value}
                for control, cell in record.items()
                if control != key and control not in _BOOKKEEPING
                for value in _values(cell)
            ]
            annotations[name] += 1
    for result in (result for found in results.values() for result in found or ()):
        result["id"] = str([result["value"].get(key) for key in ("x", "y", "width", "height", "points", "rle")])
    table = table_of_results(path, results, key, sum(count > 1 for count in annotations.values()))
    table.notes += content.notes if isinstance(content, Table) else []
    if table.objects and len(table.columns) > 2:
        table.notes.append(f"{path} ties no choice to a region: for phrases about one object, use the full JSON export")
    return table


def _decoded(cell: Any) -> Any:
    return json.loads(cell) if isinstance(cell, str) and cell.startswith(('{"', '[{"', '["', "[]")) else cell


def _values(cell: Any) -> Iterator[Record]:
    """A lone choice is written as bare text, and a lone result without its list."""
    for part in cell if isinstance(cell, list) else [cell]:
        if isinstance(part, dict):
            yield part
        elif text := to_cell(part):
            yield {"choices": [text] if isinstance(text, str) else list(text)}
