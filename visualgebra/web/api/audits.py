"""Audits. Each is a file that `--audit` reads, apart from the answers, since a model must not learn from them."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from filelock import FileLock
from pydantic import Field

from visualgebra.common.terminal import Row, write_csv
from visualgebra.errors import VisualgebraError
from visualgebra.search.audit.sheet import COLUMNS, read_sheet
from visualgebra.storage.atomic import write_atomically
from visualgebra.storage.checksums import digest
from visualgebra.web.api.fields import Key, Position, QueryText, Reply, Share
from visualgebra.web.pictures import named
from visualgebra.web.rankings import STEPS
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.answer_log import Conflict
from visualgebra.workspace.places import slug
from visualgebra.workspace.refitting import Taught

if TYPE_CHECKING:
    from visualgebra.classifier import Classifier
    from visualgebra.search.audit.estimate import Estimate, Interval


class _Audits(NamedTuple):
    """Those of one query on one set of images. Their files are numbered from 1, and the last is in use."""

    taught: Taught
    classifier: "Classifier"
    stem: Path

    def path(self, number: int) -> Path:
        return self.stem.with_name(f"{self.stem.name}-{number}.csv")

    @property
    def last(self) -> int:
        return len(list(self.stem.parent.glob(f"{self.stem.name}-*.csv")))

    def estimate(self) -> "Estimate":
        return self.classifier.estimate(self.taught.index, self.path(self.last))


@contextmanager
def _audits(bench: Workbench, query: str) -> Iterator[_Audits]:
    if bench.loader.progress.phase != "ready":
        raise VisualgebraError("An audit speaks of the whole folder, so it waits until every picture is embedded.")
    with bench.taught() as taught:
        classifier = bench.workspace.compile(query, taught)
        text = str(classifier.query)
        stem = bench.places.home / "audits" / f"{slug(text)}-{digest(text, taught.index.ids)[:8]}"
        with FileLock(bench.places.lock(stem), timeout=10):
            yield _Audits(taught, classifier, stem)


def _write(path: Path, rows: Iterable[Row]) -> None:
    write_csv(text := io.StringIO(), COLUMNS, rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, lambda file: file.write(text.getvalue().encode("utf-8-sig", "backslashreplace")))


def _state(audits: _Audits) -> Reply:
    """The probabilities are not sent, so that they cannot sway an answer."""
    if not audits.last:
        return {"size": 0}
    path = audits.path(audits.last)
    sheet, ids = read_sheet(path), audits.taught.index.ids
    waiting = [named(ids[row.ticket.row]) | {"turn": turn} for turn, row in enumerate(sheet) if row.match is None]
    return {"file": str(path), "size": len(sheet), "answered": len(sheet) - len(waiting), "next": waiting[:2]}


def audit(bench: Workbench, query: QueryText) -> Reply:
    with _audits(bench, query) as audits:
        return _state(audits)


def audit_draw(bench: Workbench, query: QueryText, size: Annotated[int, Field(ge=1, le=1000)]) -> Reply:
    with _audits(bench, query) as audits:
        sample = audits.classifier.audit(audits.taught.index, k=size, seed=audits.last)
        _write(audits.path(audits.last + 1), sample.itertuples(index=False, name=None))
        return _state(audits)


def audit_answer(bench: Workbench, query: QueryText, file: Key, turn: Position, value: bool | None) -> Reply:
    """None takes an answer back."""
    with _audits(bench, query) as audits:
        path = audits.path(audits.last)
        if str(path) != file or turn >= len(sheet := read_sheet(path)):
            raise Conflict("Another tab has started a new audit of this query.")
        if value is not None and sheet[turn].match is not None:
            raise Conflict("Another tab has answered that one, and its answer stands.")
        sheet[turn] = sheet[turn]._replace(match=value)
        _write(
            path, ((row.id, "" if row.match is None else int(row.match), row.query, str(row.ticket)) for row in sheet)
        )
        return _state(audits)


def _interval(interval: "Interval") -> Reply | None:
    return None if math.isnan(interval.estimate) else interval._asdict()


def audit_estimate(bench: Workbench, query: QueryText, threshold: Share) -> Reply:
    with _audits(bench, query) as audits:
        estimate = audits.estimate()
    return {
        "count": _interval(estimate.count),
        "precision": _interval(estimate.precision(threshold)),
        "recall": _interval(estimate.recall(threshold)),
        "images": len(audits.taught.index),
        "notes": estimate.notes,
    }


def audit_threshold(bench: Workbench, query: QueryText, precision: Share) -> Reply:
    with _audits(bench, query) as audits:
        return {"threshold": math.ceil(STEPS * audits.estimate().threshold(precision)) / STEPS}
