import json

import faiss
import numpy as np
import pytest
import worlds
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import queries

from visualgebra import Index, satisfiable
from visualgebra.export.vectors import export
from visualgebra.scorers.modules.linear import LinearClassifiers
from visualgebra.search import cached_scores

QUERY = "(leather boots OR heels OR clogs) AND zipper AND NOT red"
ROWS = 70_000  # more than two blocks


@pytest.fixture(scope="module")
def large():
    return worlds.shoes(ROWS, seed=2)[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path))
    return tmp_path / "columns"


@pytest.fixture(scope="module", params=[False, True], ids=["linear", "adapter"])
def algebra(request, world):
    return worlds.quick(adapter=request.param).fit(world.index, world.labels)


def test_cached_columns_give_the_top_k_of_a_scan(algebra, large, folder, monkeypatch):
    classifier = algebra.compile(QUERY)
    expected = np.argsort(-classifier.decision_function(np.asarray(large.embeddings)))[:100]
    first = classifier.search(large, k=100)
    assert first.ids == [large.ids[row] for row in expected]
    scanned, call = [], LinearClassifiers.multiply

    def spy(self, vectors, images):
        logits = call(self, vectors, images)
        scanned.append(logits.shape[1])
        return logits

    monkeypatch.setattr(LinearClassifiers, "multiply", spy)
    assert algebra.compile(QUERY).search(large, k=100).ids == first.ids
    algebra.compile("heels OR NOT zipper").search(large)
    assert sum(scanned) < ROWS / 20
    monkeypatch.setenv("VISUALGEBRA_COLUMNS_MB", "0")
    np.testing.assert_array_equal(classifier.search(large, k=100).probabilities, first.probabilities)
    assert sum(scanned) > ROWS


@settings(max_examples=40)
@given(queries(["boots", "heels", "zipper", "red", "suede boots"], max_leaves=5), st.sampled_from([None, 0.01, 0.6]))
def test_the_screen_never_drops_an_image_that_belongs(world, large, query, least):
    classifier = world.algebra.compile(query | "clogs AND buckle")
    probabilities = np.sort(classifier.predict_proba(large)[:, 1])[::-1]
    k = None if least == 0.6 else 50
    found = classifier.search(large, k=k, min_probability=least).probabilities
    np.testing.assert_allclose(found, probabilities[probabilities >= (least or 0)][:k], atol=1e-5)
    if satisfiable(query, given=world.algebra):
        alone = world.algebra.compile(query)
        best = np.sort(alone.predict_proba(large)[:, 1])[::-1][:50]
        np.testing.assert_allclose(alone.search(large, k=50).probabilities, best, atol=1e-6)


def test_columns_go_stale_with_the_index_or_the_model(world, large, folder):
    world.algebra.compile("zipper").search(large)
    flipped = Index.from_embeddings(large.embeddings[::-1], large.ids)
    other = worlds.quick().fit(world.test, world.truth)
    for algebra, index in ((world.algebra, flipped), (other, large)):
        classifier = algebra.compile("zipper")
        np.testing.assert_allclose(
            classifier.decision_function(index), classifier.decision_function(index.embeddings), atol=1e-4
        )


def test_columns_stay_within_their_limit_and_a_damaged_one_is_made_again(world, large, folder, monkeypatch):
    monkeypatch.setenv("VISUALGEBRA_COLUMNS_MB", "0.6")
    for name in ("zipper", "red", "boots", "heels"):
        expected = world.algebra.compile(name).search(large).ids
        assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= cached_scores.size_limit()
    for path in list(folder.iterdir()):
        path.unlink()
        path.write_bytes(b"short")
    assert world.algebra.compile("heels").search(large).ids == expected


def test_a_stored_index_is_mapped_in_half_precision(world, large, tmp_path):
    large.save(tmp_path)
    opened = Index.open(tmp_path)
    assert isinstance(opened.embeddings, np.memmap)
    assert opened.embeddings.dtype == np.float16
    classifier = world.algebra.compile(QUERY, method="neural")
    best = np.argsort(-(world.algebra.transform(large).astype(float) @ classifier.coef_[0]))[:50]
    assert classifier.search(opened, k=50).ids == [large.ids[row] for row in best]


def test_an_export_gives_our_top_k_in_faiss(algebra, world, tmp_path):
    classifier = algebra.compile(QUERY, method="neural")
    export(
        classifier.model,
        classifier.query,
        np.append(classifier.coef_, classifier.intercept_),
        lambda: world.test,
        tmp_path,
        query_only=False,
    )
    vectors, about = np.load(tmp_path / "vectors.npy"), json.loads((tmp_path / "query.json").read_text())
    database = faiss.IndexFlatIP(about["width"])
    database.add(vectors)
    scores, rows = database.search(np.load(tmp_path / "query.npy"), 25)
    ids, ours = json.loads((tmp_path / "ids.json").read_text()), classifier.search(world.test, k=25)
    assert [ids[row] for row in rows[0]] == ours.ids
    np.testing.assert_allclose(1 / (1 + np.exp(-scores[0] - about["bias"])), ours.probabilities, atol=1e-4)
