"""Given labels replace predictions, leaf by leaf."""

import numpy as np
import pandas as pd
import pytest
import worlds

from visualgebra import Labels, VisualgebraError

METHODS = ["exact", "independent", "neural"]


def given(world, **columns):
    """Labels for the first few test images."""
    count = len(next(iter(columns.values())))
    return Labels.from_frame(pd.DataFrame({"image": world.test.ids[:count], **columns}))


def tagged(world, known, method="exact", **queries):
    return world.algebra.tag(world.test, queries, known=known, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_a_label_replaces_its_own_leaf_and_no_other(world, method):
    known = given(world, zipper=[1, 0, None], buckle=[None, None, None], red=[1, 1, 1])
    table = tagged(world, known, method, both="zipper AND buckle", either="zipper OR buckle")
    own = tagged(world, None, method, both="zipper AND buckle", b="buckle")
    assert table["both"][:2].tolist() == pytest.approx([own["b"][0], 0], abs=1e-5)
    assert table["either"][:2].tolist() == pytest.approx([1, own["b"][1]], abs=1e-5)
    assert table["both"][2:].tolist() == pytest.approx(own["both"][2:].tolist(), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_known_matches_come_first_in_the_models_order_and_known_misses_never(world, method):
    classifier = world.algebra.compile("zipper AND NOT red", method=method)
    known = given(world, zipper=[1] * 30 + [0] * 30, red=[0] * 60)
    own = classifier.decision_function(world.test)
    found = classifier.search(world.test, k=len(world.test), known=known)
    assert found.ids[:30] == [world.test.ids[row] for row in np.argsort(-own[:30])]
    assert found.probabilities[:30].tolist() == [1] * 30
    assert found.ids[30:] == classifier.search(world.test, k=len(world.test), exclude=known.ids).ids
    assert classifier.search(world.test, k=35, known=known).ids == found.ids[:35]
    assert found.known[0] == {"zipper": True, "red": False}
    assert found.known[-1] == {}
    assert (classifier.decision_function(world.test) == own).all()


def test_one_value_of_a_single_valued_column_rules_out_the_others(world):
    answers = pd.DataFrame({"id": world.test.ids[:2], "concept": "kind=boots", "value": [1, 0]})
    queries = {"sandals": "sandals", "neither": "NOT (boots OR heels)", "phrase": "leather sandals"}
    table, own = tagged(world, Labels.from_frame(answers), **queries), tagged(world, None, **queries)
    assert table.iloc[0, 1:].tolist() == [0, 0, 0]
    assert table["sandals"][1] == pytest.approx(own["sandals"][1], abs=1e-5), "not boots says nothing of sandals"


def test_a_phrase_is_known_word_by_word(world):
    known = given(world, kind=["boots", None, None, "heels"], material=["suede", "suede", "leather", None])
    table, own = tagged(world, known, phrase="suede boots"), tagged(world, None, b="boots")
    assert table["phrase"][:4].tolist() == pytest.approx([1, own["b"][1], 0, 0], abs=1e-5)


def test_a_value_of_another_column_is_not_taken_for_the_concept(world):
    known = given(world, sole=["leather", "rubber", "leather"])
    assert tagged(world, known, q="material=leather").equals(tagged(world, None, q="material=leather"))


def test_galleries_and_explanations_mark_what_was_known(world):
    known, classifier = given(world, zipper=[1, 0]), world.algebra.compile("zipper OR buckle")
    image = world.test.ids[0]
    assert "known" in classifier.search(world.test, only=[image], known=known)._repr_html_()
    assert ">known" not in classifier.search(world.test, only=[image])._repr_html_()
    lines = classifier.explain(world.test, image, known=known).splitlines()[-3:]
    assert [("known" in line, "1.000" in line) for line in lines] == [(True, True), (True, True), (False, False)]


def test_labels_of_other_images_are_refused(world):
    with pytest.raises(VisualgebraError, match="no label matches an image"):
        world.algebra.compile("red").search(world.test, known=worlds.training_labels(worlds.shoes(20, seed=7)[1]))
