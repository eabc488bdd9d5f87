"""A table of cells, whatever file it came from. Each column stores a distinct cell once."""

from __future__ import annotations

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np

Cell = str | tuple[str, ...]  # text, or a list of tags
# What stands in a cell for a value that is neither: a mapping or a matrix, and objects within objects.
NESTED, NESTED_OBJECTS = "{…}", "[{…}]"


class Typed(str):
    """A fraction that its file stored as a number, so that `1.234` cannot mean a thousand and more."""

    __slots__ = ()


@dataclass
class Column:
    name: str
    cells: list[Cell]
    codes: np.ndarray  # for each row, a position in `cells`

    @classmethod
    def of(cls, name: str, cells: Sequence[Cell]) -> Column:
        """Make a column from the cell of each row."""
        coder: defaultdict[Cell, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(coder.__getitem__, cells), np.int32, len(cells))
        return cls(name, list(map(_tidy, coder)), codes)

    def take(self, rows: np.ndarray, name: str | None = None) -> Column:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column(name or self.name, [self.cells[code] for code in used.tolist()], codes.astype(np.int32))


@dataclass
class Table:
    source: str
    columns: list[Column]
    lines: np.ndarray  # where each row is in the source
    unit: str = "line"
    id_column: str | None = None  # where the format fixes it
    roles: tuple[str | list[str], str] | None = None  # attribute and object columns, where the format fixes them
    keyword_columns: Sequence[str] = ()  # those that hold the photos' own keywords, which are never complete
    notes: list[str] = field(default_factory=list)
    metadata: dict[str, bytes] = field(default_factory=dict)  # of a Parquet file's schema
    separator: str | None = None  # of delimited text
    encoding: str = "utf-8"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def records(self) -> Iterator[dict[str, Any]]:
        names, by_column = self.names, (map(column.cells.__getitem__, column.codes) for column in self.columns)
        return (dict(zip(names, row, strict=True)) for row in zip(*by_column, strict=True))

    @classmethod
    def from_rows(
        cls, source: str, header: Sequence[str], rows: Iterable[tuple[int, Sequence[Cell]]], **details: Any
    ) -> Table:
        """Make a table from pairs of a line number and as many cells as the header has."""
        coders: list[defaultdict[Cell, int]] = [defaultdict(count().__next__) for _ in header]
        codes = [array("i") for _ in header]
        lines = array("i")
        remaining = iter(rows)
        while chunk := list(islice(remaining, 512)):
            lines.extend(line for line, _ in chunk)
            by_column = zip(*(row for _, row in chunk), strict=True)
            for coder, coded, cells in zip(coders, codes, by_column, strict=True):
                coded.extend(map(coder.__getitem__, cells))
        columns = [
            Column(clean(name), [_tidy(cell) for cell in coder], np.frombuffer(coded, np.int32))
            for name, coder, coded in zip(header, coders, codes, strict=True)
        ]
        return cls(source, columns, np.frombuffer(lines, np.int32), **details)

    @classmethod
    def from_records(cls, source: str, records: Iterable[tuple[int, dict[str, Any]]], **details: Any) -> Table:
        """Make a table from dictionaries, which need not all have the same keys."""
        numbered = list(records)
        header = list(dict.fromkeys(name for _, record in numbered for name in record))
        rows = ((line, [to_cell(record.get(name)) for name in header]) for line, record in numbered)
        return cls.from_rows(source, header, rows, **details)


_INVISIBLE = "\0 \t\r\n\u00a0\u202f\u2009\u3000\u200b\ufeff"


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(_INVISIBLE))


def _tidy(cell: Cell) -> Cell:
    """Strip a cell. Text is not normalised yet, since an id must keep the form that its file has."""
    if isinstance(cell, Typed):
        return cell
    return cell.strip(_INVISIBLE) if isinstance(cell, str) else tuple(filter(None, map(clean, cell)))


def to_cell(value: Any, depth: int = 0) -> Cell:
    """Return a typed value from JSON, Parquet, a workbook or a data frame, as a text file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, (dict, list, tuple, set, frozenset, np.ndarray)):
        return NESTED_OBJECTS if depth > 3 else _flattened(value, depth + 1)
    if isinstance(value, (float, np.floating)):
        return "" if value != value else str(int(value)) if float(value).is_integer() else Typed(value)
    if value is None or isinstance(value, bytes) or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    return str(value).replace("\\", "/") if hasattr(value, "as_posix") else str(value)


def _flattened(value: Any, depth: int) -> Cell:
    if isinstance(value, dict):  # Hugging Face's image feature or detection objects, or a Label Studio task's data
        if key := next((key for key in ("path", "category", "categories", "image") if key in value), None):
            return to_cell(value[key], depth)
        inner = [to_cell(item, depth) for item in value.values() if not isinstance(item, dict)]
        return NESTED_OBJECTS if len(inner) < len(value) or NESTED_OBJECTS in inner else NESTED if value else ""
    items = list(np.atleast_1d(value)) if isinstance(value, np.ndarray) else value
    cells = [to_cell(item, depth) for item in items]
    if NESTED_OBJECTS in cells or (NESTED in cells and any(isinstance(item, dict) for item in items)):
        return NESTED_OBJECTS
    if NESTED in cells or not all(isinstance(cell, str) for cell in cells):
        return NESTED
    return tuple(sorted(map(str, cells)) if isinstance(value, set | frozenset) else map(str, cells))
