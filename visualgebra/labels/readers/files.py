"""Opening a label file of any supported kind as a table."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from visualgebra.errors import DataError
from visualgebra.labels.readers import folders, json_tables, text_tables
from visualgebra.labels.readers.table import Cell, Table, to_cell

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def read_table(path: Path, *, encoding: str | None = None, separator: str | None = None) -> Table:
    """The content decides between Parquet, a workbook, JSON and delimited text."""
    if path.is_dir():
        metadata = next((path / name for name in _METADATA if (path / name).is_file()), None)
        if metadata is None and (inner := [file for name in _METADATA for file in path.glob(f"*/{name}")]):
            raise DataError(f"the labels are in {', '.join(map(str, inner[:4]))}: give each with --labels")
        if metadata is None:
            return folders.read_folder(path)
        path = metadata
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1" or path.suffix.lower() == ".parquet":
            return _read_parquet(path)
        if magic == b"PK\x03\x04":
            return _read_workbook(path)
        if magic == b"\xd0\xcf\x11\xe0" or path.suffix.lower() in (".pkl", ".pickle", ".npy", ".pt", ".gz"):
            raise DataError(f"{path} is not a kind of label file that can be read: save it as .csv or .xlsx")
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            return json_tables.read_json_lines(path, encoding)
        if path.suffix.lower() == ".json":
            return json_tables.read_json(path, encoding)
        return text_tables.read_text_table(path, encoding, separator)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise DataError(f"{path} cannot be decoded ({error}): name its --encoding") from None


def table_from_frame(frame: Any) -> Table:
    """A pandas frame. An index that is named, or is not just row numbers, counts as its first column."""
    if not hasattr(frame, "itertuples"):
        raise DataError(f"expected a pandas DataFrame, not {type(frame).__name__}")
    indexed = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    header = [*([str(frame.index.name or "id")] if indexed else []), *map(str, frame.columns)]
    rows = ([to_cell(value) for value in row] for row in frame.itertuples(index=indexed, name=None))
    return Table.from_rows("the frame", header, enumerate(rows), unit="row")


def _read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def rows(file: pq.ParquetFile) -> Iterator[tuple[Cell, ...]]:
        for batch in file.iter_batches(batch_size=4096, columns=names):
            yield from zip(*(map(to_cell, column.to_pylist()) for column in batch.columns), strict=True)

    try:
        file = pq.ParquetFile(path)
        # Embeddings may share the file with the labels.
        names = [
            field.name
            for field in file.schema_arrow
            if not pa.types.is_floating(getattr(field.type, "value_type", pa.null()))
        ]
        return Table.from_rows(str(path), names, enumerate(rows(file), 1), unit="row")
    except pa.ArrowException as error:
        raise DataError(f"{path} is not a readable Parquet file: {error}") from None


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
            if (
                sum(sum(cell is not None for cell in row) > 1 for row in sheet.iter_rows(max_row=50, values_only=True))
                > 1
            ):
                grid = ([to_cell(value) for value in row] for row in sheet.iter_rows(values_only=True))
                table = text_tables.table_from_grid(str(path), enumerate(grid, 1), unit="row")
                if len(book.worksheets) > 1:
                    table.notes.append(f"{path} has several sheets, and only {sheet.title!r} was read")
                return table
    raise DataError(f"{path} has no sheet with a header and rows of labels")
