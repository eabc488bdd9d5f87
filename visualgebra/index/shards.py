"""Embedding images into small files that outlive a killed run, until they are merged into the index."""

from __future__ import annotations

import json
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visualgebra.backbones.backbone import Backbone
from visualgebra.backbones.images import Stamp, decode_all
from visualgebra.index.arrays import to_half
from visualgebra.storage.atomic import write_atomically

if TYPE_CHECKING:
    import torch

CPU_BATCH = 16
GPU_BATCH = 128


class Shard(NamedTuple):
    ids: list[str]
    stamps: list[Stamp]
    vectors: np.ndarray


def read_shard(path: Path) -> Shard | None:
    """None for a shard that a power cut left damaged: its images are simply embedded again."""
    try:
        with np.load(path) as file:
            stamps = [(size, time) for size, time in file["stamps"].tolist()]
            return Shard(json.loads(file["ids"].tobytes()), stamps, file["vectors"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


class ShardWriter:
    """Embeds images of `folder` into `pending`. The network loads when the first image has decoded."""

    def __init__(self, folder: Path, pending: Path, backbone: Backbone, device: str | torch.device | None) -> None:
        self.folder, self.pending, self.backbone, self.device = folder, pending, backbone, device

    @cached_property
    def _embed(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.backbone.embedder(self.device)

    def write(self, files: Mapping[str, Stamp]) -> Iterator[tuple[int, dict[str, str]]]:
        """After each batch, yields how many files it covered and why any of them were skipped."""
        from visualgebra.backbones.devices import choose_device

        size = GPU_BATCH if choose_device(self.device).type == "cuda" else CPU_BATCH
        decoded = decode_all(self.folder, files, self.backbone.preprocessing.read, ahead=2 * size)
        while batch := list(islice(decoded, size)):
            images = {name: pixels for name, pixels in batch if not isinstance(pixels, str)}
            if images:
                ids = list(images)
                vectors = to_half(self._embed(np.stack(list(images.values()))), ids, 0, "the backbone's output")
                self._store(Shard(ids, [files[name] for name in ids], vectors))
            yield len(batch), {name: reason for name, reason in batch if isinstance(reason, str)}

    def _store(self, shard: Shard) -> None:
        ids = np.frombuffer(json.dumps(shard.ids).encode(), np.uint8)
        self.pending.mkdir(parents=True, exist_ok=True)
        write_atomically(
            self.pending / f"{uuid.uuid4().hex}.npz",
            lambda file: np.savez(file, ids=ids, stamps=np.array(shard.stamps), vectors=shard.vectors),
            durable=False,
        )
