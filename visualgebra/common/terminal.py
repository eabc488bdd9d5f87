"""Tables for a terminal, a spreadsheet or a program, in which users' text stays text."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

Row = Sequence[object]
# Control codes, undecodable bytes, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, lines: bool = False) -> str:
    """Text that a terminal shows and does not obey."""
    return _UNSAFE.sub(lambda found: found[0] if lines and found[0] == "\n" else ascii(found[0])[1:-1], text)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.3f}"
    return printable(str(value))


def format_table(header: Sequence[str], rows: Sequence[Row]) -> str:
    cells = [[_shown(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    is_text = [isinstance(value, str) for value in (rows[0] if rows else header)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if left else cell.rjust(width)
            for cell, width, left in zip(row, widths, is_text, strict=True)
        ).rstrip()
        for row in cells
    )


def _for_spreadsheet(value: object) -> object:
    """A leading apostrophe stops a formula from running. The label readers take it off again."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.7g}"
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    # Quoted in full where a spreadsheet with another separator could cut a formula out of the middle.
    guarded = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    terminal = stream.isatty()
    for row in (header,), rows:
        for values in row:
            cells = [_for_spreadsheet(printable(v) if terminal and isinstance(v, str) else v) for v in values]
            risky = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in cells)
            (guarded if risky else writer).writerow(cells)


def write_json(stream: TextIO, header: Sequence[str], rows: Iterable[Row]) -> None:
    """A list of objects, one to a line."""
    stream.write("[")
    for number, row in enumerate(rows):
        values = (None if isinstance(value, float) and math.isnan(value) else value for value in row)
        stream.write(("," if number else "") + "\n " + json.dumps(dict(zip(header, values, strict=True))))
    stream.write("\n]\n")
