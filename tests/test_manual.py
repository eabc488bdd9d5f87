"""The examples in the README and docs/, and the notebooks, run as written."""

import doctest
import os
import re
import shlex
import subprocess
from pathlib import Path

import nbclient
import nbformat
import pytest

from visualgebra.cli.main import main
from visualgebra.cli.parser import parse_arguments
from visualgebra.evaluation import draw_objects

ROOT = Path(__file__).parents[1]
GENERATED = [ROOT / "docs" / "reference" / "api.md"]  # its examples are the docstrings', which run as doctests
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(set((ROOT / "docs").rglob("*.md")) - set(GENERATED))]


def examples(page):
    return re.findall(r"^```(python|pycon|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pretrained):
    """Where a reader would be after the demo, with a small folder of photos of their own."""
    pretrained("resnet18")
    pretrained("siglip2")
    path = draw_objects(tmp_path_factory.mktemp("manual"), count=12, seed=1)
    assert main(["demo", "--out", str(path / "visualgebra-demo"), "--count", "240"]) == 0
    return path


def test_the_demo_finds_pairs_that_were_never_labelled(folder, cli):
    lines = cli("demo", "--out", folder / "visualgebra-demo", "--count", 240).out.splitlines()
    rows = [line.split() for line in lines if " exact " in line or " neural " in line]
    assert len(rows) == 10
    assert min(float(row[-1]) for row in rows if row[:2] == ["striped", "star"]) > 0.7  # chance is 0.17
    assert min(float(row[-1]) for row in rows if "exact" in row) > 0.75
    assert (folder / "visualgebra-demo" / "gallery.html").read_text().count("<img") == 130
    suggested = shlex.split(next(line for line in lines if line.lstrip().startswith("visualgebra search")))
    assert cli(*suggested[1:]).out.count(".png") == 20
    phrase, apart = (next(line.split() for line in lines if line.startswith(q)) for q in ("red star", "red AND star"))
    assert int(phrase[2]) < int(apart[3])
    assert float(phrase[-1]) > max(0.9, float(apart[-1]) + 0.1)  # at finding red stars


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: f"{page.parent.name}/{page.name}"
)
def test_the_examples_run(page, folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    names = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, None)
            doctest.DebugRunner().run(test)  # raises where the output differs
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if (program, *arguments[:1]) == ("visualgebra", "serve"):  # it would not return
                assert parse_arguments(arguments).folder
            elif program == "visualgebra":
                result = cli(*arguments)
                assert result.status == 0, result.err
            elif program == "printf":
                subprocess.run(line, shell=True, check=True)
            else:
                assert program in ("make", "pip", "source")  # the set-up, which CI runs itself


@pytest.mark.parametrize("page", [*PAGES, ROOT / "benchmarks" / "RESULTS.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebooks_are_stored_with_outputs_and_run(path, folder, pretrained):
    notebook = nbformat.read(path, as_version=4)
    assert notebook.cells[-1].outputs
    if "siglip2" in path.read_text(encoding="utf-8"):
        pretrained("siglip2")
    nbclient.execute(notebook, cwd=os.fspath(folder), timeout=900)
    assert any(cell.get("outputs") for cell in notebook.cells)
