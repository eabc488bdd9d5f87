"""An audit as a table that a person fills in. Each row's ticket shows that it was drawn at random, and how."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.matching import match_ids
from visualgebra.labels.readers.cells import FALSE, MINUS, TRUE, UNKNOWN, answer
from visualgebra.storage.checksums import digest
from visualgebra.tables.files import read_table, table_from_frame

COLUMNS = ["id", "match", "query", "ticket"]
_MOST_SKIPPED = 0.2
_TICKET = re.compile(r"t(\d{1,9})_(\d{1,12})_(\d{1,12})_([01])_([0-9a-f]{8})_([0-9a-f]{8})_([0-9a-f]{4})")


class Ticket(NamedTuple):
    """Written as one word, which no spreadsheet takes for a number or a date."""

    turn: int  # in the order of the draw
    row: int
    odds: int  # of being drawn, in thousandths of a uniform sample's
    learned: int  # 1 if the model of that day had been fitted on the image
    query: str
    images: str

    def __str__(self) -> str:
        return f"t{'_'.join(map(str, self))}_{digest(self)[:4]}"

    @classmethod
    def parse(cls, text: str) -> "Ticket | None":
        found = _TICKET.fullmatch(text)
        ticket = found and cls(int(found[1]), int(found[2]), int(found[3]), int(found[4]), found[5], found[6])
        return ticket if str(ticket) == text else None


def stamp(value: object) -> str:
    return digest(value)[:8]


class Row(NamedTuple):
    where: str
    id: str
    match: bool | None
    query: str
    ticket: Ticket


class Sheet(list[Row]):
    def covers(self, query: str) -> bool:
        return any(row.ticket.query == stamp(query) for row in self)


def read_sheet(answers: Any) -> Sheet:
    """The rows of a filled-in audit: a frame, or a file as a spreadsheet saved it."""
    table = read_table(Path(answers)) if isinstance(answers, str | Path) else table_from_frame(answers)
    columns = {column.name.lower(): column for column in table.columns}
    if not set(COLUMNS) <= set(columns):
        raise DataError(
            f"{table.source} is not an audit, which has the columns {', '.join(COLUMNS)}. Only a random sample gives "
            "a fair estimate, and labels that you or `suggest` chose are not one: draw it with `audit`"
        )
    cells = [[str(columns[name].cells[code]) for code in columns[name].codes] for name in COLUMNS]
    rows = Sheet()
    for line, name, match, query, text in zip(table.lines, *cells, strict=True):
        where, kind = f"{table.source}, {table.unit} {line}", answer(match)
        if (ticket := Ticket.parse(text)) is None:
            raise DataError(f"{where}: {text[:80]!r} is not a ticket from `audit`. A row cannot be added to a sample")
        if kind not in (TRUE, FALSE, MINUS, UNKNOWN):
            raise DataError(f"{where}: {match[:80]!r} is no answer. Write 1 for a match and 0 for none")
        rows.append(Row(where, name, None if kind == UNKNOWN else kind == TRUE, query, ticket))
    return rows


def answered(sheet: Sequence[Row], query: str, ids: Sequence[str]) -> tuple[list[Row], int]:
    """The rows that answer this query about these images, and how many were skipped among them."""
    ours = [row for row in sheet if row.ticket.query == stamp(query)]
    if not ours:
        raise DataError(f"the audit is of {sheet[0].query!r}, not of {query!r}" if sheet else "the audit has no rows")
    if {row.ticket.images for row in ours} != {stamp(ids)}:
        raise DataError("images have been added, removed or renamed since the audit was drawn: draw a new one")
    found: dict[int, Row] = {}
    for row, named in zip(ours, match_ids([row.id for row in ours], ids), strict=True):
        if named not in (-1, row.ticket.row):  # a spreadsheet may garble an id, but does not make it another's
            raise DataError(f"{row.where}: the ticket is that of {ids[row.ticket.row]!r}. Sort whole rows, not columns")
        if row.match is not None and found.setdefault(row.ticket.row, row).match != row.match:
            raise DataError(f"{row.where}: {row.id!r} was answered otherwise before")
    if not found:
        raise DataError("the audit has no answers yet: write 1 or 0 in its match column")
    turns = {row.ticket.turn for row in ours if row.match is not None}
    skipped = max(turns) - len(turns)
    if skipped > _MOST_SKIPPED * max(turns) or (
        skipped and np.ptp([int(bool(row.match)) for row in found.values()]) == 0
    ):
        raise DataError(
            f"{skipped:,} of the audit's first {max(turns):,} rows are blank or gone, so the rest are no fair sample. "
            "Answer each with 1 or 0, from the top down; you may stop at any row"
        )
    return list(found.values()), skipped
