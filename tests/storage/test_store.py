"""Stored indexes and models: damage is found, and what an earlier release wrote still opens."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scene_world
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Index, VisualgebraError
from visualgebra.backbones.backbone import resolve
from visualgebra.storage import store

SAMPLES = Path(__file__).with_name("samples")
OPEN = {"index": Index.open, "model": Algebra.load}


@pytest.mark.parametrize("name", [*(f"v{n}" for n in range(1, max(store.VERSIONS.values()) + 1)), "v2/scenes"])
def test_the_stored_samples_still_open_and_score_as_they_did(name, monkeypatch):
    scene_world.use_tower(monkeypatch)
    folder = SAMPLES / name
    index, algebra = Index.open(folder / "index"), Algebra.load(folder / "model")
    expected = json.loads((folder / "expected.json").read_text())
    assert index.ids == expected["ids"]
    logits, on_a_grid = expected.get("logits", {}), name in ("v2/scenes", "v3")
    for method, probabilities in expected["probabilities"].items():
        found = algebra.compile(expected["query"], method=method).predict_proba(index)[:, 1]
        np.testing.assert_array_equal(found > 0.5, np.greater(probabilities, 0.5))
        if not on_a_grid:  # there, the query has a phrase
            np.testing.assert_allclose(found, probabilities, atol=1e-4)
    for query in logits.keys() - CHANGED:
        np.testing.assert_allclose(algebra.compile(query).decision_function(index), logits[query], atol=2e-3)


# Before version 4, phrases, counts and relations read a grid. Their accuracy is checked in place of their scores.
CHANGED = {"green car", "wooden bus", "close-up cat", "count(dog) >= 2", "car left of bus", "dog on car"}
QUERIES = ("red car", "count(bus) >= 2", "count(dog) = 1", "car left of bus")
AP_IN_RELEASE = {"v2/scenes": (0.71, 0.07, 0.72, 1.0), "v3/scenes-taught": (0.65, 0.19, 0.58, 0.37)}


@pytest.mark.parametrize("name", AP_IN_RELEASE)
def test_a_stored_model_is_as_accurate_with_the_operators_on_objects(name, monkeypatch, tmp_path):
    scene_world.use_tower(monkeypatch)
    algebra, (index, truth) = Algebra.load(SAMPLES / name / "model"), scene_world.misleading_scenes(200, 7, tmp_path)
    found = [average_precision_score(truth.truth(query), algebra.decision_function(index, query)) for query in QUERIES]
    gains = np.subtract(found, AP_IN_RELEASE[name])
    assert gains.mean() > 0 and gains.min() > -0.1


PINNED = [
    (path.parent, group)
    for path in sorted(SAMPLES.glob("v*/*/logits.json"))
    for group in json.loads(path.read_bytes())
    if path.parent.name.startswith("shoes") or group not in ("phrases", "counts", "relations")  # a catalogue's stay
]


@pytest.mark.parametrize("folder, group", PINNED, ids=[f"{folder.name}-{group}" for folder, group in PINNED])
def test_stored_models_with_answers_or_a_composer_score_as_they_did(folder, group, monkeypatch):
    """`neural_untrained` is the composer that a model trains on first use, from what it stored for that."""
    scene_world.use_tower(monkeypatch)
    index, algebra = Index.open(folder / "index"), Algebra.load(folder / "model")
    for query, logits in json.loads((folder / "logits.json").read_bytes())[group].items():
        classifier = algebra.compile(query, method="neural" if group.startswith("neural") else "exact")
        tolerance = 0.05 if group == "neural_untrained" else 2e-3
        np.testing.assert_allclose(classifier.decision_function(index), logits, atol=tolerance, err_msg=query)


def test_a_stored_fine_tuned_backbone_embeds_as_it_did(monkeypatch):
    monkeypatch.chdir(SAMPLES / "v3" / "tuned")  # it names its base model by a relative path
    pixels = np.linspace(-1, 1, 2 * 3 * 16 * 16, dtype=np.float32).reshape(2, 3, 16, 16)
    expected = json.loads(Path("embeddings.json").read_bytes())
    np.testing.assert_allclose(resolve("backbone").embedder("cpu")(pixels), expected, atol=1e-4)


def flip(path):
    data = bytearray(path.read_bytes())
    data[-3] ^= 1
    path.write_bytes(data)


DAMAGE = {"cut": lambda path: path.write_bytes(path.read_bytes()[:-9]), "flipped": flip, "gone": Path.unlink}


@pytest.mark.parametrize("kind", OPEN)
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_named(kind, damage, tmp_path):
    for path in (SAMPLES / "v1" / kind).iterdir():
        copy = shutil.copytree(path.parent, tmp_path / path.name)
        DAMAGE[damage](copy / path.name)
        with pytest.raises(VisualgebraError, match=path.name):
            OPEN[kind](copy)


def test_a_large_file_is_checked_again_once_it_is_touched(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_ALWAYS_VERIFY_BYTES", 0)
    Index.from_embeddings([[1.0, 2.0]], ["a"]).save(tmp_path)
    Index.open(tmp_path)
    flip(next(tmp_path.glob("vectors-*.npy")))
    with pytest.raises(VisualgebraError, match="was altered"):
        Index.open(tmp_path)


@pytest.mark.parametrize("kind", OPEN)
def test_a_newer_format_asks_for_an_upgrade(kind, tmp_path):
    (tmp_path / f"{kind}.json").write_text(json.dumps({"format": f"visualgebra-{kind}", "version": 99}))
    with pytest.raises(VisualgebraError, match="version 99.*upgrade"):
        OPEN[kind](tmp_path)


def test_a_model_refuses_another_backbones_index():
    index = Index.open(SAMPLES / "v1" / "index")
    with pytest.raises(VisualgebraError, match="the model comes from tiny.*the index from other"):
        Algebra.load(SAMPLES / "v1" / "model").compile("red").search(
            Index.from_embeddings(index.embeddings, index.ids, backbone="other")
        )


def test_saving_again_replaces_only_our_own_files(world, tmp_path):
    (tmp_path / "notes.json").write_text("mine")
    world.algebra.save(tmp_path)
    world.index.save(tmp_path)
    world.test.save(tmp_path)
    assert Index.open(tmp_path).ids == world.test.ids
    assert Algebra.load(tmp_path).concepts_ == world.algebra.concepts_
    assert (len(list(tmp_path.glob("vectors-*"))), (tmp_path / "notes.json").read_text()) == (1, "mine")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "model.json").write_text("{}")
    with pytest.raises(VisualgebraError, match="would be overwritten"):
        world.algebra.save(tmp_path / "other")
