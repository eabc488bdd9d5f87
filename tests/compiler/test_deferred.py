"""The composer waits until `neural` is used."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
import worlds

from visualgebra import Algebra, Composer, Labels
from visualgebra.compiler.composer import training as composition_training
from visualgebra.workspace.model_cache import cached_fit, load_saved

QUERY = "suede boots OR red AND NOT zipper"
INDEX, FRAME = worlds.shoes(150, seed=0)
LABELS = worlds.training_labels(FRAME)
OPTIONS = {"composer": Composer(steps=4), "operators": worlds.quick().operators, "adapter": False}


@pytest.fixture
def trainings(monkeypatch):
    calls, train = [], composition_training.train
    monkeypatch.setattr(composition_training, "train", lambda *a, **k: calls.append(train(*a, **k)))
    return calls


def plane(algebra):
    return algebra.compile(QUERY, method="neural").coef_


def test_it_is_trained_once_when_needed_and_is_the_same_whenever_that_is(trainings, tmp_path):
    algebra = Algebra(**OPTIONS).fit(INDEX, LABELS)
    algebra.compile(QUERY).search(INDEX)
    algebra.save(tmp_path / "before")
    loaded, copied = Algebra.load(tmp_path / "before"), pickle.loads(pickle.dumps(algebra))
    assert (trainings, loaded.composer) == ([], OPTIONS["composer"])
    with torch.inference_mode():
        wanted = plane(algebra)
    algebra.save(tmp_path / "after")
    np.testing.assert_allclose([plane(algebra), plane(Algebra.load(tmp_path / "after"))], [wanted] * 2, atol=1e-5)
    assert len(trainings) == 1
    eager = Algebra(method="neural", **OPTIONS).fit(INDEX, LABELS)
    assert len(trainings) == 2
    np.testing.assert_allclose([plane(eager), plane(loaded), plane(copied)], [wanted] * 3, atol=1e-5)


def test_commands_train_it_once_for_a_cached_model_and_for_a_saved_one(trainings, tmp_path):
    cached_fit(Algebra(**OPTIONS), INDEX, LABELS)[0].save(tmp_path)
    for _ in range(2):
        plane(cached_fit(Algebra(method="neural", **OPTIONS), INDEX, LABELS)[0])
    assert len(trainings) == 1
    np.testing.assert_allclose(
        plane(load_saved(tmp_path, "neural", None)), plane(load_saved(tmp_path, "neural", None)), atol=1e-5
    )
    assert len(trainings) == 2


def test_it_is_the_same_whether_a_concept_is_taught_before_or_after(tmp_path):
    taught = Labels.from_frame(pd.DataFrame({"id": INDEX.ids, "bright": INDEX.embeddings[:, 0] > 0}))
    waiting, eager = (
        Algebra(method=method, **OPTIONS).fit(INDEX, LABELS).update(INDEX, taught, "bright")
        for method in ("exact", "neural")
    )
    waiting.save(tmp_path)
    np.testing.assert_allclose([plane(waiting), plane(Algebra.load(tmp_path))], [plane(eager)] * 2, atol=1e-5)
