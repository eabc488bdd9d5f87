"""The index: one half-precision embedding for each image id."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import BackboneLike, Fingerprint
from visualgebra.errors import DataError
from visualgebra.index.arrays import as_matrix, blocks, checked_ids, to_half
from visualgebra.index.matching import match_ids
from visualgebra.index.stored import StoredIndex

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike


class Index(StoredIndex):
    """Embeddings by image id. Make one with `build`, `read`, `from_embeddings` or `open`.

    >>> index = Index.from_embeddings([[0.0, 1.0], [1.0, 0.0]], ["a.jpg", "b.jpg"])
    >>> index.select(["b.jpg"]).embeddings.tolist()
    [[1.0, 0.0]]
    """

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Index({len(self):,} images, {self.fingerprint.name or 'unnamed'}, width {self.fingerprint.width})"

    @classmethod
    def build(
        cls,
        folder: str | Path,
        *,
        backbone: BackboneLike | None = None,
        path: str | Path | None = None,
        device: str | torch.device | None = None,
        ray: bool | str = False,
        progress: bool = False,
    ) -> Index:
        """Embed the new and changed images of a folder, and return its up-to-date index.

        The index lives in `path`, by default in the user's cache. `backbone` defaults to that of the index
        already in `path`, else to `dinov2-small`. `ray` is True for a local Ray, or a cluster's address.
        """
        from visualgebra.index.building import update

        target = None if path is None else Path(path)
        return cls.open(update(Path(folder), backbone, target, device=device, ray=ray, progress=progress))

    @classmethod
    def read(
        cls,
        path: str | Path,
        *,
        ids: str | Path | Sequence[str] | None = None,
        id_column: str | None = None,
        column: str | None = None,
        backbone: BackboneLike | None = None,
        folder: str | Path | None = None,
        to: str | Path | None = None,
    ) -> Index:
        """Stream embeddings from an `.npy` file with `ids`, a Parquet file or a folder of Parquet shards.

        The half-precision copy lives in `to`, by default in the user's cache, and is made once.
        """
        from visualgebra.index.importing import import_embeddings

        stored = import_embeddings(
            Path(path),
            ids=ids,
            id_column=id_column,
            column=column,
            backbone=backbone,
            folder=None if folder is None else Path(folder).resolve(),
            target=None if to is None else Path(to),
        )
        return cls.open(stored)

    @classmethod
    def from_embeddings(
        cls,
        array: ArrayLike,
        ids: Iterable[object],
        *,
        backbone: BackboneLike | Fingerprint | None = None,
        folder: str | Path | None = None,
    ) -> Index:
        """An index in memory. `folder` is where galleries find the images."""
        matrix = as_matrix(array, "the embeddings")
        names = checked_ids(ids, len(matrix), "the embeddings")
        half: np.ndarray = np.empty(matrix.shape, np.float16)
        for start, block in blocks(matrix):
            half[start : start + len(block)] = to_half(block, names, start, "the embeddings")
        fingerprint = backbones.fingerprint_of(backbone, matrix.shape[1])
        return cls(half, names, fingerprint, folder=None if folder is None else Path(folder).resolve())

    def select(self, ids: Iterable[str]) -> Index:
        """An index in memory of just these images, in this order."""
        wanted = list(ids)
        checked_ids(wanted, len(wanted), "the selection")
        rows = self.rows(wanted)
        stamps = None if self.stamps is None else self.stamps[rows]
        return Index(np.asarray(self.embeddings[rows]), wanted, self.fingerprint, folder=self.folder, stamps=stamps)

    def find(self, image: str | Path) -> int:
        """The row of one image, by its id, its path, or a file name that only it has."""
        name = Path(image).as_posix()
        row = int(match_ids([name], self.ids)[0])
        return row if row >= 0 else int(self.rows([name])[0])

    def rows(self, ids: Sequence[str]) -> np.ndarray:
        """The row of each id."""
        wanted = set(ids)
        found = {image_id: row for row, image_id in enumerate(self.ids) if image_id in wanted}
        if len(found) < len(wanted):
            missing = next(image_id for image_id in ids if image_id not in found)
            reason = f": it was skipped ({self.skipped[missing]})" if missing in self.skipped else ""
            example = f". Its ids look like {self.ids[0]!r}" if self.ids and not reason else ""
            raise DataError(f"the index has no image {missing!r}{reason}{example}")
        return np.array([found[image_id] for image_id in ids], dtype=np.int64)
