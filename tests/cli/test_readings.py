"""The commands say once how a query was read, and then what else it may mean."""

import pytest
import worlds


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readings")
    index, frame = worlds.shoes(120, seed=5)
    worlds.quick(composer=None).fit(index, worlds.training_labels(frame)).save(folder / "model")
    index.save(folder / "index")
    return [folder / "index", "--model", folder / "model"]


@pytest.mark.parametrize("command", ["search", "audit", "suggest"])
def test_the_reading_comes_once_and_then_the_other_meaning(options, cli, command):
    result = cli(command, *options, "show me boots with a zipper or red")
    lines = [line for line in result.err.splitlines() if "zipper" in line]
    assert lines == ["query: boots AND (zipper OR red)", "did you mean: boots AND zipper OR red"]


def test_suggest_asks_about_concepts_and_no_fragment(options, cli):
    rows = cli("suggest", *options, "boots that are not red, please").out.splitlines()[1:]
    assert {row.split(",")[1] for row in rows} == {"kind=boots", "red"}
