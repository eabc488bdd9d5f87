"""8-bit layers give the float network's vectors, or are not used."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageDraw

from visualgebra.backbones import int8
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.networks import Dinov2
from visualgebra.backbones.preprocessing import Preprocessing
from visualgebra.backbones.siglip import Siglip

pytestmark = pytest.mark.skipif(not int8.suits(torch.device("cpu"), torch.float32), reason="8 bits are not used here")
SIZES = {
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 256,
    "patch_size": 16,
}


@pytest.fixture(params=["dinov2", "siglip"])
def network(request, tmp_path):
    torch.manual_seed(0)
    if request.param == "dinov2":
        kind, model = Dinov2, transformers.Dinov2Model(transformers.Dinov2Config(**SIZES))
    else:
        kind, model = Siglip, transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**SIZES))
    with torch.no_grad():
        for weights in model.encoder.parameters():
            weights.normal_(0, 1 if weights.ndim == 1 else 0.05)
    model.save_pretrained(tmp_path)
    return kind(tmp_path)


@torch.inference_mode()
def test_the_layers_agree_with_float32_whatever_the_batch(network):
    tokens = torch.randn(3, 50, 64)
    tokens[:, 7] *= 100
    stack = network.layers()[0]
    added = lambda batch: stack[1](batch, None) - batch  # noqa: E731
    expected = added(tokens)
    assert int8.quantise(network, Preprocessing())
    assert 0 < ((added(tokens) - expected).norm(dim=2) / expected.norm(dim=2)).max() < 0.03
    assert torch.equal(added(tokens)[1:2], added(tokens[1:2]))


@torch.inference_mode()
def test_kernels_that_give_other_numbers_are_not_used(network, monkeypatch):
    pixels, product = torch.randn(1, 3, 224, 224), int8.ByteProduct.__call__
    expected = network(pixels)
    monkeypatch.setattr(int8.ByteProduct, "__call__", lambda *given: -9 * product(*given))
    assert not int8.quantise(network, Preprocessing())
    assert torch.equal(network(pixels), expected)


def pictures():
    """One like a photo, and then flat ones, whose many equal patches would add up their errors."""
    page, blocks = Image.new("RGB", (900, 700), "white"), np.random.default_rng(0).integers(0, 256, (2, 2, 3), np.uint8)
    ImageDraw.Draw(page).text((40, 30), "Minutes of the meeting\nNobody came.", "black", font_size=14)
    discs, product = Image.fromarray(np.flip(int8._discs(), 0)), Image.new("RGB", (600, 600), "white")
    product.paste(discs, (180, 180))
    flat = (page, product, Image.fromarray(blocks).resize((96, 64), Image.Resampling.NEAREST))
    return np.stack([picture.resize((224, 224)) for picture in (discs, *flat)])


@pytest.mark.parametrize("name", ["siglip2", "dinov2-small"])
def test_it_is_the_default_is_right_on_flat_pictures_and_can_be_turned_off(pretrained, monkeypatch, name):
    monkeypatch.setattr("visualgebra.backbones.devices.fast_precision", lambda device: torch.float32)
    backbone = resolve(pretrained(name))
    default = torch.from_numpy(backbone.embedder("cpu")(pictures()))
    monkeypatch.setenv("VISUALGEBRA_INT8", "0")
    cosines = torch.cosine_similarity(default, torch.from_numpy(backbone.embedder("cpu")(pictures())))
    assert 0.99 < cosines.min() <= cosines.max() < 0.99999


@pytest.mark.parametrize("vnni", [False, True])
def test_avx512_without_vnni_stays_in_floats(vnni, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(int8, "has_vnni", lambda: vnni)
    assert int8.suits(torch.device("cpu"), torch.float32) == vnni
