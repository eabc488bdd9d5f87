"""Words, phrases and labels on an index with regions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scene_world
import worlds
from hypothesis import given, settings
from oracles import queries
from sklearn.metrics import average_precision_score, roc_auc_score

from visualgebra import Algebra, Index, Labels, equivalent
from visualgebra.errors import VisualgebraWarning
from visualgebra.export.vectors import export
from visualgebra.index.regions import unpack
from visualgebra.search import cached_scores


@pytest.fixture(scope="module", autouse=True)
def _tower():
    with pytest.MonkeyPatch.context() as patch:
        scene_world.use_tower(patch)
        yield


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return scene_world.scenes(120, 0, tmp_path_factory.mktemp("scenes"))


@pytest.fixture(scope="module")
def words(scenes):
    return worlds.quick().fit(scenes[0])


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """Training and test scenes in which nothing looks as its word says, so that only labels can teach it."""
    folder = tmp_path_factory.mktemp("foreign")
    return [
        scene_world.scenes(count, seed, folder, looks=lambda word: scene_world.direction(word.upper()))
        for seed, count in ((1, 100), (2, 120))
    ]


@pytest.fixture(scope="module")
def taught(foreign):
    return worlds.quick().fit(*foreign[0])


def chances(algebra, index, query):
    return algebra.compile(query).predict_proba(index)[:, 1]


@pytest.mark.parametrize("regions", [True, False])
def test_a_word_does_not_depend_on_the_rest_of_the_folder(scenes, regions):
    index, truth = scenes
    index = index if regions else Index.from_embeddings(index.embeddings, index.ids, backbone="siglip")
    dogs = index.select(np.array(index.ids)[truth.truth("dog") == 1].tolist())
    alone, among = (chances(Algebra(composer=None).fit(each), dogs, "dog") for each in (dogs, index))
    np.testing.assert_allclose(alone, among, atol=1e-5)
    assert (alone > 0.5).mean() > 0.9


def test_a_word_that_nothing_shows_finds_nothing_and_says_so(scenes, words):
    with pytest.warns(VisualgebraWarning, match="no image seems to show giraffe"):
        nothing, nearest = (words.compile("red giraffe AND dog").search(scenes[0], k=k) for k in (None, 3))
    assert (len(nothing), len(nearest)) == (0, 3)
    assert "giraffe" in nothing.notes[-1]
    assert len(words.compile("giraffe OR dog").search(scenes[0])) == 20


def test_a_broad_word_finds_its_kinds(scenes, words):
    index, truth = scenes
    for broad, kinds in (("animal", "dog OR cat"), ("vehicles", "car OR bus")):
        np.testing.assert_array_equal(chances(words, index, broad) > 0.5, truth.truth(kinds) == 1)


@pytest.mark.parametrize("phrase", ["red car", "(NOT red) car", "(red OR blue) (NOT old) dog"])
@pytest.mark.parametrize("source", ["words", "boxes"])
def test_a_phrase_holds_on_one_object(scenes, words, foreign, taught, source, phrase):
    algebra, (index, truth) = (words, scenes) if source == "words" else (taught, foreign[1])
    assert average_precision_score(truth.truth(phrase), chances(algebra, index, phrase)) > 0.95
    both = truth.truth("red AND car") == 1
    assert roc_auc_score(truth.truth("red car")[both], chances(algebra, index, "red car")[both]) > 0.95


@settings(max_examples=15)
@given(queries(["red car", "blue car", "red", "car", "red old car", "red dog"], max_leaves=3))
def test_the_laws_of_exact_hold(scenes, words, query):
    index = scenes[0].select(scenes[0].ids[:30])
    phrase, yes, no = (chances(words, index, each) for each in ("red car", query & "red car", ~query & "red car"))
    np.testing.assert_allclose(yes + no, phrase, atol=1e-5)
    assert (phrase <= np.minimum(chances(words, index, "red"), chances(words, index, "car")) + 1e-6).all()


def test_logic_knows_that_two_phrases_may_be_about_two_objects(words):
    assert not equivalent("red car AND old car", "red old car", given=words)
    assert equivalent("red car OR (NOT red) car", "car", given=words)


def test_boxes_say_where_a_concept_was_seen(scenes, words):
    index, truth = scenes
    results = words.compile("red car AND NOT giraffe").search(index, k=8)
    wanted = (truth.box_truth("red") * truth.box_truth("car")) == 1
    for name, boxes in zip(results.ids, pickle.loads(pickle.dumps(results)).boxes, strict=True):
        corners = truth.boxes.corners[wanted & (truth.boxes.rows == truth.ids.index(name))]
        assert list(boxes) == ["red car"]
        assert (np.r_[1, 1, -1, -1] * (boxes["red car"] - corners) > -0.01).all(1).any()  # a cell of the object
    explained = words.compile("red car").explain(index, results.ids[0])
    assert explained.boxes["red car"] == results.boxes[0]["red car"]
    assert "across" in explained
    assert results.to_frame(details=True)["boxes"].tolist() == results.boxes


def test_a_count_has_no_place_where_there_is_nothing_to_count(scenes, words):
    results = words.compile("count(dog) <= 2").search(scenes[0], min_probability=0)
    assert [bool(boxes) for boxes in results.boxes] == (scenes[1].select(results.ids).truth("dog") == 1).tolist()


def test_a_gallery_draws_the_boxes(scenes, words, tmp_path):
    index = scenes[0].select(scenes[0].ids)
    index.folder = tmp_path
    results = words.compile("dog").search(index, k=1)
    worlds.paint(tmp_path, 1).joinpath("0000.png").rename(tmp_path / results.ids[0])
    results.to_html(tmp_path / "out.html")
    assert 'class="box" title="dog"' in (tmp_path / "out.html").read_text()


def test_a_gallery_and_an_explanation_have_the_labelled_boxes(scenes, words):
    index, truth = scenes
    results = words.compile("dog").search(index, k=20, known=truth)
    for image, boxes in zip(results.ids, results.boxes, strict=True):
        own = truth.boxes.corners[(truth.box_truth("dog") == 1) & (truth.boxes.rows == truth.ids.index(image))]
        np.testing.assert_allclose(list(boxes.values()), own, atol=1e-3)
    assert words.compile("dog").explain(index, image, known=truth).boxes["dog"] == boxes["dog"]


def test_image_labels_teach_through_the_regions(tmp_path):
    """The word is a poor guide, and the whole image's vector holds nothing."""

    def looks(word):
        return 0.12 * scene_world.direction(word) + 0.9 * scene_world.direction(word.upper())

    parts = []
    for seed in (3, 4):
        index, truth = scene_world.scenes(100, seed, tmp_path, looks=looks, noise=0.03)
        blank = np.random.default_rng(seed).normal(0, 0.01, index.embeddings.shape).astype(np.float16)
        parts.append((Index(blank, index.ids, index.fingerprint, regions=index.regions), truth))
    (index, labels), (test, truth) = parts
    without_boxes = Labels(labels.ids, labels.entries)
    before, after = (Algebra(composer=None).fit(index, each) for each in (None, without_boxes))
    assert average_precision_score(truth.truth("dog"), chances(before, test, "dog")) < 0.9
    assert average_precision_score(truth.truth("dog"), chances(after, test, "dog")) > 0.97


def test_a_saved_model_and_cached_scores_give_the_same(foreign, taught, tmp_path, monkeypatch):
    index, query = foreign[1][0], "red car AND NOT dog"
    expected = chances(taught, index, query)
    taught.save(tmp_path / "model")
    monkeypatch.setattr(cached_scores, "MIN_IMAGES", 0)
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path))
    for _ in range(2):
        np.testing.assert_allclose(chances(Algebra.load(tmp_path / "model"), index, query), expected, atol=1e-5)
    assert any((tmp_path / "columns").iterdir())
    whole = Index.from_embeddings(index.embeddings, index.ids, backbone="siglip2")
    assert not np.allclose(chances(taught, whole, query), expected, atol=1e-3)
    assert "this index has none" in taught.compile(query).search(whole).notes[-1]


def test_neural_and_export_use_the_whole_image(foreign, taught, tmp_path):
    (index, truth), classifier = foreign[1], taught.compile("red car AND NOT dog", method="neural")
    export(
        classifier.model,
        classifier.query,
        np.append(classifier.coef_, classifier.intercept_),
        lambda: index,
        tmp_path,
        query_only=False,
    )
    scores = np.load(tmp_path / "vectors.npy") @ np.load(tmp_path / "query.npy")[0] + classifier.intercept_
    np.testing.assert_allclose(scores, classifier.decision_function(index), atol=1e-3)
    assert roc_auc_score(truth.truth("red AND car AND NOT dog"), scores) > 0.9


def test_a_backbone_with_no_constants_still_learns_on_its_regions(foreign):
    """Its whole-image vectors are noise here, so only the regions can show a dog."""
    rng, indexes = np.random.default_rng(0), []
    for index, _ in foreign:
        noise = rng.normal(0, 0.01, index.embeddings.shape)
        whole = 0.02 * index.embeddings + noise
        indexes.append(Index.from_embeddings(whole, index.ids, backbone="mine", regions=unpack(index.regions[:])))
    algebra, truth = Algebra(composer=None).fit(indexes[0], foreign[0][1]), foreign[1][1]
    alone = Index.from_embeddings(indexes[1].embeddings, indexes[1].ids, backbone="mine")
    assert roc_auc_score(truth.truth("red dog"), chances(algebra, indexes[1], "red dog")) > 0.95
    assert roc_auc_score(truth.truth("dog"), chances(algebra, alone, "dog")) < 0.8


def test_only_a_concept_that_no_region_shows_is_called_chance(tmp_path):
    index, truth = scene_world.scenes(300, 5, tmp_path)
    rng = np.random.default_rng(0)
    blank = Index(
        rng.normal(0, 0.01, (300, 768)).astype(np.float16), index.ids, index.fingerprint, regions=index.regions
    )
    frame = pd.DataFrame({"image": truth.ids, "dog": truth.truth("dog"), "in_stock": rng.integers(0, 2, 300)})
    algebra = Algebra(composer=None).fit(blank, Labels.from_frame(frame))
    (note,) = algebra.compile("dog AND in_stock").notes
    assert note.startswith("in_stock is learned no better than chance")
