"""Tagging, evaluating and suggesting."""

import re

import numpy as np
import pytest
import worlds
from sklearn.metrics import average_precision_score, precision_score, recall_score

from visualgebra import Algebra, Index, Labels, VisualgebraError


def test_tags_build_on_each_other(world, tmp_path):
    rules = tmp_path / "tags.txt"
    rules.write_text(
        "# ours\nfastened: zipper OR buckle\n\nclosed shoe: boots OR clogs\n"
        "smart: leather closed shoe AND NOT fastened\n"
    )
    tags = world.algebra.tag(world.test, rules)
    assert list(tags.columns) == ["id", "fastened", "closed shoe", "smart"]
    assert list(tags["id"]) == world.test.ids
    expected = world.algebra.compile("leather (boots OR clogs) AND NOT (zipper OR buckle)").predict_proba(world.test)
    np.testing.assert_allclose(tags["smart"], expected[:, 1], atol=1e-5)


def test_every_bad_tag_is_reported_at_once(world, tmp_path):
    rules = tmp_path / "tags.txt"
    rules.write_text("a: zipr\nb: red AND\nno colon\nc: a AND red\nc: red\nd: later\nlater: red\ne: latr\n")
    with pytest.raises(VisualgebraError) as error:
        world.algebra.tag(world.test, rules)
    assert [line for line in range(1, 9) if f"line {line}:" in str(error.value)] == [1, 2, 3, 5, 8]


def test_evaluate_uses_images_that_the_fit_did_not_see(world):
    evaluation = world.algebra.evaluate(world.test, world.truth, "red AND boots")
    row, truth = evaluation.to_frame().iloc[0], world.truth.truth("red AND boots")
    probabilities = world.algebra.compile("red AND boots").predict_proba(world.test)[:, 1]
    assert "did not see" in evaluation.basis
    assert row["ap"] == pytest.approx(average_precision_score(truth, probabilities), abs=1e-4)
    found = evaluation.threshold(0.9)
    accepted = probabilities >= found.probability - 1e-6
    assert found.precision == pytest.approx(precision_score(truth, accepted))
    assert found.recall == pytest.approx(recall_score(truth, accepted))
    assert found.precision >= 0.9


def test_evaluate_goes_out_of_fold_and_is_not_fooled_by_noise():
    _, frame = worlds.shoes(150, seed=3)
    noise = Index.from_embeddings(np.random.default_rng(0).normal(size=(150, 200)), frame["image"])
    labels = Labels.from_frame(frame)
    algebra = worlds.quick(composer=None).fit(noise, labels)
    assert average_precision_score(frame["red"], algebra.compile("red").decision_function(noise)) > 0.8
    evaluation = algebra.evaluate(noise, labels, ["red"])
    assert "out of fold" in evaluation.basis
    assert evaluation.to_frame()["auc"].mean() < 0.6
    with pytest.raises(VisualgebraError, match="0.99 cannot be reached for red"):
        evaluation.threshold(0.99)


def test_folds_keep_the_models_roles_and_blank_rows_are_not_held_out_images(world):
    _, frame = worlds.shoes(900, seed=0)
    frame.iloc[300:, 1:] = None
    algebra = worlds.quick(composer=None).fit(world.index, Labels.from_frame(frame, **worlds.ROLES))
    plain, with_roles = (
        algebra.evaluate(world.index, Labels.from_frame(frame, **roles), "suede boots") for roles in ({}, worlds.ROLES)
    )
    assert "out of fold, on 300" in plain.basis
    np.testing.assert_array_equal(plain.logits, with_roles.logits)


def test_each_fold_trains_its_composer_on_the_expressions_of_the_fit(monkeypatch):
    index, frame = worlds.shoes(150, seed=3)
    labels, given, fit = Labels.from_frame(frame), [], Algebra.fit
    algebra = worlds.quick(method="neural").fit(index, labels, expressions=["red AND zipper"])

    def noting(self, index, labels, *, expressions):
        given.append(list(map(str, expressions or ())))
        return fit(self, index, labels, expressions=expressions)

    monkeypatch.setattr(Algebra, "fit", noting)
    assert "out of fold" in algebra.evaluate(index, labels, "red OR boots").basis
    assert given == [["red AND zipper"]] * 5


def test_the_galleries_of_errors_split_at_the_equal_error_threshold(world, tmp_path):
    evaluation = world.algebra.evaluate(world.test, world.truth, ["zipper"])
    evaluation.to_html(tmp_path / "errors.html")
    evaluation.plot(tmp_path / "curves.png")
    page = (tmp_path / "errors.html").read_text()
    assert re.findall("<h2>zipper: (.*)</h2>", page) == [
        "true positives",
        "false positives",
        "true negatives",
        "false negatives",
    ]
    tp, fp, tn, fn = (int(n.replace(",", "")) for n in re.findall(r"<p>([\d,]+) images", page))
    assert tp + fn == world.truth.truth("zipper").sum()
    assert fp / (fp + tn) == pytest.approx(fn / (fn + tp), abs=0.005)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_suggestions_are_uncertain_unlabelled_and_read_back_as_labels(world, tmp_path):
    wanted = world.algebra.suggest(world.index, "red AND boots", labels=world.labels, k=15)
    assert wanted["id"].nunique() == 15
    assert set(wanted["concept"]) <= {"red", "kind=boots"}
    for name, concept, _ in wanted.itertuples(index=False):
        assert name not in world.labels.ids or np.isnan(world.labels.select([name]).truth(concept)[0])
    asked = world.index.select(wanted["id"].unique())
    doubt = [np.prod(world.algebra.compile("red AND boots").predict_proba(x), 1).mean() for x in (asked, world.index)]
    assert doubt[0] > 3 * doubt[1]
    wanted.assign(value=1).to_csv(tmp_path / "more.csv", index=False)
    both = world.labels.join(Labels.read(tmp_path / "more.csv"))
    assert both.concepts == world.labels.concepts
    assert np.nansum(both.truth("red")) == np.nansum(world.labels.truth("red")) + (wanted["concept"] == "red").sum()
