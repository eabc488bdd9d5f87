import numpy as np
import pandas as pd
import pytest

from visualgebra import Labels

KINDS = ["sandals", "boots", "heels"]
NAN = np.nan
CORRECTIONS = {  # to a sandal: the later file, and then the truth of each kind
    "id,concept,value\n0.jpg,kind=boots,1": [0, 1, 0],
    "id,concept,value\n0.jpg,boots,1": [0, 1, 0],
    "image,boots\n0.jpg,yes\n1.jpg,yes": [0, 1, 0],
    "image,kind\n0.jpg,boots": [0, 1, 0],
    "id,concept,value\n0.jpg,kind=clogs,1": [0, 0, 0],
    "id,concept,value\n0.jpg,sandals,0": [0, NAN, NAN],
    "id,concept,value\n0.jpg,sandals,0\n0.jpg,heels,0": [0, NAN, 0],
    "id,concept,value\n0.jpg,boots,0": [1, 0, 0],
}


def read(tmp_path, later, count=90, column="kind", **options):
    pd.DataFrame({"image": [f"{n}.jpg" for n in range(count)], column: np.resize(KINDS, count)}).to_csv(
        tmp_path / "first.csv", index=False
    )
    (tmp_path / "later.csv").write_text(later)
    return Labels.read([tmp_path / "first.csv", tmp_path / "later.csv"], **options)


def kinds_of(labels, image):
    return [labels.select([image]).truth(kind)[0] for kind in KINDS]


@pytest.mark.parametrize("count", [9, 90])
@pytest.mark.parametrize("later", CORRECTIONS)
def test_a_correction_replaces_the_value(tmp_path, later, count):
    labels = read(tmp_path, later, count)
    joined = Labels.read(tmp_path / "first.csv").join(Labels.read(tmp_path / "later.csv"))
    for each in (labels, joined):
        np.testing.assert_array_equal(kinds_of(each, "0.jpg"), CORRECTIONS[later])
        assert kinds_of(each, "2.jpg") == [0, 0, 1]
        assert {term.single_valued for term in each.vocabulary.terms} == {count == 90}


def test_a_new_value_and_a_new_image_exclude_the_rest(tmp_path):
    labels = read(tmp_path, "id,concept,value\n0.jpg,kind=clogs,1\nnew.jpg,heels,1")
    assert labels.truth("clogs").tolist() == [1] + [0] * 90
    assert kinds_of(labels, "new.jpg") == [0, 0, 1]


def test_values_that_may_hold_together_are_added(tmp_path):
    later = "id,concept,value\n0.jpg,boots,1"
    assert kinds_of(read(tmp_path, later, single_valued={"kind": False}), "0.jpg") == [1, 1, 0]
    assert kinds_of(read(tmp_path, later, 9, "tags"), "0.jpg") == [1, 1, 0]
    both = read(tmp_path, later + "\n0.jpg,heels,1")
    assert kinds_of(both, "0.jpg") == [0, 1, 1]
    assert any("'0.jpg' several values of 'kind'" in note for note in both.notes)
