"""Photos given as paths or PIL images, where an index or embeddings would do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from visualgebra.backbones.backbone import Backbone, BackboneLike, find, resolve
from visualgebra.errors import BackboneError, DataError
from visualgebra.index.loose import embed_images
from visualgebra.scorers.model import Model


def embedded(x: Any, model: Model, backbone: BackboneLike | None) -> Any:
    """Return an index of the photos in `x`, embedded as the model's were. Anything else is returned as it came."""
    from PIL.Image import Image

    photo = (str, PathLike, Image)
    x = [x] if isinstance(x, photo) else list(x) if isinstance(x, Iterator) else x
    if getattr(x, "ndim", 1) != 1 or not isinstance(x, Iterable) or not isinstance(next(iter(x), None), photo):
        return x
    if not all(isinstance(each, photo) for each in x):
        raise DataError("give paths and PIL images, or embeddings, but not a mixture")
    photos = [each if isinstance(each, Image) else Path(each) for each in x]
    if folder := next((each for each in photos if isinstance(each, Path) and each.is_dir()), None):
        raise DataError(f"{folder} is a folder: give its photos, or Index.build of it")
    index = embed_images(photos, backbone_of(model, backbone), model.embedding_device, regions=model.has_regions)
    index.ids = [""] * len(index)  # as for raw embeddings: a position is no path, and names no image
    return index


def backbone_of(model: Model, given: BackboneLike | None) -> Backbone:
    """Return the backbone that embeds photos as the model's were. One that is `given` is checked."""
    found = find(model.fingerprint) if given is None else resolve(given)
    if found is None:
        raise BackboneError(f"photos must be embedded like those from {model.fingerprint}: pass that as backbone=")
    model.fingerprint.require(found.fingerprint, ours="the model", theirs="the photos' embeddings would come")
    return found
