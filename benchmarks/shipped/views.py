"""Close views of the boxed photos. Their objects are mostly small, where people's own photos often have one large."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from visualgebra.common.objects import areas

_VIEWS = 3600
_SMALLEST, _NARROWEST = 0.012, 0.3  # the share of a photo that a view's object has, and that each of its sides has
_SHARES = (0.12, 0.75)  # of a view that its object fills
_COMMON = -0.7  # the power of a noun's number of objects by which each is drawn
_LEAST_SHOWN, _LARGE = 0.25, 0.15  # a view counts an object if it shows this much of it, or is this much filled by it


def choose_views(boxes: Tensor, nouns: Tensor) -> tuple[Tensor, Tensor]:
    """Return the row of each view's photo, and its box there. Each lies round one object."""
    rng = np.random.default_rng(0)
    rows, places = ((areas(boxes) > _SMALLEST) & (areas(boxes) < 0.3) & (nouns >= 0)).nonzero().T
    kinds, objects = nouns[rows, places], boxes[rows, places].double().numpy()
    weights = (torch.bincount(kinds)[kinds] ** _COMMON).double().numpy() * areas(objects).clip(max=0.06)
    chosen = rng.choice(len(rows), min(_VIEWS, len(rows)), replace=False, p=weights / weights.sum())
    starts, ends = np.hsplit(objects[chosen], 2)
    side = np.sqrt(areas(objects[chosen]) / np.exp(rng.uniform(*np.log(_SHARES), len(chosen))))
    sides = np.maximum(side[:, None], 1.05 * (ends - starts)).clip(_NARROWEST, 1)
    corners = (starts - rng.uniform(0.1, 0.9, starts.shape) * (sides - (ends - starts))).clip(0, 1 - sides)
    return rows[chosen], torch.tensor(np.hstack([corners, corners + sides])).float()


def seen_in(views: Tensor, boxes: Tensor, nouns: Tensor) -> tuple[Tensor, Tensor]:
    """Return the boxes and nouns of each photo as its mirrored view shows them."""
    moved = (boxes - views[:, None, :2].repeat(1, 1, 2)) / (views[:, None, 2:] - views[:, None, :2]).repeat(1, 1, 2)
    left, top, right, bottom = moved.clamp(0, 1).unbind(2)
    shown = torch.stack([1 - right, top, 1 - left, bottom], 2)
    is_shown = (areas(shown) > _LEAST_SHOWN * areas(moved)) | (areas(shown) > _LARGE)
    return shown * is_shown[..., None], torch.where(is_shown, nouns, -1)


def write_views(paths: list[Path], views: Tensor, folder: Path) -> Iterator[Path]:
    """Write each photo's view into a folder, mirrored, and yield its path."""
    folder.mkdir(parents=True, exist_ok=True)
    for at, (path, view) in enumerate(zip(paths, views.double().numpy(), strict=True)):
        photo, written = Image.open(path).convert("RGB"), folder / f"{at:05}.bmp"
        box = tuple(view.clip(0, 1) * np.tile(photo.size, 2))
        ImageOps.mirror(photo.resize((224, 224), Image.Resampling.LANCZOS, box)).save(written)
        yield written
