"""A detector's boxes beside a model, labels, facts and rules."""

import io
import json
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from boxed_worlds import Box, coco
from PIL import Image

from visualgebra import Algebra, Detections, Index, Labels, QueryError, Rules, VisualgebraError

COLUMNS = ["image", "class", "score", "xmin", "ymin", "xmax", "ymax"]


@pytest.fixture(scope="module")
def seen(world):
    """Each of the first 30 images has two possible dogs, and a possible pair of boots. The last 10 have no box."""
    index, scores = world.test.select(world.test.ids[:40]), np.zeros((3, 40))
    scores[:, :30] = np.random.default_rng(0).integers(1, 16, (3, 30)) / 16
    places = [("dog", 0.0, 0.2), ("dog", 0.6, 0.9), ("boots", 0.3, 0.5)]
    rows = [
        (index.ids[at], name, own[at], left, 0.0, right, 0.5)
        for (name, left, right), own in zip(places, scores, strict=True)
        for at in range(30)
    ]
    left, right, boots = scores
    detections = Detections.from_frame(pd.DataFrame(rows[::-1], columns=COLUMNS))
    dog = left + right - left * right
    return SimpleNamespace(index=index, detections=detections, left=left, right=right, dog=dog, boots=boots)


def test_classes_come_from_the_boxes_and_other_words_from_the_model(world, seen):
    def chances(query, **given):
        return world.algebra.compile(query, **given).predict_proba(seen.index)[:, 1]

    red, given_boots = chances("red"), chances("leather boots") / chances("boots")
    expected = {
        "dogs AND NOT red": seen.dog * (1 - red),
        "count(dog) = 2 OR (dog[x > 0.5] AND red)": seen.right * (seen.left + (1 - seen.left) * red),
        "boots": seen.boots,
        "leather boots": seen.boots * given_boots,
        "boots AND NOT leather boots": seen.boots * (1 - given_boots),
        "leather boots AND NOT boots": 0 * red,
    }
    for query, wanted in expected.items():
        np.testing.assert_allclose(chances(query, detections=seen.detections), wanted, atol=1e-5, err_msg=query)
    rules = {f"rule{at}": query for at, query in enumerate(expected)}
    table = world.algebra.tag(seen.index, rules, detections=seen.detections)
    np.testing.assert_allclose(table[list(rules)].T, list(expected.values()), atol=1e-5)


def test_a_search_and_an_explanation_take_them(world, seen):
    classifier = world.algebra.compile("boots")
    results = classifier.search(seen.index, k=100, detections=seen.detections)
    assert dict(results) == pytest.approx(dict(zip(seen.index.ids[:30], seen.boots, strict=False)))
    assert results.to_frame(details=True)["boots"].tolist() == pytest.approx(sorted(seen.boots)[:9:-1])
    explained = classifier.explain(seen.index, seen.index.ids[3], detections=seen.detections)
    assert explained.lines[0].probability == pytest.approx(seen.boots[3])


def test_the_objects_of_a_class_are_the_detectors_boxes(seen):
    classifier = Algebra().compile("count(dog[x > 0.5]) = 1 AND dog left of boots", detections=seen.detections)
    objects = classifier.objects(seen.index, min_probability=0)
    assert objects["thing"].value_counts().to_dict() == {"dog": 60, "dog[x > 0.5]": 30, "boots": 30}
    right = objects[objects["thing"] == "dog[x > 0.5]"]
    assert right["probability"].tolist() == seen.right[:30].tolist() and right["id"].tolist() == seen.index.ids[:30]
    boxes = classifier.search(seen.index, k=1).boxes[0]
    assert list(boxes.values()) == [(0.6, 0, 0.9, 0.5), (0, 0, 0.2, 0.5), (0.3, 0, 0.5, 0.5)]


def test_they_need_no_fit_and_have_no_limit_on_counts(seen):
    classifier = pickle.loads(pickle.dumps(Algebra().compile("count(dog) < 500 AND dog", detections=seen.detections)))
    np.testing.assert_allclose(classifier.predict_proba(seen.index)[:, 1], seen.dog, atol=1e-12)
    assert len(classifier.search(seen.index, k=100)) == 30 and classifier.notes == []
    assert "count(dog) < 500" in classifier.explain(seen.index, seen.index.ids[0])
    with pytest.raises(VisualgebraError, match="no boxes"):
        classifier.to_module()


def test_labels_win_and_tell_of_the_other_atoms(world, seen):
    ids = [seen.index.ids[at] for at in (0, 1, 35)]
    known = Labels.from_frame(pd.DataFrame({"image": ids, "dog": [1, 0, 1], "price": [5, None, 20]}))
    rules = {"some": "dog", "two": "count(dog) = 2", "cheap": "dog OR price < 10"}
    table = world.algebra.tag(seen.index, rules, known=known, detections=seen.detections).set_index("id")
    expected = [[1, seen.left[0] * seen.right[0] / seen.dog[0], 1], [0, 0, np.nan], [1, 0, 1]]
    np.testing.assert_allclose(table.loc[ids], expected)
    assert table.iloc[2].tolist() == pytest.approx([seen.dog[2], seen.left[2] * seen.right[2], seen.dog[2]])


def test_assumptions_hold_among_the_classes(seen):
    def chances(query, assume):
        classifier = Algebra().compile(query, detections=seen.detections, given=Rules({}, assume=[assume]))
        return classifier.predict_proba(seen.index)[:30, 1]

    dog, boots = seen.dog[:30], seen.boots[:30]
    np.testing.assert_allclose(chances("dog", "NOT (dog AND boots)"), dog * (1 - boots) / (1 - dog * boots))
    np.testing.assert_allclose(chances("count(dog) = 3", "boots IS A dog"), (seen.left * seen.right)[:30] * boots)


def test_assumptions_join_a_class_to_the_models_words(world, seen):
    def chances(query, *assume):
        classifier = world.algebra.compile(query, detections=seen.detections, given=Rules({}, assume=assume))
        return classifier.predict_proba(seen.index)[:, 1]

    dog, red = seen.dog, chances("red")
    allowed = 1 - dog * (1 - red)
    expected = {
        ("dog", "dog -> red"): dog * red / allowed,
        ("red", "dog -> red"): red / allowed,
        ("dog AND NOT red", "dog -> red"): 0 * red,
        ("dog", "dog -> unheard", "unheard -> red"): dog * red / allowed,
        ("dog", "rating > 3 -> NOT dog"): dog,  # no image has a rating
        ("dog", "sandals IS A dog"): 1 - (1 - dog) * (1 - chances("sandals")),
        ("sandals AND NOT dog", "sandals IS A dog"): 0 * red,
    }
    for given, wanted in expected.items():
        np.testing.assert_allclose(chances(*given), wanted, atol=1e-4, err_msg=str(given))
    unpriced = Labels.from_frame(pd.DataFrame({"image": seen.index.ids[-2:], "price": [15.5, 20.5]}))
    given = {"detections": seen.detections, "known": unpriced, "given": Rules({}, assume=["dog -> red"])}
    found = world.algebra.compile("dog OR price < 10", **given).predict_proba(seen.index)[:, 1]
    np.testing.assert_allclose(found, dog * red / allowed, atol=1e-4)


def test_labelled_boxes_settle_a_count_that_the_model_cannot(tmp_path):
    dog, cat = Box("dog", 0, 0, 2, 2, 0, 1), Box("cat", 0, 0, 2, 2, 0, 1)
    scenes = [[dog] * 120 if at % 2 else [cat, dog] if at % 4 else [cat] for at in range(24)]
    (tmp_path / "boxes.json").write_text(json.dumps(coco(scenes)))
    labels = Labels.read(tmp_path / "boxes.json")
    index = Index.from_embeddings(np.random.default_rng(0).normal(size=(25, 4)), [*labels.ids, "new.jpg"])
    classifier = Algebra(composer=None).fit(index, labels).compile("count(dog) >= 110", known=labels)
    assert dict(classifier.search(index, only=labels.ids)) == dict.fromkeys(labels.ids[1::2], 1)
    with pytest.raises(QueryError, match=r"not those of new\.jpg"):
        classifier.search(index)
    objects = classifier.objects(index.select(labels.ids))
    assert objects["id"].value_counts().to_dict() == {
        name: scene.count(dog) for name, scene in zip(labels.ids, scenes, strict=True) if dog in scene
    }
    assert (objects["probability"] == 1).all()


def test_the_commands_embed_nothing_for_them(tmp_path, cli):
    (photos := tmp_path / "photos").mkdir()
    for at in range(3):
        Image.new("RGB", (100, 100), (99 * at, 0, 0)).save(photos / f"{at:03}.jpg")
    (found := tmp_path / "found.json").write_text(json.dumps(coco([[Box("dog", 0, 0, 1, 1, 0, 0.5)] * 8, []], True)))
    given = ["--detections", found, "--backbone", tmp_path / "no such backbone"]
    result = cli("search", photos, "count(distant dog) >= 8 OR NOT dogs", *given, "--format", "csv")
    assert pd.read_csv(io.StringIO(result.out))["probability"].tolist() == pytest.approx([1, 1, 2 / 256], abs=1e-4)
    (tmp_path / "rules.txt").write_text("tiny: dog[area < 0.02]\nempty: NOT tiny AND width = 100\n")
    table = pd.read_csv(io.StringIO(cli("tag", photos, tmp_path / "rules.txt", *given).out))
    assert table["empty"].tolist() == pytest.approx([1 / 256, 1, 1], abs=1e-4)
    assert "0.996" in cli("explain", photos, "dog[x < 0.5]", "000.jpg", *given).out
    (tmp_path / "kinds.txt").write_text("any: dog\nassume: puppy IS A dog\n")
    assert "no such backbone" in cli("tag", photos, tmp_path / "kinds.txt", *given).err


def boxes_of(images, score):
    rows = [(image, "dog", score, at / 10, 0, (at + 1) / 10, 0.5) for at, image in enumerate(images)]
    return pd.DataFrame(rows, columns=COLUMNS)


def index_of(ids):
    return Index.from_embeddings(np.ones((len(ids), 4), np.float32), ids)


def test_an_audit_finds_what_the_detector_missed():
    index = index_of([f"{number}.jpg" for number in range(300)])
    detections = Detections.from_frame(pd.concat(boxes_of([image], 0.8) for image in index.ids[:50]))
    classifier = Algebra().compile("dog", detections=detections)
    sample = classifier.audit(index, k=150)
    estimate = classifier.estimate(index, sample.assign(match=sample["id"].isin(index.ids[:100]).astype(int)))
    assert 50 < estimate.count.low <= 100 <= estimate.count.high < 150
    assert estimate.recall().low <= 0.5 <= estimate.recall().high < 0.8


def test_a_moved_photo_is_refused_but_folders_may_share_names():
    def chances(found, ids):
        classifier = Algebra().compile("NOT dog", detections=Detections.from_frame(boxes_of(found, 0.75)))
        return classifier.predict_proba(index_of(ids))[:, 1].round(2).tolist()

    with pytest.raises(VisualgebraError, match="boxes for 'trip/b.jpg', which is not here, and none for 'new/b.jpg'"):
        chances(["a.jpg", "trip/b.jpg"], ["a.jpg", "new/b.jpg"])
    with pytest.raises(VisualgebraError, match="and none for 'c/1.jpg'"):
        chances(["a/1.jpg", "b/1.jpg"], ["a/1.jpg", "c/1.jpg"])
    with pytest.warns(UserWarning, match="match none"):
        assert chances(["val/1.jpg", "train/1.jpg", "train/2.jpg"], ["val/1.jpg", "val/2.jpg"]) == [0.25, 1]


@pytest.mark.parametrize(("is_labelled", "expected"), [(False, [1 / 7, 3 / 7, 3 / 7, 0]), (True, [0, 0, 1, 0])])
def test_a_denied_count_is_shared_among_the_others(tmp_path, is_labelled, expected):
    index, frame = index_of(["a.jpg"]), boxes_of(["a.jpg"] * 3, 0.5)
    frame.drop(columns="score").to_csv(tmp_path / "boxes.csv", index=False)
    (tmp_path / "answers.csv").write_text("id,concept,value,asked\na.jpg,query: count(dog) >= 3,0,picture\n")
    labels = Labels.read([tmp_path / "boxes.csv"] * is_labelled + [tmp_path / "answers.csv"])
    counts = (
        Algebra().compile(f"count(dog) = {n}", known=labels, detections=Detections.from_frame(frame)) for n in range(4)
    )
    assert [dict(each.search(index)).get("a.jpg", 0) for each in counts] == pytest.approx(expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_missing_fact_beside_a_phrase_of_a_class_leaves_its_image_out(world, seen, tmp_path):
    first, second = seen.index.ids[:2]
    (tmp_path / "prices.csv").write_text(f"image,price\n{first},12.5\n{second},\n")
    given = {"known": Labels.read(tmp_path / "prices.csv"), "detections": seen.detections}
    assert world.algebra.compile("leather boots AND price < 100", **given).search(seen.index).ids == [first]


def test_an_audit_allows_for_a_few_misses():
    index = index_of([f"{number}.jpg" for number in range(250)])
    detections = Detections.from_frame(pd.concat(boxes_of([image], 0.8) for image in index.ids[:100]))
    classifier, held = Algebra().compile("dog", detections=detections), 0
    for seed in range(10):
        sample = classifier.audit(index, k=80, seed=seed)
        count = classifier.estimate(index, sample.assign(match=sample["id"].isin(index.ids[:105]).astype(int))).count
        held += count.low <= 105 <= count.high
    assert held >= 8
