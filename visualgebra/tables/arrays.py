"""A data frame's columns as whole arrays, for frames with too many rows to read cell by cell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from visualgebra.tables.files import as_narwhals, index_columns, table_from_frame
from visualgebra.tables.table import Column, Table, clean, to_cell

_HEAD = 200


@dataclass
class Arrays:
    source: str
    arrow: Any  # a table, in which each field of a struct is a column, such as `box.xmin`

    @classmethod
    def of_arrow(cls, source: str, arrow: Any) -> Arrays:
        flat = arrow.flatten()
        return cls(source, flat.rename_columns([clean(name) for name in flat.column_names]))

    @classmethod
    def of_frame(cls, frame: Any) -> Arrays:
        """Take any frame that `table_from_frame` does."""
        import pyarrow as pa

        wrapped = as_narwhals(frame)
        if not hasattr(frame, "itertuples"):
            return cls.of_arrow("the frame", wrapped.lazy().collect().to_arrow())
        columns = [*((name, frame.index) for name in index_columns(frame) if name not in frame), *frame.items()]
        arrow = pa.table([_from_pandas(values) for _, values in columns], [str(name) for name, _ in columns])
        return cls.of_arrow("the frame", arrow)

    def head(self) -> Table:
        """Return the first rows as a table, with the first in which each column is filled."""
        import pyarrow as pa
        import pyarrow.compute as pc

        firsts = {pc.index(column.is_valid(), True).as_py() for column in self.arrow.columns if column.null_count}
        later = [self.arrow.slice(row, 1) for row in sorted(firsts) if row >= _HEAD]
        table = table_from_frame(pa.concat_tables([self.arrow.slice(0, _HEAD), *later]))
        table.source, table.lines = self.source, table.lines[:_HEAD]
        return table

    def texts(self, name: str) -> Column:
        """Return a column's cells."""
        import pyarrow as pa
        import pyarrow.compute as pc

        values = self.arrow[name]
        if pa.types.is_nested(values.type) or pa.types.is_null(values.type):
            return Column.of(name, list(map(to_cell, values.to_pylist())))
        coded = pc.dictionary_encode(values).unify_dictionaries().combine_chunks()
        codes = coded.indices.cast(pa.int32()).fill_null(len(coded.dictionary)).to_numpy()
        cells = [*map(to_cell, coded.dictionary.to_pylist()), ""]
        used = np.flatnonzero(np.bincount(codes, minlength=len(cells)))  # a categorical may have more than its rows
        distinct = Column.of(name, [cells[code] for code in used.tolist()])
        renumbered = np.zeros(len(cells), np.int32)
        renumbered[used] = distinct.codes
        return Column(name, distinct.cells, renumbered[codes])

    def values(self, name: str) -> Column | np.ndarray:
        """Return a column's numbers, with NaN for a null; a row for each list of four; or else its cells."""
        import pyarrow as pa
        import pyarrow.compute as pc

        values = self.arrow[name]
        if _is_number(values.type):
            return (values if pa.types.is_floating(values.type) else values.cast(pa.float32(), safe=False)).to_numpy()
        if pa.types.is_nested(values.type) and _is_number(getattr(values.type, "value_type", pa.null())):
            lengths = pc.list_value_length(values).fill_null(0).to_numpy()
            if np.isin(lengths, (0, 4)).all():
                numbers = np.full((len(lengths), 4), np.nan, np.float32)
                numbers[lengths > 0] = pc.list_flatten(values).to_numpy().reshape(-1, 4)
                return numbers
        return self.texts(name)

    def may_be_yes_or_no(self, name: str) -> bool:
        """Say whether a column's first rows have few enough values to be yes, no and unknown."""
        import pyarrow as pa

        values = self.arrow[name]
        return not pa.types.is_nested(values.type) and len(set(values.slice(0, _HEAD).to_pylist())) <= 3


def _is_number(kind: Any) -> bool:
    from pyarrow import types

    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)


def _from_pandas(values: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:  # paths, or numbers among text
        return pa.array([str(to_cell(value)) for value in values])
