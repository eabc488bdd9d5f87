import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import worlds

from visualgebra import Algebra, Composer, Index, Labels
from visualgebra.backbones import backbone as backbones
from visualgebra.cli.parser import parse_arguments
from visualgebra.index import shards
from visualgebra.scorers import fitting

ROLES = ("--attribute", "material", "--object", "kind")
SMALL = ("--backbone", "resnet18")


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(Composer, "of", classmethod(lambda cls, choice: Composer(steps=20)))


@pytest.fixture
def work(monkeypatch, tmp_path_factory):
    """Counts of the images embedded and the models fitted, with a tiny network standing in for the named ones."""
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path_factory.mktemp("cache")))
    counts = {"embedded": 0, "fitted": 0}
    tiny, store, fit = worlds.tiny_backbone(), shards.ShardWriter._store, fitting.fit_model
    monkeypatch.setattr(
        backbones.Pretrained,
        "embedder",
        lambda self, device, regions: (
            lambda pixels: np.tile(tiny.embedder("cpu")(pixels), 64)[:, : self.fingerprint.width]
        ),
    )
    monkeypatch.setattr(
        shards.ShardWriter,
        "_store",
        lambda self, shard: counts.update(embedded=counts["embedded"] + len(shard.ids)) or store(self, shard),
    )
    monkeypatch.setattr(
        fitting, "fit_model", lambda *arguments: counts.update(fitted=counts["fitted"] + 1) or fit(*arguments)
    )
    return counts


@pytest.fixture
def photos(tmp_path):
    """A folder, and beside it labels for forty of its sixty images."""
    folder = worlds.paint(tmp_path / "photos", 60)
    index = Index.build(folder, backbone=worlds.tiny_backbone(), path=tmp_path / "tiny")
    frame = pd.DataFrame({"file": index.ids, "red": index.embeddings[:, 0] > 0, "blue": index.embeddings[:, 8] > 0.4})
    frame[:40].to_csv(tmp_path / "labels.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def shoes(tmp_path_factory):
    """The arguments for embeddings with labels."""
    folder = tmp_path_factory.mktemp("shoes")
    index, frame = worlds.shoes(400, seed=9)
    pd.DataFrame({"id": index.ids, "vector": list(index.embeddings.astype(np.float32))}).to_parquet(
        folder / "e.parquet"
    )
    frame[:280].to_csv(folder / "labels.csv", index=False)
    return folder / "e.parquet", "--labels", folder / "labels.csv", *ROLES


def test_a_second_search_repeats_no_work_until_labels_or_images_change(photos, work, cli, tmp_path):
    def search(query, *more):
        work.update(embedded=0, fitted=0)
        result = cli("search", photos, query, "--labels", tmp_path / "labels.csv", *SMALL, *more)
        assert result.status == 0
        return result, (work["embedded"], work["fitted"])

    first, done = search("red AND NOT blue", "--html", tmp_path / "out.html")
    assert done == (60, 1)
    assert "backbone: resnet18" in first.err
    assert "40 of 40 labelled ids match" in first.err
    assert (tmp_path / "out.html").read_text().count("<img") == len(first.out.splitlines()) - 1 == 20
    assert search("blue", "--method", "neural")[1] == (0, 0)
    worlds.paint(photos / "more", 1, seed=4)
    assert search("blue")[1] == (1, 0)
    worlds.paint(photos, 1, seed=5)
    assert search("blue")[1] == (1, 1)
    (tmp_path / "labels.csv").write_text((tmp_path / "labels.csv").read_text().replace("True", "False", 1))
    assert search("blue")[1] == (0, 1)


def test_a_saved_model_tags_a_new_folder_and_checks_every_query_first(photos, work, cli, tmp_path):
    assert cli("index", photos, "--backbone", "resnet18").out.startswith("60 images")
    assert cli("fit", photos, "--labels", tmp_path / "labels.csv", *SMALL, "--model", tmp_path / "m").status == 0
    new, rules = worlds.paint(tmp_path / "new", 7, seed=3), tmp_path / "rules.txt"
    rules.write_text("a: rde\nb: blue OR\n")
    for source in (("--model", tmp_path / "m"), ("--labels", tmp_path / "labels.csv", *SMALL)):
        failed = cli("tag", new, rules, *source)
        assert (failed.status, work["embedded"]) == (2, 60)
        assert "line 1: unknown concept 'rde'" in failed.err
        assert "line 2: nothing after OR" in failed.err
    rules.write_text("both: red AND blue\nnot both: NOT both\n")
    table = pd.read_csv(io.StringIO(cli("tag", new, rules, "--model", tmp_path / "m", "--min-probability", 0.5).out))
    assert list(table.columns) == ["id", "both", "not both", "is_both", "is_not both"]
    np.testing.assert_allclose(table["both"] + table["not both"], np.ones(7), atol=1e-6)
    assert cli("search", new, "red", "--model", tmp_path / "m", "--backbone", "dinov2-small").status == 2
    assert work["embedded"] == 67
    unlabelled = cli(
        "search", photos, "red", "--model", tmp_path / "m", "--unlabelled", "-k", 99, "--format", "paths"
    ).out
    assert sorted(unlabelled.split()) == [str(photos / f"{number:04}.png") for number in range(40, 60)]


def test_paths_for_xargs(photos, work, cli, tmp_path):
    (photos / "0059.png").rename(photos / "two\nlines.png")
    arguments = ("search", photos, "red", "--labels", tmp_path / "labels.csv", "-k", 60, "--format", "paths")
    arguments += (*SMALL, "--predicted")  # or the images that are labelled as not red would be left out
    assert sorted(cli(*arguments, "-0").out.split("\0")[:-1]) == sorted(map(str, photos.iterdir()))
    assert "pass -0" in cli(*arguments).err


def test_formats_and_filters(shoes, cli, tmp_path):
    def found(*options):
        return json.loads(cli("search", shoes[0], "suede boots OR red", *shoes[1:], "--format", "json", *options).out)

    ranked = found("-k", 400)
    ids = [row["id"] for row in ranked]
    table = pd.read_csv(io.StringIO(cli("search", shoes[0], "suede boots OR red", *shoes[1:], "--format", "csv").out))
    assert list(table["id"]) == ids[:20]
    assert found("--min-probability", 0.5) == [row for row in ranked if row["probability"] >= 0.5]
    (tmp_path / "ids.txt").write_text("\n".join(ids[:300:2]))
    assert [row["id"] for row in found("--only", tmp_path / "ids.txt", "-k", 3)] == ids[:6:2]
    assert [row["id"] for row in found("--exclude", tmp_path / "ids.txt", "-k", 3)] == ids[1:6:2]
    assert [row["id"] for row in found("--unlabelled")] == [name for name in ids if name >= "9-00280"][:20]


def test_precision_holds_on_the_unlabelled_images(shoes, cli):
    result = cli(
        "search", shoes[0], "red OR boots", *shoes[1:], "--precision", 0.95, "--unlabelled", "--format", "paths"
    )
    assert "at recall" in result.err
    assert "out of fold" in result.err
    truth = Labels.from_frame(worlds.shoes(400, seed=9)[1]).select(result.out.split()).truth("red OR boots")
    assert len(truth) > 30
    assert truth.mean() > 0.88


def test_evaluate_explain_and_export(shoes, cli, tmp_path):
    rows = json.loads(
        cli("evaluate", shoes[0], "red OR boots", *shoes[1:], "--format", "json", "--plot", tmp_path / "p.svg").out
    )
    assert [row["kind"] for row in rows] == ["query"] + ["concept"] * 10
    assert min(row["auc"] for row in rows) > 0.9
    study = cli("evaluate", *shoes, "--complexity", "--count", 5, "--format", "csv", "--plot", tmp_path / "c.png").out
    assert pd.read_csv(io.StringIO(study)).groupby("method").size().to_dict() == {
        "exact": 12,
        "independent": 12,
        "neural": 12,
    }
    assert (tmp_path / "p.svg").exists()
    assert (tmp_path / "c.png").exists()
    explained = cli("explain", shoes[0], "NOT (red OR boots)", *shoes[1:], "9-00003.jpg").out
    assert cli("explain", shoes[0], "NOT (red OR boots)", "9-00003.jpg", *shoes[1:]).out == explained
    assert "NOT red AND NOT boots" in explained
    assert sum(float(line.split()[0]) for line in explained.splitlines()[-4:-2]) == pytest.approx(1, abs=0.002)
    assert cli("export", shoes[0], "red OR boots", *shoes[1:], "--out", tmp_path / "e").status == 0
    assert np.load(tmp_path / "e" / "vectors.npy").shape == (400, np.load(tmp_path / "e" / "query.npy").shape[1])


def test_suggested_labels_are_filled_in_and_handed_back(shoes, cli, tmp_path):
    more = tmp_path / "more.csv"
    assert cli("suggest", shoes[0], "leather boots", *shoes[1:], "-k", 8, "--out", more).status == 0
    pd.read_csv(more).assign(value=0).to_csv(more, index=False)
    assert "288 of 288 labelled ids" in cli("fit", *shoes, "--labels", more, "--model", tmp_path / "m").err
    assert Algebra.load(tmp_path / "m").compile("leather boots").query.words == ("leather", "boots")
    assert "may hold your answers" in cli("suggest", shoes[0], "red", *shoes[1:], "--out", more).err


def test_the_gallery_of_suggestions_shows_each_question(shoes, cli, tmp_path):
    more, page = tmp_path / "more.csv", tmp_path / "more.html"
    cli("suggest", shoes[0], "red AND zipper", *shoes[1:], "-k", 4, "--out", more, "--html", page)
    asked = pd.read_csv(more)["concept"]
    for concept in ("red", "zipper"):
        assert sum(f"{concept}?" in card for card in page.read_text().split("<li>")[1:]) == (asked == concept).sum()


def test_a_search_counts_its_likely_matches_where_it_lists_others_too(shoes, cli):
    found = cli("search", shoes[0], "red", *shoes[1:], "--predicted", "-k", 250, "--format", "csv")
    likely = (pd.read_csv(io.StringIO(found.out))["probability"] >= 0.5).sum()
    assert f"{likely} of these 250 reach 0.5" in found.err
    assert "reach 0.5" not in cli("search", shoes[0], "red", *shoes[1:], "--predicted", "-k", likely).err


@pytest.mark.parametrize(
    "line",
    [
        "explain F red --image a.jpg",
        "evaluate F --query red",
        "index F --labels l.csv",
        "check F --method neural",
        "suggest F red --form cnf",
        "search F red car",
    ],
)
def test_a_command_refuses_what_it_would_not_use(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_arguments(line.split())
    message = capsys.readouterr().err
    assert "unrecognized arguments" in message
    assert ("needs quotes" in message) == line.endswith("red car")


def test_options_may_stand_anywhere_among_the_queries():
    assert parse_arguments(["evaluate", "F", "a", "--seed", "1", "b", "-q", "c"]).queries == ["a", "b", "c"]
    assert parse_arguments(["export", "F", "--onnx", "f.onnx", "red"]).query == "red"
    assert parse_arguments(["search", "F", "-k", "3", "--", "-red"]).query == "-red"


def test_equiv_and_normalize(shoes, cli):
    assert cli("equiv", "NOT (a OR b)", "!a & !b").status == 0
    different = cli("equiv", "a", "a OR hot dog")
    assert different.status == 1
    assert "a is false\n  hot dog is true\nthe first is false" in different.out
    assert cli("equiv", "leather boots", "leather boots AND NOT heels", *shoes[1:]).status == 0
    assert cli("normalize", "a OR (b AND c)", "--form", "cnf").out == "(a OR b) AND (a OR c)\n"


def test_a_users_error_is_one_message_and_exit_2(shoes, cli, tmp_path):
    (tmp_path / "tags.csv").write_text("id,tags\n" + "".join(f"9-{n:05}.jpg,a;b\n" for n in range(9)))
    cases = {
        "an unclosed bracket": ("normalize", "(a"),
        "is missing": ("index", tmp_path / "nowhere"),
        "cannot read": ("search", shoes[0], "red", "--labels", tmp_path / "none.csv"),
        "reads no text": ("search", shoes[0], "red"),
        "has no column 'colour'": ("search", shoes[0], "red", *shoes[1:], "--attribute", "colour"),
        "no negative examples.*--absent false": (
            "search",
            shoes[0],
            "a",
            "--labels",
            tmp_path / "tags.csv",
            "--absent",
            "unknown",
        ),
        "there is no model": ("search", shoes[0], "red", "--model", tmp_path),
    }
    for words, arguments in cases.items():
        result = cli(*arguments)
        assert (result.status, result.out, result.err.count("error:")) == (2, "", 1)
        assert pd.Series([result.err]).str.contains(words).all(), result.err


def command(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "visualgebra", *map(str, arguments)], stderr=subprocess.PIPE, **options
    )


def test_a_closed_pipe_prints_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    process = command("normalize", "a OR b", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


def test_ctrl_c_prints_no_traceback(tmp_path):
    os.mkfifo(tmp_path / "labels.csv")
    process = command(
        "equiv",
        "a",
        "b",
        "--labels",
        tmp_path / "labels.csv",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with (tmp_path / "labels.csv").open("w"):  # returns once the command is waiting to read
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert (message.startswith(b"interrupted"), process.returncode) == (True, 130)
