"""The app's answers file: a CSV that only grows, in which the last row about an image and a concept counts."""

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
from visualgebra.tables.table import Table

HEADER = ("id", "concept", "value", "asked", "time")
_VALUES = {cells.TRUE: True, cells.FALSE: False, cells.UNKNOWN: None}


class Answer(NamedTuple):
    line: int
    image: str
    concept: str
    value: bool | None  # None takes an earlier answer back


def answer_row(image: str, concept: str, value: bool | None, asked: str) -> bytes:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    names = [re.sub(r"^(?=['=+\-@\s])", "'", name) for name in (image, concept)]
    text, time = io.StringIO(), datetime.now(UTC).isoformat(timespec="seconds")
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*names, "" if value is None else int(value), asked, time])
    return text.getvalue().encode(errors="surrogateescape")


def is_answers_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).decode("utf-8-sig", "replace").strip() == ",".join(HEADER)


def latest_answers(path: Path) -> dict[tuple[str, str], Answer]:
    """By id and normalised concept. A row that a power cut left short was never confirmed, and is passed over."""
    reader = csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig", "surrogateescape"), newline=""))
    latest: dict[tuple[str, str], Answer] = {}
    try:
        next(reader, None)
        for row in (row for row in reader if len(row) >= len(HEADER)):
            image, concept, value = row[0].removeprefix("'"), row[1].removeprefix("'"), cells.answer(row[2].strip())
            if value not in _VALUES:
                raise csv.Error(f"the value {row[2]!r} is not 1, 0 or empty")
            latest.pop((image, normalize_name(concept)), None)  # so that the answers stay in the order of time
            latest[image, normalize_name(concept)] = Answer(reader.line_num, image, concept, _VALUES[value])
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}") from None
    return latest


def answers_table(source: str, answers: Iterable[Answer]) -> Table:
    """The answers that stand, as rows of id, concept and value."""
    rows = ((each.line, (each.image, each.concept, f"{each.value:d}")) for each in answers if each.value is not None)
    return Table.from_rows(source, HEADER[:3], rows, id_column="id")
