"""The commands say once how a query was read, and then what else it may mean."""

import pytest
import scene_world
import worlds

from visualgebra.language.parsing import Parser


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


@pytest.mark.parametrize("source", ["model", "labels"])
def test_a_search_parses_its_text_once(options, cli, monkeypatch, tmp_path, source):
    worlds.shoes(120, seed=5)[1][["image", "red", "zipper"]].to_csv(tmp_path / "labels.csv", index=False)
    line = options if source == "model" else [options[0], "--labels", tmp_path / "labels.csv", "--no-adapter"]
    parsed, parse = [], Parser.parse
    monkeypatch.setattr(Parser, "parse", lambda *arguments: parsed.append(arguments) or parse(*arguments))
    assert "query: red AND NOT zipper" in cli("search", *line, "red without zipper").err
    assert len(parsed) == 1


@pytest.mark.parametrize("command", ["tag", "export"])
def test_a_rules_notes_come_once_under_its_name(cli, monkeypatch, tmp_path, command):
    scene_world.use_tower(monkeypatch)
    monkeypatch.setattr("visualgebra.export.onnx_file.serialised", lambda *_: b"")
    scene_world.scenes(20, 0, tmp_path)[0].save(tmp_path / "index")
    (rules := tmp_path / "rules.txt").write_text("myrule: car\npets: dog ADN car\nlater: myrule OR cat ADN dog\n")
    more = [rules] if command == "tag" else ["--queries", rules, "--onnx", tmp_path / "rules.onnx"]
    result = cli(command, tmp_path / "index", *more, "-q")
    assert result.status == 0, result.err
    lines = result.err.splitlines()
    assert lines.count("warning: pets: did you mean: dog AND car") == 1
    assert len(lines) == len(set(lines))
    assert [line for line in lines if not line.startswith("warning: pets: ")] == [
        "warning: later: 'ADN' is searched as a word, not as AND",
        "warning: later: did you mean: myrule OR cat AND dog",
    ]
