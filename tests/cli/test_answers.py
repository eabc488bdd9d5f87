"""Every command that is given an answers file uses the answers."""

import io
import json
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import worlds
from scipy.special import expit

from visualgebra import Algebra

TAUGHT = 60  # images with an answer about `red`, which the label file does not name


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answered")
    index, frame = worlds.shoes(160, seed=5)
    index.save(folder / "index")
    frame[["image", "zipper"]][:100].to_csv(folder / "labels.csv", index=False)
    write_answers(folder / "answers.csv", frame["image"][:TAUGHT], "red", frame["red"][:TAUGHT])
    (folder / "rules.txt").write_text("it: red AND NOT zipper\n")
    labelled = [folder / "index", "--no-adapter", "--labels", folder / "labels.csv"]
    line = [*labelled, "--labels", folder / "answers.csv"]
    return SimpleNamespace(folder=folder, index=index, frame=frame, labelled=labelled, line=line)


def write_answers(path, ids, concept, values):
    rows = {"id": ids, "concept": concept, "value": values.astype(int), "asked": "grid", "time": "2026-01-01T00:00:00Z"}
    pd.DataFrame(rows).to_csv(path, index=False)


def table(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out)).set_index("id")


def test_search_tag_fit_and_the_export_of_rules_give_the_same_scores(shop, cli, tmp_path):
    query, rules, ids = "red AND NOT zipper", shop.folder / "rules.txt", shop.index.ids
    found = table(cli("search", *shop.line, query, "--predicted", "-k", 160, "--format", "csv"))["probability"][ids]
    truth = shop.frame["red"].astype(bool) & ~shop.frame["zipper"].astype(bool)
    assert ((found.to_numpy() > 0.5) == truth)[100:].mean() > 0.8
    np.testing.assert_allclose(table(cli("tag", *shop.line, rules, "--predicted"))["it"][ids], found, atol=1e-3)
    assert cli("fit", *shop.line, "--model", tmp_path / "model").status == 0
    saved = Algebra.load(tmp_path / "model").compile(query).predict_proba(shop.index)[:, 1]
    np.testing.assert_allclose(saved, found, atol=1e-3)
    exported = cli("export", *shop.line, "--queries", rules, "--onnx", tmp_path / "rules.onnx")
    assert exported.status == 0, exported.err
    session = onnxruntime.InferenceSession(tmp_path / "rules.onnx")
    (logits,) = session.run(None, {"embeddings": shop.index.embeddings.astype(np.float32)})
    np.testing.assert_allclose(expit(logits[:, 0]), found, atol=1e-3)


def test_evaluate_and_suggest_know_the_answered_concept(shop, cli):
    rows = json.loads(cli("evaluate", *shop.line, "--format", "json").out)
    assert {row["name"]: row["images"] for row in rows} == {"zipper": 100, "red": TAUGHT}
    assert set(table(cli("suggest", *shop.line, "red")).index).isdisjoint(shop.frame["image"][:TAUGHT])


def test_check_does_not_doubt_a_label_that_an_answer_has_corrected(shop, cli, tmp_path):
    right = shop.frame[["image", "zipper"]]
    wrong = right.assign(zipper=right["zipper"].astype(int))
    wrong.loc[:2, "zipper"] ^= 1
    wrong.to_csv(tmp_path / "wrong.csv", index=False)
    write_answers(tmp_path / "answers.csv", right["image"][:3], "zipper", right["zipper"][:3])
    line = ["check", *shop.labelled[:2], "--labels", tmp_path / "wrong.csv", "-k", 3, "--format", "csv"]
    doubted = set(table(cli(*line)).index) & set(right["image"][:3])
    assert doubted
    assert doubted.isdisjoint(table(cli(*line, "--labels", tmp_path / "answers.csv")).index)


def test_a_search_with_more_labels_scores_the_same_whatever_is_cached(shop, cli, tmp_path, monkeypatch):
    def search(cache, count):
        monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / cache))
        frame = shop.frame[["image", "red", "zipper"]].astype({"red": float})
        frame.loc[count:, "red"] = np.nan
        frame.to_csv(tmp_path / "labels.csv", index=False)
        return cli("search", shop.folder / "index", "red", "--labels", tmp_path / "labels.csv", "--predicted").out

    monkeypatch.setattr("visualgebra.search.cached_scores.MIN_IMAGES", 100)
    assert search("used", 100) != search("used", 130) == search("new", 130)
