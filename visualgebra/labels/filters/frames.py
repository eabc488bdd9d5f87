"""Filtering a data frame through Narwhals, so that its own engine does the work."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from visualgebra.labels.filters.columns import FrameColumn, typed
from visualgebra.labels.filters.reading import condition_on
from visualgebra.language.expression import Expression
from visualgebra.tables.files import as_narwhals

_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "!=": "ne"}


def filter_frame(query: Expression, frame: Any, options: Mapping[str, Any]) -> Any:
    """Return the rows of which a query is true, in a frame of the same type."""
    engine = _Narwhals(typed(frame))
    condition = condition_on(engine.frame, query, engine, options)
    wrapped = as_narwhals(frame)
    if isinstance(wrapped, nw.LazyFrame):
        rows = wrapped.filter(condition)
    else:
        rows = wrapped[np.flatnonzero(engine.frame.select(met=condition)["met"].to_numpy()), :]
    return rows if frame is wrapped else rows.to_native()


class _Narwhals:
    """Writes conditions that are True or False, and never null, as libraries differ in what they make of that."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        missing = nw.col(frame.collect_schema().names()[:1]).is_null()
        self._always = missing | ~missing  # a literal would have one value, and not one for each row

    def all_of(self, conditions: Sequence[nw.Expr]) -> nw.Expr:
        return nw.all_horizontal(conditions or [self._always], ignore_nulls=False)

    def any_of(self, conditions: Sequence[nw.Expr]) -> nw.Expr:
        return nw.any_horizontal(conditions or [~self._always], ignore_nulls=False)

    def number_met(self, conditions: Sequence[nw.Expr], relation: str, number: int, *, modulo: int = 0) -> nw.Expr:
        total = nw.sum_horizontal(each.cast(nw.Int64) for each in conditions)
        return getattr(operator, _RELATIONS[relation])(total % modulo if modulo else total, number)

    def compared(self, column: FrameColumn, relation: str, value: float | date) -> nw.Expr:
        cells = nw.col(column.name)
        if column.kind == "time" and column.dtype.time_zone:
            cells = cells.dt.replace_time_zone(None)
        elif column.kind == "number" and not column.dtype.is_integer():
            cells = cells.cast(nw.Float64)
        met = getattr(operator, _RELATIONS[relation])(cells, value)
        if column.dtype.is_float():
            met &= cells <= math.inf  # most engines take NaN for the largest number
        return met.fill_null(False)

    def among(self, column: FrameColumn, values: Sequence[Any], *, positive: bool = True) -> nw.Expr:
        cells = nw.col(column.name)
        if not values:
            met = self.any_of([])
        elif column.kind == "list":
            met = self._has_any(column, values)
        elif column.kind == "text":
            met = cells.cast(nw.String).is_in(list(values)).fill_null(False)
        elif column.kind == "number":
            met = cells.cast(nw.Float64).is_in(list(map(float, values))).fill_null(False)
        else:
            met = self.any_of([(cells == value).fill_null(False) for value in values])
        return met if positive else ~met & ~cells.is_null()

    def _has_any(self, column: FrameColumn, tags: Sequence[str]) -> nw.Expr:
        if not self.frame.implementation.is_pyarrow():
            return self.any_of([nw.col(column.name).list.contains(tag).fill_null(False) for tag in tags])
        table = self.frame.to_native()  # Arrow has no such function, so the answer becomes a column
        lists, met = table[column.name].combine_chunks(), np.zeros(len(table), bool)
        rows = np.repeat(np.arange(len(table)), lists.value_lengths().fill_null(0))
        met[rows[np.asarray(pc.is_in(lists.flatten().cast(pa.string()), pa.array(tags)))]] = True
        name = nw.generate_temporary_column_name(8, table.column_names)
        self.frame = nw.from_native(table.append_column(name, pa.array(met)))
        return nw.col(name)

    def is_missing(self, column: FrameColumn) -> nw.Expr:
        return nw.col(column.name).is_null()
