"""A model is never measured on the images that it learned from, however they come back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import worlds

from visualgebra import Algebra, Backbone, Index, Labels
from visualgebra.index.training_images import TrainingImages


def labelled(ids, seed=0):
    return Labels.from_frame(pd.DataFrame({"image": ids, "red": np.random.default_rng(seed).integers(0, 2, len(ids))}))


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """A saved model of random labels for 60 of 90 random vectors, which it can only have learned by heart."""
    vectors, ids = np.random.default_rng(0).normal(size=(90, 200)), [f"{number}.jpg" for number in range(90)]
    folder = tmp_path_factory.mktemp("noise")
    worlds.quick(composer=None).fit(Index.from_embeddings(vectors, ids), labelled(ids[:60])).save(folder)
    return vectors, ids, folder


def drifted(vectors, amount):
    return vectors + np.random.default_rng(1).normal(0, amount, vectors.shape)


@pytest.mark.parametrize("drift", [0, 0.01, 0.6])
def test_embeddings_that_drift_are_still_known(noise, drift, cli, tmp_path):
    vectors, ids, model = noise
    index = Index.from_embeddings(drifted(vectors, drift), ids)
    measured = Algebra.load(model).evaluate(index, labelled(ids[:60]))
    assert "out of fold" in measured.basis
    assert measured.to_frame()["auc"][0] < 0.7
    assert "on 30 labelled images" in Algebra.load(model).evaluate(index, labelled(ids)).basis
    index.save(tmp_path)
    found = cli("search", tmp_path, "red", "--model", model, "--unlabelled", "-k", 99, "--format", "paths")
    assert sorted(found.out.split()) == ids[60:]


def test_other_images_under_the_same_ids_are_new(noise):
    vectors, ids, model = noise
    other = Index.from_embeddings(np.random.default_rng(2).normal(size=vectors.shape), ids)
    assert "on 90 labelled images" in Algebra.load(model).evaluate(other, labelled(ids)).basis


def test_a_model_of_format_1_refits_unless_all_its_embeddings_are_there(noise):
    vectors, ids, model = noise
    algebra = Algebra.load(model)
    algebra._adopt(replace(algebra.model_, trained_on=TrainingImages(algebra.model_.trained_on.embeddings)))
    assert "on 30 labelled images" in algebra.evaluate(Index.from_embeddings(vectors, ids), labelled(ids)).basis
    mixed = np.r_[vectors[:30], drifted(vectors[30:], 0.01)]
    assert "out of fold" in algebra.evaluate(Index.from_embeddings(mixed, ids), labelled(ids)).basis


def test_a_photo_is_known_under_another_name_and_another_backbone(tmp_path):
    photos, tiny = worlds.paint(tmp_path / "photos", 8), worlds.tiny_backbone()
    known = TrainingImages.of(Index.build(photos, backbone=tiny), np.arange(4))
    (photos / "0000.png").rename(photos / "moved.png")
    (photos / "0007.png").replace(photos / "0001.png")
    index = Index.build(photos, backbone=Backbone(tiny.network(), size=(16, 16), mean=(0, 0, 0)))
    seen = known.among(index, np.arange(len(index)))
    assert np.array(index.ids)[seen].tolist() == ["0002.png", "0003.png", "moved.png"]


def test_a_composer_that_learns_from_more_images_records_them(noise):
    vectors, ids, model = noise
    index = Index.from_embeddings(vectors, ids)
    more = Algebra.load(model).fit_composer(index, labelled(ids[:70]), composer=worlds.quick().composer)
    assert "on 20 labelled images" in more.evaluate(index, labelled(ids)).basis
