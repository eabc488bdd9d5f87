"""Delimited text as people save it: any encoding and separator, titles above the header, empty rows."""

from __future__ import annotations

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.labels.readers.table import Cell, Table

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WESTERN_LETTERS = frozenset("àáâãäåæçèéêëìíîïñòóôõöøùúûüßÄÖÜÉÅØ")
_SAMPLE_ROWS = 200
_END = "\0end"

Row = tuple[int, Sequence[Cell]]


def guess_encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
        for mark, encoding in _MARKS:
            if head.startswith(mark):
                return encoding
        if head.count(0) > len(head) // 4:
            return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            while chunk := file.read(1 << 20):
                head = chunk
                decoder.decode(chunk)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return _legacy_encoding(head)
    return "utf-8"


def _legacy_encoding(sample: bytes) -> str:
    if re.search(rb"[\x80-\xff]{4}", sample):  # whole words outside ASCII: not a Western code page
        from charset_normalizer import from_bytes

        if best := from_bytes(sample).best():
            return best.encoding
    # Statistical detectors are unreliable on a few accented letters, so count which page reads most as letters.
    high = bytes(byte for byte in sample if byte > 127)
    pages = ("cp1252", "mac-roman", "cp850")
    return max(pages, key=lambda page: sum(c in _WESTERN_LETTERS for c in high.decode(page, "ignore")))


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    try:
        return path.open(encoding=encoding or guess_encoding(path), newline="")
    except LookupError:
        raise DataError(f"unknown encoding {encoding!r}") from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file that are not blank, stripped, with their numbers."""
    try:
        with open_text(path) as file:
            lines = ((number, line.strip().strip("\ufeff\x1a")) for number, line in enumerate(file, 1))
            return [(number, line) for number, line in lines if line]
    except (OSError, UnicodeError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_text_table(path: Path, encoding: str | None, separator: str | None) -> Table:
    if separator is not None and len(separator := separator.replace("\\t", "\t")) != 1:
        raise DataError(f"the separator must be one character, not {separator!r}")
    chosen = encoding or guess_encoding(path)
    with open_text(path, chosen) as file:
        sample = list(islice(file, _SAMPLE_ROWS))
        if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.IGNORECASE)):
            separator, sample[0] = separator or declared[1], "\n"
        separator = separator or _guess_separator(sample)
        lines = chain(sample, file)
        table = table_from_grid(
            str(path), _split_on_spaces(path, lines) if separator == " " else _split(path, lines, separator)
        )
    if encoding is None and not chosen.startswith("utf"):
        table.notes.append(f"{path} is not Unicode, and was read as {chosen} (override: --encoding)")
    return table


def _guess_separator(sample: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells, the header among them."""

    def fitness(separator: str) -> tuple[bool, int, int]:
        try:
            rows = [row for row in csv.reader(sample, delimiter=separator, skipinitialspace=True) if any(row)]
        except csv.Error:
            return False, 0, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        whole_ids = any(len(row) > 1 and any(is_image_name(cell.strip()) for cell in row) for row in rows)
        return max(((whole_ids, rows, width) for width, rows in widths.items()), default=(False, 0, 0))

    best = max(",\t;|", key=fitness)
    filled = sum(bool(line.strip()) for line in sample)
    spaced = sum(len(line.split()) > 1 for line in sample) > filled / 2
    return " " if spaced and fitness(best)[1] < min(2, filled) else best


def _split(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            if row and row[-1].endswith(_END):
                if row != [_END]:
                    raise DataError(f"{path}, line {start}: a quote is never closed")
                return
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {start}: {error}. Is a quote left open?") from None


def _split_on_spaces(path: Path, lines: Iterable[str]) -> Iterator[Row]:
    """CelebA's list starts with its number of images, and its header has no name for their column."""
    rows = ((number, cells) for number, line in enumerate(lines, 1) if (cells := line.split()))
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
    """The last row of names above the first image; with no image names, the first row as wide as the data.

    -1 is no header at all.
    """
    filled = [_filled(row) for _, row in sample]
    images = [position for position, (_, row) in enumerate(sample) if _names_an_image(row)]
    if images and 2 * len(images) >= len(sample) - images[0]:
        above = [position for position in range(images[0]) if len(filled[position]) > 1]
        # A row that lacks only its file's suffix is data, so prefer the first of the widest rows.
        return max(above, key=lambda position: (filled[position][-1], -position), default=images[0] - 1)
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
    if first.startswith(("# ", "```")) and not _names_an_image(row):
        return False
    return bool(first.strip(" \t\x1a\u00a0")) or bool(_filled(row[1:]))
