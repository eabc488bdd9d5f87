"""The app's answers file: a table that only grows, in which the latest row about an image and a concept counts."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.entries import Box, one_object, split_object
from visualgebra.labels.readers import cells
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import concept_key
from visualgebra.language.printing import shorten
from visualgebra.tables.delimited import split_rows, table_from_lines
from visualgebra.tables.files import read_table
from visualgebra.tables.table import Column, Table

NAME = "an answers file"
HEADER = ("id", "concept", "value", "asked", "time", "content", "started_as", "object_box")  # version 1 had 5, and 2 6
_AS_WRITTEN = re.compile(",".join(HEADER[:5]).encode() + rb'[\w,]*\n(?:"|\Z)')
_VALUES = {cells.TRUE: True, cells.FALSE: False, cells.UNKNOWN: None}
NEVER = datetime.min.replace(tzinfo=UTC)


class Answer(NamedTuple):
    """One row of the file. Its `content` is that of the image when it was answered, as `Contents` gives it.

    The `concept` of an answer for one object has the box in it, as `one_object` writes it.
    """

    line: int
    image: str
    concept: str
    value: bool | None  # None takes an earlier answer back
    asked: str = ""
    time: datetime = NEVER
    content: str = ""
    started_as: str = ""  # the first name of a concept that was renamed, which still stands for it as a word


@dataclass
class AnswersTable(Table):
    """The answers that stand, by id. It also keeps all the file's `answers`, for a reader that has the images."""

    answers: list[Answer] = field(default_factory=list)
    first_names: dict[str, str] = field(default_factory=dict)


def matches(table: Table) -> bool:
    """Say whether a table has the answers' columns, in any order. The sheet of `suggest` has only the first three."""
    names = set(map(normalize_name, table.names))
    return names >= set(HEADER[:3]) and not names.isdisjoint(HEADER[3:5])


def read(path: Path, table: Table) -> Table:
    """Return the latest answer about each photo and concept, under the id that the photo had last."""
    answers = answers_in(table)
    by_content = {(each.content or each.image, normalize_name(each.concept)): each for each in answers}
    in_order = sorted(by_content.values(), key=lambda each: (each.time, each.line))
    by_id = {(each.image, normalize_name(each.concept)): each for each in in_order}
    return replace(answers_table(table.source, by_id.values()), unit=table.unit, notes=table.notes, answers=answers)


def first_names(answers: Iterable[Answer]) -> dict[str, str]:
    """Return the word that each renamed concept started as, by its `concept_key`. The latest row with one counts."""
    rows = sorted((each for each in answers if each.started_as), key=lambda each: (each.time, each.line))
    return {concept_key(split_object(each.concept)[0]): each.started_as for each in rows}


def answers_table(source: str, answers: Iterable[Answer]) -> AnswersTable:
    """Return the answers that stand, as rows of id, concept and value. A yes for an object is one for its photo."""
    kept = [each for each in answers if each.value is not None]
    concepts = Column.of("concept", [each.concept for each in kept])
    if any(split_object(str(name))[1] for name in concepts.cells):
        shown = {(each.image, split_object(each.concept)[0]): each for each in kept if each.value}
        given = {(each.image, each.concept) for each in kept}
        kept += (each._replace(concept=key[1]) for key, each in shown.items() if key not in given)
        concepts = Column.of("concept", [each.concept for each in kept])
    ids, values = Column.of("id", [each.image for each in kept]), ["1" if each.value else "0" for each in kept]
    columns, lines = [ids, concepts, Column.of("value", values)], np.array([each.line for each in kept], np.int32)
    return AnswersTable(source, columns, lines, id_column="id", first_names=first_names(kept))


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
    whole = without_cut_row(content, content.partition(b"\n")[0].decode().split(","))
    table = table_from_lines(path, io.StringIO(whole.decode(errors="surrogateescape"), newline=""), ",")
    if whole != content:
        table.notes.append(f"the last row of {path} was cut short, and was left out")
    return table


def without_cut_row(content: bytes, names: Sequence[str]) -> bytes:
    """Drop a last row that a power cut left unfinished, under the columns `names`. The app never confirmed it."""
    last = content[content.rfind(b"\n") + 1 :]
    if not last.startswith(b'"') or b"\r" in last or len(last) > 10_000:
        return content
    row = next(csv.reader([last.decode(errors="replace")]))
    may_lack_box = "object_box" in names and any(row[3:]) and len(row) - last.endswith(b",") < len(names)
    unfinished = last.count(b'"') % 2 or not any(row[2:]) or may_lack_box
    typed = row[-1].count(",") > 1  # a whole row behind a stray quote, which is an error
    return content.removesuffix(last) if unfinished and not typed else content


def column_named(name: str) -> str:
    """Return the name of a column as the `HEADER` spells it."""
    return normalize_name(name).replace(" ", "_")


def _texts(table: Table, name: str) -> list[str]:
    column = next((column for column in table.columns if column_named(column.name) == name), None)
    return [""] * len(table.lines) if column is None else [str(column.cells[code]) for code in column.codes.tolist()]


def _times(table: Table, newest: datetime) -> list[datetime]:
    """Return when each row was answered. A row without a time as the app writes it follows all the rows above it."""
    times = []
    for text in _texts(table, "time"):
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            time = newest
        times.append(time if time.tzinfo else newest)
        newest = max(newest, times[-1])
    return times


def answers_in(table: Table, newest: datetime = NEVER) -> list[Answer]:
    """Return a table's answers, the earliest first. The times decide, as a spreadsheet may sort the rows.

    `newest` is the latest time of any rows that stand above the table.
    """
    texts = (_texts(table, name) for name in HEADER if name != "time")
    answers = []
    for line, time, image, concept, value, asked, content, started_as, box in zip(
        table.lines.tolist(), _times(table, newest), *texts, strict=True
    ):
        if not value and not (image and concept):
            continue
        if problem := _problem(image, concept + started_as if concept else "", value, box):
            raise DataError(f"{table.source}, {table.unit} {line}: {problem}")
        image, concept, started_as = image.removeprefix("'"), concept.removeprefix("'"), started_as.removeprefix("'")
        concept = one_object(concept, _box(box)) if box else concept
        answers.append(Answer(line, image, concept, _VALUES[cells.answer(value)], asked, time, content, started_as))
    return sorted(answers, key=lambda answer: answer.time)


def _box(text: str) -> Box | None:
    try:
        left, top, right, bottom = box = tuple(round(float(side), 3) + 0.0 for side in text.replace(",", ".").split())
    except ValueError:
        return None
    return box if 0 <= left < right <= 1 and 0 <= top < bottom <= 1 else None


def _problem(image: str, concept: str, value: str, box: str) -> str | None:
    if not image or not concept:
        return "an answer needs an id and a concept"
    if re.search("[\r\n]", concept + value):
        return "a cell runs over several lines. Is a quote left open?"
    if re.search("[\udc80-\udcff]", concept):
        return "the concept's name is not in UTF-8: save the file as UTF-8"
    if box and not _box(box):
        return f"the box {shorten(box, 60)!r} is not left, top, right and bottom from 0 to 1, as in 0.1 0.2 0.5 0.9"
    return None if cells.answer(value) in _VALUES else f"the value {shorten(value, 60)!r} is not 1, 0 or empty"


def _cells(answer: Answer) -> dict[str, object]:
    concept, box = split_object(answer.concept)
    # A leading apostrophe stops a spreadsheet from running a name as a formula.
    image, concept, word = (
        re.sub(r"^(?=['=+\-@\s])", "'", name) for name in (answer.image, concept, answer.started_as)
    )
    value, sides = "" if answer.value is None else int(answer.value), " ".join(f"{side:g}" for side in box or ())
    given = image, concept, value, answer.asked, answer.time.isoformat(), answer.content, word, sides
    return dict(zip(HEADER, given, strict=True))


def answer_rows(answers: Iterable[Answer], names: Sequence[str] = HEADER, separator: str = ",") -> bytes:
    """Return the lines for some answers, in a file that has the columns `names`."""
    columns = list(map(column_named, names))
    rows = ([each.get(name, "") for name in columns] for each in map(_cells, answers))
    return _written(rows, separator, csv.QUOTE_NONNUMERIC)


def lacks_column(names: Sequence[str], answers: Iterable[Answer]) -> bool:
    """Return whether a file of an earlier version, with the columns `names`, has no place for all of some answers."""
    missing = set(HEADER[5:]).difference(map(column_named, names))
    return any(each[name] for each in map(_cells, answers) for name in missing)


def header_row(names: Sequence[str] = HEADER, separator: str = ",") -> bytes:
    """Return the first line of a file that has the columns `names`."""
    return _written([names], separator, csv.QUOTE_MINIMAL)


def _written(rows: Iterable[Sequence[object]], separator: str, quoting: Any) -> bytes:
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n", quoting=quoting).writerows(rows)
    return text.getvalue().encode(errors="surrogateescape")


def upgraded(path: Path, text: str, table: Table, contents: Mapping[int, str]) -> bytes:
    """Return a file's `text`, which was read as `table`, in UTF-8 and with these `contents` by line.

    A file of an earlier version gains the columns that it lacks. Every other cell stays, as does the order of the rows.
    """
    names = list(map(column_named, table.names))
    names += (missing := [name for name in HEADER[5:] if name not in names])
    column = names.index("content")
    separator, rows = split_rows(path, io.StringIO(text, newline=""), table.separator)
    lines = []
    for line, cells_of_row in rows:
        row = [*map(str, cells_of_row), *[""] * (len(names) - len(cells_of_row))]
        if {"id", "concept", "value"} <= {cell.strip().lower() for cell in row}:
            row[len(names) - len(missing) : len(names)] = missing
            lines.append(header_row(row, separator))
        elif any(row):
            row[column] = contents.get(line, row[column])
            numbered = [int(cell) if cell in ("0", "1") else cell for cell in row]
            lines.append(_written([numbered], separator, csv.QUOTE_NONNUMERIC))
    return b"".join(lines)
