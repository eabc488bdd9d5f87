"""An index on disk: a table of files, and the segments that hold named columns for their contents.

A segment never changes and names no file. Adding, moving or removing a photo rewrites only the table, which gives each
id a *location*: the number of a segment, and a row in it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.index.arrays import blocks
from visualgebra.index.columns import SegmentedArray
from visualgebra.storage import store
from visualgebra.storage.atomic import Writer, json_writer, rows_writer
from visualgebra.storage.checksums import digest

DIGEST = np.dtype("S32")
KEYS = ("digests", "sizes")  # the columns by which a file's content is found


@dataclass(eq=False)
class Segment:
    """Columns of one length, by name. `files` has the manifest's entry for each that is stored already, or a writer."""

    columns: Mapping[str, Any]
    files: Mapping[str, store.Entry | Writer] = field(default_factory=dict)
    spare: int = 0  # rows whose content no file of the table has
    spare_since: int = 0  # when that number last changed, in seconds from 1970


def column_of(segments: Sequence[Segment], name: str, locations: np.ndarray) -> SegmentedArray:
    """Return the column `name` at some locations."""
    return SegmentedArray(lru_cache(maxsize=64)(lambda number: segments[number].columns[name]), locations)


@dataclass(eq=False)
class FileTable:
    """All that an index's folder holds."""

    ids: Sequence[str]
    segments: list[Segment]
    fingerprint: Fingerprint
    names: list[str]  # the columns that every id has, but for `KEYS`
    folder: Path | None = None
    stamps: np.ndarray | None = None
    locations: np.ndarray | None = None  # None where the ids are the rows of one segment
    skipped: dict[str, str] = field(default_factory=dict)
    broken: dict[str, list[Any]] = field(default_factory=dict)  # size, time and release of each file that won't decode
    source: str | None = None  # a checksum of what imported embeddings were read from

    def located(self) -> np.ndarray:
        """Return each id's location."""
        rows = np.arange(len(self.ids))
        return np.column_stack([0 * rows, rows]) if self.locations is None else self.locations

    def column(self, name: str) -> Any:
        """Return a column with a row for each id: a mapped array where that is possible, or else a `SegmentedArray`."""
        if self.locations is None:
            return self.segments[0].columns[name]
        return column_of(self.segments, name, self.locations)

    def checksum(self, names: Sequence[str]) -> str:
        """Return a checksum of some stored columns, without reading them."""
        entries = [segment.files.get(name) for segment in self.segments for name in names]
        parts = [entry["xxh3_128"] for entry in entries if isinstance(entry, Mapping)]
        return str(parts[0]) if self.locations is None and len(parts) == 1 else digest(parts, self.locations)

    @classmethod
    def read(cls, path: Path) -> "FileTable":
        return store.read(path, "index", cls._load)

    @classmethod
    def _load(cls, manifest: dict[str, Any], paths: dict[str, Path]) -> "FileTable":
        arrays = {key[:-4]: np.load(path, mmap_mode="r") for key, path in paths.items() if key.endswith(".npy")}
        stamps, locations = arrays.pop("stamps", None), arrays.pop("locations", None)
        segments = []
        for number, about in enumerate(manifest.get("segments", [{}])):
            prefix = f"{number}/" if manifest["version"] >= 3 else ""  # before, an index was one segment
            names = [key.removeprefix(prefix) for key in arrays if key.startswith(prefix)]
            columns = {name: arrays[prefix + name] for name in names}
            if stamps is not None and "sizes" not in columns:
                columns["sizes"] = stamps[:, 0]
            files = {name: manifest["files"][f"{prefix}{name}.npy"] for name in names}
            segments.append(Segment(columns, files, **about))
        return cls(
            json.loads(paths["ids.json"].read_bytes()),
            segments,
            Fingerprint(**manifest["fingerprint"]),
            column_names(manifest),
            manifest["folder"] and Path(manifest["folder"]),
            stamps,
            None if locations is None else np.asarray(locations, np.int64),
            manifest["skipped"],
            manifest.get("broken", {}),
            manifest["source"],
        )

    def write(self, path: Path) -> None:
        """Publish the table, and the columns that are not stored yet. The caller holds `store.writing`."""
        files: dict[str, store.Entry | Writer] = {"ids.json": json_writer(self.ids)}
        for number, segment in enumerate(self.segments):
            for name in sorted({*segment.columns, *segment.files}):
                files[f"{number}/{name}.npy"] = segment.files.get(name) or _writer(segment.columns[name])
        if self.stamps is not None:
            files["stamps.npy"] = _writer(self.stamps)
        if self.locations is not None:
            files["locations.npy"] = _writer(self.locations.astype(np.uint32))
        meta = {
            "fingerprint": asdict(self.fingerprint),
            "images": len(self.ids),
            "columns": self.names,
            "segments": [{"spare": each.spare, "spare_since": each.spare_since} for each in self.segments],
            "folder": self.folder and str(self.folder),
            "source": self.source,
            "skipped": self.skipped,
            "broken": self.broken,
        }
        store.publish(path, "index", meta, files)


def column_names(manifest: Mapping[str, Any]) -> list[str]:
    """Return the columns that a stored index gives for every image."""
    return list(manifest.get("columns") or (n for n in ("vectors", "regions") if f"{n}.npy" in manifest["files"]))


def _writer(array: np.ndarray) -> Writer:
    return rows_writer((block for _, block in blocks(array, 1024)), array.shape, array.dtype)
