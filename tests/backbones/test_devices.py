"""Choosing a device and a batch. The accelerators here are stand-ins: tests/test_cuda.py runs on a real one."""

import numpy as np
import pandas as pd
import pytest
import torch
import worlds

from visualgebra import Algebra, Backbone, Index, Labels, Like, VisualgebraError
from visualgebra.backbones import devices
from visualgebra.backbones.devices import choose_device, embedding_device
from visualgebra.errors import VisualgebraWarning

FULL = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("MPS backend out of memory"),
]
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 16, 16, 3), dtype=np.uint8)


def test_a_mac_embeds_on_mps_and_fits_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [embedding_device(asked).type for asked in (None, "mps", "cpu")] == ["mps", "mps", "cpu"]
    assert [choose_device(asked).type for asked in (None, "mps")] == ["cpu", "cpu"]
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(VisualgebraError, match="not on this machine"):
        embedding_device("mps")


class Cramped(torch.nn.AdaptiveAvgPool2d):
    room, error = 99, None

    def forward(self, pixels):
        if len(pixels) > self.room:
            raise self.error
        return super().forward(pixels)


@pytest.mark.parametrize("error", FULL)
def test_a_smaller_batch_is_tried_when_memory_runs_out(monkeypatch, error):
    embed = Backbone(Cramped(1), size=(4, 4)).embedder("cpu")
    pixels = np.random.default_rng(0).integers(0, 256, (13, 4, 4, 3), dtype=np.uint8)
    expected = embed(pixels)
    monkeypatch.setattr(Cramped, "error", error)
    monkeypatch.setattr(Cramped, "room", 3)
    np.testing.assert_allclose(embed(pixels), expected, atol=1e-6)
    monkeypatch.setattr(Cramped, "room", 0)
    monkeypatch.setattr(Cramped, "error", RuntimeError("another fault"))
    with pytest.raises(RuntimeError, match="another fault"):
        embed(pixels)


@pytest.fixture
def mps(monkeypatch):
    """Call it with what a stand-in for MPS does to the right vectors. It returns each batch's device and size."""
    embedder_on, batches = Backbone._embedder_on, []

    def install(spoil):
        def load(self, target, **options):
            embed = embedder_on(self, devices.CPU, **options)

            def run(pixels):
                batches.append((target.type, len(pixels)))
                return spoil(embed(pixels)) if target.type == "mps" else embed(pixels)

            return run

        monkeypatch.setattr(Backbone, "_embedder_on", load)
        return batches

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    return install


@pytest.mark.filterwarnings("error")
def test_an_accelerator_that_agrees_with_the_cpu_is_checked_only_on_a_larger_batch(mps):
    batches, embed = mps(lambda vectors: vectors * 1.001), worlds.tiny_backbone().embedder("mps")
    for count in (4, 4, 2, 6):
        embed(PIXELS[:count])
    assert batches == [("mps", 4), ("cpu", 1), ("mps", 4), ("mps", 2), ("mps", 6), ("cpu", 1)]


@pytest.mark.parametrize("device", ["mps", "cpu"])
def test_new_photos_and_examples_are_embedded_on_the_device_that_was_asked_for(mps, device, tmp_path, monkeypatch):
    backbone, photo = worlds.tiny_backbone(), worlds.paint(tmp_path / "new", 1, seed=1) / "0000.png"
    index = Index.build(worlds.paint(tmp_path / "photos", 24), backbone=backbone, device="cpu")
    labels = Labels.from_frame(pd.DataFrame({"image": index.ids, "red": index.embeddings[:, 0] > 0}))
    batches = mps(lambda vectors: vectors)
    monkeypatch.setattr("visualgebra.search.photos.find", lambda fingerprint: backbone)
    fitted = Algebra(composer=None, adapter=False, device=device).fit(index, labels)
    for algebra, query, x in [(fitted, "red", [photo]), (Algebra(device=device), Like(str(photo)), index)]:
        monkeypatch.setattr("visualgebra.index.loose._last_embedder", {})
        batches.clear()
        algebra.compile(query).predict_proba(x)
        assert batches[0] == (device, 1)


def full(vectors):
    raise FULL[2]


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda vectors: vectors + 0.1, "gives wrong vectors"),
        (lambda vectors: vectors * np.nan, "gives wrong vectors"),
        (lambda vectors: vectors[np.arange(len(vectors)) % 4], "gives wrong vectors"),  # only past 4 pictures
        (full, "has no memory left"),
    ],
)
def test_an_accelerator_that_fails_gives_way_to_the_cpu(mps, spoil, cause):
    expected = worlds.tiny_backbone().embedder("cpu")(PIXELS)
    batches, embed = mps(spoil), worlds.tiny_backbone().embedder("mps")
    with pytest.warns(VisualgebraWarning, match=f"the CPU is used, as mps {cause}") as warned:
        found = [embed(PIXELS[:count]) for count in (2, 6, 6)]
    np.testing.assert_allclose(np.concatenate(found), np.concatenate([expected[:2], expected, expected]), atol=1e-6)
    assert (len(warned), batches[-2:]) == (1, [("cpu", 6), ("cpu", 6)])


@pytest.fixture
def search(cli, tmp_path):
    """Searches a few made-up embeddings by example."""
    Index.from_embeddings(np.random.default_rng(0).normal(size=(20, 8)), list("abcdefghijklmnopqrst")).save(tmp_path)
    return lambda *options: cli("search", tmp_path, "like=a", *options)


@pytest.mark.parametrize("error", FULL[:2])
def test_a_search_runs_on_the_cpu_when_another_program_has_filled_the_card(search, monkeypatch, request, error):
    expected, ones = search("--device", "cpu").out, torch.ones

    def refuse(*size, **options):
        if str(options.get("device")) == "cuda":
            raise error
        return ones(*size, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", refuse)
    devices._why_unusable.cache_clear()
    request.addfinalizer(devices._why_unusable.cache_clear)
    result = search()
    assert (result.status, result.out) == (0, expected)
    assert "the CPU is used, as the memory of cuda is full" in result.err


def test_a_card_that_fills_during_a_search_is_an_error_and_no_crash(search, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "__call__", lambda *_: full(None))
    result = search()
    assert result.status == 2
    assert result.err.endswith("the GPU ran out of memory: close what else is using it, or use --device cpu\n")


@pytest.mark.parametrize("built, cause", [(False, "was built without CUDA"), (True, "is not on this machine")])
def test_a_torch_without_cuda_is_told_from_a_missing_card(monkeypatch, built, cause):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    with pytest.raises(VisualgebraError, match=cause):
        embedding_device("cuda")
