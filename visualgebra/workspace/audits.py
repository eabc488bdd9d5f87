"""The app's audits. Each is a file that `--audit` reads, apart from the answers, since no model may learn from it."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from visualgebra.common.terminal import write_csv
from visualgebra.errors import DataError, VisualgebraError
from visualgebra.index.data_folder import slug
from visualgebra.language.expression import Expression
from visualgebra.search.audit.sheet import COLUMNS, Outdated, Row, Sheet, photos_of, read_sheet, stamp, with_contents
from visualgebra.storage.atomic import json_writer, write_atomically
from visualgebra.workspace.answer_log import Conflict
from visualgebra.workspace.places import Places, file_stamp
from visualgebra.workspace.snapshot import Snapshot

if TYPE_CHECKING:
    from visualgebra.search.audit.estimate import Estimate
    from visualgebra.search.informed import InformedQuery
    from visualgebra.search.known import Known

_SUFFIXES = (".npz", ".json", ".csv")  # of an audit's scores, its threshold and its rows


class AuditStore:
    """All the audits of one folder. Hold `lock` from reading one until it is written."""

    def __init__(self, places: Places) -> None:
        self.folder = places.home / "audits"
        self.lock = FileLock(places.lock(self.folder), timeout=10)

    def paths(self) -> list[Path]:
        """Return the audits' files, the last drawn first."""
        return sorted(self.folder.glob("*.csv"), key=lambda path: (-_number(path), -path.stat().st_mtime_ns))

    def sheets(self) -> dict[Path, Sheet]:
        """Return each audit that can be read, the last drawn first."""
        found = {}
        for path in self.paths():
            with suppress(DataError):
                found[path] = sheet_in(path)
        return {path: sheet for path, sheet in found.items() if sheet}

    def audited(self, query: Expression, known: Known, snapshot: Snapshot) -> set[str]:
        """Return the ids of the photos in those audits that answers about a query would flatter."""
        families, photos = known.families(query), list[int | None]()
        for sheet in self.sheets().values():
            with suppress(VisualgebraError):  # a query that can no longer be read has no scores to flatter
                if known.families(known.read(sheet[0].query.removeprefix("'")).query) & families:
                    photos += photos_of(sheet, snapshot.contents)
        return {snapshot.index.ids[photo] for photo in photos if photo is not None}

    def threshold(self, query: str) -> float | None:
        """Return the threshold that an audit of a bound query set last, if any did."""
        paths = (path.with_suffix(".json") for path, sheet in self.sheets().items() if sheet.covers(query))
        for path in sorted(filter(Path.exists, paths), key=lambda path: -path.stat().st_mtime_ns):
            with suppress(ValueError, LookupError, TypeError):
                return min(1.0, max(0.0, float(json.loads(path.read_bytes())["threshold"])))
        return None

    def new_path(self, query: str) -> Path:
        """Return the file for another audit of a query."""
        number = 1 + max(map(_number, self.folder.rglob("*.csv")), default=0)
        return self.folder / f"{slug(query)}-{stamp(query)}-{number}.csv"

    def delete(self, name: str) -> None:
        """Move the audit with this file name aside, from where `restore` brings it back."""
        self._move(name, self.folder, self.folder / "deleted")

    def restore(self, name: str) -> None:
        """Bring back an audit that was deleted."""
        self._move(name, self.folder / "deleted", self.folder)

    def _move(self, name: str, source: Path, target: Path) -> None:
        with self.lock:
            if (path := next((each for each in source.glob("*.csv") if each.name == name), None)) is None:
                raise Conflict("That audit's file has been moved or deleted.")
            target.mkdir(exist_ok=True)
            for each in filter(Path.exists, map(path.with_suffix, _SUFFIXES)):
                each.replace(target / each.name)

    def record_contents(self, snapshot: Snapshot) -> None:
        """Give the tickets of an older audit their photos' contents, if the index still has the very same ids."""
        index = snapshot.index
        with self.lock:
            for path, sheet in self.sheets().items():
                tickets = [row.ticket for row in sheet]
                if snapshot.index.digests is not None and {each.images for each in tickets} == {
                    stamp(snapshot.index.ids)
                }:
                    new = zip(sheet, with_contents(tickets, index), strict=True)
                    _write(path, [row._replace(ticket=ticket) for row, ticket in new])


class Audit:
    """The audit in the file `path`, compared with a query's present scores on a `snapshot`.

    `photos` has the place of each row's photo in the index. `old` is why the audit no longer fits, or None.
    """

    def __init__(self, path: Path, informed: InformedQuery, snapshot: Snapshot) -> None:
        self.path, self.informed, self.snapshot = path, informed, snapshot
        self._take(sheet_in(path) if path.exists() else [])

    def _take(self, rows: Sequence[Row]) -> None:
        from visualgebra.search.audit.estimate import check_fit

        self.rows = Sheet(sorted(rows, key=lambda row: row.ticket.turn))
        self.photos = photos_of(self.rows, self.snapshot.contents)
        self.old: str | None = None
        try:
            check_fit(self.rows, self.photos, self.snapshot.index, self.informed)
        except Outdated as error:
            self.old = error.reason
        if self.rows and not self.rows.covers(str(self.informed.query)):
            self.old = f"it was drawn for {self.rows[0].query}, and the query is now read as {self.informed.query}"

    def _save(self, rows: Sequence[Row]) -> None:
        _write(self.path, rows)
        self._take(rows)

    def require_current(self) -> None:
        """Raise an error if the audit is old."""
        if self.old:
            raise Outdated(self.old, "start a new audit")

    def extend(self, count: int) -> None:
        """Draw so many more photos."""
        from visualgebra.search.audit.estimate import draw_rows

        self.require_current()
        seed = 1000 * len(self.rows) + _number(self.path)
        self._save([*self.rows, *draw_rows(self.informed, self.snapshot.index, self._logits, count, seed, self.rows)])
        self._keep_scores()

    def answer(self, turn: int, value: bool | None) -> None:
        """Set the answer of the row at this position. None takes it back."""
        self._save([row._replace(match=value) if at == turn else row for at, row in enumerate(self.rows)])

    def keep_threshold(self, threshold: float) -> None:
        """Record a threshold that was chosen by this audit."""
        write_atomically(self.path.with_suffix(".json"), json_writer({"version": 1, "threshold": threshold}))

    @property
    def _scores(self) -> Path:
        return self.path.with_suffix(".npz")

    @cached_property
    def _logits(self) -> np.ndarray:
        from visualgebra.search.audit.estimate import audited_logits

        return audited_logits(self.informed, self.snapshot.index)

    def _keep_scores(self) -> None:
        """Keep the scores that the audit fits, so that its figures can still be given once it is old."""
        logits = self._logits
        turns, photos = [row.ticket.turn for row in self.rows], [-1 if each is None else each for each in self.photos]
        with suppress(OSError):
            write_atomically(self._scores, lambda file: np.savez(file, logits=logits, turns=turns, photos=photos))

    def estimate(self) -> Estimate:
        """Return what the answers say. Those of an old audit speak of the photos and scores that it last fitted."""
        from visualgebra.search.audit.estimate import estimate_from, estimate_on

        if not self.old:
            self._keep_scores()
            return estimate_from(self.informed, self.snapshot.index, self._logits, self.rows)
        try:
            with np.load(self._scores, allow_pickle=False) as kept:
                logits, places = kept["logits"], dict(zip(kept["turns"].tolist(), kept["photos"].tolist(), strict=True))
        except (OSError, ValueError, LookupError, EOFError, BadZipFile):
            raise DataError("the scores of that day were not kept, so only the answers are left") from None
        photos = [None if (place := places.get(row.ticket.turn, -1)) < 0 else place for row in self.rows]
        return estimate_on(self.rows[0].query, logits, self.rows, photos)


def sheet_in(path: Path) -> Sheet:
    """Return the rows of an audit's file. It is read again only once it has changed."""
    return _read(path, file_stamp(path), path.stat().st_ino)


@lru_cache(maxsize=256)
def _read(path: Path, *version: object) -> Sheet:
    return read_sheet(path)


def _number(path: Path) -> int:
    return int(found[1]) if (found := re.search(r"-([0-9]{1,9})$", path.stem)) else 0


def _write(path: Path, rows: Sequence[Row]) -> None:
    cells = ((row.id, "" if row.match is None else int(row.match), row.query, str(row.ticket)) for row in rows)
    write_csv(text := io.StringIO(), COLUMNS, cells)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, lambda file: file.write(text.getvalue().encode("utf-8-sig", "backslashreplace")))
