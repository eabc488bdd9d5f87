"""Labelled boxes and detections, against objects that are written out one by one in every possible world."""

import json
import random
from itertools import compress, product
from math import prod

import numpy as np
import pandas as pd
import pytest
from boxed_worlds import NAMES, Box, coco, query, random_box
from scipy.stats import binom

from visualgebra import Detections, Labels, LimitError, QueryError


def detections_of(scenes):
    rows = [
        (f"{at}.jpg", box.name, box.score, box.left / 10, box.top / 10, box.right / 10, box.bottom / 10, box.truncated)
        for at, scene in enumerate(scenes)
        for box in scene
    ]
    frame = pd.DataFrame(rows, columns=["image", "class", "score", "xmin", "ymin", "xmax", "ymax", "truncated"])
    return Detections.from_frame(frame, images=[f"{at}.jpg" for at in range(len(scenes))], classes=NAMES)


def by_enumeration(scene, holds):
    worlds = product(*([True] if box.score == 1 else [False, True] for box in scene))
    return sum(
        prod(box.score if real else 1 - box.score for box, real in zip(scene, world, strict=True))
        for world in worlds
        if holds(list(compress(scene, world)))
    )


RNG = random.Random(0)
SCENES = [
    [random_box(RNG, RNG.uniform(0.05, 0.95) if at < uncertain else 1.0) for at in range(uncertain + certain)]
    for uncertain, certain in [(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (4, 0), (4, 0), (5, 2), (6, 0), (8, 1)]
]


@pytest.fixture(scope="module")
def detections():
    return detections_of(SCENES)


@pytest.mark.parametrize("seed", range(120))
def test_a_probability_is_the_sum_over_all_possible_worlds(detections, seed):
    text, holds = query(random.Random(seed))
    expected = [by_enumeration(scene, holds) for scene in SCENES]
    np.testing.assert_allclose(detections.probability(text).sort_index(), expected, atol=1e-6, rtol=0, err_msg=text)


def test_counts_and_conditions_are_exact_for_any_number_of_objects():
    left, right = Box("dog", 0, 0, 2, 2, False, 0.5), Box("dog", 8, 0, 10, 2, False, 0.01)
    crowded = detections_of([[left] * 300 + [right] * 100])
    assert crowded.probability("count(dog[x < 0.5]) > 150").item() == pytest.approx(binom.sf(150, 300, 0.5))
    few = detections_of([[left] * 12 + [right] * 100])
    expected = binom.cdf(4, 12, 0.5) * 0.99**100
    assert few.probability("count(dog) < 5 AND NOT dog[x > 0.5]").item() == pytest.approx(expected)
    assert few.probability("count(dog) >= 999999999999").item() == 0
    assert few.probability("dog left of dog").item() == pytest.approx((1 - 0.5**12) * (1 - 0.99**100))


def test_a_score_can_be_compared():
    dogs = detections_of([[Box("dog", 0, 0, 2, 2, False, score) for score in (0.9, 0.3)]])
    assert dogs.probability("dogs[score >= 0.9]").item() == pytest.approx(0.9)
    assert dogs.probability("dog[score > 0.9]").item() == 0


def test_a_relation_among_too_many_boxes_is_refused():
    crowded = detections_of([[], [Box("dog", 0, 0, 2, 2, False, 0.5)] * 2001])
    with pytest.raises(LimitError, match=r"1\.jpg has 2,001 boxes .* limit of 2,000"):
        crowded.probability("dog[overlaps dog]")
    assert crowded.probability("dog").to_dict() == {"0.jpg": 0, "1.jpg": pytest.approx(1)}


@pytest.mark.parametrize(
    ("text", "word"),
    [("dog on cat", "on"), ("dog[next to cat]", "next to"), ("red dog", "red"), ("dog[occluded]", "occluded")],
)
def test_what_boxes_cannot_answer_is_refused_by_name(detections, text, word):
    with pytest.raises(QueryError, match=repr(word)):
        detections.probability(text)


def labels_of(content, folder):
    (folder / "labels.json").write_text(json.dumps(content))
    return Labels.read(folder / "labels.json")


def test_labelled_boxes_are_the_one_world_that_is_certain(tmp_path):
    rng = random.Random(1)
    scenes = [[random_box(rng) for _ in range(rng.randrange(7))] for _ in range(30)]
    labels = labels_of(coco(scenes), tmp_path)
    for text, holds in (query(rng, 1) for _ in range(120)):
        assert labels.truth(text).tolist() == list(map(holds, scenes)), text


def test_what_labels_decide_holds_whatever_a_crowd_or_a_missing_flag_hides(tmp_path):
    rng = random.Random(2)
    scenes = [[random_box(rng) for _ in range(rng.randrange(1, 6))] for _ in range(30)]
    content = coco(scenes)
    for image, scene in enumerate(scenes):
        first = next(each for each in content["annotations"] if each["image_id"] == image)
        del first["truncated"]
        if image % 2:  # a crowd round the whole picture, which holds this object and up to two more
            first.update(iscrowd=1, bbox=[0, 0, 100, 100])
            scene += [random_box(rng)._replace(name=scene[0].name) for _ in range(rng.randrange(3))]
    labels, decided = labels_of(content, tmp_path), []
    for text, holds in (query(rng, 0) for _ in range(150)):
        truth = labels.truth(text)
        decided.append(known := ~np.isnan(truth))
        assert truth[known].tolist() == list(compress(map(holds, scenes), known)), text
    assert 0.6 < np.mean(decided) < 0.95


def test_boxes_only_rule_out_what_is_on_what(tmp_path):
    dog, near, far = Box("dog", 0, 0, 2, 2, 0, 1), Box("cat", 0, 2, 2, 4, 0, 1), Box("cat", 7, 7, 9, 9, 0, 1)
    labels = labels_of(coco([[dog, near], [dog, far], [dog]]), tmp_path)
    np.testing.assert_array_equal(labels.truth("dog[on cat AND x < 0.5]"), [np.nan, 0, 0])
    np.testing.assert_array_equal(labels.truth("dog[NOT under cat]"), [np.nan, np.nan, 1])
