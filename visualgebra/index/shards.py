"""Embedding images into *shards*: small files that outlive a killed run, until they are merged into a segment."""

from __future__ import annotations

import json
import uuid
import zipfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from visualgebra.backbones.base import Backbone
from visualgebra.backbones.decoding import decode_all
from visualgebra.backbones.images import Stamp
from visualgebra.errors import DataError
from visualgebra.index.arrays import to_half
from visualgebra.index.regions import pack
from visualgebra.index.segments import DIGEST
from visualgebra.storage.atomic import write_atomically
from visualgebra.storage.checksums import file_digest

if TYPE_CHECKING:
    import torch

CPU_BATCH = 16
GPU_BATCH = 128
_PACKERS: dict[str, Any] = {"regions": pack, "colours": lambda shares: np.rint(255 * shares).astype(np.uint8)}

Skips = dict[str, tuple[str, bool]]  # for each skipped file: the reason, and whether its content is to blame


class Shard(NamedTuple):
    ids: list[str]
    stamps: list[Stamp]
    columns: Mapping[str, np.ndarray]


class _Columns(Mapping[str, np.ndarray]):
    """A stored shard's columns, each read when it is asked for. A run may have more shards than fit in memory."""

    def __init__(self, path: Path, names: list[str], keys: dict[str, np.ndarray]) -> None:
        self.path, self.names, self.in_memory = path, names, keys

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.in_memory:
            return self.in_memory[name]
        with np.load(self.path) as file:
            return np.asarray(file[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def read_shard(path: Path) -> Shard | None:
    """Return a shard, or None if a power cut left it damaged. Its images are then embedded again."""
    try:
        with np.load(path) as file:
            arrays = dict(file)
        ids, stamps = json.loads(arrays.pop("ids").tobytes()), arrays.pop("stamps")
        keys = {"digests": arrays["digests"], "sizes": stamps[:, 0]}
        return Shard(ids, [(size, time) for size, time in stamps.tolist()], _Columns(path, [*arrays, "sizes"], keys))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def as_columns(output: np.ndarray | Mapping[str, np.ndarray], ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Return an embedder's output as the columns of an index, by name. One array is the images' vectors."""
    arrays = {"embeddings": output} if isinstance(output, np.ndarray) else dict(output)
    vectors = to_half(arrays.pop("embeddings"), ids, 0, "the backbone's output")
    return {"vectors": vectors} | {name: _PACKERS.get(name, np.float16)(each) for name, each in arrays.items()}


class ShardWriter:
    """Embeds images of `folder` into `pending`. The network loads when the first image has decoded."""

    def __init__(
        self, folder: Path, pending: Path, backbone: Backbone, device: str | torch.device | None, *, regions: bool
    ) -> None:
        self.folder, self.pending, self.backbone, self.device, self.regions = folder, pending, backbone, device, regions

    @cached_property
    def _embed(self) -> Callable[[np.ndarray], Any]:
        return self.backbone.embedder(self.device, regions=self.regions)

    def write(self, files: Mapping[str, Stamp]) -> Generator[tuple[int, Skips], None, None]:
        """Embed the files in batches. After each, yield how many files it covered and why any were skipped."""
        from visualgebra.backbones.devices import embedding_device

        size = GPU_BATCH if embedding_device(self.device).type == "cuda" else CPU_BATCH
        decoded = decode_all(self.folder, files, self._read, ahead=2 * size)
        while batch := list(islice(decoded, size)):
            if images := {name: image for name, image in batch if isinstance(image, tuple)}:
                ids, (pixels, digests) = list(images), zip(*images.values(), strict=True)
                columns = as_columns(self._embed(np.stack(pixels)), ids) | {"digests": np.array(digests, DIGEST)}
                self._store(Shard(ids, [files[name] for name in ids], columns))
            failures = {name: why for name, why in batch if name not in images}
            yield len(batch), {name: (str(why), isinstance(why, DataError)) for name, why in failures.items()}

    def _read(self, path: Path) -> tuple[np.ndarray, str] | DataError:
        """Return a file's pixels and digest, or why its content does not decode. Raise if it cannot be read."""
        before, content = path.stat(), file_digest(path)
        try:
            pixels = self.backbone.preprocessing.read(path)
        except DataError as error:
            return error
        # A file that was being written may have given its pixels from one content and its digest from another.
        return pixels, content if path.stat().st_mtime_ns == before.st_mtime_ns else ""

    def _store(self, shard: Shard) -> None:
        ids = np.frombuffer(json.dumps(shard.ids).encode(), np.uint8)
        arrays: dict[str, Any] = {"ids": ids, "stamps": np.array(shard.stamps), **shard.columns}
        self.pending.mkdir(parents=True, exist_ok=True)
        path = self.pending / f"{uuid.uuid4().hex}.npz"
        write_atomically(path, lambda file: np.savez(file, **arrays), durable=False)
