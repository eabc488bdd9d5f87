"""Our regions and our text tower, against transformers' own modules."""

import numpy as np
import pytest
import torch
import transformers

from visualgebra.backbones import hub
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.networks import load
from visualgebra.backbones.siglip import Siglip
from visualgebra.backbones.text import embed_text


@torch.no_grad()
def test_a_region_is_the_pooling_head_on_its_tokens(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**sizes, image_size=28, patch_size=2))
    for weights in model.head.parameters():
        weights.normal_()
    model.eval().save_pretrained(tmp_path)
    pixels = torch.randn(2, 3, 28, 28)
    output = model(pixels)
    network, alone = Siglip(tmp_path), [3, 100]  # with one token, the head's attention has no choice
    vectors = network.pool(network.tokens(pixels, [1])[:, :, 0], torch.eye(196)[alone])
    expected = [output.pooler_output, *(model.head(output.last_hidden_state[:, [at]]) for at in alone)]
    torch.testing.assert_close(
        vectors, torch.nn.functional.normalize(torch.stack(expected, 1), dim=2), atol=1e-4, rtol=1e-4
    )


@torch.no_grad()
@pytest.mark.parametrize("name", ["siglip", "siglip2"])
def test_text_is_read_as_transformers_reads_it(pretrained, name):
    backbone = resolve(pretrained(name))
    texts = ["A photo of a T-shirt.", "größer  Hund", "赤い車", "it's 3.5 m²", "🐕", "", "...", " x\ty ", "long " * 80]
    options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
    tokens = load(backbone.files(), "AutoTokenizer")([text.lower() for text in texts], **options)["input_ids"]
    tower = backbone.text_tower()
    assert [tower.tokens(text) for text in texts] == tokens.tolist()
    expected = load(backbone.files(), "SiglipTextModel")(tokens[:1]).pooler_output
    np.testing.assert_allclose(embed_text(backbone.fingerprint, texts[:1]), expected / expected.norm(), atol=1e-5)


def test_the_hub_is_asked_again_only_once_a_file_has_gone(tmp_path, monkeypatch):
    asked = []

    def download(repository, commit):
        asked.append(commit)
        (tmp_path / "weights").touch()
        return tmp_path

    monkeypatch.setattr(hub, "download", download)
    assert [hub.downloaded("some/model", "a") for _ in range(2)] == [tmp_path] * 2
    (tmp_path / "weights").unlink()
    hub.downloaded("some/model", "a")
    assert asked == ["a", "a"]
