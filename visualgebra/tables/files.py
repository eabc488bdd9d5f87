"""Opening a file of any supported kind as a table."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.tables.delimited import read_text_table, table_from_grid
from visualgebra.tables.table import Table, to_cell
from visualgebra.textfiles import open_text

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_NOT_BLANK = re.compile(r"[^\s\x1a\ufeff]")


def read_table(path: Path, *, encoding: str | None = None, separator: str | None = None) -> Table:
    """The content decides between Parquet, a workbook, JSON and delimited text."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return table_from_json(path, read_json(path, encoding))
    with open_text(path, "latin-1") as file:
        magic = file.read(4)
    if magic == "PAR1" or path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    if magic == "PK\x03\x04":
        return _read_workbook(path)
    if magic == "\xd0\xcf\x11\xe0" or path.suffix.lower() in (".pkl", ".pickle", ".npy", ".pt", ".gz"):
        raise DataError(f"{path} is not a kind of label file that can be read: save it as .csv or .xlsx")
    return read_text_table(path, encoding, separator)


def read_json(path: Path, encoding: str | None) -> Any:
    """A file's one value, or a list of the values on its lines."""
    with open_text(path, encoding) as file:
        text = file.read()
    values, end, decoder = [], 0, json.JSONDecoder()
    try:
        while start := _NOT_BLANK.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})") from None
    return values[0] if len(values) == 1 and path.suffix.lower() == ".json" else values


def table_from_json(path: Path, content: Any) -> Table:
    """A list of records, bare or under `images`, or a mapping from each image to its labels."""
    if isinstance(content, dict):
        content = content.get("images") or [
            {"image": name, **(value if isinstance(value, dict) else {"label": value})}
            for name, value in content.items()
        ]
    if not isinstance(content, list) or not all(isinstance(record, dict) for record in content):
        raise DataError(f"{path} holds no list of objects, each with an image and its labels")
    return Table.from_records(str(path), enumerate(content, 1), unit="record")


def table_from_frame(frame: Any) -> Table:
    """A pandas frame. An index that is named, or is not just row numbers, counts as its first column."""
    if not hasattr(frame, "itertuples"):
        raise DataError(f"expected a pandas DataFrame, not {type(frame).__name__}")
    indexed = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    header = [*([str(frame.index.name or "id")] if indexed else []), *map(str, frame.columns)]
    rows = ([to_cell(value) for value in row] for row in frame.itertuples(index=indexed, name=None))
    return Table.from_rows("the frame", header, enumerate(rows), unit="row")


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{path} is not a readable Parquet file: {error}") from None


def vector_columns(schema: Any) -> list[str]:
    from pyarrow import null, types

    return [field.name for field in schema if types.is_floating(getattr(field.type, "value_type", null()))]


def _read_parquet(path: Path) -> Table:
    with open_parquet(path) as file:
        vectors = vector_columns(file.schema_arrow)  # embeddings may share the file with the labels
        names = [name for name in file.schema_arrow.names if name not in vectors]
        batches = (batch.to_pydict().values() for batch in file.iter_batches(4096, columns=names))
        rows = ([to_cell(value) for value in row] for batch in batches for row in zip(*batch, strict=True))
        return Table.from_rows(str(path), names, enumerate(rows, 1), unit="row")


def _read_workbook(path: Path) -> Table:
    """The first visible sheet that holds a table."""
    import openpyxl

    with path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
            raise DataError(f"{path} is not a readable .xlsx workbook: {error}") from None
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs record a size of one cell
            head = sheet.iter_rows(max_row=50, values_only=True)
            if sum(len(row) - row.count(None) > 1 for row in head) > 1:
                grid = ([to_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
                table = table_from_grid(str(path), enumerate(grid, 1), unit="row")
                if len(book.worksheets) > 1:
                    table.notes.append(f"{path} has several sheets, and only {sheet.title!r} was read")
                return table
    raise DataError(f"{path} has no sheet with a header and rows of labels")
