"""The named backbones with random weights, and drawn scenes for them, which need no network and no data."""

import json
import os
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np
import torch
import torchvision
import transformers
from safetensors.torch import save_file

from visualgebra import Labels
from visualgebra.backbones import text
from visualgebra.backbones.pretrained import Pretrained
from visualgebra.evaluation import draw_scenes

OBJECT_QUERIES = {"a noun": "dog", "a colour": "red car", "a count": "count(dog) >= 2", "a relation": "dog left of car"}


def _save(name, folder, hidden):
    if name == "resnet18":
        folder.mkdir()
        save_file(torchvision.models.resnet18().state_dict(), folder / "model.safetensors")
    elif name == "dinov2-small":
        config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, mlp_ratio=hidden // 768)
        transformers.Dinov2Model(config).save_pretrained(folder)
    else:
        transformers.SiglipVisionModel(transformers.SiglipVisionConfig(intermediate_size=hidden)).save_pretrained(
            folder
        )


def _tower(texts):
    vectors = np.stack([np.random.default_rng(list(each.encode())).standard_normal(768, np.float32) for each in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@contextmanager
def random_weights(folder, hidden=3072):
    """Give each named backbone random weights, and a cache in `folder`. `hidden` is the width of `siglip2`'s MLPs."""

    @cache
    def files(name):
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            _save(name, folder / name, hidden)
        return folder / name

    with (
        patch.dict(os.environ, VISUALGEBRA_CACHE=str(folder / "cache"), VISUALGEBRA_INT8="0"),
        patch.object(Pretrained, "files", lambda self: files(self.fingerprint.name.removesuffix("-tuned"))),
        patch.object(text, "_tower", lambda fingerprint: _tower),
    ):
        yield


def scenes(folder, count):
    """Draw pictures in `folder`/photos, and return their boxes. Each shape goes by the name of a shipped noun."""
    truth = json.loads((path := draw_scenes(folder, count=count) / "truth.json").read_text())
    for category, noun in zip(truth["categories"], ("dog", "car", "cat", "bus"), strict=True):
        category["name"] = noun
    path.write_text(json.dumps(truth))
    return Labels.read(path)
