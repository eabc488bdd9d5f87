"""The addresses: the page and its files, the pictures, the table of matches, and a POST for each call of `api`."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from visualgebra.errors import VisualgebraError
from visualgebra.web.api import (
    answers,
    audits,
    checking,
    exports,
    objects,
    queries,
    results,
    status,
    teaching,
    thresholds,
)
from visualgebra.web.pictures import NotIndexed, jpeg
from visualgebra.web.rankings import Expired
from visualgebra.web.wording import capitalised, for_page
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.answer_log import Conflict

CALLS: tuple[Callable[..., object], ...] = (
    *(status.status, status.retry),
    *(queries.read, queries.saved, queries.name, queries.unname, queries.restore_query),
    *(results.search, results.page, results.position, results.picture),
    *(objects.objects, thresholds.first_threshold),
    *(teaching.answer, teaching.concept, teaching.held_out, teaching.questions, checking.suspects),
    *(answers.answered, answers.answers_about, answers.remove_answers, answers.rename_concept, answers.undo_change),
    *(audits.audits, audits.audit, audits.audit_draw, audits.audit_extend, audits.audit_answer),
    *(audits.audit_estimate, audits.audit_threshold, audits.audit_delete, audits.audit_restore),
    *(exports.command, exports.copy, exports.save),
)
_STATIC = Path(__file__).with_name("static")
# Stated here, since a system's own table may call a script plain text, which a browser will not run.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUSES: dict[type, int] = {NotIndexed: 404, Conflict: 409, Expired: 410}
_FIELDS = TypeAdapter(dict[str, Any])
_validated = validate_call(config={"arbitrary_types_allowed": True})


def _json(content: object, code: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), code, media_type="application/json")


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
        return _json({"error": "; ".join(problems)}, 422)
    span = getattr(error, "span", None)
    # The page marks the place in the query itself, and needs no copy of it with a caret.
    message = "\n".join(line for line in for_page(str(error)).split("\n") if not (span and line.startswith("  ")))
    reply = {"error": capitalised(message), "span": span, "offers": getattr(error, "offers", [])}
    return _json(reply, _STATUSES.get(type(error), 400))


def make_app(bench: Workbench) -> Starlette:
    """Return the app that serves a workbench."""

    def endpoint(call: Callable[..., object]) -> Callable[[Request], Awaitable[Response]]:
        checked = _validated(call)

        async def respond(request: Request) -> Response:
            fields = _FIELDS.validate_json(await request.body() or "{}")
            return _json(await run_in_threadpool(lambda: checked(bench, **fields)))

        return respond

    def file(path: Path) -> Callable[[Request], Response]:
        return lambda _: Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    def picture(request: Request) -> Response:
        content = jpeg(request.path_params["key"], request.path_params["size"], bench.snapshot)
        return Response(content, headers={"Cache-Control": "private, max-age=3600"}, media_type="image/jpeg")

    def table(request: Request) -> Response:
        fields: dict[str, Any] = {name: request.query_params.get(name) for name in ("ranking", "threshold")}
        download = {"Content-Disposition": 'attachment; filename="matches.csv"'}
        return Response(_validated(exports.table)(bench, **fields), headers=download, media_type="text/csv")

    shipped = (path for path in _STATIC.rglob("*") if path.suffix in _TYPES)
    routes = [
        Route("/", file(_STATIC / "index.html")),
        Route("/picture/{size}/{key}", picture),
        Route("/matches.csv", table),
        *(Route(f"/static/{path.relative_to(_STATIC).as_posix()}", file(path)) for path in shipped),
        *(Route(f"/api/{call.__name__}", endpoint(call), methods=["POST"]) for call in CALLS),
    ]
    return Starlette(
        routes=routes, exception_handlers=dict.fromkeys((VisualgebraError, OSError, ValidationError), _failure)
    )
