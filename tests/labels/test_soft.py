"""Soft labels: shares between 0 and 1."""

import numpy as np

from visualgebra import Labels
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
