"""Embedding images into small files that outlive a killed run, until they are merged into the index."""

from __future__ import annotations

import json
import uuid
import zipfile
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visualgebra.backbones.base import Backbone
from visualgebra.backbones.decoding import decode_all
from visualgebra.backbones.images import Stamp
from visualgebra.index.arrays import to_half
from visualgebra.index.stored import DIGEST
from visualgebra.storage.atomic import write_atomically
from visualgebra.storage.checksums import file_digest

if TYPE_CHECKING:
    import torch

CPU_BATCH = 16
GPU_BATCH = 128


class Shard(NamedTuple):
    ids: list[str]
    stamps: list[Stamp]
    digests: np.ndarray
    embeddings: np.ndarray
    regions: np.ndarray | None


def read_shard(path: Path) -> Shard | None:
    """Return a shard, or None if a power cut left it damaged. Its images are then embedded again."""
    try:
        with np.load(path) as file:
            stamps = [(size, time) for size, time in file["stamps"].tolist()]
            digests = file.get("digests", np.zeros(len(stamps), DIGEST))
            return Shard(json.loads(file["ids"].tobytes()), stamps, digests, file["vectors"], file.get("regions"))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def as_stored(output: np.ndarray, ids: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return an embedder's output as an index holds it: the whole images' vectors, and their regions if it has any."""
    if output.ndim == 2:
        return to_half(output, ids, 0, "the backbone's output"), None
    from visualgebra.index.regions import pack

    return to_half(output[:, 0], ids, 0, "the backbone's output"), pack(output[:, 1:])


class ShardWriter:
    """Embeds images of `folder` into `pending`. The network loads when the first image has decoded."""

    def __init__(
        self, folder: Path, pending: Path, backbone: Backbone, device: str | torch.device | None, *, regions: bool
    ) -> None:
        self.folder, self.pending, self.backbone, self.device, self.regions = folder, pending, backbone, device, regions

    @cached_property
    def _embed(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.backbone.embedder(self.device, regions=self.regions)

    def write(self, files: Mapping[str, Stamp]) -> Generator[tuple[int, dict[str, str]], None, None]:
        """Embed the files in batches. After each, yield how many files it covered and why any were skipped."""
        from visualgebra.backbones.devices import embedding_device

        size = GPU_BATCH if embedding_device(self.device).type == "cuda" else CPU_BATCH
        prepare = self.backbone.preprocessing.read

        def read(path: Path) -> tuple[np.ndarray, str]:
            before = path.stat()
            pixels, content = prepare(path), file_digest(path)
            # A file that was being written may have given its pixels from one content and its digest from another.
            return pixels, content if path.stat().st_mtime_ns == before.st_mtime_ns else ""

        decoded = decode_all(self.folder, files, read, ahead=2 * size)
        while batch := list(islice(decoded, size)):
            if images := {name: image for name, image in batch if not isinstance(image, str)}:
                ids, (pixels, digests) = list(images), zip(*images.values(), strict=True)
                arrays = as_stored(self._embed(np.stack(pixels)), ids)
                self._store(Shard(ids, [files[name] for name in ids], np.array(digests, DIGEST), *arrays))
            yield len(batch), {name: reason for name, reason in batch if isinstance(reason, str)}

    def _store(self, shard: Shard) -> None:
        ids = np.frombuffer(json.dumps(shard.ids).encode(), np.uint8)
        arrays = {"ids": ids, "stamps": np.array(shard.stamps), "digests": shard.digests, "vectors": shard.embeddings}
        if shard.regions is not None:
            arrays["regions"] = shard.regions
        self.pending.mkdir(parents=True, exist_ok=True)
        path = self.pending / f"{uuid.uuid4().hex}.npz"
        write_atomically(path, lambda file: np.savez(file, **arrays), durable=False)  # type: ignore[arg-type]
