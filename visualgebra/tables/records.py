"""Tables kept as JSON: lines, a list of records, or a mapping from images."""

import json
import re
from pathlib import Path
from typing import Any

from visualgebra.common.textfiles import open_text
from visualgebra.errors import DataError
from visualgebra.tables.table import Table

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_NOT_BLANK = re.compile(r"[^\s\x1a\ufeff]")


def read_json(path: Path, encoding: str | None) -> Any:
    """Return a file's one value, or a list of the values on its lines."""
    with open_text(path, encoding) as file:
        text = file.read()
    values, end, decoder = [], 0, json.JSONDecoder()
    try:
        while start := _NOT_BLANK.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise DataError(f"{path} is JSON nested hundreds deep, which no label file is") from None
    except ValueError:
        raise DataError(f"{path} holds a number with thousands of digits: if it is an id, put it in quotes") from None
    return values[0] if len(values) == 1 and path.suffix.lower() == ".json" else values


def table_from_json(path: Path, content: Any) -> Table:
    """Read a list of records, bare or under `images`, or a mapping from each image to its labels."""
    if isinstance(content, dict):
        mapped = content.items()
        records = [{"image": name, **(each if isinstance(each, dict) else {"label": each})} for name, each in mapped]
        content = content["images"] if isinstance(content.get("images"), list) else records
    if not isinstance(content, list) or not all(isinstance(record, dict) for record in content):
        raise DataError(f"{path} holds no list of objects, each with an image and its labels")
    return Table.from_records(str(path), enumerate(content, 1), unit="record")
