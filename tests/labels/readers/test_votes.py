"""Several annotators: the majority counts, and a tie is unknown."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from exports import save
from hypothesis import given, settings
from hypothesis import strategies as st

from visualgebra import DataError, Labels


def values(labels, query):
    return [None if np.isnan(value) else value for value in labels.truth(query)]


def rows_of(votes, column, annotator="annotator"):
    rows = [(f"{image}.jpg", who, vote) for image, given in enumerate(votes) for who, vote in enumerate(given, 1)]
    return pd.DataFrame(rows, columns=["image", annotator, column])


def label_studio(path, votes, **first):
    def annotation(results, **extra):
        return {"result": [{"from_name": "label", "value": value} for value in results], **extra}

    tasks = [
        {"data": {"image": f"{image}.jpg"}, "annotations": [annotation(given[0], **first), *map(annotation, given[1:])]}
        for image, given in enumerate(votes)
    ]
    return Labels.read(save(path / "project.json", tasks))


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=1, max_size=4), max_size=5))
def test_yes_or_no_in_every_layout(more):
    votes = [[1, 1, 0], [0, 0, 1], [1, 0], *more]
    expected = [None if given.count(1) == given.count(0) else given.count(1) > given.count(0) for given in votes]
    long = rows_of(votes, "dog")
    wide = long.pivot(index="image", columns="annotator", values="dog").add_prefix("dog_rater")
    triples = long.rename(columns={"dog": "value"}).assign(concept="dog")
    for frame in (long, long.rename(columns={"annotator": "WorkerId"}), wide, triples):
        labels = Labels.from_frame(frame)
        assert (labels.concepts, values(labels, "dog")) == (["dog"], expected)


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(["cat", "dog", "fox"]), min_size=1, max_size=5), max_size=5))
def test_the_commonest_choice_wins(tmp_path, more):
    votes = [["dog", "cat", "fox", "dog"], ["dog", "cat"], ["cat", "fox"], *more]
    leaders = [[name for name in set(given) if given.count(name) == max(Counter(given).values())] for given in votes]
    expected = [None if "dog" in names and len(names) > 1 else "dog" in names for names in leaders]
    choices = [[[{"choices": [vote]}] for vote in given] for given in votes]
    assert values(Labels.from_frame(rows_of(votes, "label")), "dog") == expected
    assert values(label_studio(tmp_path, choices), "dog") == expected


def test_tags_are_voted_on_one_by_one_and_the_agreement_is_noted():
    frame = rows_of([["dog;wet", "dog", "wet;dog"], ["dog", "", ""], ["wet", ""], ["dog", "dog"], ["wet"]], "tags")
    labels = Labels.from_frame(frame.assign(price=frame["image"].str[0] + ".50"))
    assert (values(labels, "dog"), values(labels, "wet")) == ([1, 0, 0, 1, 0], [1, 0, None, 0, 1])
    assert values(labels, "price < 2") == [1, 1, 0, 0, 0]
    assert "4 images have several annotators" in labels.notes[0]
    assert "all agree on 1 (25%), and 1 have a tie" in labels.notes[0]
    assert values(Labels.from_frame(frame, absent="unknown"), "dog") == [1, None, None, 1, None]


def test_a_column_of_another_name_can_be_said_to_hold_annotators():
    frame = rows_of([[1, 1, 0], [0, 0, 1]], "dog", annotator="initials").replace({"initials": {1: "A", 2: "B", 3: "C"}})
    assert "--columns 'initials:annotator'" in Labels.from_frame(frame).notes[0]
    assert values(Labels.from_frame(frame, columns={"initials": "annotator"}), "dog") == [1, 0]


def test_a_lone_annotator_is_no_concept_and_may_not_contradict_themselves():
    frame = pd.DataFrame({"image": ["a", "b"], "annotator": ["ann", "bob"], "worker": [1, 0]})
    assert Labels.from_frame(frame).concepts == ["worker"]
    with pytest.raises(DataError, match="a has both '1' and '0'"):
        Labels.from_frame(frame.assign(image="a", annotator="ann"))


def test_boxes_follow_the_majority_unless_one_annotation_is_the_ground_truth(tmp_path):
    def box(label, x):
        return {"x": x, "y": 0, "width": 10, "height": 10, "rectanglelabels": [label]}

    votes = [[[box("cat", 0)], [box("dog", 20)], [box("dog", 21), box("dog", 50)], [box("dog", 22)], []]]
    votes.append([[box("dog", 0), box("cat", 30)], [box("cat", 31)]])
    labels = label_studio(tmp_path, votes)
    assert (values(labels, "dog"), values(labels, "cat")) == ([1, None], [0, 1])
    np.testing.assert_allclose(labels.boxes.corners[:, 0], [0.2, 0.3])
    assert labels.boxes.boxed.tolist() == [True, False]
    assert values(label_studio(tmp_path, votes, ground_truth=True), "dog") == [0, 1]
