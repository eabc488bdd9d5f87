"""The CUDA path gives what the CPU gives. With no card a stand-in runs it, and finds tensors on the wrong device."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import worlds
from pretend_card import pretend_card
from random_weights import OBJECT_QUERIES, random_weights, scenes
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Composer, Index, Labels
from visualgebra.backbones.backbone import resolve
from visualgebra.common.objects import ious
from visualgebra.evaluation import draw_objects

pytestmark = pytest.mark.filterwarnings("error:the CPU is used", "ignore:no image seems", "ignore:CUDA is not avail")
QUERY = "leather boots OR (zipper AND NOT red)"


@pytest.fixture(scope="module", autouse=True)
def _weights(tmp_path_factory):
    with random_weights(tmp_path_factory.mktemp("weights"), hidden=768):
        yield


@pytest.fixture(autouse=True)
def _card():
    with nullcontext() if torch.cuda.is_available() else pretend_card():
        yield


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    labels = scenes(folder := tmp_path_factory.mktemp("drawn"), 24)
    return Index.build(folder / "photos", backbone="siglip2", device="cpu"), labels


def test_a_tensor_on_the_wrong_device_is_refused():
    here, there = torch.ones(2), torch.ones(2, device="cuda")
    for mistake in (lambda: here + there, lambda: (2 * there)[:1].numpy(), lambda: here[there.long()]):
        with pytest.raises((RuntimeError, TypeError), match="device"):
            mistake()
    assert (here.to(there) + there).cpu().numpy().tolist() == [2, 2]


@pytest.mark.parametrize("name", ["resnet18", "dinov2-small", "siglip2"])
def test_embedding(name):
    backbone, rng = resolve(name), np.random.default_rng(0)
    pixels = rng.integers(0, 256, (3, 2, 2, 3), np.uint8).repeat(112, 1).repeat(112, 2)
    gpu, cpu = (backbone.embedder(on, regions=backbone.has_regions)(pixels) for on in ("cuda", "cpu"))
    if backbone.has_regions:
        best = ious(gpu["boxes"], cpu["boxes"])[:, 0].max(1)  # rounding may change the order of the objects
        assert best.min() > 0.7
        np.testing.assert_allclose(gpu["colours"][:, -9:], cpu["colours"][:, -9:], atol=0.05)
        gpu, cpu = gpu["embeddings"], cpu["embeddings"]
    assert np.linalg.norm(gpu - cpu) < 0.2 * np.linalg.norm(cpu - cpu.mean(0))


@pytest.mark.parametrize("has_boxes", [False, True])
def test_fitting_and_searching_objects(drawn, has_boxes, tmp_path):
    index, labels = drawn
    algebra = Algebra(composer=None, device="cuda").fit(index, labels if has_boxes else None)
    assert algebra.model_.device.type == "cuda"
    algebra.save(tmp_path)
    on_cpu = Algebra.load(tmp_path, device="cpu")
    for query in [*OBJECT_QUERIES.values(), "dog[NOT overlaps car]"]:
        gpu, cpu = algebra.compile(query), on_cpu.compile(query)
        wanted = cpu.decision_function(index)
        assert np.ptp(wanted) > 0.1
        np.testing.assert_allclose(gpu.decision_function(index), wanted, atol=0.01)
        found, expected = (each.search(index, k=3) for each in (gpu, cpu))
        assert (found.ids, list(map(list, found.boxes))) == (expected.ids, list(map(list, expected.boxes)))


def test_fitting_and_scoring(world, tmp_path):
    algebra = worlds.quick(adapter=True, device="cuda").fit(world.index, world.labels)
    assert algebra.model_.device.type == "cuda"
    for method in ("exact", "neural", "independent"):
        gpu = algebra.compile(QUERY, method=method)
        algebra.save(tmp_path)
        cpu = Algebra.load(tmp_path, device="cpu").compile(QUERY, method=method)
        np.testing.assert_allclose(gpu.predict_proba(world.test), cpu.predict_proba(world.test), atol=1e-3)
        assert gpu.search(world.test, k=5).ids == cpu.search(world.test, k=5).ids
        assert average_precision_score(world.truth.truth(QUERY), gpu.decision_function(world.test)) > 0.7


def test_fine_tuning(tmp_path):
    folder = draw_objects(tmp_path, count=30)
    index, labels = Index.build(folder / "photos", backbone="resnet18"), Labels.read(folder / "truth.csv")
    algebra = worlds.quick(composer=Composer.paper(epochs=2), device="cuda").fit(
        index, labels, expressions=["ball OR cracked"]
    )
    assert algebra.finetune(index, labels, epochs=2).backbone_.fingerprint != index.fingerprint
