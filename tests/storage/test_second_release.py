"""What the release with the app offered and stored, which every later one must still take.

`samples/v2/interface.json` lists its signatures, flags and routes. `samples/v2/app/data` is what its app wrote:
answers, named queries and an audit.
"""

import inspect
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
INTERFACE = json.loads((SAMPLES / "interface.json").read_text())
APP = SAMPLES / "app"
EXPECTED = json.loads((APP / "expected.json").read_text())


def public(name):
    found = vg
    for part in name.split("."):
        found = getattr(found, part)
    return found


def test_every_name_still_takes_its_arguments_with_their_defaults():
    for name, text in INTERFACE["names"].items():
        found, scope = public(name), {}
        if text is None:
            continue
        exec(f"def then{text}: pass", scope)
        then, now = inspect.signature(scope["then"]).parameters, inspect.signature(found).parameters
        placed = [each for each in then if then[each].kind == inspect.Parameter.POSITIONAL_OR_KEYWORD]
        assert list(now)[: len(placed)] == placed, name
        assert {key: now[key].default for key in then} == {key: each.default for key, each in then.items()}, name
        assert [key for key, each in now.items() if key not in then and each.default is each.empty] == [], name


def test_every_command_still_takes_its_flags(cli, capsys):
    for command, flags in INTERFACE["commands"].items():
        with pytest.raises(SystemExit):
            cli(command, "--help")
        words = "".join(each if each.isalnum() or each == "-" else " " for each in capsys.readouterr().out).split()
        assert set(flags.split()) <= set(words), command


def test_every_route_still_takes_its_fields():
    from visualgebra.web.routes import CALLS

    calls = {call.__name__: list(inspect.signature(call).parameters.values())[1:] for call in CALLS}
    for route, fields in INTERFACE["routes"].items():
        assert {field.removesuffix("?") for field in fields} <= {each.name for each in calls[route]}, route
        assert {each.name for each in calls[route] if each.default is each.empty} <= set(fields), route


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
