"""Embedding a few images that are in no index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.backbones.backbone import Backbone, Fingerprint, find
from visualgebra.backbones.preprocessing import Preprocessing
from visualgebra.errors import BackboneError, DataError
from visualgebra.index.index import Index
from visualgebra.index.shards import CPU_BATCH, as_columns

if TYPE_CHECKING:
    import torch
    from PIL.Image import Image

_last_embedder: dict[tuple[Fingerprint, str, bool], Callable[[np.ndarray], np.ndarray]] = {}


def embed_images(
    images: Sequence[str | Path | Image],
    backbone: Backbone | Fingerprint,
    device: str | torch.device | None = None,
    *,
    regions: bool = True,
) -> Index:
    """Return an index in memory, as `Index.build` would make it, with positions for ids. The network stays loaded."""
    found = backbone if isinstance(backbone, Backbone) else find(backbone)
    if found is None:
        raise BackboneError(f"a new image cannot be embedded like those from {backbone}: index it with that backbone")
    if not len(images):
        return Index(np.empty((0, found.fingerprint.width), np.float16), [], found.fingerprint)
    key = (found.fingerprint, str(device), regions and found.has_regions)
    ids, parts = [str(position) for position in range(len(images))], []
    for start in range(0, len(images), CPU_BATCH):
        pixels = np.stack([read_image(found.preprocessing, image) for image in images[start : start + CPU_BATCH]])
        if (embed := _last_embedder.get(key)) is None:
            _last_embedder.clear()
            embed = _last_embedder[key] = found.embedder(device, regions=key[2])
        parts.append(as_columns(embed(pixels), ids[start:]))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Index._of_columns(columns, ids, found.fingerprint)


def read_image(preprocessing: Preprocessing, image: str | Path | Image) -> np.ndarray:
    """Return a photo as `preprocessing` reads it. An error names the file."""
    try:
        return preprocessing.read(Path(image) if isinstance(image, str) else image)
    except DataError as error:
        raise DataError(f"{image}: {error}") from None
