"""The shared cases of labelled boxes and of detections, from the file to each query's value."""

import json

import numpy as np
import pytest

from visualgebra import DataError, Detections, Labels


def cases(shared, kind):
    listed = json.loads((shared / "cases" / f"{kind}.json").read_text(encoding="utf-8"))
    return [(shared / "cases" / kind / name, case) for name, case in listed.items()]


def test_shared_boxes(shared):
    for path, case in cases(shared, "boxes"):
        labels = Labels.read(path)
        for query, truth in case["truth"].items():
            found = labels.select(sorted(labels.ids)).truth(query)
            np.testing.assert_equal(found, np.array(truth, float), f"{path.name}: {query}")


def test_shared_detections(shared):
    for path, case in cases(shared, "detections"):
        detections = Detections.read(path)
        for query, expected in case["probability"].items():
            found = detections.probability(query).sort_index()
            np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=f"{path.name}: {query}")
        with pytest.raises(DataError, match="--detections"):
            Labels.read(path)
