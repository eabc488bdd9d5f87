"""The app opens what each of its releases wrote."""

import json
import shutil
from pathlib import Path

import pytest
import worlds
from tabs import standing

from visualgebra.workspace.audits import AuditStore
from visualgebra.workspace.places import Places

SAMPLES = Path(__file__).parents[1] / "storage" / "samples"
APP = SAMPLES / "v2" / "app"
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


def test_files_with_contents_open_after_the_folder_and_its_photos_were_renamed(serve, tmp_path):
    sample, folder = SAMPLES / "v3" / "app", tmp_path / "renamed"
    expected = json.loads((sample / "expected.json").read_text(encoding="utf-8"))
    shutil.copytree(sample / "data", tmp_path / "data" / "photos-of-old")
    for path in sorted(shutil.copytree(sample / "photos", folder).iterdir())[20:]:  # those with no labels
        path.rename(folder / f"new-{path.name}")
    client = serve(folder, sample / "labels.csv")
    assert standing(client) == {(f"new-{image}", concept): value for image, concept, value in expected["answers"]}
    assert [[each["name"], each["query"], each["threshold"]] for each in client.call("saved")["named"]] == expected[
        "queries"
    ]
    assert client.ranked("übrig") == client.ranked("NOT (red AND blue)")
    audit = client.call("audit", query="red")
    assert audit["old"] is None
    assert {each["name"].removeprefix("new-"): each["value"] for each in audit["done"]} == expected["audit"]["answers"]

    worlds.paint(folder / "more", 20)
    client.look_again()
    assert "20 photos have been added" in client.call("audit", query="red")["old"]
    assert client.call("audit_estimate", query="red", threshold=0.5)["count"] == expected["audit"]["count"]


def test_the_threshold_of_an_audit_opens(tmp_path):
    places = Places.of(tmp_path)
    for sample in (SAMPLES / "v3" / "app" / "data" / "audits", SAMPLES / "v4" / "audits"):
        shutil.copytree(sample, places.home / "audits", dirs_exist_ok=True)
    assert AuditStore(places).threshold("red") == 0.625
