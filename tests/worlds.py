"""Small made-up data: embeddings whose concepts are known directions, and a backbone with no weights."""

import numpy as np
import pandas as pd
import torch
from PIL import Image

from visualgebra import Algebra, Backbone, Composer, Index, Labels, Operators

OBJECTS = ["boots", "sandals", "heels", "clogs"]
MATERIALS = ["leather", "suede", "patent leather"]
FLAGS = ["zipper", "buckle", "red"]
WIDTH = 24
DIRECTIONS = dict(zip([*OBJECTS, *MATERIALS, *FLAGS], np.eye(WIDTH), strict=False))
ROLES = {"attribute": "material", "object": "kind"}


def shoes(count, seed, *, noise=0.35, width=WIDTH):
    """An index and a frame of the truth."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "image": [f"{seed}-{number:05}.jpg" for number in range(count)],
            "kind": rng.choice(OBJECTS, count),
            "material": rng.choice(MATERIALS, count),
            **{flag: (rng.random(count) < 0.35).astype(float) for flag in FLAGS},
        }
    )
    vectors = rng.normal(0, noise, (count, width))
    for name, direction in DIRECTIONS.items():
        has = frame[name] if name in FLAGS else (frame["kind"] == name) | (frame["material"] == name)
        vectors[:, :WIDTH] += np.outer(has, direction)
    return Index.from_embeddings(vectors, frame["image"]), frame


def training_labels(frame):
    """No suede sandals, a third of `red` unknown, and a concept with two examples."""
    frame = frame[(frame["kind"] != "sandals") | (frame["material"] != "suede")].copy()
    frame.loc[frame.index[::3], "red"] = np.nan
    frame["tassel"] = (np.arange(len(frame)) < 2).astype(int)
    return Labels.from_frame(frame, **ROLES)


def quick(**options):
    return Algebra(**{"composer": Composer(steps=30), "operators": Operators(steps=20), "adapter": False} | options)


def tiny_backbone():
    return Backbone(torch.nn.AdaptiveAvgPool2d(2), name="tiny", size=(16, 16))


class _Cells(torch.nn.Module):
    """The mean colour and brightness of the image, and of each of 7 × 7 cells."""

    def forward(self, pixels):
        return self.with_regions(pixels)[:, 0]

    def with_regions(self, pixels):
        cells = torch.nn.functional.adaptive_avg_pool2d(pixels, 7).flatten(2).mT
        colours = torch.cat([cells.mean(1, keepdim=True), cells], 1)
        return torch.cat([colours, colours.mean(2, keepdim=True)], 2).repeat(1, 1, 16)


def regions_backbone():
    return Backbone(_Cells(), name="cells", size=(14, 14))


def paint(folder, count, seed=0):
    """Images of four coloured squares."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(np.random.default_rng(seed).integers(0, 256, (count, 2, 2, 3), dtype=np.uint8)):
        Image.fromarray(pixels).resize((16, 16), Image.Resampling.NEAREST).save(folder / f"{number:04}.png")
    return folder
