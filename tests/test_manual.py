"""The examples in the README and docs/, and the notebooks, run as written and print what they show."""

import doctest
import os
import re
import shlex
import subprocess
from pathlib import Path

import nbclient
import nbformat
import pytest
from printed import assert_shown

from visualgebra.cli.main import main
from visualgebra.cli.parser import parse_arguments
from visualgebra.evaluation import draw_objects

ROOT = Path(__file__).parents[1]
GENERATED = [ROOT / "docs" / "reference" / "api.md"]  # its examples are the docstrings', which run as doctests
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(set((ROOT / "docs").rglob("*.md")) - set(GENERATED))]


def examples(page):
    """Each block's language, its code, and its output, which is a `text` block that follows it at once."""
    pattern = r"^```(python|pycon|sh)\n(.*?)^```(?:\s*^```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pretrained):
    """Where a reader would be after the demo, with a small folder of photos of their own."""
    pretrained("resnet18")
    pretrained("siglip2")
    path = draw_objects(tmp_path_factory.mktemp("manual"), count=12, seed=1)
    assert main(["demo", "--out", str(path / "visualgebra-demo")]) == 0
    return path


def test_the_demo_finds_pairs_that_were_never_labelled(folder, cli):
    lines = cli("demo", "--out", folder / "visualgebra-demo").out.splitlines()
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
def test_the_examples_run(page, folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    names = {"__name__": "example"}
    for language, code, shown in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, None)
            doctest.DebugRunner().run(test)  # raises where the output differs
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)
        printed, notes = capsys.readouterr()
        if shown:  # it may also show some of the notes
            assert_shown("\n".join(line for line in shown.splitlines() if line not in notes.splitlines()), printed)


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if (program, *arguments[:1]) == ("visualgebra", "serve"):  # it would not return
        assert parse_arguments(arguments).folder
    elif program == "visualgebra":
        assert main(arguments) == 0, line
    elif program == "printf":
        subprocess.run(line, shell=True, check=True)
    else:
        assert program in ("make", "pip", "source")  # the set-up, which CI runs itself


def test_every_output_in_the_readme_is_compared():
    outputs = [shown for _, _, shown in examples(PAGES[0]) if shown]
    assert len(outputs) == PAGES[0].read_text(encoding="utf-8").count("```text") > 0


RANKING = "id probability\n1.png 0.990\n2.png 0.940\n3.png 0.937"


@pytest.mark.parametrize("rows", ["1.png 0.99\n3.png 0.941\n2.png 0.938", "1.png 0.987\n2.png 0.939\n4.png 0.936"])
def test_rounding_and_near_ties_may_change_an_output(rows):
    assert_shown(RANKING, f"id   probability\n{rows}\n")


@pytest.mark.parametrize(
    "printed",
    [
        "",
        RANKING.replace("probability", "score"),
        RANKING.replace("0.940", "0.960"),
        RANKING.replace("1.png", "4.png"),
        RANKING.replace("2.png", "4.png").replace("3.png", "5.png"),
        "id probability\n2.png 0.990\n1.png 0.940\n3.png 0.937",
        RANKING + "\n4.png 0.936",
    ],
)
def test_any_other_change_to_an_output_fails(printed):
    with pytest.raises(AssertionError):
        assert_shown(RANKING, printed)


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
