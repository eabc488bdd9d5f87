"""The scorer of an example image, as in `like=a.jpg`. It learns nothing, and needs no fitted model."""

from __future__ import annotations

import math
import unicodedata
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from PIL.Image import Image
from torch import Tensor

from visualgebra.backbones.backbone import Backbone, find, resolve
from visualgebra.backbones.decoding import open_image
from visualgebra.errors import BackboneError, DataError, VisualgebraError
from visualgebra.index.contents import sample_rows
from visualgebra.index.ignoring import list_photos
from visualgebra.index.index import Index
from visualgebra.index.loose import embed_images
from visualgebra.index.matching import match_ids
from visualgebra.language.expression import Expression
from visualgebra.language.facts import Like
from visualgebra.scorers.example.likeness import Likeness, ObjectLikeness
from visualgebra.scorers.model import Model, NoHyperplaneError
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.part import Part
from visualgebra.scorers.scorer import Scorer

_SAMPLE = 4096  # images that set the scale
_LARGEST = (4096, 4096)  # pixels that are decoded of a picture that a box is cut from


class ExampleScorer(Scorer[Like]):
    """Scores `like=`."""

    atom = Like

    def module(self, model: Model, atom: Like) -> Leaf:
        return ExampleLeaf(atom, model.embedding_device)

    def linear(self, model: Model, atom: Like) -> LinearLeaf:
        raise NoHyperplaneError(f"one hyperplane cannot hold {atom}: filter by it separately")


class ExampleLeaf(Leaf):
    """Scores images by their likeness to an `example`, on the scale of whichever index they come from."""

    note = "the probability of like= is relative: it says how much nearer an image is than the others"
    is_relative = True
    is_cached = False

    def __init__(self, example: Like, embedding_device: str | torch.device | None) -> None:
        super().__init__()
        self.example, self.embedding_device = example, embedding_device
        self._by_index: WeakKeyDictionary[Index, Part] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return ExampleLeaf, (self.example, self.embedding_device)

    def forward(self, images: Images) -> Tensor:
        index, device = images.index, images.embeddings.device
        if index is None:
            raise VisualgebraError(f"a module reads embeddings alone, which do not hold {self.example}")
        if index not in self._by_index:
            self._by_index[index] = _likeness(self.example, index, self.embedding_device).to(device)
        return self._by_index[index](images)


def require_examples(bound: Expression, folder: Path) -> None:
    """Raise an error, before a folder is embedded, for an example that is neither in it nor a file."""
    if examples := [atom for atom in bound.atoms() if isinstance(atom, Like)]:
        ids = list(list_photos(folder).files)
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


def _likeness(example: Like, index: Index, device: str | torch.device | None) -> Part:
    """Return the module that scores an index by an example.

    A box is compared with each image's regions. Where the index has none, it is cut out and taken for a whole image.
    """
    found, box = locate(example.image, index.ids, index.folder), example.box
    by_regions = box is not None and index.regions is not None
    if isinstance(found, int) and (box is None or by_regions):
        source, row = index, found
    else:
        if (path := found if isinstance(found, Path) else index.file(index.ids[found])) is None:
            raise DataError(f"{example}: these embeddings have no regions, and no picture to cut the box from")
        picture = path if box is None or by_regions else _cut(path, box)
        source, row = embed_images([picture], _backbone(example, index), device, regions=by_regions), 0
    sample = sample_rows(index, _SAMPLE)
    if box is not None and source.regions is not None and source.boxes is not None and index.regions is not None:
        return ObjectLikeness(source.regions[row : row + 1], source.boxes[row], box, index.regions[sample])
    return Likeness(source.embeddings[row], index.embeddings[sample])


def _cut(path: Path, box: tuple[float, ...]) -> Image:
    picture = open_image(path, _LARGEST)
    left, top, right, bottom = (share * side for share, side in zip(box, 2 * picture.size, strict=True))
    return picture.crop((math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)))


def _backbone(example: Like, index: Index) -> Backbone:
    backbone = find(index.fingerprint) or (None if index.backbone is None else resolve(index.backbone))
    if backbone is None:
        raise BackboneError(
            f"{example}: that picture is not in the index, and the backbone of {index.fingerprint} is not at hand "
            "to embed it. Name the backbone (--backbone), or use an indexed image"
        )
    return backbone
