"""The leaf of an example image: how much nearer to it an image is than the others of its index."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.backbone import find, resolve
from visualgebra.common.kernels import fill, view
from visualgebra.compiler.leaf import Leaf, Rows
from visualgebra.errors import BackboneError, DataError
from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.index.loose import embed_images
from visualgebra.index.matching import match_ids

# benchmarks/likeness.py fits the slope, and shows what the other constants give.
SLOPE = 1.2  # logits for each standard deviation of the index's similarities
EVEN_QUANTILE = 0.99  # the probability is one half at this quantile of them,
EVEN_RANGE = (0.3, 0.6)  # kept within these cosines: so a stranger finds nothing, and a large cluster is found whole
_SAMPLE = 4096
_LEAST_SPREAD = 0.05


@dataclass
class Likeness:
    """Cosines with one example, taken about the index's mean, and their scale."""

    mean: Tensor
    direction: Tensor
    even: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, example: np.ndarray, embeddings: np.ndarray) -> Likeness:
        sample = embeddings[:: max(1, len(embeddings) // _SAMPLE)]
        mean = _unit(_copy(sample)).sum(0) / (len(sample) + 1)  # just short of it, so that a lone image is not 0
        likeness = cls(mean, _unit(_unit(_copy(example)) - mean))
        others = likeness.cosines(sample)
        others = np.append(others[others < 0.999], 0)
        likeness.even = float(np.clip(np.quantile(others, EVEN_QUANTILE), *EVEN_RANGE))
        likeness.spread = max(float(others.std()), _LEAST_SPREAD)
        return likeness

    def cosines(self, embeddings: np.ndarray) -> np.ndarray:
        parts = (_unit(_unit(_copy(block)).sub_(self.mean)) @ self.direction for _, block in blocks(embeddings, 256))
        return fill(torch.empty(len(embeddings), dtype=torch.float64), parts).numpy()

    def distances(self, embeddings: np.ndarray) -> np.ndarray:
        """How far above even each image is. Fisher's transform sends the example and its copies to the very top."""
        stretched = np.arctanh(self.cosines(embeddings).clip(-0.99999, 0.99999))
        return (stretched - np.arctanh(self.even)) / self.spread


def _copy(vectors: np.ndarray) -> Tensor:
    return view(vectors).to(torch.float64, copy=True)


def _unit(vectors: Tensor) -> Tensor:
    """In place."""
    return vectors.div_(torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).clamp_min(1e-30))


class LikeLeaf(Leaf):
    def __init__(self, image: str) -> None:
        self.image = image
        self._prepared: WeakKeyDictionary[Index, Likeness] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return LikeLeaf, (self.image,)

    def logits(self, index: Index, rows: Rows) -> np.ndarray:
        if index not in self._prepared:
            self._prepared[index] = Likeness.of(example_vector(self.image, index), index.embeddings)
        distances = SLOPE * self._prepared[index].distances(index.embeddings[rows])
        return (30 * np.tanh(distances / 30)).astype(np.float32)  # within a leaf's limit, and still in order


def locate(image: str, ids: list[str], folder: Path | None) -> int | Path:
    """An example's row, or its file where it is not indexed.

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


def example_vector(image: str, index: Index) -> np.ndarray:
    found = locate(image, index.ids, index.folder)
    if isinstance(found, int):
        return np.asarray(index.embeddings[found])
    backbone = find(index.fingerprint) or (None if index.backbone is None else resolve(index.backbone))
    if backbone is None:
        raise BackboneError(
            f"like={image}: that file is not in the index, and the backbone of {index.fingerprint} is not at hand "
            "to embed it. Name the backbone (--backbone), or use an indexed image"
        )
    return embed_images([found], backbone, regions=False).embeddings[0]
