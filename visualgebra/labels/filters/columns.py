"""What the columns of a data frame hold, learned from their types and distinct values without fetching the rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import narwhals as nw
import numpy as np
import pyarrow as pa

from visualgebra.errors import DataError
from visualgebra.tables.files import as_narwhals
from visualgebra.tables.table import Cell, Column, Table, clean, to_cell

MAX_TEXTS = 50_000  # distinct ones in a column that is read
_MOST_NUMBERS = 1_000  # past this many, the largest stand for the rest
_MOST_ROWS = 100_000  # of the table that stands in for the frame
_ID = "row number"

Kind = Literal["boolean", "number", "date", "time", "text", "list"]
_EXAMPLES: dict[Kind, list[Any]] = {"boolean": [True, False], "number": [1.0625, 1.1875]}
_EXAMPLES |= {"date": ["2001-02-03"], "time": ["2001-02-03"]}


@dataclass(frozen=True)
class FrameColumn:
    """A column, with its distinct `values` and their `counts`. Those of a list are its tags."""

    name: str
    kind: Kind
    dtype: Any = None
    values: Sequence[Any] = ()
    counts: Sequence[int] = ()
    is_complete: bool = field(default=False, kw_only=True)  # whether these are all of its values

    @property
    def cells(self) -> list[Cell]:
        """The values as the label readers take them. Last come an empty list, in a list, and a missing cell."""
        if self.kind == "list":
            return [*((str(tag),) for tag in self.values), (), ""]
        return [*map(to_cell, self.values), ""]


def typed(frame: Any) -> Any:
    """Return a frame in Narwhals, with one type in each column. That makes an Arrow table of a pandas frame."""
    wrapped = as_narwhals(frame)
    if not wrapped.implementation.is_pandas():
        return wrapped
    return nw.from_native(pa.table({str(name): _as_arrow(column) for name, column in wrapped.to_native().items()}))


def _as_arrow(column: Any) -> Any:
    if column.dtype != object or len({type(value) for value in column.dropna()}) < 2:
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            pass  # objects that Arrow does not know, such as paths
    cells = list(map(to_cell, column))
    if all(isinstance(cell, str) for cell in cells):
        return pa.array([cell or None for cell in cells], pa.string())
    if any(isinstance(cell, str) and cell for cell in cells):
        return pa.nulls(len(cells))  # texts and lists together are not read
    return pa.array([None if cell == "" else cell for cell in cells], pa.list_(pa.string()))


def _kind(dtype: Any) -> Kind | None:
    if dtype == nw.List:
        return "list" if _kind(dtype.inner) == "text" else None
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return "text"
    kinds: dict[Any, Kind] = {nw.Boolean: "boolean", nw.Date: "date", nw.Datetime: "time"}
    return "number" if dtype.is_numeric() else kinds.get(dtype.base_type())


def columns_of(frame: Any) -> list[FrameColumn]:
    """Return the columns that may hold tags or facts. No row is read: examples of each type stand for its values."""
    found = [(name, _kind(dtype), dtype) for name, dtype in frame.collect_schema().items()]
    return [
        FrameColumn(name, kind, dtype, values := _EXAMPLES.get(kind, []), [1] * len(values))
        for name, kind, dtype in found
        if kind
    ]


def with_values(frame: Any, column: FrameColumn) -> FrameColumn:
    """Return a column with its distinct values, which the frame's own engine counts."""
    if column.kind in ("date", "time"):
        return column
    values = frame.lazy().select(nw.col(column.name).alias("value"))
    if column.kind == "list" and frame.implementation.is_pyarrow():
        values = nw.from_native(pa.table({"value": frame.to_native()[column.name].combine_chunks().flatten()})).lazy()
    elif column.kind == "list":
        values = values.explode("value")
    if column.kind in ("text", "list"):
        values = values.select(nw.col("value").cast(nw.String))
    most = _MOST_NUMBERS if column.kind == "number" else MAX_TEXTS
    counted = values.drop_nulls().group_by("value").agg(nw.len().alias("count"))
    rows = counted.sort("value", descending=True).head(most + 1).collect().rows()
    if len(rows) > most and column.kind != "number":
        return replace(column, values=(), counts=())
    rows = [row for row in reversed(rows) if row[0] == row[0]]  # without NaN
    found, counts = zip(*rows, strict=True) if rows else ((), ())
    return replace(column, values=found, counts=counts, is_complete=len(rows) < most)


def stand_in(columns: Sequence[FrameColumn]) -> tuple[Table, list[np.ndarray]]:
    """Return a table that is read as the frame would be, and for each column, the first row of each of its cells.

    The readers judge each column by its cells and how often they occur, so its rows need not line up with the others'.
    """
    repeats = []
    for column in columns:
        scale = min(1.0, _MOST_ROWS / max(1, sum(column.counts)))
        counts = [math.ceil(count * scale) for count in column.counts]
        repeats.append(np.array(counts + [1] * (len(column.cells) - len(counts))))
    size = max((int(each.sum()) for each in repeats), default=1)
    made = [Column(_ID, [f"{row}.jpg" for row in range(size)], np.arange(size, dtype=np.int32))]
    for column, each in zip(columns, repeats, strict=True):
        each[-1] += size - each.sum()
        distinct = Column.of(clean(column.name), column.cells)
        made.append(replace(distinct, codes=np.repeat(distinct.codes, each)))
    blank = np.zeros(size, np.int32)
    made += [Column(name, [""], blank) for name in ("(1)", "(2)")]  # or two columns could pass for a long table
    table = Table("the frame", made, np.arange(size), unit="row", id_column=_ID)
    return table, [np.cumsum(each) - each for each in repeats]


def require_one_row_each(frame: Any, name: str) -> None:
    """Refuse a frame in which the column of ids has one twice. Labels would join those rows, and a filter cannot."""
    ids = frame.lazy().select(nw.col(name).cast(nw.String).alias("id")).drop_nulls()
    twice = ids.group_by("id").agg(nw.len().alias("count")).filter(nw.col("count") > 1).head(1).collect()
    if len(twice):
        raise DataError(
            f"the column {name!r} has {twice.item(0, 'id')!r} in several rows, and a filter takes each row alone. "
            "Use Labels.from_frame(frame).truth(query), which joins them, or rename the column"
        )
