"""The app's answers file: a table that only grows, in which the latest row about an image and a concept counts."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from visualgebra.errors import DataError
from visualgebra.labels.readers import cells
from visualgebra.language.names import normalize_name
from visualgebra.language.printing import shorten
from visualgebra.tables.delimited import table_from_lines
from visualgebra.tables.files import read_table
from visualgebra.tables.table import Table

NAME = "an answers file"
HEADER = ("id", "concept", "value", "asked", "time")
_AS_WRITTEN = re.compile(",".join(HEADER).encode() + rb'[\w,]*\n(?:"|\Z)')
_VALUES = {cells.TRUE: True, cells.FALSE: False, cells.UNKNOWN: None}
_NEVER = datetime.min.replace(tzinfo=UTC)


class Answer(NamedTuple):
    line: int
    image: str
    concept: str
    value: bool | None  # None takes an earlier answer back


Answers = dict[tuple[str, str], Answer]  # by id and normalised concept, from the earliest to the latest


def matches(table: Table) -> bool:
    """Say whether a table has the answers' columns, in any order. The sheet of `suggest` has only the first three."""
    names = set(map(normalize_name, table.names))
    return names >= set(HEADER[:3]) and not names.isdisjoint(HEADER[3:])


def read(path: Path, table: Table) -> Table:
    standing = answers_table(table.source, latest_in(table).values())
    standing.unit, standing.notes = table.unit, table.notes
    return standing


def answers_table(source: str, answers: Iterable[Answer]) -> Table:
    """Return the answers that stand, as rows of id, concept and value."""
    rows = ((each.line, (each.image, each.concept, f"{each.value:d}")) for each in answers if each.value is not None)
    return Table.from_rows(source, HEADER[:3], rows, id_column="id")


def is_as_written(path: Path) -> bool:
    """Say whether this is an answers file that no spreadsheet has saved again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_AS_WRITTEN.match(file.read(1000)))


def read_rows(path: Path) -> Table:
    """Return all the rows of an answers file. As the app writes it, an id keeps the bytes of its file's name."""
    if not is_as_written(path):
        return read_table(path)
    content = path.read_bytes()
    whole = without_cut_row(content)
    table = table_from_lines(path, io.StringIO(whole.decode(errors="surrogateescape"), newline=""), ",")
    if whole != content:
        table.notes.append(f"the last row of {path} was cut short, and was left out")
    return table


def without_cut_row(content: bytes) -> bytes:
    """Drop a last row that a power cut left unfinished. The app never confirmed that answer."""
    last = content[content.rfind(b"\n") + 1 :]
    if not last.startswith(b'"') or b"\r" in last or len(last) > 10_000:
        return content
    row = next(csv.reader([last.decode(errors="replace")]))
    unfinished = last.count(b'"') % 2 or not any(row[2:])
    typed = row[-1].count(",") > 1  # a whole row behind a stray quote, which is an error
    return content.removesuffix(last) if unfinished and not typed else content


def _texts(table: Table, name: str) -> list[str]:
    column = next((column for column in table.columns if normalize_name(column.name) == name), None)
    return [""] * len(table.lines) if column is None else [str(column.cells[code]) for code in column.codes.tolist()]


def _times(table: Table) -> list[datetime]:
    """Return when each row was answered. A row without a time as the app writes it follows all the rows above it."""
    times, newest = [], _NEVER
    for text in _texts(table, "time"):
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            time = newest
        times.append(time if time.tzinfo else newest)
        newest = max(newest, times[-1])
    return times


def latest_in(table: Table) -> Answers:
    """Return the latest answer about each image and concept. The times decide, as a spreadsheet may sort the rows."""
    times = _times(table)
    rows = list(zip(table.lines.tolist(), *(_texts(table, name) for name in HEADER[:3]), strict=True))
    latest: Answers = {}
    for line, image, concept, value in (rows[at] for at in sorted(range(len(rows)), key=times.__getitem__)):
        if not value and not (image and concept):
            continue
        if problem := _problem(image, concept, value):
            raise DataError(f"{table.source}, {table.unit} {line}: {problem}")
        image, concept = image.removeprefix("'"), concept.removeprefix("'")
        key = image, normalize_name(concept)
        latest.pop(key, None)
        latest[key] = Answer(line, image, concept, _VALUES[cells.answer(value)])
    return latest


def _problem(image: str, concept: str, value: str) -> str | None:
    if not image or not concept:
        return "an answer needs an id and a concept"
    if re.search("[\r\n]", concept + value):
        return "a cell runs over several lines. Is a quote left open?"
    if re.search("[\udc80-\udcff]", concept):
        return "the concept's name is not in UTF-8: save the file as UTF-8"
    return None if cells.answer(value) in _VALUES else f"the value {shorten(value, 60)!r} is not 1, 0 or empty"


def answer_row(image: str, concept: str, value: bool | None, asked: str, after: Table | None = None) -> bytes:
    """Return the line for a new answer, with the columns and the separator of the rows that it comes `after`."""
    time = max([datetime.now(UTC), *(_times(after) if after else [])])  # even if a clock was set back
    # A leading apostrophe stops a spreadsheet from running a name as a formula.
    names = [re.sub(r"^(?=['=+\-@\s])", "'", name) for name in (image, concept)]
    row = dict(zip(HEADER, [*names, "" if value is None else int(value), asked, time.isoformat()], strict=True))
    text, separator = io.StringIO(), (after and after.separator) or ","
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([row.get(normalize_name(name), "") for name in (after.names if after else HEADER)])
    return text.getvalue().encode(errors="surrogateescape")
