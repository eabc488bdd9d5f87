"""The app opens what its first release wrote."""

import json
import shutil
from pathlib import Path

import pytest

from visualgebra.workspace.places import Places

APP = Path(__file__).parents[1] / "storage" / "samples" / "v2" / "app"
EXPECTED = json.loads((APP / "expected.json").read_text())


def test_answers_named_queries_and_an_audit_open(serve):
    shutil.copytree(APP / "data", Places.of(APP / "index").home)
    client = serve(APP / "index", None, model=APP / "model", backbone=None)
    assert {each["name"]: each["query"] for each in client.call("status")["named"]} == EXPECTED["queries"]

    everything = client.call("search", query="")["id"]
    items = client.call("page", order=everything, scores=everything, concepts=["red", "-worn out"], start=0, count=500)
    assert {item["name"]: item["answers"] for item in items["items"] if item["answers"]} == EXPECTED["answers"]
    assert dict(list(client.ranked("fastened").items())[:5]) == pytest.approx(EXPECTED["best"], abs=1e-5)

    audit = client.call("audit", query="fastened")
    assert (audit["size"], audit["answered"]) == (EXPECTED["audit"]["size"], EXPECTED["audit"]["answered"])
    assert client.call("audit_estimate", query="fastened", threshold=0.5)["count"] == EXPECTED["audit"]["count"]
