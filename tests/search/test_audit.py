import io

import numpy as np
import pandas as pd
import pytest
import worlds
from scipy.special import expit

from visualgebra import Index, Labels, VisualgebraError
from visualgebra.search.audit import sampling as audit

QUERY = "boots AND zipper"


def test_each_image_is_drawn_as_often_as_its_odds_say():
    rng = np.random.default_rng(0)
    logits = np.r_[rng.normal(-6, 4, 58), np.inf, -np.inf]
    odds = audit.odds_of_draw(logits)
    draws = np.array([audit.draw(logits, 10, rng) for _ in range(2000)])
    np.testing.assert_allclose(np.bincount(draws.ravel(), minlength=60) / 2000, 10 * odds / odds.sum(), atol=0.04)
    assert np.corrcoef(logits[draws[:, 0]], logits[draws[:, 1]])[0, 1] == pytest.approx(-0.1, abs=0.1)
    assert odds[np.abs(logits).argmin()] > 4 * odds[logits[:58].argmin()] > 0
    for k in (1, 40, 57, 58, 99):
        assert len(set(audit.draw(logits, k, rng)) - {58, 59}) == min(k, 58)


@pytest.mark.parametrize("slope, offset", [(1, 0), (2.5, 0), (0.4, 0), (1, -3), (1, 3), (0, 0)])
def test_the_intervals_hold_however_the_model_is_calibrated(slope, offset, monkeypatch):
    monkeypatch.setattr(audit, "_PROPOSALS", 500)
    monkeypatch.setattr(audit, "_SAMPLES", 300)
    rng, held, errors = np.random.default_rng(1), [], []
    for _ in range(50):
        true = rng.normal(-5, 3, 2000)
        truth, logits = rng.random(2000) < expit(true), slope * true + offset + rng.normal(0, 0.3, 2000)
        rows = audit.draw(logits, 100, rng)
        matches = audit.Matches(logits, rows, truth[rows] * 1.0, audit.odds_of_draw(logits)[rows])
        for members in (logits > np.quantile(logits, 0.95), logits < np.inf):
            low, middle, high = np.quantile(matches.among(members), [0.025, 0.5, 0.975])
            held.append(low <= truth[members].sum() <= high)
        errors.append((middle - truth.sum()) / (2000 * truth.std() / 10))
    assert np.mean(held) >= 0.88  # of a hundred
    assert np.sqrt(np.mean(np.square(errors))) < (0.8 if slope else 1.3)  # a uniform sample's is 1


@pytest.fixture(scope="module")
def classifier(world):
    return world.algebra.compile(QUERY)


def filled(world, sheet):
    return sheet.assign(match=world.truth.select(sheet["id"]).truth(QUERY).astype(int).astype(str))


@pytest.fixture
def answers(world, classifier):
    return filled(world, classifier.audit(world.test, k=60))


def test_an_audit_of_every_image_gives_the_truth(world, classifier):
    estimate = classifier.estimate(world.test, filled(world, classifier.audit(world.test, k=5000)))
    truth, accepted = world.truth.truth(QUERY) == 1, classifier.predict_proba(world.test)[:, 1] >= 0.3
    assert estimate.count == (truth.sum(),) * 3
    assert estimate.precision(0.3) == pytest.approx((truth[accepted].mean(),) * 3)
    assert estimate.recall(0.3) == pytest.approx((accepted[truth].mean(),) * 3)
    found = classifier.search(world.test, min_probability=estimate.threshold(0.9))
    assert world.truth.select(found.ids).truth(QUERY).mean() == pytest.approx(0.905, abs=0.005)


def test_the_answers_overrule_the_model(world, classifier, answers):
    right, none = (classifier.estimate(world.test, each) for each in (answers, answers.assign(match="0")))
    assert right.count.low <= world.truth.truth(QUERY).sum() <= right.count.high
    assert none.count.high < right.count.low
    with pytest.raises(VisualgebraError, match="0.9 cannot be reached"):
        none.threshold(0.9)


def test_a_sheet_reads_however_it_was_sorted_and_saved(world, classifier, answers, tmp_path):
    saved = answers.sort_values("id").replace({"match": {"1": "Yes", "0": "no"}})
    saved.to_csv(tmp_path / "a.csv", sep=";", encoding="utf-16", index=False)
    saved.to_excel(tmp_path / "a.xlsx", index=False)
    expected = classifier.estimate(world.test, answers).count
    assert [classifier.estimate(world.test, tmp_path / name).count for name in ("a.csv", "a.xlsx")] == [expected] * 2
    stopped = classifier.estimate(world.test, answers.assign(match=answers["match"].where(answers.index < 20, "")))
    assert (stopped.answers, stopped.notes) == (20, [])
    assert stopped.count.high - stopped.count.low > expected.high - expected.low
    assert "1 skipped" in classifier.estimate(world.test, answers.drop(index=3)).notes[0]


UNFAIR = {
    "blank or gone": lambda sheet: sheet.replace({"match": {"0": ""}}),
    "no fair sample": lambda sheet: sheet[sheet["match"] == "1"],
    "not a ticket": lambda sheet: pd.concat([sheet, pd.DataFrame({"id": ["1-00001.jpg"], "match": ["1"]})]),
    "Sort whole rows": lambda sheet: sheet.assign(id=sorted(sheet["id"])),
    "no answers yet": lambda sheet: sheet.assign(match=""),
    "'boots' is no answer": lambda sheet: sheet.assign(match="boots"),
}


@pytest.mark.parametrize("cause", UNFAIR)
def test_an_unfair_sample_is_refused(world, classifier, answers, cause):
    with pytest.raises(VisualgebraError, match=cause):
        classifier.estimate(world.test, UNFAIR[cause](answers))


def test_an_audit_is_of_one_query_and_one_set_of_images(world, classifier, answers):
    with pytest.raises(VisualgebraError, match="`suggest` chose are not one"):
        classifier.estimate(world.test, world.algebra.suggest(world.test, QUERY, k=5).assign(value=1))
    with pytest.raises(VisualgebraError, match="not of 'boots'"):
        world.algebra.compile("boots").estimate(world.test, answers)
    with pytest.raises(VisualgebraError, match="added, removed or renamed"):
        classifier.estimate(world.test.select(world.test.ids[:-1]), answers)


def test_an_audit_outlives_a_new_fit_unless_that_learned_its_images(world, answers):
    def estimate(ids):
        algebra = worlds.quick(composer=None).fit(world.test, world.truth.select(ids))
        return algebra.compile(QUERY).estimate(world.test, answers)

    others = sorted(set(world.test.ids) - set(answers["id"]))[:200]
    count = estimate(others).count
    assert count.low <= world.truth.truth(QUERY).sum() <= count.high
    with pytest.raises(VisualgebraError, match="since been fitted on 60"):
        estimate([*others, *answers["id"]])


def test_the_commands(world, cli, tmp_path):
    world.test.save(tmp_path / "index")
    world.algebra.save(tmp_path / "model")
    common, sheet = (tmp_path / "index", QUERY, "--model", tmp_path / "model"), tmp_path / "audit.csv"
    assert cli("audit", *common, "-k", 60, "--out", sheet).status == 0
    filled(world, pd.read_csv(sheet)).to_csv(sheet, index=False)
    estimate = world.algebra.compile(QUERY).estimate(Index.open(tmp_path / "index"), sheet)
    table = pd.read_csv(io.StringIO(cli("audit", *common, "--audit", sheet, "--threshold", 0.4, "--format", "csv").out))
    expected = [estimate.count, estimate.precision(0.4), estimate.recall(0.4)]
    np.testing.assert_allclose(table[["estimate", "low", "high"]], expected, atol=1e-6)
    found = cli("search", *common, "--audit", sheet, "--precision", 0.8, "--format", "paths")
    assert "by the audit's 60 answers" in found.err
    assert world.truth.select(found.out.split()).truth(QUERY).mean() == pytest.approx(0.8, abs=0.12)
    assert f"{estimate.count:,} images match" in cli("search", *common, "--audit", sheet).err


def test_labels_that_suggest_chose_are_not_measured_on(world, tmp_path):
    world.algebra.suggest(world.test, "zipper", k=40).assign(value=[0, 1] * 20).to_csv(tmp_path / "s.csv", index=False)
    chosen = Labels.read(tmp_path / "s.csv")
    with pytest.warns(UserWarning, match="no fair sample"):
        assert "no fair sample" in world.algebra.evaluate(world.test, chosen, "zipper").basis
    fair = world.truth.select(sorted(set(world.test.ids) - set(chosen.ids))[:100])
    measured = world.algebra.evaluate(world.test, fair.join(chosen), "zipper")
    assert measured.rows()[0] == world.algebra.evaluate(world.test, fair, "zipper").rows()[0]
    assert "40 that `suggest` chose" in measured.basis


def test_what_labels_decide_is_counted_and_never_drawn(world):
    known = world.truth.select(world.test.ids[50:])
    classifier = world.algebra.compile(QUERY, known=known)
    sample = classifier.audit(world.test, k=100)
    assert sorted(sample["id"]) == world.test.ids[:50]
    assert classifier.estimate(world.test, filled(world, sample)).count == (world.truth.truth(QUERY).sum(),) * 3
