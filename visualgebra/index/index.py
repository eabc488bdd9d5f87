"""The index: one half-precision embedding for each image id."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import BackboneLike, Fingerprint
from visualgebra.errors import DataError
from visualgebra.index.matching import match_ids
from visualgebra.storage import store
from visualgebra.storage.atomic import json_writer, rows_writer
from visualgebra.storage.checksums import digest

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike

BLOCK_ROWS = 8192


class Index:
    """Embeddings by image id. Make one with `build`, `read`, `from_embeddings` or `open`.

    >>> index = Index.from_embeddings([[0.0, 1.0], [1.0, 0.0]], ["a.jpg", "b.jpg"])
    >>> index.select(["b.jpg"]).embeddings.tolist()
    [[1.0, 0.0]]
    """

    def __init__(
        self,
        embeddings: np.ndarray,
        ids: list[str],
        fingerprint: Fingerprint,
        *,
        folder: Path | None = None,
        skipped: Mapping[str, str] | None = None,
        stamps: np.ndarray | None = None,
    ) -> None:
        self.embeddings = embeddings
        self.embeddings.flags.writeable = False  # cached scores are keyed by their checksum
        self.ids = ids
        self.fingerprint = fingerprint
        self.folder = folder
        self.skipped = dict(skipped or {})
        self.stamps = stamps  # n × (size, modification time), where the index was built from files
        self.path: Path | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Index({len(self):,} images, {self.fingerprint.name or 'unnamed'}, width {self.fingerprint.width})"

    @cached_property
    def checksum(self) -> str:
        return digest(self.embeddings)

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
        return update(Path(folder), backbone, target, device=device, ray=ray, progress=progress)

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

        return import_embeddings(
            Path(path),
            ids=ids,
            id_column=id_column,
            column=column,
            backbone=backbone,
            folder=None if folder is None else Path(folder).resolve(),
            target=None if to is None else Path(to),
        )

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

    @classmethod
    def open(cls, path: str | Path) -> Index:
        """Open a stored index. The vectors are mapped, not read, so it may be larger than memory."""

        def load(manifest: dict[str, Any], files: dict[str, Path]) -> Index:
            index = cls(
                np.load(files["vectors.npy"], mmap_mode="r"),
                json.loads(files["ids.json"].read_bytes()),
                Fingerprint(**manifest["fingerprint"]),
                folder=manifest["folder"] and Path(manifest["folder"]),
                skipped=manifest["skipped"],
                stamps=np.load(files["stamps.npy"], mmap_mode="r") if "stamps.npy" in files else None,
            )
            index.path = Path(path)
            index.checksum = manifest["files"]["vectors.npy"]["xxh3_128"]
            return index

        return store.read(Path(path), "index", load)

    def save(self, path: str | Path) -> None:
        with store.writing(Path(path), "index"):
            vectors = (block for _, block in blocks(self.embeddings))
            write_index(Path(path), vectors, self.ids, self.fingerprint, self.folder, self.skipped, self.stamps)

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


def write_index(
    path: Path,
    vectors: Iterable[np.ndarray],
    ids: Sequence[str],
    fingerprint: Fingerprint,
    folder: Path | None,
    skipped: Mapping[str, str],
    stamps: np.ndarray | None,
    source: str | None = None,
) -> None:
    """Publish an index from blocks of vectors. The caller holds `store.writing`."""
    files = {
        "vectors.npy": rows_writer(vectors, (len(ids), fingerprint.width), np.float16),
        "ids.json": json_writer(ids),
    }
    if stamps is not None:
        files["stamps.npy"] = rows_writer([stamps], stamps.shape, np.int64)
    meta = {
        "fingerprint": asdict(fingerprint),
        "images": len(ids),
        "folder": folder and str(folder),
        "source": source,
        "skipped": dict(skipped),
    }
    store.publish(path, "index", meta, files)


def blocks(matrix: np.ndarray, rows: int = BLOCK_ROWS) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, len(matrix), rows):
        yield start, matrix[start : start + rows]


def as_matrix(array: Any, where: str) -> np.ndarray:
    if hasattr(array, "detach"):
        array = array.detach().cpu().float()
    try:
        matrix = np.asarray(array)
    except ValueError:
        raise DataError(f"wrong width in {where}: the rows differ in length") from None
    if matrix.dtype.kind not in "fiub":
        raise DataError(f"{where} must be numbers, not {matrix.dtype}")
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise DataError(f"{where} must have one row for each image, but the shape is {matrix.shape}")
    return matrix


def checked_ids(ids: Iterable[object], rows: int, where: str) -> list[str]:
    names = [value.as_posix() if isinstance(value, Path) else str(value) for value in ids]
    if len(names) != rows:
        raise DataError(f"{where}: {rows:,} rows, but {len(names):,} ids")
    hashes = np.sort(np.fromiter(map(hash, names), np.int64, len(names)))
    suspects = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
    first: dict[str, int] = {}
    for row, name in enumerate(names if suspects else ()):
        if hash(name) in suspects and first.setdefault(name, row) != row:
            raise DataError(f"repeated id in {where}: {name!r} is in rows {first[name]} and {row} (from 0)")
    return names


def to_half(block: np.ndarray, ids: Sequence[str], start: int, where: str) -> np.ndarray:
    """A block in half precision, refusing any value that would not survive."""
    with np.errstate(over="ignore"):
        half = block.astype(np.float16)
    finite = (half.view(np.uint16) & 0x7C00 != 0x7C00).all(axis=1)
    if not finite.all():
        row = int(finite.argmin())
        cause = "a value past half precision's 65,504 (scale the vectors down)"
        if not np.isfinite(block[row]).all():
            cause = "NaN" if np.isnan(block[row]).any() else "an infinite value"
        raise DataError(f"{cause} in {where}: row {start + row} (from 0), id {ids[start + row]!r}")
    return half
