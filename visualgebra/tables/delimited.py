"""Delimited text as people save it: any encoding and separator, titles above the header, empty rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path
from typing import TextIO

from visualgebra.backbones.images import is_image_name
from visualgebra.common.textfiles import open_text
from visualgebra.errors import DataError
from visualgebra.tables.table import Cell, Table

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 20_000
_END = "\0end"

Row = tuple[int, Sequence[Cell]]


def read_text_table(path: Path, encoding: str | None, separator: str | None) -> Table:
    with open_text(path, encoding) as file:
        table = table_from_lines(path, file, separator)
    table.encoding = file.encoding
    if encoding is None and not file.encoding.lower().startswith("utf"):
        table.notes.append(f"{path} is not Unicode, and was read as {file.encoding} (override: --encoding)")
    return table


def table_from_lines(path: Path, file: TextIO, separator: str | None) -> Table:
    separator, rows = split_rows(path, file, separator)
    table = table_from_grid(str(path), rows)
    table.separator = separator
    return table


def split_rows(path: Path, file: TextIO, separator: str | None = None) -> tuple[str, Iterator[Row]]:
    """Return the separator, which is guessed if it is not given, and the rows of cells with their line numbers."""
    if separator is not None and len(separator := separator.replace("\\t", "\t")) != 1:
        raise DataError(f"the separator must be one character, not {separator!r}")
    sample = file.readlines(_SAMPLE_CHARACTERS) + list(islice(file, 3))
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.IGNORECASE)):
        separator, sample[0] = separator or declared[1], "\n"
    separator = separator or _guess_separator(sample)
    rows = _split(path, chain(sample, file), separator)
    return separator, _in_columns(path, rows) if separator == " " else rows


def _guess_separator(sample: list[str]) -> str:
    """Return the separator. CleverCSV chooses among the marks after the images' names, or those on most lines."""
    # A backslash is part of a path here, never an escape.
    lines = [re.sub(r"[ \0]+", " ", line).replace("\\", "/") for line in sample[:_SAMPLE_ROWS] if line.strip()]
    text = "".join(lines)[: csv.field_size_limit() - 1]
    common = [mark for mark in ",\t;|" if 2 * sum(mark in line for line in lines) >= len(lines)]
    after = {mark for suffix, mark in re.findall(r'(\.\w+)"? ?([,\t;|])', text) if is_image_name(suffix)}
    marks = [mark for mark in common if mark in after] or common or [",", "\t", ";", "|", " "]
    if len(marks) == 1:
        return marks[0]
    from clevercsv import Detector

    dialect = Detector().detect(text, delimiters=marks)
    return (dialect and dialect.delimiter) or marks[0]


def _split(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Split the lines into rows. Quotes may be loose within a line, but not in a row that runs over several."""
    to_read, behind = tee(chain(lines, [_END]))
    reader = csv.reader(to_read, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            if row and row[-1].endswith(_END):
                if row != [_END]:
                    raise DataError(f"{path}, line {start}: a quote is never closed")
                return
            if reader.line_num == start:
                next(behind)
            else:  # a stray quote would swallow the rows up to the next quote
                next(csv.reader(behind, reader.dialect, strict=True))
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {start}: {error}. Is a quote left open, or is this no table?") from None


def _in_columns(path: Path, spaced: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows of a file that is aligned by spaces.

    CelebA's list starts with its number of images, and its header has no name for their column.
    """
    rows = ((number, cells) for number, row in spaced if (cells := [str(cell) for cell in row if cell]))
    head = list(islice(rows, 3))
    if len(head) > 1 and len(head[0][1]) == 1 and head[0][1][0].isdigit():
        del head[0]
    if len(head) > 1 and len(head[1][1]) == len(head[0][1]) + 1:
        head[0][1].insert(0, "image")
    width = len(head[0][1]) if head else 0
    for number, cells in chain(head, rows):
        if len(cells) < width:  # with spaces, there is no telling which cell is missing
            raise DataError(f"{path}, line {number}: {len(cells)} cells, but the header has {width}")
        yield number, cells


def _filled(row: Sequence[Cell]) -> list[int]:
    return [position for position, cell in enumerate(row) if str(cell).strip()]


def _names_an_image(row: Sequence[Cell]) -> bool:
    return any(is_image_name(str(cell).strip()) for cell in row)


def _find_header(sample: list[Row]) -> int:
    """Return the last row of names above the first image; with no image names, the first row as wide as the data.

    -1 is no header at all.
    """
    filled = [_filled(row) for _, row in sample]
    images = [position for position, (_, row) in enumerate(sample) if _names_an_image(row)]
    if images and 2 * len(images) >= len(sample) - images[0]:
        above = [position for position in range(images[0]) if len(filled[position]) > 1]

        def likeness(position: int) -> tuple[int, int, int]:
            """Rank a row as the header.

            One that only groups the columns has fewer names, and the earlier wins a tie.
            """
            row = sample[position][1]
            return filled[position][-1], len({row[at] for at in filled[position] if at}), -position

        return max(above, key=likeness, default=images[0] - 1)
    for position, cells in enumerate(filled):
        below = filled[position + 1 :]
        if len(cells) > 1 and 2 * sum(row[-1] > cells[-1] for row in below) <= len(below):
            return position
    return 0


def table_from_grid(source: str, grid: Iterable[Row], unit: str = "line") -> Table:
    """Find the header among rows of cells, and check each row below against it."""
    rows = ((line, row) for line, row in grid if any(row) and _is_content(row))
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise DataError(f"{source} is empty")
    position = _find_header(sample)
    notes = []
    if position >= 0:
        named = [str(cell).strip() for cell in sample[position][1]]
    else:
        named = ["image", "label"][: _filled(sample[0][1])[-1] + 1]
        named = named if _names_an_image(sample[0][1][:1]) else named[::-1]
        if len(_filled(sample[0][1])) > 2:
            raise DataError(f"{source} has no header: add a first row that names the columns")
        if len(named) > 1:
            notes.append(f"{source} has no header, and was read as an image and a label on each row")
    header = named[: _filled(named)[-1] + 1]
    width = len(header)

    def checked() -> Iterator[Row]:
        for line, row in chain(sample[position + 1 :], rows):
            if len(row) != width:
                if _filled(row[width:]):
                    raise DataError(
                        f"{source}, {unit} {line}: {_filled(row)[-1] + 1} cells, but the header has {width}. "
                        "Quote a value that holds the separator, or name the extra column"
                    )
                row = [*row[:width], *[""] * (width - len(row))]
            if str(row[-1]).strip() != header[-1] or [str(cell).strip(" \ufeff") for cell in row] != header:
                yield line, row  # files joined end to end repeat their header

    return Table.from_rows(source, header, checked(), unit=unit, notes=notes)


def _is_content(row: Sequence[Cell]) -> bool:
    first = str(row[0])
    if first[:1].isalnum():
        return True
    if first.startswith(("# ", "```")) and not _names_an_image(row):
        return False
    return bool(first.strip(" \t\x1a\u00a0")) or bool(_filled(row[1:]))
