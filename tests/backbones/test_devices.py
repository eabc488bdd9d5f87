"""Choosing a device and a batch. The accelerators here are stand-ins: tests/test_cuda.py runs on a real one."""

import numpy as np
import pytest
import torch

from visualgebra import Backbone, VisualgebraError
from visualgebra.backbones.devices import choose_device, embedding_device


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


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_a_smaller_batch_is_tried_before_memory_is_an_error(monkeypatch, error):
    embed = Backbone(Cramped(1), size=(4, 4)).embedder("cpu")
    pixels = np.random.default_rng(0).integers(0, 256, (13, 4, 4, 3), dtype=np.uint8)
    expected = embed(pixels)
    monkeypatch.setattr(Cramped, "error", error)
    monkeypatch.setattr(Cramped, "room", 3)
    np.testing.assert_allclose(embed(pixels), expected, atol=1e-6)
    monkeypatch.setattr(Cramped, "room", 0)
    with pytest.raises(VisualgebraError, match="ran out of memory.*--device cpu"):
        embed(pixels)
    monkeypatch.setattr(Cramped, "error", RuntimeError("another fault"))
    with pytest.raises(RuntimeError, match="another fault"):
        embed(pixels)
