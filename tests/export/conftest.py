from types import SimpleNamespace

import numpy as np
import pytest
import scene_world
import torch
from PIL import Image

from visualgebra import Algebra, Backbone, Composer, Index
from visualgebra.backbones import devices
from visualgebra.backbones.pretrained import Pretrained
from visualgebra.index import loose


class Painted(torch.nn.Module):
    """Stands in for `siglip2`: each of a picture's 7 × 7 cells shows the words that its colour stands for."""

    def __init__(self):
        super().__init__()
        rng, words = np.random.default_rng(0), [*scene_world.OBJECTS, *scene_world.COLOURS, "nothing"]
        self.colours = torch.nn.Buffer(torch.tensor(rng.normal(0, 2, (3, len(words)))).float())
        directions = np.stack([scene_world.direction(word) for word in words]) * np.c_[[0.25] * 7 + [1]]
        self.words = torch.nn.Buffer(torch.tensor(directions).float())

    def forward(self, pixels):
        return self.with_regions(pixels)[:, 0]

    def with_regions(self, pixels):
        cells = torch.nn.functional.avg_pool2d(pixels, 32).flatten(2).mT
        regions = (cells @ self.colours - 1).sigmoid() @ self.words + self.words[-1]
        return torch.nn.functional.normalize(torch.cat([regions.mean(1, keepdim=True), regions], 1), dim=2)


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    """A folder of pictures, its index with regions, and an algebra of words, all on the stand-in."""
    folder, rng = tmp_path_factory.mktemp("painted"), np.random.default_rng(0)
    for number in range(24):
        cells = rng.normal(rng.uniform(0, 255, 3), 45, (7, 7, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(cells).resize((140, 105), Image.Resampling.NEAREST).save(folder / f"{number:02}.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VISUALGEBRA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(Pretrained, "_untuned", lambda self: Painted())
        patch.setattr(Pretrained, "region_network", Backbone.region_network)
        patch.setattr(Pretrained, "region_columns", Backbone.region_columns)
        patch.setattr(devices, "fast_precision", lambda device: torch.float32)
        patch.setattr(loose, "_last_embedder", {})
        scene_world.use_tower(patch)
        index = Index.build(folder, backbone="siglip2", device="cpu")
        paths, algebra = [folder / name for name in index.ids], Algebra(composer=Composer(steps=10)).fit(index)
        yield SimpleNamespace(folder=folder, paths=paths, index=index, algebra=algebra, network=Painted())
