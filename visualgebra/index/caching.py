"""The indexes in the user's cache: one for each folder and backbone."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.images import Stamp
from visualgebra.errors import StoreError
from visualgebra.index.arrays import spread_rows
from visualgebra.index.data_folder import holds_most
from visualgebra.index.segments import FileTable, Segment
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

_SAMPLE = 256  # photos, by which an index knows its folder under another name


def cached_indexes(folder: Path) -> Path:
    """Return the folder that holds the cached indexes of a folder of photos."""
    return cache_folder() / "indexes" / digest(str(folder.resolve()))


def backbone_key(fingerprint: Fingerprint) -> str:
    return digest(asdict(fingerprint))


def _entries(key: str) -> list[Path]:
    """Return a backbone's cached indexes. Version 2 had several for a folder, and the fullest of those comes first."""
    paths = (cache_folder() / "indexes").glob(f"*/{key}*")
    return sorted(paths, key=lambda path: (path.name != f"{key}-regions", path))


def cached_segments(key: str, but: Path) -> Iterator[Segment]:
    """Yield the segments of a backbone's cached indexes, apart from one index."""
    for path in _entries(key):
        with suppress(StoreError):
            yield from () if path == but else reversed(FileTable.read(path).segments)


def is_moved_to(table: FileTable, folder: Path, files: Mapping[str, Stamp]) -> bool:
    """Say whether a folder is an index's own under another name: its `files` are mostly the same photos."""
    if table.stamps is None or (table.folder is not None and folder.is_relative_to(table.folder)):
        return False
    rows = spread_rows(len(table.ids), _SAMPLE)
    sizes = np.asarray(table.stamps)[rows, 0].tolist()
    if "digests" not in table.segments[0].columns:
        same = sum(files.get(table.ids[row], (-1,))[0] == size for row, size in zip(rows, sizes, strict=True))
        return 2 * same > len(rows)
    digests = (content.decode() for content in table.column("digests")[rows].tolist())
    return holds_most(folder, files, dict(zip(digests, sizes, strict=True)))


def adopt(target: Path, folder: Path, files: Mapping[str, Stamp]) -> None:
    """Rename to `target` the cached index that a folder had under another name, or in an earlier release."""
    for path in _entries(target.name):
        with suppress(StoreError, OSError):  # its vectors are then copied, as those of any other index
            manifest = store.read_manifest(path, "index")
            earlier = Path(manifest["folder"] or ".")
            if manifest["images"] and (
                earlier == folder or (not earlier.exists() and is_moved_to(FileTable.read(path), folder, files))
            ):
                with store.writing(path, "index"):  # wait for any writer
                    target.parent.mkdir(exist_ok=True)
                path.rename(target)
                return


def keep_spare(segments: list[Segment], folder: Path, fingerprint: Fingerprint) -> None:
    """Keep in the cache the rows that a folder's index at a named path may not hold, in case their photos return."""
    path = cached_indexes(folder) / f"{backbone_key(fingerprint)}-spare"
    with suppress(StoreError), store.writing(path, "index"):  # the cache only saves time
        with suppress(StoreError):
            segments = [*FileTable.read(path).segments, *segments]
        FileTable([], segments, fingerprint, ["vectors"], folder).write(path)
