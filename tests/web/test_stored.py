"""The app opens what each of its releases wrote."""

import json
import shutil
from pathlib import Path

import pytest
import worlds
from tabs import standing

from visualgebra import Labels
from visualgebra.labels.entries import one_object, split_object
from visualgebra.labels.readers.answers import HEADER, Answer
from visualgebra.workspace.answer_log import AnswerLog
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


def test_answers_with_boxes_and_a_first_name_open(tmp_path):
    sample = SAMPLES / "v4" / "answers.csv"
    assert [
        (each.image, *split_object(each.concept), each.value) for each in AnswerLog(sample, tmp_path / "lock").answers()
    ] == [
        ("0-1.jpg", "dog", None, True),
        ("0-2.jpg", "dog", (0.167, 0, 0.333, 0.167), False),
        ("0-3.jpg", "query: red dog", (0.25, 0.5, 1, 0.75), True),
        ("0-1.jpg", "rex", None, True),
        ("0-2.jpg", "rex", (0.167, 0, 0.333, 0.167), False),
        ("0-3.jpg", "query: red rex", (0.25, 0.5, 1, 0.75), True),
        ("0-1.jpg", "dog", None, None),
        ("0-2.jpg", "dog", (0.167, 0, 0.333, 0.167), None),
        ("0-3.jpg", "query: red dog", (0.25, 0.5, 1, 0.75), None),
    ]
    labels = Labels.read(sample)
    assert (labels.concepts, labels.first_names) == (["rex"], {"rex": "dog"})


@pytest.mark.parametrize("release", ["v2", "v3"])
def test_an_earlier_answers_file_gains_the_new_columns_and_keeps_every_row(release, tmp_path):
    path = Path(shutil.copy(SAMPLES / release / "app" / "data" / "answers.csv", tmp_path))
    log, content = AnswerLog(path, tmp_path / "lock"), path.read_bytes()
    before = list(log.answers())
    before += log.add([Answer(0, "a.jpg", "red", True)])
    assert path.read_bytes().startswith(content)
    before += log.add([Answer(0, "a.jpg", one_object("rex", (0, 0.25, 0.5, 1)), False, started_as="=dog")])
    assert AnswerLog(path, tmp_path / "lock").answers() == before
    assert (before[-1].started_as, split_object(before[-1].concept)[1]) == ("=dog", (0, 0.25, 0.5, 1))
    assert path.read_text().partition("\n")[0] == ",".join(HEADER)


def test_the_threshold_of_an_audit_opens(tmp_path):
    places = Places.of(tmp_path)
    for sample in (SAMPLES / "v3" / "app" / "data" / "audits", SAMPLES / "v4" / "audits"):
        shutil.copytree(sample, places.home / "audits", dirs_exist_ok=True)
    assert AuditStore(places).threshold("red") == 0.625
