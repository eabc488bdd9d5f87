"""The words with which an export says how to embed a photo hold on the real networks."""

import re

import numpy as np
import pytest
import torch
import transformers
import worlds
from PIL import Image

from visualgebra.backbones.backbone import resolve


def dinov2(repository, revision, pixels):
    tokens = transformers.AutoModel.from_pretrained(repository, revision=revision)(pixels).last_hidden_state[0]
    return torch.cat([tokens[0], tokens[1:].mean(0)])


def siglip(repository, revision, pixels):
    pooled = transformers.SiglipVisionModel.from_pretrained(repository, revision=revision)(pixels).pooler_output[0]
    return pooled / pooled.norm()


@pytest.mark.parametrize(
    "name, words, embed",
    [
        ("dinov2-small", "the first token of `last_hidden_state`, followed by the mean of the other tokens", dinov2),
        ("siglip2", "the `pooler_output` of the vision model, divided by its length", siglip),
    ],
)
@torch.no_grad()
def test_the_recipe_in_words_makes_our_embedding(pretrained, name, words, embed, tmp_path):
    backbone, path = resolve(pretrained(name)), next(worlds.paint(tmp_path, 1).iterdir())
    recipe = backbone.fingerprint.recipe
    assert words in recipe
    size = tuple(map(int, re.search(r"width of (\d+) and a height of (\d+), by Pillow's bicubic", recipe).groups()))
    mean, std = (np.float32(each.split(",")) for each in re.findall(r"\(([\d., ]+)\)", recipe))
    pixels = (np.float32(Image.open(path).resize(size, Image.Resampling.BICUBIC)) / 255 - mean) / std
    repository, revision = re.search("model `(.+?)` at the revision `(.+?)`", recipe).groups()
    theirs = embed(repository, revision, torch.tensor(pixels).permute(2, 0, 1)[None])
    ours = backbone.network()(backbone.preprocessing(torch.tensor(backbone.preprocessing.read(path))[None]))[0]
    torch.testing.assert_close(theirs, ours, atol=1e-3, rtol=1e-3)
