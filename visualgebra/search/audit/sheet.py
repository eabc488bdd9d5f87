"""An audit as a table that a person fills in. Each row's ticket shows that it was drawn at random, and how."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.contents import Contents
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.readers.cells import FALSE, MINUS, TRUE, UNKNOWN, answer
from visualgebra.storage.checksums import digest
from visualgebra.tables.files import read_table, table_from_frame

COLUMNS = ["id", "match", "query", "ticket"]
_MOST_SKIPPED = 0.2  # of the rows: also the most whose photos may be gone
_MOST_ADDED = 0.05  # of the images: these had no chance of being drawn
_STAMP = "([0-9a-f]{8})"
_TICKET = re.compile(
    rf"t(\d{{1,9}})_(\d{{1,12}})_(\d{{1,12}})_([01])_{_STAMP}_{_STAMP}(?:_(\d{{1,12}})_{_STAMP}_([0-9a-f]+))?_[0-9a-f]{{4}}"
)


class Outdated(DataError):
    """An audit that no longer fits the images or the model. `reason` says why, with no advice."""

    def __init__(self, reason: str, advice: str = "draw a new one") -> None:
        super().__init__(f"{reason}: {advice}")
        self.reason = reason


class Ticket(NamedTuple):
    """How a row was drawn. It is written as one word, which no spreadsheet takes for a number or a date.

    A ticket with a `content` follows its photo. One without holds only while the index has the very same ids.
    """

    turn: int  # in the order of the draw
    row: int
    odds: int  # of being drawn, in thousandths of a uniform sample's
    learned: int  # 1 if the model of that day had been fitted on the image
    query: str
    images: str  # a stamp of all the files if there is a `content`, and else of all the ids
    size: int = 0  # of the index
    name: str = ""  # a stamp of the image's id
    content: str = ""

    def __str__(self) -> str:
        fields = self if self.content else self[:6]
        return f"t{'_'.join(map(str, fields))}_{digest(fields)[:4]}"

    @classmethod
    def parse(cls, text: str) -> "Ticket | None":
        """Return the ticket that a cell holds, or None if it holds none or has been altered."""
        if not (found := _TICKET.fullmatch(text)):
            return None
        turn, row, odds, learned, query, images, size, name, content = found.groups("")
        ticket = cls(int(turn), int(row), int(odds), int(learned), query, images, int(size or 0), name, content)
        return ticket if str(ticket) == text else None


def stamp(value: object) -> str:
    """Return a short checksum of a value."""
    return digest(value)[:8]


def _stamp_of_files(index: Index) -> str | None:
    return None if index.digests is None else stamp(np.sort(index.digests))


def with_contents(tickets: Sequence[Ticket], index: Index) -> list[Ticket]:
    """Return tickets that were drawn from this very index, each with its photo's content where that is known."""
    contents, files = Contents(index), _stamp_of_files(index)
    return [
        ticket._replace(images=files, size=len(index), name=stamp(index.ids[ticket.row]), content=content)
        if files and (content := contents.of(ticket.row))
        else ticket
        for ticket in tickets
    ]


class Row(NamedTuple):
    """One row of an audit. `where` names its file and line."""

    where: str
    id: str
    match: bool | None
    query: str
    ticket: Ticket


class Sheet(list[Row]):
    """The rows of one or several audits."""

    def covers(self, query: str) -> bool:
        """Return whether any row was drawn for this query."""
        return any(row.ticket.query == stamp(query) for row in self)


def read_sheet(answers: Any) -> Sheet:
    """Return the rows of a filled-in audit, which is a frame, or a file as a spreadsheet saved it."""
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
            raise DataError(f"{where}: {text[:100]!r} is not a ticket from `audit`. A row cannot be added to a sample")
        if kind not in (TRUE, FALSE, MINUS, UNKNOWN):
            raise DataError(f"{where}: {match[:80]!r} is no answer. Write 1 for a match and 0 for none")
        rows.append(Row(where, name, None if kind == UNKNOWN else kind == TRUE, query, ticket))
    return rows


def photos_of(rows: Sequence[Row], contents: Contents) -> list[int | None]:
    """Return where each row's photo is in the index now, or None where it is gone."""
    ids, found = contents.index.ids, list[int | None]()
    same_ids = any(not row.ticket.content for row in rows) and stamp(ids)
    places: dict[tuple[str, int], int | None] = {}  # so that two copies of one photo are two images still
    for row in rows:
        ticket, name = row.ticket, row.id.removeprefix("'")
        if (key := (ticket.images, ticket.row)) not in places:
            copies = [ticket.row] if ticket.images == same_ids else contents.find(name, ticket.content)
            named = [each for each in copies if ids[each] == name]
            places[key] = next(iter(named or [each for each in copies if each not in found] or copies), None)
        found.append(places[key])
    return found


def changes_since(rows: Sequence[Row], photos: Sequence[int | None], index: Index) -> list[str]:
    """Return notes on how the images have changed since the draw. Raise `Outdated` if the sample no longer fits."""
    by_id = {row.ticket.images for row in rows if not row.ticket.content}
    if by_id and by_id != {stamp(index.ids)}:
        raise Outdated("images have been added, removed or renamed since the audit was drawn")
    files = _stamp_of_files(index)
    if not (changed := [row.ticket for row in rows if row.ticket.content and row.ticket.images != files]):
        return []
    gone = photos.count(None)
    added = len(index) - min(ticket.size for ticket in changed) + gone  # at least, as others may be gone too
    have_come = f"{added:,} {'photo has' if added == 1 else 'photos have'} been added since the audit was drawn"
    are_gone = f"{gone:,} of the audit's {len(rows):,} photos {'is' if gone == 1 else 'are'} no longer here"
    if gone > _MOST_SKIPPED * len(rows):
        raise Outdated(are_gone)
    if added > max(1, _MOST_ADDED * len(index)):
        raise Outdated(have_come)
    notes = [f"{are_gone}: those rows are kept, and are not used"] if gone else []
    if added > 0:
        notes.append(f"{have_come}: the estimate holds if the new ones are like the rest")
    return notes or ["the folder has changed since the audit was drawn: the estimate holds if it is much as it was"]


def require_whole_rows(rows: Sequence[Row], ids: Sequence[str]) -> None:
    """Raise an error if a row has the id of another. A spreadsheet may garble an id, but does not do that."""
    drawn = {row.ticket.name for row in rows}
    for row, named in zip(rows, match_ids([row.id for row in rows], ids), strict=True):
        if row.ticket.content:
            is_mixed = stamp(row.id) != row.ticket.name and stamp(row.id) in drawn
        else:
            is_mixed = named not in (-1, row.ticket.row)
        if is_mixed:
            raise DataError(f"{row.where}: the ticket is not that of {row.id!r}. Sort whole rows, not columns")


def answered(rows: Sequence[Row], photos: Sequence[int | None]) -> tuple[dict[int, Row], list[str]]:
    """Return the answered rows by the place of their photo, with a note if some were skipped among them."""
    found: dict[int, Row] = {}
    for row, photo in zip(rows, photos, strict=True):
        if row.match is not None and photo is not None and found.setdefault(photo, row).match != row.match:
            raise DataError(f"{row.where}: {row.id!r} was answered otherwise before")
    if not found:
        raise DataError("the audit has no answers yet: write 1 or 0 in its match column")
    last = max(row.ticket.turn for row in rows if row.match is not None)
    done = (row for row, photo in zip(rows, photos, strict=True) if row.match is not None or photo is None)
    skipped = last - len({row.ticket.turn for row in done if row.ticket.turn <= last})
    if skipped > _MOST_SKIPPED * last or (skipped and len({row.match for row in found.values()}) == 1):
        raise DataError(
            f"{skipped:,} of the audit's first {last:,} rows are blank or gone, so the rest are no fair sample. "
            "Answer each with 1 or 0, from the top down; you may stop at any row"
        )
    note = f"{skipped:,} skipped rows were left out: the estimate holds if they are like the rest"
    return found, [note] if skipped else []
