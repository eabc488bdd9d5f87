from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import worlds
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from visualgebra import Labels, QueryClassifier, QueryError, complexity, evaluation
from visualgebra.errors import VisualgebraWarning
from visualgebra.papers.baselines import truth_table
from visualgebra.papers.comparison import errors_of
from visualgebra.papers.level_sampling import LevelSampler
from visualgebra.papers.splits import Split, normal_forms


def test_a_split_keeps_test_images_and_unknown_pairs_apart(world):
    split = Split.of(world.index, world.labels, np.random.default_rng(0))
    assert not set(split.test.ids) & set(split.labels.ids)
    assert set(split.validation) < set(split.labels.ids)
    assert not set(map(frozenset, split.known)) & set(map(frozenset, split.unknown))
    queries = normal_forms(split.unknown, 4, 200, np.random.default_rng(0))
    assert {complexity(query).literals for query in queries} == {8}
    assert sum(str(query).count("NOT") for query in queries) / 1600 == pytest.approx(0.25, abs=0.04)


def test_compare_scores_algebras_and_every_baseline(world):
    ours = worlds.quick()
    table = evaluation.compare({"ours": ours}, world.index, world.labels, count=40)
    assert list(table.index) == ["ours", "chance", "supervised", "independent (SVM)", "redwine"]
    assert table.loc["chance", "auc"] == pytest.approx(0.5, abs=0.03)
    assert (table["auc"].drop("chance") > 0.85).all()
    assert not hasattr(ours, "model_")


def test_the_complexity_study_is_seeded(world, tmp_path):
    options = {"algebra": worlds.quick(), "complexities": (1, 4), "count": 10}
    first, second = (evaluation.complexity_study(world.index, world.labels, **options) for _ in range(2))
    assert len(first) == 2 * 2 * 3
    assert first["pooled_map"].tolist() == second["pooled_map"].tolist()
    assert (first["pooled_map"] > first["chance"]).all()
    assert len(evaluation.plot_complexity(first, tmp_path / "c.png").axes) == 12


@pytest.mark.parametrize("form", ["cnf", "dnf"])
def test_the_share_of_true_images_stays_level_and_every_clause_matters(form):
    rng = np.random.default_rng(0)
    names = [f"c{at}" for at in range(24)]
    frame = pd.DataFrame(rng.random((1600, 24)) < np.linspace(0.03, 0.3, 24), columns=names)
    labels = Labels.from_frame(frame.assign(image=frame.index))
    seen, unseen = labels.take(np.arange(800)), labels.take(np.arange(800, 1600))
    pairs = list(combinations(names, 2))
    sampler = LevelSampler(seen, pairs, rng)
    for c in (1, 4, 10):
        queries = sampler.draw(c, 10, rng, form=form)
        assert truth_table(unseen, queries).mean() == pytest.approx(sampler.share, rel=0.2)
        assert {complexity(query).literals for query in queries} == {2 * c}
    assert all(len(query.atoms()) < 8 for query in sampler.draw(4, 10, rng, form=form)[1::2])
    for at in range(10):
        rest = queries[0].with_operands(queries[0].operands[:at] + queries[0].operands[at + 1 :])
        assert (seen.truth(rest) != seen.truth(queries[0])).any()
    short, long = (truth_table(unseen, normal_forms(pairs, c, 30, rng, form=form)).mean() for c in (1, 10))
    assert max(short / long, long / short) > 3  # which is what the paper's sampling does


def test_the_study_takes_rules_and_says_when_labels_are_few(world):
    rules = {"wet": "red AND NOT shod", "shod": "boots OR sandals", "odd": "red AND boots OR NOT red AND zipper"}
    rules |= {"rare": "red AND boots AND sandals", "none": "wet AND shod"}
    with pytest.warns(VisualgebraWarning, match="too few labels to trust"):
        study = evaluation.complexity_study(
            world.index, world.labels, algebra=worlds.quick(), methods=["exact"], rules=rules
        )
    assert study[["form", "c", "queries", "repeating"]].values.tolist() == [
        ["rules", 2, 1, 0],
        ["rules", 3, 2, 0],
        ["rules", 4, 1, 1],
        ["rules", 5, 1, 1],
    ]
    assert study["drawn"][1] == ["red AND NOT (boots OR sandals)", "red AND boots AND sandals"]
    unseen = Split.of(world.index, world.labels, np.random.default_rng(0)).truth
    assert study["true_images"][2] == np.nansum(unseen.truth(rules["odd"]))
    assert study["repeating_map"][2] == study["pooled_map"][2] > 0.9
    with pytest.raises(QueryError, match=r"(?s)'other'.*zebra"):
        evaluation.complexity_study(world.index, world.labels, rules={"other": "zebra"})


def test_the_estimator_works_in_scikit_learn(world):
    index, frame = worlds.shoes(300, seed=7)
    x, concepts, query = (np.asarray(index.embeddings, float), frame.drop(columns="image"), "leather boots OR NOT red")
    y = Labels.from_frame(frame).truth(query).astype(int)
    pipeline = clone(make_pipeline(StandardScaler(), QueryClassifier(query)))
    assert cross_val_score(pipeline, x, concepts, cv=KFold(2)).min() > 0.8
    assert (
        cross_val_score(pipeline, x, y, cv=2, scoring="roc_auc", params={"queryclassifier__labels": concepts}).min()
        > 0.9
    )
    ready = QueryClassifier(query, algebra=world.algebra)
    assert cross_val_score(ready, x, y, cv=2, scoring="average_precision").min() > 0.9
    np.testing.assert_allclose(ready.fit(x).predict_proba(x), world.algebra.compile(query).predict_proba(x))


def test_the_errors_are_about_twice_the_spread_of_repeated_studies():
    rng = np.random.default_rng(0)

    def study():
        signal = rng.normal(size=(300, 20))
        return (signal > 0.5).astype(float), signal * rng.uniform(0, 2, 20) + rng.normal(size=signal.shape)

    spread = np.std([roc_auc_score(*map(np.ravel, study())) for _ in range(100)])
    assert 1.3 < np.mean([errors_of(*study())["auc_error"] for _ in range(5)]) / spread < 3


def test_an_error_is_never_zero():
    """A few mistakes among many right answers have a spread. Where there is no mistake, nothing can be told."""
    truth = (np.random.default_rng(0).random((60, 15)) < 0.5).astype(float)
    logits = 8 * truth - 4
    assert np.isnan(errors_of(truth, logits)["auc_error"])
    logits[[3, 17, 40], [0, 2, 9]] *= -1.5
    assert all(0 < error < 0.1 for error in errors_of(truth, logits).values())
    assert np.isnan(list(errors_of(truth[:, :1], logits[:, :1]).values())).all()


def test_the_plot_has_a_chance_line_and_error_bands():
    values = dict.fromkeys(["pooled_map", "auc", "eer", "ece", "compile_ms", "score_ms"], 0.7)
    table = pd.DataFrame({"form": "cnf", "method": "exact", "c": [1, 2], "chance": [0.4, 0.2], **values})
    precision, auc, *_ = evaluation.plot_complexity(table.assign(pooled_map_error=0.1)).axes
    assert [axes.lines[-1].get_ydata().tolist() for axes in (precision, auc)] == [[0.4, 0.2], [0.5, 0.5]]
    heights = precision.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == pytest.approx((0.6, 0.8))


def test_the_plot_marks_an_unknown_error_and_too_few_labels():
    values = dict.fromkeys(["pooled_map", "auc", "eer", "ece", "compile_ms", "score_ms"], 0.7)
    table = pd.DataFrame({"form": "cnf", "method": "exact", "c": [1, 2], "true_images": [30, 4], **values})
    figure = evaluation.plot_complexity(table.assign(pooled_map_error=[0.1, np.nan]))
    assert figure.axes[0].collections[1].get_offsets().tolist() == [[2, 0.7]]
    assert [mark.get_text() for mark in figure.axes[0].get_xticklabels()] == ["1\n(30)", "2\n(4*)"]
    assert {"error unknown", "* too few labels to trust"} < {text.get_text() for text in figure.legends[0].texts}
