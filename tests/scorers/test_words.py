"""Concepts from words. A made-up text tower tests the logic; the last test runs the real one."""

import numpy as np
import pytest
import scene_world
import worlds
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Index, Labels, Operators, VisualgebraError
from visualgebra.evaluation import draw_objects


def fake_tower(fingerprint, texts):
    """Each word points roughly where its concept does."""
    vectors = np.zeros((len(texts), 768), np.float32)
    for vector, prompt in zip(vectors, texts, strict=True):
        for word in prompt.split():
            word = word + "s" if word + "s" in worlds.DIRECTIONS else word  # binding asks for the singular
            vector[: worlds.WIDTH] += worlds.DIRECTIONS.get(word, 0) + np.random.default_rng(
                list(word.encode())
            ).normal(0, 0.15, worlds.WIDTH)
    return vectors


@pytest.fixture
def shoes(monkeypatch):
    scene_world.use_tower(monkeypatch, fake_tower)
    index, frame = worlds.shoes(500, seed=6)
    mixed = np.pad(index.embeddings, [(0, 0), (0, 768 - worlds.WIDTH)])
    return Index.from_embeddings(mixed, index.ids, backbone="siglip"), frame


def precision(algebra, index, frame, query):
    return average_precision_score(
        Labels.from_frame(frame).truth(query), algebra.compile(query).decision_function(index)
    )


@pytest.mark.parametrize("method", ["exact", "neural"])
def test_with_no_labels_words_are_concepts_and_the_logic_is_ours(shoes, method, tmp_path):
    worlds.quick(method=method).fit(shoes[0]).save(tmp_path)
    algebra = Algebra.load(tmp_path)
    assert precision(algebra, *shoes, "suede boots AND NOT red") > 0.25  # chance is 0.05
    assert "uncalibrated" in algebra.compile("boots").notes[0]


def test_labels_refine_a_word_and_mix_with_unlabelled_ones(shoes):
    index, frame = shoes
    algebras = [
        worlds.quick(composer=None).fit(index, Labels.from_frame(frame[["image", "red"]][:n]) if n else None)
        for n in (0, 3, 150)
    ]
    none, few, many = (precision(algebra, index, frame, "red") for algebra in algebras)
    assert few > none - 0.02
    assert many > none + 0.03
    assert precision(algebras[2], index, frame, "red AND NOT boots") > 0.7
    assert algebras[2].compile("red").calibrated
    assert not algebras[2].compile("red AND boots").calibrated


def test_objects_can_start_from_the_text_tower(shoes):
    index, frame = shoes
    labels = Labels.from_frame(frame[frame["kind"] != "clogs"], **worlds.ROLES)
    algebra = worlds.quick(composer=None, operators=Operators(word_vectors="text", steps=20)).fit(index, labels)
    assert precision(algebra, index, frame, "suede clogs") > 0.2  # chance is 0.08


def test_other_backbones_need_labels(world):
    with pytest.raises(VisualgebraError, match="reads no text"):
        Algebra().fit(world.index)


def test_siglip_searches_a_folder_with_no_labels(pretrained, tmp_path, cli):
    pretrained("siglip")
    folder = draw_objects(tmp_path, count=24)
    found = cli("search", folder / "photos", "star AND NOT red", "-k", 3, "--format", "csv")
    assert "backbone: siglip" in found.err
    assert "uncalibrated" in found.err
    ids = [line.split(",")[0] for line in found.out.splitlines()[1:]]
    assert Labels.read(folder / "truth.csv").select(ids).truth("star AND NOT red").tolist() == [1, 1, 1]


def test_a_fit_does_not_learn_that_untagged_matches_are_none(shoes, tmp_path):
    index, frame = shoes
    by_words = worlds.quick(composer=None).fit(index).compile("boots").predict(index)
    is_boots = (frame["kind"] == "boots").to_numpy()
    is_tagged = is_boots & (np.arange(len(frame)) % 3 == 0)
    rows = {"SourceFile": frame["image"], "Subject": np.where(is_tagged, "boots", "shop")}
    frame[[]].assign(**rows).to_csv(tmp_path / "keywords.csv", index=False)
    labels = Labels.read(tmp_path / "keywords.csv", columns={"keywords": "tags"})
    fitted = worlds.quick(composer=None).fit(index, labels)
    for algebra in (fitted, fitted.update(index, labels, "boots")):
        assert algebra.compile("boots").predict(index)[is_boots].mean() >= by_words[is_boots].mean() > 0.5
