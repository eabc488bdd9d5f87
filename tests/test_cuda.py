"""The CUDA path gives what the CPU gives."""

import numpy as np
import pytest
import torch
import worlds
from sklearn.metrics import average_precision_score

from visualgebra import Algebra, Composer, Index, Labels
from visualgebra.evaluation import draw_objects
from visualgebra.index.regions import unpack

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
QUERY = "leather boots OR (zipper AND NOT red)"


@pytest.mark.parametrize("name", ["resnet18", "dinov2-small", "siglip2"])
def test_embedding(pretrained, name, tmp_path, monkeypatch):
    monkeypatch.setenv("VISUALGEBRA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("VISUALGEBRA_INT8", "0")
    photos = draw_objects(tmp_path, count=8) / "photos"
    gpu, cpu = (Index.build(photos, backbone=pretrained(name), path=tmp_path / on, device=on) for on in ("cuda", "cpu"))
    assert (
        torch.cosine_similarity(torch.tensor(gpu.embeddings).float(), torch.tensor(cpu.embeddings).float()).min() > 0.99
    )
    if cpu.regions is not None:
        assert (
            torch.cosine_similarity(*(torch.tensor(unpack(each.regions)).mean(1) for each in (gpu, cpu)), dim=1).mean()
            > 0.98
        )


@pytest.mark.parametrize("method", ["exact", "neural", "independent"])
def test_fitting_and_scoring(world, method, tmp_path):
    algebra = worlds.quick(method=method, adapter=True, device="cuda").fit(world.index, world.labels)
    assert algebra.model_.device.type == "cuda"
    algebra.save(tmp_path)
    gpu, cpu = algebra.compile(QUERY), Algebra.load(tmp_path, device="cpu").compile(QUERY)
    np.testing.assert_allclose(gpu.predict_proba(world.test), cpu.predict_proba(world.test), atol=1e-3)
    assert gpu.search(world.test, k=5).ids == cpu.search(world.test, k=5).ids
    assert average_precision_score(world.truth.truth(QUERY), gpu.decision_function(world.test)) > 0.7


def test_fine_tuning(pretrained, tmp_path):
    folder = draw_objects(tmp_path, count=30)
    index, labels = (Index.build(folder / "photos", backbone=pretrained("resnet18")), Labels.read(folder / "truth.csv"))
    algebra = worlds.quick(composer=Composer.paper(epochs=2), device="cuda").fit(
        index, labels, expressions=["ball OR cracked"]
    )
    assert algebra.finetune(index, labels, epochs=2).backbone_.fingerprint != index.fingerprint
