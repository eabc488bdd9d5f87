"""Audits: drawing one, answering it, and what it says. A `file` names one that is not its query's newest."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from visualgebra.common.terminal import printable
from visualgebra.errors import DataError, VisualgebraError
from visualgebra.web.api.fields import Key, Position, QueryText, Reply, Share
from visualgebra.web.api.queries import name, saved_as
from visualgebra.web.pictures import named
from visualgebra.web.rankings import STEPS
from visualgebra.web.wording import for_page, precisions_in_percent
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.answer_log import Conflict
from visualgebra.workspace.audits import Audit, sheet_in

if TYPE_CHECKING:
    from visualgebra.search.audit.estimate import Interval

Size = Annotated[int, Field(ge=1, le=1000)]


@contextmanager
def _opened(bench: Workbench, query: str, file: str | None = None, *, new: bool = False) -> Iterator[Audit]:
    """Yield a query's audit, which has no rows if there is none. `file` is only compared with those on the shelf."""
    if not bench.snapshot.is_whole:
        raise VisualgebraError("An audit speaks of the whole folder, so it waits until every picture is ready.")
    with bench.current_model() as model, bench.audits.lock:
        informed = bench.workspace.compile(query, model).informed
        text, sheets = str(informed.query), bench.audits.sheets()
        if file:
            paths = [path for path in bench.audits.paths() if file in (str(path), path.name)]
        else:
            paths = [path for path, sheet in sheets.items() if sheet.covers(text) and not new]
        if file and not paths:
            raise Conflict("That audit's file has been moved or deleted.")
        yield Audit(paths[0] if paths else bench.audits.new_path(text), informed, model.snapshot)


def _state(audit: Audit) -> Reply:
    """Describe an audit. The probabilities are not sent, so that they cannot sway an answer."""
    if not audit.rows:
        return {"size": 0}
    index, waiting, done = audit.snapshot.index, [], []
    for turn, (row, photo) in enumerate(zip(audit.rows, audit.photos, strict=True)):
        item = {"name": printable(row.id)} if photo is None else named(index.ids, index.digests, photo)
        if row.match is not None:
            done.append(item | {"turn": turn, "value": row.match})
        elif photo is not None and not audit.old:
            waiting.append(item | {"turn": turn})
    counts = {"size": len(done) + len(waiting) or len(audit.rows), "answered": len(done)}
    return {
        "file": str(audit.path),
        "name": audit.path.name,
        **counts,
        "next": waiting[:2],
        "done": done,
        "old": audit.old,
    }


def audits(bench: Workbench) -> Reply:
    """List every audit, the newest first."""
    listed: list[Reply] = []
    for path in bench.audits.paths():
        try:
            if sheet := sheet_in(path):
                answered = sum(row.match is not None for row in sheet)
                query = sheet[0].query.removeprefix("'")
                listed.append({"file": path.name, "query": query, "size": len(sheet), "answered": answered})
        except DataError as error:
            listed.append({"file": path.name, "problem": str(error)})
    return {"audits": listed}


def audit(bench: Workbench, query: QueryText, file: Key | None = None) -> Reply:
    """Say how far an audit has come. `old` is why it no longer fits the pictures or the model, if it does not."""
    with _opened(bench, query, file) as opened:
        return _state(opened)


def audit_draw(bench: Workbench, query: QueryText, size: Size) -> Reply:
    """Start a new audit. The earlier ones stay."""
    with _opened(bench, query, new=True) as opened:
        opened.extend(size)
        return _state(opened)


def audit_extend(bench: Workbench, query: QueryText, file: Key, size: Size) -> Reply:
    """Draw more pictures for an audit."""
    with _opened(bench, query, file) as opened:
        opened.extend(size)
        return _state(opened)


def audit_answer(
    bench: Workbench, query: QueryText, file: Key, turn: Position, value: bool | None, corrects: bool = False
) -> Reply:
    """Answer for one picture. None takes an answer back, and only one that `corrects` may replace another."""
    with _opened(bench, query, file) as opened:
        if turn >= len(opened.rows):
            raise Conflict("That picture is not in this audit.")
        if value is not None and opened.rows[turn].match is not None and not corrects:
            raise Conflict("Another tab has answered that one, and its answer stands.")
        opened.answer(turn, value)
        return _state(opened)


def _interval(interval: "Interval") -> Reply | None:
    return None if math.isnan(interval.estimate) else interval._asdict()


def audit_estimate(bench: Workbench, query: QueryText, threshold: Share, file: Key | None = None) -> Reply:
    """Give the number of true matches, and the precision and the recall at a threshold."""
    with _opened(bench, query, file) as opened:
        estimate = opened.estimate()
    return {
        "count": _interval(estimate.count),
        "precision": _interval(estimate.precision(threshold)),
        "recall": _interval(estimate.recall(threshold)),
        "images": estimate.images,
        "notes": list(map(for_page, estimate.notes)),
    }


def audit_threshold(bench: Workbench, query: QueryText, precision: Share, file: Key | None = None) -> Reply:
    """Give the lowest threshold that reaches a precision, and keep it with the audit and any saved query."""
    with _opened(bench, query, file) as opened:
        opened.require_current()
        try:
            threshold = math.ceil(STEPS * opened.estimate().threshold(precision)) / STEPS
        except DataError as error:
            raise DataError(precisions_in_percent(str(error))) from None
        opened.keep_threshold(threshold)
    same = saved_as(bench, query)
    for each in same:
        name(bench, each.name, str(each.query), threshold, each.line)
    return {"threshold": threshold, "saved_with": [each.name for each in same]}


def audit_delete(bench: Workbench, file: Key) -> Reply:
    """Delete the audit with this file name."""
    bench.audits.delete(file)
    return {}


def audit_restore(bench: Workbench, file: Key) -> Reply:
    """Bring back an audit that was deleted."""
    bench.audits.restore(file)
    return {}
