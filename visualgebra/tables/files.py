"""Opening a file of any supported kind as a table."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.common.textfiles import open_text
from visualgebra.errors import DataError
from visualgebra.tables.delimited import read_text_table, table_from_grid
from visualgebra.tables.records import JSON_SUFFIXES, read_json, table_from_json
from visualgebra.tables.table import Cell, Column, Table, clean, to_cell

_OTHER_SUFFIXES = (".pkl", ".pickle", ".npy", ".npz", ".pt", ".gz", ".arrow", ".mat", ".h5", ".tfrecord", ".pdf")
_SPARE_COLUMNS = 100  # looked at past the widest of a sheet's first rows; its styles may run on for thousands


def read_table(path: Path, *, encoding: str | None = None, separator: str | None = None) -> Table:
    """Read a table. Its content decides between Parquet, a workbook, JSON and delimited text."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return table_from_json(path, read_json(path, encoding))
    with open_text(path, "latin-1") as file:
        magic = file.read(4)
    if magic == "PAR1" or path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    if magic == "PK\x03\x04":
        return _read_workbook(path)
    if magic in ("\xd0\xcf\x11\xe0", "ARRO", "MATL", "SQLi") or path.suffix.lower() in _OTHER_SUFFIXES:
        raise DataError(f"{path} is not a kind of label file that can be read: save it as .csv or .xlsx")
    return read_text_table(path, encoding, separator)


def table_from_frame(frame: Any) -> Table:
    """Read a frame of pandas, Polars, Arrow, DuckDB or Spark. A lazy one is collected.

    A pandas index that is named, or is not just row numbers, counts as the first column.
    """
    if not hasattr(frame, "itertuples"):
        arrow = as_narwhals(frame).lazy().collect().to_arrow()
        rows = _arrow_rows(arrow.to_batches(4096))
        return Table.from_rows("the frame", arrow.column_names, enumerate(rows), unit="row")
    indexed = index_columns(frame)
    columns = [*((name, frame.index.to_flat_index().to_series()) for name in indexed), *frame.items()]
    made = [_column_of(clean(str(name)), values) for name, values in columns]
    return Table("the frame", made, np.arange(len(frame), dtype=np.int32), unit="row")


def _column_of(name: str, values: Any) -> Column:
    """Return a pandas series as a column. A number is converted once, however many rows have it."""
    if values.dtype.kind not in "biuf":
        return Column.of(name, list(map(to_cell, values.tolist())))
    _, firsts, codes = np.unique(values.factorize(use_na_sentinel=False)[0], return_index=True, return_inverse=True)
    distinct = Column.of(name, list(map(to_cell, values.iloc[firsts])))
    return replace(distinct, codes=distinct.codes[codes])


def index_columns(frame: Any) -> list[str]:
    """Return the name of a pandas frame's index as a column, or none if it is just row numbers."""
    is_column = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    return [str(frame.index.name or "id")] if is_column else []


def as_narwhals(frame: Any) -> Any:
    """Return a data frame of any library, eager or lazy, as Narwhals wraps it."""
    import narwhals as nw

    try:
        return nw.from_native(frame)
    except TypeError:
        raise DataError(
            f"expected a data frame of pandas, Polars, Arrow, DuckDB or Spark, not {type(frame).__name__}"
        ) from None
    except nw.exceptions.DuplicateError:
        raise DataError("the frame has two columns of the same name: rename one") from None


def _arrow_rows(batches: Iterable[Any]) -> Iterator[tuple[Cell, ...]]:
    for batch in batches:
        yield from zip(*(map(to_cell, column.to_pylist()) for column in batch.columns), strict=True)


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
        rows = _arrow_rows(file.iter_batches(4096, columns=names))
        metadata = {key.decode(errors="replace"): value for key, value in (file.schema_arrow.metadata or {}).items()}
        return Table.from_rows(str(path), names, enumerate(rows, 1), unit="row", metadata=metadata)


def _read_workbook(path: Path) -> Table:
    """Read the first visible sheet that holds a table."""
    import openpyxl

    with path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
            raise DataError(
                f"{path} is not a readable .xlsx workbook ({error}). If it is an archive, unpack it"
            ) from None
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs record a size of one cell
            head = sheet.iter_rows(max_row=50, values_only=True)
            if len(widths := [len(_trimmed(row)) for row in head if len(row) - row.count(None) > 1]) > 1:
                rows = sheet.iter_rows(max_col=max(widths) + _SPARE_COLUMNS, values_only=True)
                filled = ((line, row) for line, row in enumerate(rows, 1) if row.count(None) < len(row))
                grid = ((line, [to_cell(value) for value in _trimmed(row)]) for line, row in filled)
                table = table_from_grid(str(path), grid, unit="row")
                if len(book.worksheets) > 1:
                    table.notes.append(f"{path} has several sheets, and only {sheet.title!r} was read")
                return table
    raise DataError(f"{path} has no sheet with a header and rows of labels")


def _trimmed(row: tuple[Any, ...]) -> tuple[Any, ...]:
    end = len(row)
    while end and row[end - 1] is None:
        end -= 1
    return row[:end]
