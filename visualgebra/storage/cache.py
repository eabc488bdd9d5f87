"""The user's cache folder. Its entries are named by checksums; any other file there is someone else's."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash

from visualgebra.storage.atomic import write_atomically

SEAL_BYTES = 16


def cache_folder() -> Path:
    return Path(os.environ.get("VISUALGEBRA_CACHE") or platformdirs.user_cache_dir("visualgebra"))


def is_entry(path: Path) -> bool:
    """Say whether a path is named as an entry of the cache, which may be replaced whatever it holds."""
    return path.is_relative_to(cache_folder()) and bool(re.match("[0-9a-f]{32}", path.name))


def is_sealed(content: bytes | memoryview) -> bool:
    """Say whether these bytes end with the checksum of the rest."""
    return xxhash.xxh3_128_digest(content[:-SEAL_BYTES]) == bytes(content[-SEAL_BYTES:])


def recall(path: Path) -> bytes | None:
    """Return what `remember` wrote, unless it is gone or damaged."""
    with suppress(OSError):
        if is_sealed(content := path.read_bytes()):
            return content[:-SEAL_BYTES]
    return None


def remember(path: Path, content: bytes) -> None:
    """Write a cache entry, followed by its checksum."""
    with suppress(OSError):  # the cache only saves time
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, lambda file: file.write(content + xxhash.xxh3_128_digest(content)), durable=False)
