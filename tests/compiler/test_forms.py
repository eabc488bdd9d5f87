"""Composing a normal form."""

import numpy as np
import pytest

from visualgebra import VisualgebraError, to_cnf, to_dnf

QUERY = "red AND (zipper OR NOT buckle) OR boots"


def test_each_form_is_composed_and_shown(world):
    exact = world.algebra.compile(QUERY).predict_proba(world.test)[:, 1]
    weights = []
    for form, convert in (("cnf", to_cnf), ("dnf", to_dnf)):
        classifier = world.algebra.compile(QUERY, method="neural", form=form)
        assert classifier.explain().normal_form == f"{convert(QUERY)}  ({form.upper()}, as composed)"
        assert np.corrcoef(classifier.predict_proba(world.test)[:, 1], exact)[0, 1] > 0.8
        weights.append(classifier.coef_)
    assert not np.allclose(*weights)


def test_the_command_line_composes_a_form(world, cli, tmp_path):
    world.test.save(tmp_path / "index")
    world.algebra.save(tmp_path / "model")
    shown = cli("explain", tmp_path / "index", QUERY, "--model", tmp_path / "model", "--form", "dnf").out
    assert f"{to_dnf(QUERY)}  (DNF, as composed)" in shown


@pytest.mark.parametrize(
    ("options", "words"), [({"method": "exact", "form": "cnf"}, "takes no form"), ({"form": "nnf"}, "cnf")]
)
def test_a_form_that_would_be_ignored_is_refused(world, options, words):
    with pytest.raises(VisualgebraError, match=words):
        world.algebra.compile(QUERY, **options)
