"""The leaf of an example image, as in `like=a.jpg`. It learns nothing, and needs no fitted model."""

from __future__ import annotations

import unicodedata
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.backbone import find, resolve
from visualgebra.backbones.images import list_images
from visualgebra.errors import BackboneError, DataError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.index.loose import embed_images
from visualgebra.index.matching import match_ids
from visualgebra.language.expression import Atom, Expression
from visualgebra.language.facts import Like
from visualgebra.leaves.kind import Kind
from visualgebra.leaves.model import Model, NoHyperplaneError
from visualgebra.modules.images import Images
from visualgebra.modules.leaf import Leaf
from visualgebra.modules.likeness import Likeness
from visualgebra.modules.linear import LinearLeaf


class Examples(Kind):
    """Answers `like=`."""

    def leaf(self, model: Model, variable: Atom) -> Leaf | None:
        return ExampleLeaf(variable.image) if isinstance(variable, Like) else None

    def linear_leaf(self, model: Model, variable: Atom) -> LinearLeaf | None:
        if isinstance(variable, Like):
            raise NoHyperplaneError(f"one hyperplane cannot hold {variable}: filter by it separately")
        return None


class ExampleLeaf(Leaf):
    """Scores images by their likeness to one `image`, on the scale of whichever index they come from."""

    note = "the probability of like= is relative: it says how much nearer an image is than the others"
    is_relative = True
    is_cached = False

    def __init__(self, image: str) -> None:
        super().__init__()
        self.image = image
        self._by_index: WeakKeyDictionary[Index, Likeness] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return ExampleLeaf, (self.image,)

    def forward(self, images: Images) -> Tensor:
        index, device = images.index, images.embeddings.device
        if index is None:
            raise VisualgebraError(f"a module reads embeddings alone, which do not hold {Like(self.image)}")
        if index not in self._by_index:
            self._by_index[index] = Likeness(example_vector(self.image, index, device), index.embeddings).to(device)
        return self._by_index[index](images)


def require_examples(bound: Expression, folder: Path) -> None:
    """Raise an error, before a folder is embedded, for an example that is neither in it nor a file."""
    if examples := [atom for atom in bound.atoms() if isinstance(atom, Like)]:
        ids = list(list_images(folder).files)
        for example in examples:
            locate(example.image, ids, folder.resolve())


def locate(image: str, ids: list[str], folder: Path | None) -> int | Path:
    """Return an example's row, or its file where it is not indexed.

    An id comes first, then a file at that path, and last a file name that only one indexed image has.
    """
    spellings = [image, unicodedata.normalize("NFD", image)]
    for name in spellings:
        if name in ids:
            return ids.index(name)
    for path in (Path(name).expanduser() if name.startswith("~/") else Path(name) for name in spellings):
        if _is_file(path):
            inside = folder is not None and path.resolve().is_relative_to(folder)
            own_id = path.resolve().relative_to(str(folder)).as_posix() if inside else ""
            return ids.index(own_id) if inside and own_id in ids else path
    row = int(match_ids([image], ids)[0])
    if row < 0 or len(image) > len(ids[row]):  # a longer path that is missing means some other file
        example = f", whose ids look like {ids[0]!r}" if ids and ids[0] else ""
        raise DataError(f"like={image}: that is no file, and names no single image of the index{example}")
    return row


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def example_vector(image: str, index: Index, device: torch.device) -> np.ndarray:
    """Return an example's embedding: from the index, or else by embedding its file on `device`."""
    found = locate(image, index.ids, index.folder)
    if isinstance(found, int):
        return np.asarray(index.embeddings[found])
    backbone = find(index.fingerprint) or (None if index.backbone is None else resolve(index.backbone))
    if backbone is None:
        raise BackboneError(
            f"like={image}: that file is not in the index, and the backbone of {index.fingerprint} is not at hand "
            "to embed it. Name the backbone (--backbone), or use an indexed image"
        )
    return embed_images([found], backbone, device, regions=False).embeddings[0]
