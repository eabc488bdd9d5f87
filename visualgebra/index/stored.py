"""What an index holds, and its files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.index.arrays import blocks
from visualgebra.storage import store
from visualgebra.storage.atomic import json_writer, rows_writer
from visualgebra.storage.checksums import digest


@dataclass(eq=False, repr=False)
class StoredIndex:
    embeddings: np.ndarray
    ids: list[str]
    fingerprint: Fingerprint
    _: KW_ONLY
    folder: Path | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    stamps: np.ndarray | None = None  # n × (size, modification time), where the index was built from files
    path: Path | None = None

    def __post_init__(self) -> None:
        self.embeddings.flags.writeable = False  # cached scores are keyed by their checksum

    @cached_property
    def checksum(self) -> str:
        return digest(self.embeddings)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open a stored index. The vectors are mapped, not read, so it may be larger than memory."""

        def load(manifest: dict[str, Any], files: dict[str, Path]) -> Self:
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
