"""The probabilities under assumptions, against sums over truth tables."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import scene_world
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from visualgebra import Algebra, Detections, Index, Labels, Rules, parse

NAMES = "pqrs"
LOGITS = np.random.default_rng(0).normal(0, 2, (20, 4)).astype(np.float16).astype(np.float32)  # as an index keeps them
CHANCES = dict(zip(NAMES, 1 / (1 + np.exp(-LOGITS.T.astype(float))), strict=True))
IDS = [f"{n}.jpg" for n in range(len(LOGITS))]


def formulas(names, most):
    operators = st.sampled_from(["AND", "OR", "XOR", "->", "AND NOT"])
    return st.recursive(
        st.sampled_from(names), lambda each: st.builds("({} {} {})".format, each, operators, each), max_leaves=most
    )


@pytest.fixture(scope="module")
def index():
    return Index.from_embeddings(LOGITS, ids=IDS)


@pytest.fixture(scope="module")
def algebra(index):
    return Algebra.from_classifiers({name: (np.eye(4)[at], 0.0) for at, name in enumerate(NAMES)}, index, composer=None)


def expected(query, assumed, kind=None, broad=None, chances=CHANCES):
    """Sum over the rows of the model's own words. The word `u`, which it cannot score, may be whatever suits."""
    true = total = np.zeros(len(LOGITS))
    for values in product([False, True], repeat=len(NAMES)):
        row = dict(zip(NAMES, values, strict=True))
        weight = np.prod([chances[name] if row[name] else 1 - chances[name] for name in NAMES], 0)
        row |= {broad: row[broad] or row[kind]} if kind else {}
        if any(all(parse(each).evaluate(row | {"u": u}) for each in assumed) for u in (False, True)):
            true, total = true + weight * parse(query).evaluate(row), total + weight
    return true / total if total.all() else None


@settings(max_examples=60)
@given(formulas(NAMES, 4), st.lists(formulas(NAMES + "u", 3), max_size=3), st.permutations(NAMES), st.booleans())
def test_against_truth_tables(algebra, index, query, assumed, order, has_kind):
    kinds = order[:2] if has_kind else []
    assume((wanted := expected(query, assumed, *kinds)) is not None)
    rules = Rules({"it": query, "other": "NOT it"}, assume=[*assumed, *([" IS A ".join(kinds)] if kinds else [])])
    table = algebra.tag(index, rules)
    for found in (algebra.compile("it", given=rules).predict_proba(index)[:, 1], table["it"], 1 - table["other"]):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


RULES = Rules({"it": "q OR r"}, assume=["p -> NOT q"])


def searched(classifier, index, **options):
    results = classifier.search(index, min_probability=0, **options)
    found = dict(zip(results.ids, results.probabilities, strict=True))
    return np.array([found.get(name, 0) for name in IDS])


def test_a_search_and_a_module_give_the_same(algebra, index):
    classifier, wanted = algebra.compile("it", given=RULES), expected("q OR r", ["p -> NOT q"])
    np.testing.assert_allclose(searched(classifier, index), wanted, atol=1e-5)
    np.testing.assert_allclose(classifier.search(index, k=3).probabilities, np.sort(wanted)[:-4:-1], atol=1e-5)
    np.testing.assert_allclose(classifier.to_module()(torch.from_numpy(LOGITS)).sigmoid(), wanted, atol=1e-5)
    assert not algebra.compile("p AND q", given=RULES).predict_proba(index)[:, 1].any()


def test_labels_count_through_an_assumption_and_win_over_it(algebra, index):
    labels = Labels.from_frame(pd.DataFrame({"id": IDS[:3], "p": [1, 0, 1], "q": [None, None, 1]}))
    r, q = CHANCES["r"], CHANCES["q"]
    wanted = [r[0], 1 - (1 - q[1]) * (1 - r[1]), 1, *expected("q OR r", ["p -> NOT q"])[3:]]
    np.testing.assert_allclose(algebra.tag(index, RULES, known=labels)["it"], wanted, atol=1e-5)
    np.testing.assert_allclose(searched(algebra.compile("it", given=[RULES, labels]), index), wanted, atol=1e-5)


def test_a_label_of_a_broad_word_rules_out_its_kinds(algebra, index):
    labels = Labels.from_frame(pd.DataFrame({"id": IDS[:3], "q": [0, 1, None], "p": [None, None, 1]}))
    rules = Rules({"broad": "q", "kind": "p"}, assume="p IS A q")
    table = algebra.tag(index, rules, known=labels)[:3]
    assert (
        table["broad"].tolist()
        == searched(algebra.compile("q", given=rules), index, known=labels)[:3].tolist()
        == [0, 1, 1]
    )
    np.testing.assert_allclose(
        table["kind"], searched(algebra.compile("p", given=rules), index, known=labels)[:3], atol=1e-5
    )
    assert table["kind"][0] == 0


def test_an_assumption_about_a_fact(algebra, index):
    labels = Labels.from_frame(pd.DataFrame({"id": IDS[:3], "price": [5.5, 500.5, None]}), facts=["price"])
    rules = Rules({"it": "q"}, assume="price < 100 -> NOT q")
    wanted = [0, *CHANCES["q"][1:]]
    np.testing.assert_allclose(algebra.tag(index, rules, known=labels)["it"], wanted, atol=1e-5)
    np.testing.assert_allclose(searched(algebra.compile("q", given=rules, known=labels), index), wanted, atol=1e-5)
    np.testing.assert_allclose(algebra.tag(index, rules)["it"], CHANCES["q"], atol=1e-5)


def test_a_fact_that_is_not_at_hand_is_unknown(algebra):
    classifier = algebra.compile(
        "q", given=Rules(assume=["taken < 2000 -> NOT q", "p -> width > 5", "width > 5 -> NOT q"])
    )
    wanted = expected("q", ["p -> NOT q"])
    np.testing.assert_allclose(classifier.predict_proba(LOGITS)[:, 1], wanted, atol=1e-5)
    np.testing.assert_allclose(classifier.to_module()(torch.from_numpy(LOGITS)).sigmoid(), wanted, atol=1e-5)


def test_another_method_says_what_it_leaves_out(algebra):
    with pytest.warns(UserWarning, match="only the assumptions with IS A"):
        algebra.compile("it", given=RULES, method="independent")


def test_the_shipped_broad_words(monkeypatch, tmp_path):
    scene_world.use_tower(monkeypatch)
    index, _ = scene_world.scenes(20, 0, tmp_path)
    algebra = Algebra().fit(index)

    def chances(query):
        return algebra.compile(query).predict_proba(index)[:, 1]

    for never in ("dog AND NOT animal", "red dog AND NOT red animal", "car AND NOT vehicle"):
        assert not chances(never).any()
    for query, same in [("animal OR dog", "animal"), ("dog AND animal", "dog"), ("animal OR red cat", "animals")]:
        np.testing.assert_allclose(chances(query), chances(same), atol=1e-6)

    labels = Labels.from_frame(pd.DataFrame({"id": index.ids[:10], "dog": 1}))
    for query in ("animal", "animal OR dog"):
        assert dict(algebra.compile(query).search(index, k=10, known=labels)) == dict.fromkeys(labels.ids, 1)

    boxes = [(name, kind, 0.5, 0, 0, 0.5, 0.5) for name in index.ids for kind in ("dog", "cat")]
    found = Detections.from_frame(pd.DataFrame(boxes, columns=["id", "class", "score", "xmin", "ymin", "xmax", "ymax"]))
    for query, alone, by_boxes in [
        ("animal", "animal", 0.75),
        ("animal OR dog", "animal", 0.75),
        ("animal[area > 0.2]", "animal[area > 0.2]", 0.75),
        ("count(animal) >= 2", "count(animal) >= 2", 0.25),
    ]:
        got = algebra.compile(query, detections=found).predict_proba(index)[:, 1]
        np.testing.assert_allclose(got, 1 - (1 - chances(alone)) * (1 - by_boxes), atol=1e-4)


def test_labels_that_break_an_assumption_come_first(algebra, index):
    frame = pd.DataFrame({"id": IDS, "p": 0, "q": 0, "r": (CHANCES["r"] > 0.5).astype(int), "s": 1})
    frame.loc[2, ["p", "q"]], frame.loc[5, "p"], frame.loc[5, "s"] = 1, 1, 0
    rules = Rules(assume=["p NAND q", "p IS A u", "u IS A s", "r -> unheard"])
    found = algebra.find_label_errors(index, Labels.from_frame(frame), k=2, given=rules)
    assert set(zip(found["id"], found["concept"], strict=True)) == {("2.jpg", "q"), ("5.jpg", "s")}
