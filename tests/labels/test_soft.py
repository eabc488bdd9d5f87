"""Soft labels: shares between 0 and 1."""

import numpy as np
import pandas as pd
import pytest

from visualgebra import Algebra, DataError, Index, Labels, VisualgebraError
from visualgebra.labels.entries import ConceptLabels

NAN = float("nan")


def soft(shares, ids="abcd"):
    return Labels(list(ids), [ConceptLabels.from_targets("dog", None, np.array(shares))])


def assert_targets(labels, expected):
    np.testing.assert_array_equal(labels.entries[0].targets(), np.array(expected, np.float32), strict=True)


def test_shares_survive_selecting_and_joining():
    labels = soft([0.9, 0.5, NAN, 0.25])
    np.testing.assert_array_equal(labels.truth("dog"), [1, NAN, NAN, 0])
    assert_targets(labels.align(["d", "x", "b"])[0], [0.5, 0.25])
    assert_targets(labels.join(soft([0, 1], "ae")), [0, 0.5, NAN, 0.25, 1])
    assert_targets(soft([0, 1], "ae").join(labels), [0.9, 1, 0.5, NAN, 0.25])


def test_shares_count_in_the_checksum():
    assert soft([0.9, 0, 0, 0]).checksum == soft([0.9, 0, 0, 0]).checksum != soft([0.8, 0, 0, 0]).checksum


def read(cells, **options):
    return Labels.from_frame(pd.DataFrame({"image": list("abcde")[: len(cells)], "dog": cells}), **options)


def test_a_soft_column_is_read_when_asked(tmp_path):
    assert_targets(read(["0.9", "0,25", "80%", "", "no"], columns={"dog": "soft"}), [0.9, 0.25, 0.8, NAN, 0])
    long = pd.DataFrame({"id": list("aab"), "annotator": [1, 2, 1], "concept": "dog", "value": [0.5, 1, 0.125]})
    assert_targets(Labels.from_frame(long, columns={"value": "soft"}), [0.75, 0.125])
    (tmp_path / "first.csv").write_text("image,red\na.jpg,1\nb.jpg,0\n")
    (tmp_path / "later.csv").write_text("image,dog\nb.jpg,0.333\n")
    both = Labels.read([tmp_path / "first.csv", tmp_path / "later.csv"], columns={"red": None, "dog": "soft"})
    np.testing.assert_allclose(both.entries[1].targets(), [NAN, 0.333])
    with pytest.raises(DataError, match="row 1: 'dog' is a soft column, but holds '80'"):
        read([0.9, 80], columns={"dog": "soft"})


@pytest.mark.parametrize("cells", [[0.9, 0.25, 0.8], [0, 1, 0.33, 0.67, 0.33], [0, 1, 0, 1, 0.5]])
@pytest.mark.parametrize("columns", [None, "dog"])
def test_shares_are_never_concepts_and_the_message_says_how_to_learn_them(cells, columns):
    with pytest.raises(VisualgebraError, match="--columns 'dog:soft'"):
        read(cells, columns=columns).truth("dog")


@pytest.mark.parametrize("how", ["fit", "regions", "update"])
def test_a_model_aims_at_the_shares(how):
    """Hard labels would give probabilities near 0 and 1, which are 0.3 from these shares on average."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(400, 8))
    shares = (1 / (1 + np.exp(-vectors[:, 0]))).round(1)
    ids = [f"{number}.jpg" for number in range(400)]
    frame = pd.DataFrame({"image": ids, "dog": shares, "red": vectors[:, 1] > 0})[:300]
    regions = vectors[:, None] + rng.normal(0, 0.1, (400, 49, 8)) if how == "regions" else None
    index = Index.from_embeddings(vectors, ids, regions=regions)
    labels = Labels.from_frame(frame, columns={"dog": "soft", "red": None})
    algebra = Algebra(composer=None).fit(index, Labels.from_frame(frame, columns="red") if how == "update" else labels)
    if how == "update":
        algebra = algebra.update(index, labels, ["dog"])
    assert np.abs(algebra.compile("dog").predict_proba(index)[:, 1] - shares)[300:].mean() < 0.05


def test_the_command_says_how_to_learn_shares_though_nothing_is_fitted(tmp_path, cli):
    (tmp_path / "shares.csv").write_text("image,dog\na.jpg,0.9\nb.jpg,0.25\n")
    assert "--columns 'dog:soft'" in cli("normalize", "dog > 0.5", "--labels", tmp_path / "shares.csv").err
