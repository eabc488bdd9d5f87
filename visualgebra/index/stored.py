"""What an index holds, and its files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.index.arrays import blocks
from visualgebra.storage import store
from visualgebra.storage.atomic import Writer, json_writer, rows_writer
from visualgebra.storage.checksums import digest

DIGEST = np.dtype("S32")


@dataclass(eq=False, repr=False)
class StoredIndex:
    embeddings: np.ndarray
    ids: list[str]
    fingerprint: Fingerprint
    _: KW_ONLY
    folder: Path | None = None
    skipped: dict[str, str] = None  # type: ignore[assignment]
    stamps: np.ndarray | None = None  # n × (size, modification time), where the index was built from files
    digests: np.ndarray | None = None  # each file's `file_digest`, as bytes; empty where it is not known
    regions: np.ndarray | None = None  # a record for each image, as `regions.pack` makes them
    path: Path | None = None
    backbone: Any = None  # as it was given, to embed an example where the fingerprint does not say how

    def __post_init__(self) -> None:
        self.skipped = dict(self.skipped or {})
        for array in (self.embeddings, self.regions):
            if array is not None:
                array.flags.writeable = False  # cached scores are keyed by their checksum

    @cached_property
    def checksum(self) -> str:
        return digest(self.embeddings)

    @cached_property
    def regions_checksum(self) -> str | None:
        return None if self.regions is None else digest(self.regions)

    def row_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays beside `embeddings` that have a row for each image, by field.

        >>> index.row_arrays()  # these embeddings came from no files
        {}
        """
        arrays = {"stamps": self.stamps, "digests": self.digests, "regions": self.regions}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open the index that is stored in the folder `path`. It is mapped, not read, so it may exceed memory.

        >>> index.save("stored")
        >>> len(type(index).open("stored"))
        400
        """

        def load(manifest: dict[str, Any], files: dict[str, Path]) -> Any:
            arrays = {name[:-4]: np.load(file, mmap_mode="r") for name, file in files.items() if name.endswith(".npy")}
            index = cls(
                arrays.pop("vectors"),
                json.loads(files["ids.json"].read_bytes()),
                Fingerprint(**manifest["fingerprint"]),
                folder=manifest["folder"] and Path(manifest["folder"]),
                skipped=manifest["skipped"],
                path=Path(path),
                **arrays,
            )
            index.checksum = manifest["files"]["vectors.npy"]["xxh3_128"]
            index.regions_checksum = manifest["files"].get("regions.npy", {}).get("xxh3_128")
            return index

        return store.read(Path(path), "index", load)

    def save(self, path: str | Path) -> None:
        """Store the index in the folder `path`, in place of any index that is there.

        >>> index.save("stored")
        """

        def writer(array: np.ndarray) -> Writer:
            return rows_writer((block for _, block in blocks(array, 1024)), array.shape, array.dtype)

        with store.writing(Path(path), "index"):
            vectors = (block for _, block in blocks(self.embeddings))
            others = {name: writer(array) for name, array in self.row_arrays().items()}
            write_index(Path(path), vectors, self.ids, self.fingerprint, self.folder, self.skipped, others)


def write_index(
    path: Path,
    vectors: Iterable[np.ndarray],
    ids: Sequence[str],
    fingerprint: Fingerprint,
    folder: Path | None,
    skipped: Mapping[str, str],
    others: Mapping[str, Writer] | None,
    source: str | None = None,
) -> None:
    """Publish an index from blocks of vectors, and writers of its other arrays. The caller holds `store.writing`."""
    files = {
        "vectors.npy": rows_writer(vectors, (len(ids), fingerprint.width), np.float16),
        "ids.json": json_writer(ids),
        **{f"{name}.npy": write for name, write in (others or {}).items()},
    }
    meta = {
        "fingerprint": asdict(fingerprint),
        "images": len(ids),
        "folder": folder and str(folder),
        "source": source,
        "skipped": dict(skipped),
    }
    store.publish(path, "index", meta, files)
