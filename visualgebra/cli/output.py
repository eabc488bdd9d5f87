"""Writing a command's results: as a table, CSV, JSON, a sheet to fill in, or paths."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from visualgebra.common.terminal import Row, format_table, printable, write_csv, write_json
from visualgebra.errors import VisualgebraError
from visualgebra.index.files import image_file
from visualgebra.storage.outputs import SHEET, bytes_writer, write_output

TABLES = ["table", "csv", "json"]


def write_rows(style: str, header: Sequence[str], rows: Iterable[Row]) -> None:
    """Print rows in a `style`, which is one of `TABLES`."""
    if style == "table":
        print(format_table(header, list(rows)))
    else:
        (write_csv if style == "csv" else write_json)(sys.stdout, header, rows)


def write_sheet(path: Path | None, frame: Any) -> None:
    """Write a table for a person to fill in, to a new CSV file that a spreadsheet can open, or else to stdout."""
    text = io.StringIO()
    write_csv(sys.stdout if path is None else text, list(frame.columns), frame.itertuples(index=False, name=None))
    if path is not None:
        write_output(path, SHEET, bytes_writer(text.getvalue().encode("utf-8-sig", "surrogateescape")))


def write_paths(folder: Path | None, ids: Sequence[str], *, null: bool) -> None:
    """Print paths for another program, written so that it cannot take one for an option."""
    paths = [str(image_file(folder, name) or name) for name in ids]
    paths = [os.path.join(".", path) if path.startswith("-") else path for path in paths]
    if sys.stdout.isatty():
        paths = list(map(printable, paths))
    elif not null and (broken := next((path for path in paths if "\n" in path), None)):
        raise VisualgebraError(f"the name {broken!r} holds a line break, and would read as two paths: pass -0")
    sys.stdout.writelines(path + ("\0" if null else "\n") for path in paths)
