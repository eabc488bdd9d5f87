"""The commands answer a query of facts alone without torch, and just as the library does."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
from PIL import Image

from visualgebra import Algebra, Index, Labels
from visualgebra.labels.readers.answers import Answer
from visualgebra.workspace.options import Options, Workload
from visualgebra.workspace.workspace import Workspace

PRICES = ["5", "", "30", "12", "", "70"]
QUERIES = [
    "price < 20",
    "NOT price < 20 OR width > 12",
    "price < 20 OR price >= 20",
    "price < 5 AND price > 50",
    "price > 100",
    "AT LEAST 2 OF (price > 10, width > 11, price < 50)",
]


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "photos").mkdir()
    for at in range(len(PRICES)):
        Image.new("RGB", (10 + at, 8)).save(tmp_path / "photos" / f"{at}.png")
    (tmp_path / "labels.csv").write_text("id,price\n" + "".join(f"{at}.png,{p}\n" for at, p in enumerate(PRICES)))
    (tmp_path / "rules.txt").write_text(
        "".join(f"r{at}: {query}\n" for at, query in enumerate(QUERIES)) + "both: r0 AND NOT r1\n"
    )
    return [tmp_path / "photos", "--labels", tmp_path / "labels.csv", "--facts", "price", "--format", "json"]


def library(tmp_path):
    ids = [f"{at}.png" for at in range(len(PRICES))]
    index = Index.from_embeddings(np.eye(len(ids)), ids, folder=tmp_path / "photos")
    return index, Labels.read(tmp_path / "labels.csv", facts=["price"])


@pytest.mark.parametrize("query", QUERIES)
def test_search_gives_the_rows_and_the_notes_of_the_library(shop, cli, tmp_path, query):
    index, labels = library(tmp_path)
    (tmp_path / "skip.txt").write_text("2.png\n")
    with warnings.catch_warnings(record=True, action="always") as warned:
        expected = Algebra().compile(query, known=labels).search(index, k=3, exclude=["2.png"])
    result = cli("search", *shop, query, "-k", 3, "--exclude", tmp_path / "skip.txt")
    assert [tuple(row.values()) for row in json.loads(result.out)] == list(expected)
    assert all(note in result.err for note in expected.notes)
    assert all(f"warning: {each.message}" in result.err for each in warned)


def test_the_details_and_the_gallery_are_those_of_the_library(shop, cli, tmp_path):
    index, labels = library(tmp_path)
    expected = Algebra().compile(QUERIES[1], known=labels).search(index)
    expected.to_html(tmp_path / "expected.html")
    rows = json.loads(cli("search", *shop, QUERIES[1], "--details", "--html", tmp_path / "found.html").out)
    assert rows == json.loads(expected.to_frame(details=True).to_json(orient="records"))
    assert (tmp_path / "found.html").read_text() == (tmp_path / "expected.html").read_text()


@pytest.mark.parametrize(("concept", "counts"), [("dog", False), ("query: price < 20", True), ("2018", True)])
def test_answers_count_where_they_could_bear_on_the_facts(shop, tmp_path, concept, counts):
    workload, answers = Workload(["price=5 OR 2018"], only_those=True), [Answer(2, "0.png", concept, False)]
    assert Workspace(Options(shop[0]), library(tmp_path)[1], workload, answers=answers).has_answers == counts


def test_an_answer_that_was_changed_is_no_contradiction(shop, cli, tmp_path):
    (tmp_path / "answers.csv").write_text("id,concept,value,asked\n0.png,dog,1,dog\n0.png,dog,0,dog\n")
    result = cli("search", *shop, "price < 20", "-k", 2, "--labels", tmp_path / "answers.csv")
    assert [row["id"] for row in json.loads(result.out)] == ["0.png", "3.png"]


def test_tag_gives_the_table_of_the_library(shop, cli, tmp_path):
    index, labels = library(tmp_path)
    expected = Algebra().tag(index, tmp_path / "rules.txt", known=labels)
    assert json.loads(cli("tag", *shop, tmp_path / "rules.txt").out) == json.loads(expected.to_json(orient="records"))


def test_neither_command_imports_torch(shop, tmp_path):
    (tmp_path / "answers.csv").write_text("id,concept,value,asked\n0.png,dog,1,grid\n1.png,query: red car,0,grid\n")
    more = ["--details", "--html", "a.html", "--copy-to", "copies", "--link-to", "links", "--labels", "answers.csv"]
    commands = [["search", *map(str, shop), "price < 20", *more], ["tag", *map(str, shop), "rules.txt"]]
    script = f"import sys; from visualgebra.cli.main import main; print(*map(main, {commands}), 'torch' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.endswith("0 0 False\n")
