"""What answers teach. People answer about what they are shown, and about a phrase or a query as well as a word."""

import numpy as np
import pandas as pd
import pytest
import scene_world
import worlds
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Index, Labels
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import labels_of_answers
from visualgebra.scorers.regions import classifiers as regions_kind


@pytest.fixture(scope="module", autouse=True)
def _tower():
    with pytest.MonkeyPatch.context() as patch:
        scene_world.use_tower(patch)
        yield


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return scene_world.misleading_scenes(120, 1, tmp_path_factory.mktemp("searched"))


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return scene_world.misleading_scenes(120, 2, tmp_path_factory.mktemp("unseen"))


@pytest.fixture(scope="module")
def words(searched):
    return Algebra(composer=None).fit(searched[0])


def said(*rows):
    return labels_of_answers([Answer(0, *row) for row in rows], "answers.csv")


def true_answers(scenes, name, rows):
    index, truth = scenes
    values = truth.truth(name.removeprefix("query:")) == 1
    return [(index.ids[row], name, bool(values[row])) for row in rows]


def taught(algebra, index, answers):
    return algebra.update(index, said(*answers), {name for _, name, _ in answers})


def logits(algebra, index, query):
    return algebra.compile(query).decision_function(index)


def precision(algebra, scenes, query):
    return average_precision_score(scenes[1].truth(query), logits(algebra, scenes[0], query))


def matches(algebra, scenes, query):
    """The rows of the right matches, and of the wrong ones."""
    found, truth = logits(algebra, scenes[0], query) > 0, scenes[1].truth(query) == 1
    return np.flatnonzero(found & truth), np.flatnonzero(found & ~truth)


def tagged(algebra, index, known, *queries):
    """Each query's probability for the first image."""
    table = algebra.tag(index, {f"rule {at}": query for at, query in enumerate(queries)}, known=known)
    return table.iloc[0, 1:].tolist()


def without_regions(scenes):
    return Index.from_embeddings(scenes[0].embeddings, scenes[0].ids, backbone="siglip2"), scenes[1]


@pytest.mark.parametrize("name", ["dog", "query: dog AND NOT bus"])
@pytest.mark.parametrize("count", [1, 5, 15])
def test_crosses_remove_wrong_matches_and_keep_the_right_ones(words, searched, unseen, name, count):
    query = name.removeprefix("query:")
    after = taught(words, searched[0], true_answers(searched, name, matches(words, searched, query)[1][:count]))
    (right, wrong), (right_after, wrong_after) = (matches(each, unseen, query) for each in (words, after))
    assert min(len(right), len(wrong)) >= 15
    assert np.isin(right, right_after).mean() >= 0.95
    assert len(wrong_after) < len(wrong) / (1 if count == 1 else 2)


def test_a_tick_on_a_sure_match_does_not_pass_for_a_fair_sample(words, searched, unseen):
    """Three ticks and three crosses do not say that half of the matches are wrong."""
    index = searched[0]
    surest = np.argsort(-logits(words, index, "bus"))[:6]
    after = taught(words, index, [(index.ids[row], "bus", bool(at % 2)) for at, row in enumerate(surest)])
    before, left = (len(matches(each, unseen, "bus")[0]) for each in (words, after))
    assert left >= 0.95 * before > 15


def test_crosses_keep_the_right_matches_on_whole_images(searched, unseen):
    searched, unseen = without_regions(searched), without_regions(unseen)
    words = Algebra(composer=None).fit(searched[0])
    after = taught(words, searched[0], true_answers(searched, "dog", matches(words, searched, "dog")[1][:5]))
    (right, wrong), (right_after, wrong_after) = (matches(each, unseen, "dog") for each in (words, after))
    assert min(len(right), len(wrong)) >= 15
    assert np.isin(right, right_after).mean() >= 0.95
    assert len(wrong_after) < len(wrong)


def test_answers_about_a_phrase_teach_it_and_leave_other_words_alone(words, searched, unseen):
    shown = np.argsort(-logits(words, searched[0], "red car"))[:30]
    after = taught(words, searched[0], true_answers(searched, "query: red car", shown))
    assert precision(words, unseen, "red car") < 0.7
    assert precision(after, unseen, "red car") > 0.9
    assert after.concepts_ == []
    for other in ("bus", "old dog"):
        np.testing.assert_array_equal(logits(after, unseen[0], other), logits(words, unseen[0], other))
    phrase, red, car = (logits(after, unseen[0], query) for query in ("red car", "red", "car"))
    assert (phrase <= np.minimum(red, car) + 1e-4).all()


@pytest.mark.parametrize(
    ("statement", "others"),
    [
        ("count(bus) >= 2", ["bus", "count(car) >= 2", "car left of bus"]),
        ("car next to bus", ["car", "bus", "count(bus) >= 2", "car left of bus", "dog next to bus"]),
    ],
)
def test_a_count_or_a_relation_learns_from_a_no_and_its_nouns_only_from_a_yes(words, searched, statement, others):
    index, name = searched[0], f"query: {statement}"
    before = logits(words, index, statement)
    rows = np.argsort(-before)[:10]
    denied = taught(words, index, [(index.ids[row], name, False) for row in rows[1::2]])
    assert (logits(denied, index, statement) - before)[rows[1::2]].mean() < -0.05
    for other in others:
        np.testing.assert_allclose(logits(denied, index, other), logits(words, index, other), atol=1e-4)
    affirmed = taught(words, index, [(index.ids[row], name, True) for row in rows[1::2]])
    for query in (statement, "bus"):
        assert (logits(affirmed, index, query) - logits(words, index, query))[rows[1::2]].mean() > 0.05
    assert (logits(affirmed, index, statement) <= logits(affirmed, index, "bus") + 1e-4).all()


def test_a_no_to_a_phrase_teaches_neither_of_its_words(words, searched):
    rows = np.flatnonzero((searched[1].truth("blue car") == 1) & (searched[1].truth("red car") == 0))[:5]
    after = taught(words, searched[0], true_answers(searched, "query: red car", rows))
    for word in ("red", "car"):
        np.testing.assert_array_equal(logits(after, searched[0], word), logits(words, searched[0], word))
    assert (logits(after, searched[0], "red car") < logits(words, searched[0], "red car"))[rows].all()


def test_a_no_to_a_whole_query_blames_the_part_that_is_in_doubt(words, searched):
    index, truth = searched
    labels = Labels.from_frame(pd.DataFrame({"image": index.ids, "bus": truth.truth("bus")}))
    rows = np.flatnonzero(truth.truth("bus AND cat AND NOT dog") == 1)
    name = "query: bus AND dog"
    after = words.update(index, labels.join(said(*true_answers(searched, name, rows))), name)
    np.testing.assert_array_equal(logits(after, index, "bus"), logits(words, index, "bus"))
    assert len(matches(after, searched, "dog")[1]) < len(matches(words, searched, "dog")[1]) / 2


def test_words_that_hold_apart_prove_nothing_of_a_phrase(words, searched):
    index, truth = searched
    row = np.flatnonzero(truth.truth("red AND car AND NOT red car AND NOT blue car") == 1)[0]
    index = index.select([index.ids[row], *np.delete(index.ids, row)])
    both = said((index.ids[0], "red", True), (index.ids[0], "car", True))
    (before,) = tagged(words, index, None, "red car")
    apart, phrase = tagged(words, index, both, "red AND car", "red car")
    assert apart == 1
    assert phrase == pytest.approx(before, abs=1e-3)
    assert index.ids[0] not in words.compile("red car").search(index, k=5, known=both).ids


@pytest.mark.parametrize(
    ("answers", "settled"),
    [
        ({"query: red car": True}, {"red car": 1, "red": 1, "car": 1, "red OR dog": 1, "NOT car": 0, "blue car": None}),
        ({"query: red car": False}, {"red car": 0, "red old car": 0, "red": None, "car": None}),
        ({"query: red car": False, "car": True}, {"(NOT red) car": 1, "red": None}),
        ({"query: dog AND NOT bus": True}, {"dog": 1, "bus": 0, "red bus": 0, "cat": None}),
        ({"query: dog AND bus": False}, {"dog AND bus": 0, "bus AND dog AND cat": 0, "dog": None, "bus": None}),
        ({"query: dog AND bus": False, "dog": True}, {"bus": 0}),
        ({"query: dog OR bus": True}, {"dog OR bus": 1, "NOT dog AND NOT bus": 0, "dog": None}),
        ({"query: dog AND bus": True, "dog": False}, {"dog AND bus": 1, "dog": 0}),
    ],
)
def test_an_answer_settles_just_what_follows_from_it(words, searched, answers, settled):
    index = searched[0].select(searched[0].ids[:3])
    known = said(*((index.ids[0], name, value) for name, value in answers.items()))
    found = tagged(words, index, known, *settled)
    assert [each if each in (0, 1) else None for each in found] == list(settled.values())
    for query, value in settled.items():
        results = words.compile(query).search(index, k=3, known=known)
        chance = dict(zip(results.ids, results.probabilities, strict=True)).get(index.ids[0], 0)
        assert (chance if chance in (0, 1) else None) == value


def test_the_order_of_answers_does_not_matter_and_they_can_be_stored_and_taken_back(words, searched, tmp_path):
    index, queries = searched[0], ["dog", "bus", "red car", "dog AND NOT red car"]
    names = ["query: dog AND NOT bus", "dog", "query: red car", "car"]
    answers = [each for at, name in enumerate(names) for each in true_answers(searched, name, range(at, 40 + at, 2))]
    one_by_one = words
    for count, name in enumerate(names, 1):
        one_by_one = one_by_one.update(index, said(*answers[: 20 * count]), name)
    one_by_one.save(tmp_path)
    wanted = taught(words, index, answers[::-1]).decision_function(index, queries)
    assert np.abs(wanted - words.decision_function(index, queries)).max(0).min() > 0.1
    for same in (one_by_one, Algebra.load(tmp_path), Algebra(composer=None).fit(index, said(*answers))):
        np.testing.assert_allclose(same.decision_function(index, queries), wanted, atol=2e-3)
    undone = one_by_one.update(index, None, names)
    np.testing.assert_allclose(*(each.decision_function(index, queries) for each in (undone, words)), atol=1e-4)


def test_an_answer_does_not_refit_the_label_files(searched, monkeypatch, tmp_path):
    index, truth = searched
    frame = pd.DataFrame({"image": index.ids[:60], "dog": truth.truth("dog")[:60]})
    labels, answers = Labels.from_frame(frame), said(*true_answers(searched, "dog", range(60, 70)))
    Algebra(composer=None).fit(index, labels).save(tmp_path)
    fitted, whole = Algebra.load(tmp_path), Algebra(composer=None).fit(index, labels.join(answers))
    changed = fitted.update(index, Labels.from_frame(frame.assign(dog=1 - frame["dog"])).join(answers), "dog")
    assert precision(changed, searched, "dog") < 0.5
    monkeypatch.setattr(regions_kind, "fit_to_labels", None)
    for given in (labels.join(answers), answers):
        after = logits(fitted.update(index, given, "dog"), index, "dog")
        np.testing.assert_allclose(after, logits(whole, index, "dog"), atol=1e-3)
        assert np.abs(after - logits(fitted, index, "dog")).max() > 0.01


def test_on_whole_images_a_query_teaches_the_values_of_a_column_and_they_stay_exclusive(world):
    index, frame = worlds.shoes(300, seed=4)
    shuffled = frame.assign(material=frame["material"].sample(frac=1, random_state=0).values)
    base = worlds.quick(composer=None).fit(index, Labels.from_frame(shuffled, **worlds.ROLES))
    scenes, held_out = (index, Labels.from_frame(frame, **worlds.ROLES)), (world.test, world.truth)
    boots = np.flatnonzero(scenes[1].truth("boots") == 1)
    after = taught(base, index, true_answers(scenes, "query: suede boots", boots))
    assert precision(after, held_out, "suede boots") > precision(base, held_out, "suede boots") + 0.15
    shares = after.tag(world.test, {f"of {name}": f"{name} boots" for name in set(frame["material"])}).iloc[:, 1:]
    assert (shares.sum(axis=1) <= after.compile("boots").predict_proba(world.test)[:, 1] + 1e-4).all()


def test_teach_asks_about_a_phrase_as_a_whole_and_never_what_is_settled(words, searched, tmp_path):
    index = searched[0]
    first = words.suggest(index, "red car AND NOT dog", k=30)
    assert set(first["concept"]) == {"query: red car", "dog"}
    phrases = first[first["concept"] == "query: red car"]
    phrases[1:].assign(value=0).to_csv(tmp_path / "more.csv", index=False)
    known = Labels.read(tmp_path / "more.csv").join(said((phrases["id"].iloc[0], "car", False)))
    second = words.suggest(index, "red car AND NOT dog", labels=known, k=30)
    assert set(second["id"][second["concept"] == "query: red car"]).isdisjoint(phrases["id"])
