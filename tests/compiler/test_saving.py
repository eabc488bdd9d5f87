"""A saved model holds nothing of any one photo, and a fit trains nothing before it is needed."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import scene_world
import worlds
from safetensors.numpy import load_file

from visualgebra import Algebra, Composer, Index, Labels, Operators
from visualgebra.scorers.whole_image import classifiers, pair_fitting
from visualgebra.workspace.model_cache import cached_fit

SAMPLES = Path(__file__).parents[1] / "storage" / "samples"


def tensors_in(folder):
    return load_file(next(folder.glob("weights-*")))


def nearest(rows, photos):
    """The largest cosine of any row with any photo, about the mean of each."""
    rows, photos = (each - each.mean(0) for each in (np.float64(rows), np.float64(photos)))
    rows, photos = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (rows, photos))
    return (rows @ photos.T).max()


@pytest.mark.parametrize("method", ["exact", "neural"])
def test_a_saved_model_has_no_vector_name_or_path_of_a_photo(method, tmp_path):
    rng = np.random.default_rng(0)
    index = Index.from_embeddings(rng.normal(size=(200, 128)), [f"secret-{n}.jpg" for n in range(200)])
    rows = [
        f"{name},{int(row[0] > 0)},{int(row[1] > 0)}" for name, row in zip(index.ids, index.embeddings, strict=True)
    ]
    (file := tmp_path / "labels.csv").write_text("\n".join(["image,red,old", *rows, "secret-lost.jpg,1,0"]))
    algebra = Algebra(method=method, composer=Composer(steps=5)).fit(index, Labels.read(file))
    algebra.save(tmp_path / "model")
    text = (tmp_path / "model" / "model.json").read_text()
    assert "secret-lost" in algebra.report_
    assert "secret" not in text
    assert b"secret" not in pickle.dumps([algebra, algebra.compile("red AND old")])
    assert json.dumps(str(tmp_path))[1:-1] not in text
    batches = {name: each for name, each in tensors_in(tmp_path / "model").items() if each.shape[1:] == (128,)}
    assert {"composer_features", "composition.reference.features"} & batches.keys()
    assert max(nearest(each, index.embeddings) for each in batches.values() if len(each) > 1) < 0.6
    before, after = (
        each.compile("red AND old", method="neural") for each in (algebra, Algebra.load(tmp_path / "model"))
    )
    np.testing.assert_allclose(after.decision_function(index), before.decision_function(index), atol=1e-4)


@pytest.mark.parametrize("sample", ["shoes-taught", "shoes-composed"])
def test_an_old_model_loses_its_photos_when_saved_again(sample, tmp_path):
    (algebra := Algebra.load(folder := SAMPLES / "v3" / sample / "model")).save(tmp_path)
    old, new, reference = tensors_in(folder), tensors_in(tmp_path), "composition.reference.features"
    photos = old[reference] if reference in old else algebra.transform(old["composer_images"])
    assert nearest(new[reference if reference in old else "composer_features"], photos) < 0.99
    assert not {"composer_images", "trained_on.sketches"} & new.keys()
    assert Algebra.load(tmp_path).compile("red AND boots", method="neural").coef_.any()


def counting(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(name) or function(*given))
    return calls


def test_operators_with_no_share_wait_until_they_are_asked_for(monkeypatch, tmp_path):
    index, frame = worlds.shoes(300, seed=0)
    labels, trained = Labels.from_frame(frame, **worlds.ROLES), counting(monkeypatch, pair_fitting, "train_operators")
    fresh, cached = (cached_fit(Algebra(adapter=False, operators=Operators(steps=5)), index, labels)[0] for _ in "ab")
    cached.compile("suede boots").search(index)
    assert not trained
    cached.save(tmp_path)
    assert len(trained) == 1
    np.testing.assert_allclose(Algebra.load(tmp_path).operator("suede").matrix, fresh.operator("suede").matrix)
    assert Operators() == Operators.of("residual")


def test_beside_regions_whole_images_are_learned_only_for_what_reads_them(monkeypatch, tmp_path):
    scene_world.use_tower(monkeypatch)
    (index, labels), trained = (
        scene_world.scenes(40, 0, tmp_path),
        counting(monkeypatch, classifiers, "fit_classifiers"),
    )
    fresh, cached = (cached_fit(Algebra(), index, labels)[0].compile("dog AND NOT cat") for _ in "ab")
    np.testing.assert_allclose(cached.decision_function(index), fresh.decision_function(index), atol=1e-5)
    assert not trained
    on_whole = cached.decision_function(index.embeddings)
    assert len(trained) == 1
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(fresh)).decision_function(index.embeddings), on_whole, atol=1e-5
    )


def test_to_module_takes_pixels_where_search_reads_regions(monkeypatch, tmp_path):
    scene_world.use_tower(monkeypatch)
    index, _ = scene_world.scenes(20, 0, tmp_path)
    monkeypatch.setattr("visualgebra.export.module.module_of", lambda queries, inputs, *_, **__: inputs)
    plain = Index.from_embeddings(index.embeddings, index.ids, backbone=index.fingerprint)
    assert [Algebra().fit(each).compile("dog").to_module() for each in (index, plain)] == ["pixels", "embeddings"]
