"""Labels, facts and examples on the command line, and options that would do nothing."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import worlds


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    index, frame = worlds.shoes(200, seed=5)
    frame["price"] = [f"${10 * row:,}.50" if row else "" for row in range(len(frame))]
    frame["in_stock"] = np.where(frame.index % 2, "yes", "no")
    frame.to_csv(folder / "all.csv", index=False)
    index.save(folder / "index")
    worlds.quick(composer=None).fit(index, worlds.training_labels(frame.iloc[:, :6])).save(folder / "model")
    saved = [folder / "index", "--model", folder / "model"]
    return SimpleNamespace(folder=folder, frame=frame, saved=saved, given=[*saved, "--labels", folder / "all.csv"])


def rows(result):
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_labels_beside_a_model_count_unless_predictions_are_asked_for(shop, cli):
    frame, query = shop.frame, ["boots AND in_stock AND price < 1,000", "--facts", "in_stock", "--format", "json"]
    fits = (frame["in_stock"] == "yes") & (frame.index < 100)
    known = rows(cli("search", *shop.given, *query, "-k", 200))
    assert sorted(row["id"] for row in known) == frame["image"][fits & (frame["kind"] == "boots")].tolist()
    assert {tuple(row) for row in known} == {("id", "probability")}
    predicted = rows(cli("search", *shop.given, *query, "-k", 200, "--predicted", "--details"))
    assert sorted(row["id"] for row in predicted) == frame["image"][fits].tolist()
    assert predicted[0]["known"] == {"in_stock=yes": True, "price < 1,000": True}
    assert predicted[0]["boots"] == pytest.approx(predicted[0]["probability"], abs=1e-5)


def test_tag_leaves_a_cell_empty_for_a_missing_fact(shop, cli, tmp_path):
    (tmp_path / "rules.txt").write_text("cheap: price < 20\nbargain: cheap OR red\n")
    result = cli("tag", *shop.given, tmp_path / "rules.txt", "--min-probability", 0.5, "--format", "json")
    assert [(row["cheap"], row["is_cheap"]) for row in rows(result)[:3]] == [(None, None), (1, 1), (0, 0)]
    assert [row["bargain"] for row in rows(result)[2:]] == shop.frame["red"][2:].tolist()
    assert "cheap is empty for 1 of the images" in result.err


def test_what_a_saved_model_lacks_is_named(shop, cli, tmp_path):
    assert "--facts in_stock" in cli("search", *shop.given, "in_stock").err
    assert "no fact 'price'" in cli("search", *shop.saved, "price < 5").err
    assert "cannot hold price < 5" in cli("export", *shop.given, "red AND price < 5", "-o", tmp_path / "out").err


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (["--facts", "price", "--predicted"], "--facts, --predicted are ignored: there are no --labels"),
        (["--seed", 3, "--composer", "mlp"], "--composer, --seed are ignored: the saved --model"),
        (["--no-regions"], "--no-regions is ignored"),
        (["--details", "-0"], "--details is ignored"),
        (["--method", "independent", "-k", 3, "--details"], None),
    ],
)
def test_an_option_that_would_be_ignored_is_said_to_be(shop, cli, options, warning):
    result = cli("search", *shop.saved, "red", "-q", *options)
    assert result.status == 0
    assert warning in result.err if warning else not result.err


def test_labels_of_another_folder_beside_a_model_are_said_to_be_ignored(shop, cli, tmp_path):
    worlds.shoes(20, seed=6)[1].to_csv(tmp_path / "other.csv", index=False)
    result = cli("search", *shop.saved, "red", "--labels", tmp_path / "other.csv")
    assert (result.out, "--labels is ignored" in result.err) == (cli("search", *shop.saved, "red").out, True)


def test_an_example_needs_no_labels_and_no_model(shop, cli):
    found = rows(cli("search", shop.folder / "index", "like=5-00007.jpg", "--format", "json"))
    assert found[0]["id"] == "5-00007.jpg"


def test_equiv_knows_the_kinds_of_facts(shop, cli):
    assert cli("equiv", "NOT in_stock", "in_stock=no", *shop.given[1:], "--facts", "in_stock").status == 0
    assert "price = 5 is true" in cli("equiv", "price < 5 OR price = 5", "price < 5").out


def test_evaluate_fits_its_folds_once_and_the_cache_changes_no_figure(shop, cli, tmp_path, monkeypatch):
    shop.frame[["image", "kind", "red"]].to_csv(tmp_path / "few.csv", index=False)
    command = ["evaluate", shop.folder / "index", "--labels", tmp_path / "few.csv", "--format", "json"]
    fresh = rows(cli(*command, "red AND boots"))
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "another"))
    other = rows(cli(*command, "NOT boots OR red"))
    assert other[1:] == [pytest.approx(row) for row in fresh[1:]]
    monkeypatch.setattr("visualgebra.algebra.Algebra.fit", lambda *_: pytest.fail("fitted again"))
    assert rows(cli(*command, "red AND boots")) == fresh
