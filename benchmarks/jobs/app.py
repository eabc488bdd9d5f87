"""Every request of the app, in one sitting at a server of its own. The client's time counts too.

A click should be answered in 50 ms. A request that scores every photo is beside a search in Python.
"""

from __future__ import annotations

import http.client
import json
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jobs import inputs
from jobs.race import Cost, Race, Races, job, measure
from visualgebra import Algebra, Labels
from visualgebra.web.routes import CALLS
from visualgebra.web.server import Server
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.options import Options
from visualgebra.workspace.places import Places
from visualgebra.workspace.workspace import Workspace

QUERY, LABELLED = "dog AND (frisbee OR person) AND NOT car", 100
SCORING = ("search", "search, after an answer", "questions", "audit_draw", "audit_extend", "audit_estimate")


class Client:
    """Sends requests, and keeps the longest time of each."""

    def __init__(self, address: str) -> None:
        self.address, self.seconds = urlsplit(address), dict[str, float]()

    def request(self, name: str, path: str, body: str | None = None) -> bytes:
        connection, start = http.client.HTTPConnection(self.address.netloc), time.process_time()
        connection.request("POST" if body else "GET", f"{path}{'&' if '?' in path else '?'}{self.address.query}", body)
        content = (response := connection.getresponse()).read()
        self.seconds[name] = max(self.seconds.get(name, 0), time.process_time() - start)
        connection.close()
        if response.status != 200:
            raise RuntimeError(f"{name}: {content!r}")
        return content

    def __call__(self, title: str, /, **fields: Any) -> Any:
        return json.loads(self.request(title, f"/api/{title.partition(',')[0]}", json.dumps(fields)))


def search_and_export(call: Client) -> list[str]:
    """Return the keys of a page of results."""
    call.request("the page", "/")
    call("status"), call("retry"), call("read", query=QUERY), call("first_threshold", query=QUERY)
    ranking = call("search", query=QUERY)["id"]
    items = call("page", order=ranking, scores=ranking, concepts=["dog"], start=0, count=60)["items"]
    keys, least = [item["key"] for item in items], items[19]["p"]
    call.request("a thumbnail", f"/picture/small/{keys[0]}")
    call("position", order=ranking, key=keys[9]), call("objects", query=QUERY, keys=keys)
    call("picture", key=keys[0], query=QUERY, concepts=["dog"])
    call.request("the table of matches", f"/matches.csv?ranking={ranking}&threshold=0.5")
    call("command", query=QUERY, threshold=0.5), call("copy", ranking=ranking, threshold=least), call("save")
    call("name", name="playing", query=QUERY), call("saved"), call("unname", name="playing")
    call("restore_query", line=f"playing: {QUERY}")
    return keys


def teach(call: Client, keys: list[str]) -> None:
    for at, key in enumerate(keys[:20]):
        call("answer", key=key, concept="bird" if at else "dog", value=at % 2 == 0, asked="grid")
    call("search, after an answer", query=QUERY), call("concept", name="bird"), call("held_out", name="bird")
    call("questions", query=QUERY, concept="", skipped=[]), call("answered"), call("answers_about", concept="bird")
    call("rename_concept", concept="bird", name="fowl")
    call("undo_change", change=call("remove_answers", concept="fowl")["change"])
    call("suspects", skipped=[])


def audit(call: Client) -> None:
    state = call("audit_draw", query=QUERY, size=30)
    own = {"query": QUERY, "file": state["file"]}
    state = call("audit_extend", **own, size=10)
    for at in range(30):
        state = call("audit_answer", **own, turn=state["next"][0]["turn"], value=at % 4 > 0)
    call("audit", **own), call("audits"), call("audit_estimate", **own, threshold=0.5)
    call("audit_threshold", **own, precision=0.05)
    call("audit_delete", file=Path(own["file"]).name), call("audit_restore", file=Path(own["file"]).name)


@job(1000, "photos")
def requests(size: int, scratch: Path) -> Races:
    index, labels = inputs.photos(size), Labels.read(inputs.tags_file(LABELLED))
    algebra = Algebra().fit(index, labels)

    def loaded() -> Workbench:
        places = Places.of(index.folder, out=scratch / "out")
        bench = Workbench(Workspace(Options(index.folder, index=index.path), labels, places=places))
        bench.loader.start()
        bench.loader.wait()
        return bench

    yield Race("`serve`, until it is ready", loaded, "`Algebra.fit`", lambda: Algebra().fit(index, labels))
    search = measure(lambda: algebra.compile(QUERY).search(index))
    baselines = dict.fromkeys(SCORING, ("a search in Python", search)) | {
        "suspects": ("`find_label_errors`", measure(lambda: algebra.find_label_errors(index, labels))),
        "save": ("`Algebra.save`", measure(lambda: algebra.save(scratch / "model"))),
    }
    server = Server(loaded(), 0)
    (thread := threading.Thread(target=server.run)).start()
    try:
        teach(call := Client(server.address), search_and_export(call))
        audit(call)
    finally:
        server.stop()
        thread.join()
    if missed := {each.__name__ for each in CALLS} - call.seconds.keys():
        raise AssertionError(f"these requests are not timed: {missed}")
    for name, seconds in call.seconds.items():
        yield Race(f"the app: {name}", Cost(seconds), *baselines.get(name, ("50 ms", Cost(0.05))))
