"""No command destroys a file, wherever its outputs are aimed."""

import json
import os
import shutil
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import worlds
from PIL import Image

from visualgebra import Algebra, Composer, Index, Labels, VisualgebraError, evaluation
from visualgebra.cli.parser import COMMANDS
from visualgebra.storage.outputs import GALLERY, write_output
from visualgebra.web import server

DATA = "vectors.npy --ids ids.json --images photos"
LABELS = "--labels labels.csv --no-adapter"
SAVED = f"{DATA} {LABELS} --model model"
LISTS = "--only only.txt --exclude empty.txt"
NAMED = "--queries rules.txt"
# For each command, a line that reads every kind of input that it can, and the options that it writes to.
LINES = {
    "demo": ("demo --count 120", "--out"),
    "index": (f"index {DATA}", "--index"),
    "fit": (f"fit {DATA} {LABELS} --word-vectors glove.txt --antonyms empty.txt --model new", "--model --index"),
    "search": (f"search {SAVED} {LISTS} {NAMED} --audit audit.csv red", "--html --copy-to --link-to --index"),
    "tag": (f"tag {SAVED} {LISTS} rules.txt", "--index"),
    "explain": (f"explain {SAVED} {NAMED} it 0050.png", "--index"),
    "evaluate": (f"evaluate {SAVED} red", "--plot --html --index"),
    "suggest": (f"suggest {SAVED} red", "--out --html --index"),
    "audit": (f"audit {SAVED} {NAMED} --predicted it", "--out --html --index"),
    "check": (f"check {SAVED}", "--out --html --index"),
    "export": (f"export {SAVED} red", "--out --onnx --index"),
    "serve": (f"serve {SAVED} --no-browser", "--answers --queries --out --index"),
    "equiv": ("equiv red red", ""),
    "normalize": ("normalize red", ""),
    "lint": ("lint rules.txt", ""),
    "diff": ("diff rules.txt rules.txt", ""),
}
READ_ONLY = {
    "--labels",
    "--detections",
    "--ids",
    "--images",
    "--antonyms",
    "--only",
    "--exclude",
    "--audit",
    "--model",
    "--queries",
}
FOLDERS = {"--index", "--model", "--copy-to", "--link-to"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    index, frame = worlds.shoes(60, seed=3)
    ids = [path.name for path in sorted(worlds.paint(folder / "photos", 60).iterdir())]
    np.save(folder / "vectors.npy", index.embeddings.astype(np.float32))
    (folder / "ids.json").write_text(json.dumps(ids))
    frame.assign(image=ids)[["image", "red", "zipper"]].to_csv(folder / "labels.csv", index=False)
    index = Index.from_embeddings(index.embeddings, ids)
    algebra = worlds.quick().fit(index, Labels.read(folder / "labels.csv").select(ids[:45]))
    algebra.save(folder / "model")
    algebra.compile("red").audit(index, k=9).assign(match=1).to_csv(folder / "audit.csv", index=False)
    texts = {"only.txt": ids[50], "empty.txt": "", "rules.txt": "it: red", "glove.txt": "red 1 0\nzipper 0 1\n"}
    foreign = dict.fromkeys(["query.json", "theirs/model.json", "theirs/index.json"], '{"dir": "visualgebra-demo"}')
    for name, text in (texts | foreign).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    os.symlink("labels.csv", folder / "link.html")
    return folder


def interrupt(*_):
    """Stops `serve` once it has accepted its files, before it listens."""
    raise KeyboardInterrupt


@pytest.fixture
def here(original, tmp_path, monkeypatch):
    monkeypatch.setattr(Composer, "of", lambda choice: Composer(steps=5))
    monkeypatch.setenv("VISUALGEBRA_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(server, "Server", interrupt)
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "here", symlinks=True))
    return Path()


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def lost(before):
    return [path for path, content in before.items() if not path.is_file() or path.read_bytes() != content]


def test_every_path_that_a_command_takes_is_tried_here():
    for command in COMMANDS.keys() - {"cache"}:  # which writes to no path that it is given
        parser = ArgumentParser()
        import_module(f"visualgebra.cli.commands.{command}").add_options(parser)
        paths = {
            action.option_strings[0] for action in parser._actions if action.type is Path and action.option_strings
        }
        read_only = READ_ONLY | {"--queries"} if command == "export" else READ_ONLY
        assert paths - read_only <= set(LINES[command][1].split()), command


@pytest.mark.parametrize("command, output", [(name, each) for name, (_, all) in LINES.items() for each in all.split()])
def test_each_output_aimed_at_each_input(here, cli, command, output):
    line, before = LINES[command][0].split(), contents()
    line += ["--out", "new"] * (command == "export" and output != "--onnx")
    files = [word for word in line if Path(word).is_file()] + ["photos/0050.png", "model/model.json", "link.html"]
    if command != "demo":  # which would embed photos
        assert cli(*line, output, "fresh.png").status == (130 if command == "serve" else 0)
    for target in [*files, ".", "photos", "theirs", *["model"] * (command != "fit")]:
        result = cli(*line, output, target)
        assert lost(before) == [], target
        if command == "serve" and output in ("--out", "--index"):  # written only later, and only into folders
            continue
        if target in files or not (output in FOLDERS or (command, output) == ("export", "--out")):
            assert result.status == 2, target
            assert result.err.count("error: ") == 1


@pytest.mark.parametrize("command", ["suggest", "audit", "check", "evaluate"])
def test_two_outputs_cannot_share_a_file(here, cli, command):
    line, outputs = LINES[command]
    first, second = outputs.split()[:2]
    assert "both" in cli(*line.split(), first, "x.svg", second, "photos/../x.svg").err
    assert not Path("x.svg").exists()


@pytest.mark.parametrize("name", ["gallery.html", "plot.png", "plot.svg", "plot.pdf", "plot.jpg"])
def test_a_gallery_or_a_plot_replaces_an_earlier_one_and_nothing_else(world, tmp_path, name):
    measured = world.algebra.evaluate(world.test, world.truth, "red")
    write, path = measured.to_html if name.endswith("html") else measured.plot, tmp_path / name
    for _ in range(2):
        write(path)
    Image.new("RGB", (4, 4)).save(path, "PNG")
    with pytest.raises(VisualgebraError, match="would be overwritten"):
        write(path)
    assert Image.open(path).size == (4, 4)


def test_a_write_that_fails_leaves_what_was_there(tmp_path):
    def fail(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "g.html").write_bytes(GALLERY.marks[0])
    with pytest.raises(VisualgebraError, match="No space left"):
        write_output(tmp_path / "g.html", GALLERY, fail)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [GALLERY.marks[0]]


def test_an_export_replaces_only_what_an_export_wrote(here, cli):
    Path("query.json").unlink()
    line, before = LINES["export"][0].split(), contents()
    assert "not from this model" in cli(*line, "--out", ".", "--query-only").err
    for more in (["--out", "out"], ["--out", "out", "--query-only"], ["--out", "out"]):
        assert cli(*line, *more).status == 0
    shutil.copy("out/query.json", ".")
    assert "would be overwritten" in cli(*line, "--out", ".").err
    assert lost(before) == []


@pytest.mark.parametrize("release", ["this", "0.1.0"])
def test_a_query_is_not_paired_with_the_vectors_of_another_model(here, cli, release):
    line = [*LINES["export"][0].split(), "--out", "out"]
    assert cli(*line).status == 0
    if release == "0.1.0":
        about = json.loads(Path("out/query.json").read_text())
        Path("out/query.json").write_text(json.dumps({key: about[key] for key in about.keys() - {"files", "features"}}))
    before = contents()
    assert cli(*LINES["fit"][0].split()).status == 0
    assert "not from this model" in cli(*line, "--model", "new", "--query-only").err
    assert lost(before) == []
    assert cli(*line, "--query-only").status == 0
    assert cli(*line, "--model", "new").status == 0
    by_hand = (
        np.load("out/vectors.npy") @ np.load("out/query.npy")[0]
        + json.loads(Path("out/query.json").read_text())["bias"]
    )
    logits = Algebra.load("new").decision_function(np.load("vectors.npy"), "red", method="neural")
    np.testing.assert_allclose(by_hand, logits[:, 0], atol=0.02)


def test_a_model_and_an_index_in_one_folder_keep_off_a_foreign_manifest(here, cli):
    Path("theirs/index.json").unlink()
    mine = Path("theirs", f"vectors-{'0' * 32}.npy")
    shutil.copy("vectors.npy", mine)
    before = contents()
    assert "would be overwritten" in cli(*LINES["fit"][0].split(), "--model", "theirs", "--index", "theirs").err
    assert cli(*LINES["index"][0].split(), "--index", "theirs").status == 0
    assert "would be overwritten" in cli(*LINES["fit"][0].split(), "--model", "theirs").err
    assert lost(before) == []


def test_drawings_replace_earlier_drawings_and_not_edited_labels(tmp_path):
    for seed, count in enumerate([6, 3, 5]):
        evaluation.draw_objects(tmp_path, count=count, seed=seed)
    assert len(pd.read_csv(tmp_path / "truth.csv")) == 5
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(VisualgebraError, match="labels.csv .* would be overwritten"):
        evaluation.draw_objects(tmp_path, count=4)
    assert ((tmp_path / "labels.csv").read_text(), len(pd.read_csv(tmp_path / "truth.csv"))) == ("mine", 5)
