"""The cache only saves time: nothing in it changes an answer, and nothing else in its folder is deleted."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scene_world
import worlds

from visualgebra import Algebra, Composer, Index, Labels
from visualgebra.backbones import text
from visualgebra.backbones.backbone import resolve
from visualgebra.index import contents, file_facts
from visualgebra.search import cached_scores
from visualgebra.workspace import model_cache


def flip(at):
    def damage(path):
        data = bytearray(path.read_bytes() or b"0")
        data[min(len(data) - 1, at(data))] ^= 0x06
        path.write_bytes(data)

    return damage


DAMAGE = {
    "gone": os.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "flipped": flip(lambda data: len(data) // 8 * 4 + 3),
    "another version": flip(lambda data: data.find(b'"version": ') + 11),
}


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Uses every kind of entry, and returns what came of each."""
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cached_scores, "MIN_IMAGES", 1)
    monkeypatch.setattr(text, "_tower", lambda _: lambda texts: np.ones((len(texts), 8), np.float32))
    photos, backbone = worlds.paint(tmp_path / "photos", 24), worlds.tiny_backbone()
    np.save(tmp_path / "e.npy", np.eye(3))

    def work(seed=0):
        index = Index.build(photos, backbone=backbone)
        labels = Labels.from_frame(pd.DataFrame({"image": index.ids, "red": index.embeddings[:, 0] > 0}))
        algebra = model_cache.cached_fit(Algebra(composer=None, adapter=False, seed=seed), index, labels)[0]
        return (
            algebra.decision_function(index, "red").round(3).tolist(),
            file_facts.read_all(index)["width"].tolist(),
            Index.read(tmp_path / "e.npy", ids=["a", "b", "c"]).embeddings.tolist(),
            text.embed_text(resolve("siglip").fingerprint, ["a word"]).tolist(),
        )

    return work


def files(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(work, tmp_path, damage):
    expected, entries = work(), files(tmp_path / "cache")
    kinds = {path.relative_to(tmp_path / "cache").parts[0] for path in entries}
    assert kinds == {"indexes", "imports", "models", "columns", "text", "file-facts"}
    for path in entries:
        DAMAGE[damage](path)
        os.utime(tmp_path / "cache" if damage == "gone" else path, (1, 1))  # a clock may not have ticked
        assert work() == expected, path
        assert files(tmp_path / "cache") == entries, path
    shutil.rmtree(tmp_path / "cache")
    assert work() == expected


def test_eviction_removes_only_our_own(work, tmp_path, monkeypatch):
    monkeypatch.setattr(model_cache, "_KEPT_MODELS", 1)
    monkeypatch.setenv("VISUALGEBRA_COLUMNS_MB", str(150 / 2**20))
    names = ["models/mine/model.json", f"models/{'a' * 32}/model.json", "models/a.pt", "columns/a.f32", "columns/a.txt"]
    theirs = [tmp_path / "cache" / name for name in names]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine" * 100)
        os.utime(path, (1, 1))
    for seed in range(3):
        work(seed)
    assert [path.read_text() for path in theirs] == ["mine" * 100] * 5
    assert [len(list((tmp_path / "cache" / kind).iterdir())) for kind in ("models", "columns")] == [4, 3]


@pytest.fixture
def library(tmp_path, monkeypatch):
    """An index of scenes, the same with one more in front, and their truth."""
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "cache"))
    scene_world.use_tower(monkeypatch)
    monkeypatch.setattr(contents, "_TYPICAL", 150)
    monkeypatch.setattr(contents, "_FAIR", 0.04)
    index, truth = scene_world.scenes(301, 0, tmp_path)
    files = np.array([*(f"{n:032}" for n in np.random.default_rng(0).permutation(300)), "f" * 32], "S32")
    index = replace(index, digests=files)
    frame = pd.DataFrame({"image": truth.ids, **{name: truth.truth(name) for name in ("dog", "car")}})
    return index.select(index.ids[:300]), index.select([index.ids[300], *index.ids[:300]]), frame


@pytest.mark.parametrize("fair", [True, False])
def test_an_unlabelled_photo_costs_no_fit_and_changes_no_answer(library, fair):
    before, after, frame = library
    labels = Labels.from_frame(frame[:100] if fair else frame[:300][frame["dog"][:300] == 1][["image", "car"]])
    rows = labels.align(before.ids)[1]
    assert (set(contents.typical_rows(before, rows)) <= set(rows)) == fair
    model_cache.cached_fit(Algebra(), before, labels)
    cached, is_cached = model_cache.cached_fit(Algebra(), after, labels)
    assert is_cached
    fresh = Algebra().fit(after, labels)
    assert np.array_equal(*(each.decision_function(after, ["car", "red bus"]) for each in (cached, fresh)))
    assert np.array_equal(*(each.transform(after) for each in (cached, fresh)))
    on_whole = Index.from_embeddings(after.embeddings, after.ids, backbone="siglip2")  # which trains what was deferred
    assert np.array_equal(*(each.decision_function(on_whole, "car") for each in (cached, fresh)))


def test_a_composer_is_cached_for_its_own_folder_alone(library):
    before, after, frame = library
    labels, settings = Labels.from_frame(frame[:100]), {"method": "neural", "composer": Composer(steps=3)}
    model_cache.cached_fit(Algebra(composer=settings["composer"]), before, labels)
    model_cache.cached_fit(Algebra(**settings), before, labels)
    cached, fresh = (
        model_cache.cached_fit(Algebra(**settings), after, labels)[0],
        Algebra(**settings).fit(after, labels),
    )
    assert np.array_equal(*(each.compile("dog AND car").coef_ for each in (cached, fresh)))


def test_a_cached_model_builds_no_training_data_until_it_must(library, monkeypatch):
    before, _, frame = library
    model_cache.cached_fit(Algebra(), before, labels := Labels.from_frame(frame[:100]))
    monkeypatch.setattr(Algebra, "_training_data", lambda *_: pytest.fail("the training data were built"))
    assert len(model_cache.cached_fit(Algebra(), before, labels)[0].compile("dog").search(before)) == 20
