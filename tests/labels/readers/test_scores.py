"""A table of classes and scores, with no boxes."""

import pandas as pd
import pytest

from visualgebra import DataError, Labels, parse

SCORED = pd.DataFrame({"image": ["a.jpg", "b.jpg", "c.jpg"], "label": ["dog", "dog", "cat"], "score": [0.9, 0.01, 0.7]})


@pytest.mark.parametrize(
    "frame",
    [SCORED, SCORED.assign(image=["a.jpg", "b.jpg", "b.jpg"]).set_axis(["image", "category", "Confidence"], axis=1)],
)
def test_predictions_are_not_labels(frame, tmp_path):
    frame.to_csv(tmp_path / "scored.csv", index=False)
    for read in (lambda: Labels.read(tmp_path / "scored.csv"), lambda: Labels.from_frame(frame)):
        with pytest.raises(DataError, match="predictions are not labels"):
            read()


def test_a_score_may_still_be_a_fact():
    query = parse("dog AND score > 0.5")
    assert Labels.from_frame(SCORED, facts="score").truth(query).tolist() == [1, 0, 0]
    assert Labels.from_frame(SCORED.rename(columns={"label": "category"})).truth(query).tolist() == [1, 0, 0]
    assert query.filter(SCORED)["image"].tolist() == ["a.jpg"]
