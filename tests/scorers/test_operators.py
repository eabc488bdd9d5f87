import numpy as np
import pandas as pd
import pytest
import torch
import worlds
from sklearn.metrics import average_precision_score, roc_auc_score
from torch.nn.functional import cross_entropy

from visualgebra import Algebra, Index, Labels, Operators, VisualgebraError
from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.scorers.operators import space as operators
from visualgebra.scorers.operators.space import Losses, OperatorSpace
from visualgebra.scorers.operators.training import train_operators

LOSSES = ["triplet", "auxiliary", "inverse", "commutative", "antonym"]


def make_space(**settings):
    torch.manual_seed(0)
    space = OperatorSpace(Operators.paper(width=5, **settings), 7, 4, torch.randn(3, 5))
    space.changes.data.normal_(0, 0.2)
    return space


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_and_its_gradient_match_a_sample_by_sample_reference(name, relu):
    space, x = make_space(relu=relu), torch.randn(16, 7)
    attributes, others, opposites = (torch.randint(4, (16,)), torch.randint(4, (16,)), torch.randint(-1, 4, (16,)))
    objects, wrong = torch.randint(3, (2, 16))
    active = torch.relu if relu else torch.clone

    def act(attribute, vector, power=1):
        return active(torch.linalg.matrix_power(torch.eye(5) + space.changes[attribute], power) @ vector)

    def hinge(anchor, near, far):
        return torch.relu(torch.dist(anchor, near) - torch.dist(anchor, far) + 0.5)

    terms = []
    for features, a, b, c, o, p in zip(x, attributes, others, opposites, objects, wrong, strict=True):
        image, vector = active(space.image.weight @ features + space.image.bias), space.objects[o]
        own = act(a, vector)
        if name == "triplet":
            terms.append(hinge(image, own, act(b, space.objects[p])))
        elif name == "auxiliary":
            terms.append(cross_entropy(space.attribute_head(own), a) + cross_entropy(space.object_head(own), o))
        elif name == "inverse":
            terms.append(hinge(act(b, act(a, image, -1)), act(b, vector), own))
        elif name == "commutative":
            terms.append(torch.dist(act(a, act(b, vector)), act(b, own)) if a != b else 0 * own.sum())
        elif c >= 0:
            terms.append(torch.dist(act(c, own), vector))
    arguments = {"triplet": (others, wrong), "antonym": (opposites,)}.get(name, ())
    ours, expected = (
        getattr(Losses(space, x, attributes, objects, others), name)(*arguments),
        torch.stack(terms).mean(),
    )
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-4)
    if name != "commutative":  # the distance from a vector to itself has no gradient to agree on
        torch.testing.assert_close(
            *(torch.autograd.grad(loss, space.changes)[0] for loss in (ours, expected)), atol=1e-4, rtol=1e-3
        )


@pytest.mark.parametrize("name", LOSSES)
def test_each_weight_switches_its_loss(name):
    def moved(weight):
        space = make_space(**dict.fromkeys(LOSSES, 0) | {name: weight}, epochs=1, weight_decay=0)
        before = space.changes.detach().clone()
        train_operators(
            space, torch.randn(40, 7), torch.eye(4)[torch.arange(40) % 4].bool(), torch.arange(40) % 3, [(0, 1)]
        )
        return not torch.equal(before, space.changes)

    assert moved(1.0)
    assert not moved(0.0)


def test_the_operators_are_inverted_once_a_step(monkeypatch):
    calls, invert = [], torch.linalg.inv
    monkeypatch.setattr(
        operators.torch.linalg, "inv", lambda matrices: calls.append(matrices.shape) or invert(matrices)
    )
    train_operators(
        make_space(epochs=1, batch=50),
        torch.randn(100, 7),
        torch.eye(4)[torch.arange(100) % 4].bool(),
        torch.arange(100) % 3,
    )
    assert calls == [(5, 5, 5)] * 2


@pytest.fixture
def glove(tmp_path):
    rng = np.random.default_rng(0)
    vectors = {word: rng.normal(size=12) for word in [*worlds.OBJECTS, "mid", "calf"]}
    vectors["wellingtons"] = vectors["boots"] + rng.normal(0, 0.2, 12)
    path = tmp_path / "glove.txt"
    path.write_text("".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in vectors.items()))
    return path


def test_word_vectors_average_a_names_words_and_name_what_is_missing(glove):
    words = WordVectors(glove)
    np.testing.assert_allclose(words(["Mid-Calf"])[0], words(["mid", "calf"]).mean(0))
    with pytest.raises(VisualgebraError, match="no vector for 'hat'"):
        words(["hat"])


def test_an_attribute_applies_to_an_object_never_trained_on(world, glove, tmp_path):
    worlds.quick(operators=Operators(word_vectors=glove, steps=50)).fit(world.index, world.labels).save(
        tmp_path / "model"
    )
    algebra = Algebra.load(tmp_path / "model")
    classifier = algebra.compile("suede wellingtons")
    assert average_precision_score(world.truth.truth("suede boots"), classifier.decision_function(world.test)) > 0.7
    assert not classifier.calibrated
    assert "uncalibrated" in classifier.explain()
    assert algebra.compile("suede boots").calibrated
    for query in ("wellingtons", "suede hats"):
        with pytest.raises(VisualgebraError, match="unknown concept"):
            algebra.compile(query)


def test_an_object_with_too_few_labels_comes_from_its_word_vector_too(glove):
    index, frame = worlds.shoes(400, seed=0)
    frame.loc[frame.index[frame["kind"] == "boots"][:2], "kind"] = "wellingtons"
    labels, operators = Labels.from_frame(frame, **worlds.ROLES), Operators(word_vectors=glove, steps=50)
    algebra = worlds.quick(operators=operators, composer=None).fit(index, labels)
    classifier = algebra.compile("suede wellingtons")
    assert average_precision_score(labels.truth("suede boots"), classifier.decision_function(index)) > 0.7
    assert not classifier.calibrated
    either, one, other = (
        algebra.compile(query).predict_proba(index)[:, 1]
        for query in ("suede wellingtons OR boots", "suede wellingtons AND NOT boots", "boots")
    )
    np.testing.assert_allclose(either, one + other, atol=1e-5)
    with pytest.raises(VisualgebraError, match="too few examples"):
        worlds.quick(composer=None).fit(index, labels).compile("suede wellingtons")


def test_the_papers_model_serves_an_algebra(world):
    settings = Operators.paper(
        width=16, epochs=60, learning_rate=1e-2, operator_learning_rate=3e-3, antonyms=[("suede", "patent leather")]
    )
    algebra = worlds.quick(operators=settings, composer=None).fit(world.index, world.labels)
    scores = algebra.compile("leather boots").decision_function(world.test)
    assert average_precision_score(world.truth.truth("leather boots"), scores) > 0.6


def test_a_phrase_finds_a_pair_that_no_labelled_image_shows(world):
    scores = world.algebra.compile("suede sandals").decision_function(world.test)
    assert average_precision_score(world.truth.truth("suede sandals"), scores) > 0.85


def test_a_phrase_does_not_learn_that_an_unseen_pair_never_occurs():
    """Where the object is plain to see and the attribute is not, a plain classifier leans on the missing pair."""
    index, frame = worlds.shoes(2000, seed=10)
    vectors = np.array(index.embeddings)
    vectors[:, 4:7] += np.random.default_rng(0).normal(0, 0.7, (2000, 3))  # blurs the materials alone
    index = Index.from_embeddings(vectors, index.ids)
    algebra = worlds.quick(composer=None).fit(index, worlds.training_labels(frame))
    never_labelled = vectors[(frame["material"] == "suede") & (frame["kind"] == "sandals")]
    phrase, conjunction = (
        algebra.compile(query, method=method).predict_proba(never_labelled)[:, 1].mean()
        for query, method in (("suede sandals", "exact"), ("suede AND sandals", "independent"))
    )
    assert phrase > 1.1 * conjunction


def test_describe_names_the_likeliest_pairs(world):
    found = world.algebra.describe(world.test, k=1)
    right = [world.truth.select([name]).truth(f"{a} {o}")[0] for name, a, o, *_ in found[:100].itertuples(index=False)]
    assert np.mean(right) > 0.8
    assert set(map(tuple, found[~found["seen"]][["attribute", "object"]].values)) == {("suede", "sandals")}
    _, a, o, probability, _ = world.algebra.describe(world.test, world.test.ids[5]).iloc[1]
    assert probability == pytest.approx(world.algebra.compile(f"{a} {o}").predict_proba(world.test)[5, 1], abs=1e-5)


@pytest.fixture(scope="module")
def blurred():
    """Materials that are hard to see, a model that never saw suede sandals, and each image's true pair."""
    index, frame = worlds.shoes(1500, seed=10)
    vectors = np.array(index.embeddings)
    vectors[:, 4:7] += np.random.default_rng(0).normal(0, 0.5, (1500, 3))
    index = Index.from_embeddings(vectors, index.ids)
    return worlds.quick().fit(index, worlds.training_labels(frame[:500])), index, frame


def test_describe_names_an_unseen_pair_more_often_with_its_boost(blurred):
    algebra, index, frame = blurred
    unseen = index.select(frame.query("material == 'suede' and kind == 'sandals'")["image"])
    plain, boosted = (algebra.describe(unseen, k=1, **options) for options in ({"boost": 1}, {}))
    assert (~boosted["seen"]).mean() > 0.8 > 0.65 > (~plain["seen"]).mean()
    assert algebra.describe(unseen, unseen.ids[0], k=12, boost=1)["probability"].is_monotonic_decreasing


def test_describe_chooses_among_the_pairs_given(world):
    found = world.algebra.describe(world.test, world.test.ids[0], pairs=[("Suede", "sandals"), ("leather", "boots")])
    assert sorted(zip(found["attribute"], found["object"], strict=True)) == [("leather", "boots"), ("suede", "sandals")]
    for wrong in ({"pairs": ["suede boots"]}, {"pairs": [("boots", "suede")]}, {"pairs": []}, {"boost": 0}):
        with pytest.raises(VisualgebraError):
            world.algebra.describe(world.test, **wrong)


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"remove": "leather"}, "material != 'leather'"),
        ({"add": "suede"}, "material == 'suede'"),
        ({"remove": "leather", "add": "suede"}, "material == 'suede'"),
    ],
)
def test_an_edit_returns_images_with_the_change_made(blurred, change, wanted):
    algebra, index, frame = blurred
    sources = algebra.compile("leather boots").search(index, k=5).ids
    results = [algebra.edit(index, image, **change) for image in sources]
    found = frame.set_index("image").loc[[name for each in results for name in each.ids]]
    assert min(each.probabilities.min() for each in results) > 0.5
    assert found.eval(f"{wanted} and kind == 'boots'").mean() > 0.75


def test_an_edit_says_where_its_matches_run_out(world):
    results = world.algebra.edit(world.test, world.test.ids[0], add="suede", k=1000)
    matches = int((results.probabilities > 0.5).sum())
    assert (results.probabilities[:matches] > 0.5).all()
    assert f"the last {1000 - matches} are probably not suede" in results.notes[-1]
    with pytest.raises(VisualgebraError, match="both remove and add"):
        world.algebra.edit(world.test, world.test.ids[0], add="suede", remove="suede")


@pytest.mark.parametrize(("share", "finds"), [(None, True), (0.15, True), (0, False)])
def test_the_operator_finds_an_attribute_whose_look_depends_on_the_object(share, finds, tmp_path):
    """Ripe is dark on berries and light on citrus, so no one direction shows it. No labelled lime is ripe."""
    rng, kinds = np.random.default_rng(0), np.array(["blackberry", "elderberry", "lemon", "lime"])
    kind, ripe = rng.integers(4, size=1200), rng.random(1200) < 0.5
    vectors = np.c_[np.eye(4)[kind], np.where(kind < 2, 1, -1) * (ripe - 0.5)] + rng.normal(0, 0.15, (1200, 5))
    frame = pd.DataFrame({"image": [f"{n}.jpg" for n in range(1200)], "kind": kinds[kind], "state": "green"})
    frame.loc[ripe, "state"] = "ripe"
    (tmp_path / "words.txt").write_text("blackberry 1 0 .2\nelderberry 1 0 -.2\nlemon -1 .2 0\nlime -1 -.2 0\n")
    labels = Labels.from_frame(frame[:600][~(ripe & (kind == 3))[:600]], attribute="state", object="kind")
    operators = Operators(word_vectors=tmp_path / "words.txt", share=share)
    algebra = worlds.quick(operators=operators).fit(Index.from_embeddings(vectors, frame["image"]), labels)
    areas = {}
    for position, name in enumerate(kinds):
        rows = 600 + np.flatnonzero(kind[600:] == position)
        areas[name] = roc_auc_score(ripe[rows], algebra.compile(f"ripe {name}").decision_function(vectors[rows]))
    assert (min(areas["blackberry"], areas["lemon"]) > 0.9) == finds
    assert (min(areas["blackberry"], areas["lime"]) > 0.9) == finds


def test_edit_swaps_the_attribute_and_keeps_the_object(world):
    sources = world.algebra.compile("leather heels").search(world.test, k=5).ids
    found = [world.algebra.edit(world.test, image, remove="leather", add="suede", k=10).ids for image in sources]
    assert np.mean([world.truth.select(ids).truth("suede heels") for ids in found]) > 0.7
    with pytest.raises(VisualgebraError, match="'red' has no operator"):
        world.algebra.edit(world.test, sources[0], add="red")


def test_attributes_of_two_columns_stack():
    index, frame = worlds.shoes(600, seed=5)
    labels = Labels.from_frame(frame, attribute=["material", "red"], object="kind")
    classifier = worlds.quick().fit(index, labels).compile("red suede boots")
    assert classifier.query.words == ("red", "suede", "boots")
    assert average_precision_score(labels.truth("red suede boots"), classifier.decision_function(index)) > 0.6
