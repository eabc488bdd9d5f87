"""Listing and clearing the user's cache. Only files that are named as ours are counted or removed."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from visualgebra.errors import StoreError
from visualgebra.index.caching import cached_indexes
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

_SHARED = {  # what serves no one folder, by its place in the cache
    "models": "fitted models",
    "fits": "notes on fits, of version 0.2",
    "columns": "scores",
    "text": "embedded words",
    "file-facts": "file facts",
    "labels": "large files of boxes",
    "backbones": "backbones' fingerprints",
}
_CHECKSUM = re.compile("[0-9a-f]{32}")
_TEMPORARY = re.compile(r"\.partial-[0-9a-f]{32}|[0-9a-f]{32}\.[0-9a-f]{32}")
_ABANDONED_SECONDS = 3600


class CacheEntry(NamedTuple):
    what: str
    folder: str  # of photos, if it is known
    size: int  # in bytes


def _files(place: Path) -> list[Path]:
    """Return our files under a place: those named by a checksum, and the manifests and locks of stored folders."""
    found = []
    for parent, _, names in os.walk(place):
        folder = Path(parent)
        own = {"shared"} if folder.name.startswith("pending-") else set()
        for kind in store.VERSIONS:
            if _CHECKSUM.match(folder.name) and f".{kind}.lock" in names:
                own |= {f"{kind}.json", f".{kind}.lock"}
        found += [folder / name for name in names if name in own or _CHECKSUM.search(name)]
    return found


def _size(files: list[Path]) -> int:
    total = 0
    for path in files:
        with suppress(FileNotFoundError):
            total += path.lstat().st_size
    return total


def _indexes() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each cached index with its manifest, which is empty where there is none yet."""
    for path in sorted([*cache_folder().glob("indexes/*/*/"), *cache_folder().glob("imports/*/")]):
        manifest = {}
        with suppress(StoreError):
            manifest = store.read_manifest(path, "index")
        yield path, manifest


def _describe(manifest: dict[str, Any]) -> str:
    if not manifest:
        return "an unfinished index"
    name = manifest["fingerprint"]["name"] or "unnamed"
    if not manifest["images"]:
        return f"{name} vectors of ignored or absent images"
    return f"{name} {'import' if manifest['source'] else 'index'} of {manifest['images']:,} images"


def cache_entries() -> list[CacheEntry]:
    """Return what the cache holds: each index, and then what folders share."""
    places = [(_describe(manifest), manifest.get("folder") or "", path) for path, manifest in _indexes()]
    places += [(what, "", cache_folder() / name) for name, what in _SHARED.items()]
    return [CacheEntry(what, folder, size) for what, folder, place in places if (size := _size(_files(place)))]


def _everything() -> list[Path]:
    return [cache_folder() / name for name in ("indexes", "imports", *_SHARED)]


def clear_cache(folder: Path | None = None) -> int:
    """Remove the indexes of a folder of photos or a file of embeddings, or else everything. Return the bytes freed."""
    places = _everything()
    if folder is not None:
        source = str(folder.resolve())
        places = [cached_indexes(folder)] + [
            path
            for path, manifest in _indexes()
            if source == manifest.get("folder") or path.name == digest(source, manifest.get("fingerprint"))
        ]
    freed = 0
    for place in places:
        freed += _size(files := _files(place))
        for path in files:
            path.unlink(missing_ok=True)
        for parent, _, _ in os.walk(place, topdown=False):
            with suppress(OSError):  # it holds someone else's file
                os.rmdir(parent)
    return freed


def remove_abandoned() -> None:
    """Remove the temporary files of runs that were killed. Finished batches stay, so that such a run can resume."""
    for path in (path for place in _everything() for path in _files(place) if _TEMPORARY.fullmatch(path.name)):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()
