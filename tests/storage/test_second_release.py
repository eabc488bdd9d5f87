"""The pickled queries, answers, named queries and audit in `samples/v2` still open."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import visualgebra as vg
from visualgebra import Algebra, Index, Labels

SAMPLES = Path(__file__).with_name("samples") / "v2"
APP = SAMPLES / "app"
EXPECTED = json.loads((APP / "expected.json").read_text())


def test_pickled_queries_open():
    pickled = pickle.loads((SAMPLES / "queries.pickle").read_bytes())
    assert [str(query) for _, query in pickled] == [text for text, _ in pickled]
    assert pickled[0][1] == vg.Phrase("red", "old", "car", negated=[1])
    assert pickled[3][1] == vg.Like("a/B.jpg") & (vg.Field("width") > 5)


def test_the_answers_open_as_labels():
    labels = Labels.read(APP / "data" / "answers.csv")
    found = {}
    for concept in labels.concepts:
        for image, value in zip(labels.ids, labels.truth(vg.Concept(concept)), strict=True):
            if not np.isnan(value):
                found.setdefault(image, {})[concept] = bool(value)
    assert found == EXPECTED["answers"]


def test_the_named_queries_open_as_rules():
    index, algebra = Index.open(APP / "index"), Algebra.load(APP / "model")
    tags = algebra.tag(index, APP / "data" / "queries.txt").set_index("id")
    assert list(tags.columns) == list(EXPECTED["queries"])
    assert tags["fastened"].nlargest(5).to_dict() == pytest.approx(EXPECTED["best"], abs=1e-5)
    expected = algebra.compile("(zipper OR buckle) AND red").predict_proba(index)[:, 1]
    np.testing.assert_allclose(tags["rot geschnürt"], expected, atol=1e-5)


def test_the_audit_gives_the_same_estimate(tmp_path):
    (sheet,) = (APP / "data" / "audits").iterdir()
    copy = shutil.copy(sheet, tmp_path)
    classifier, index = Algebra.load(APP / "model").compile("zipper OR buckle"), Index.open(APP / "index")
    for answers in (copy, pd.read_csv(copy)):
        estimate = classifier.estimate(index, answers)
        assert estimate.count._asdict() == EXPECTED["audit"]["count"]
        assert estimate.precision(0.5)._asdict() == pytest.approx(EXPECTED["audit"]["precision"])
