"""Where each file's vectors already are: in the stored index, in a shard, or in another index of the same photo."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visualgebra.backbones.decoding import decode_all
from visualgebra.backbones.images import Stamp
from visualgebra.errors import StoreError
from visualgebra.index.shards import Shard, read_shard
from visualgebra.index.stored import DIGEST, StoredIndex
from visualgebra.storage.checksums import file_digest

_BLOCK_ROWS = 1024


class Source(NamedTuple):
    holder: StoredIndex | Path  # an index, or a shard's file
    row: int


def file_digests(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Return the digest of each of these files that can be read."""
    found = decode_all(folder, names, lambda path: file_digest(path).encode(), ahead=64)
    return {name: content for name, content in found if isinstance(content, bytes)}


class Sources:
    """`found` has the source of each of `files` that needs no embedding."""

    def __init__(self, folder: Path, files: Mapping[str, Stamp]) -> None:
        self.folder, self.files = folder, files
        self.found: dict[str, Source] = {}
        self.digests: dict[str, bytes] = {}
        self.twins: dict[str, str] = {}  # files still to embed, each with an earlier one of the same content
        self._shards: set[Path] = set()

    def add_unchanged(self, holder: StoredIndex | Path, rows: StoredIndex | Shard) -> None:
        """Take the rows whose files still have the same name, size and time."""
        digests = [b""] * len(rows.ids) if rows.digests is None else rows.digests.tolist()
        for row, (name, stamp) in enumerate(zip(rows.ids, np.asarray(rows.stamps).tolist(), strict=True)):
            if self.files.get(name) == tuple(stamp):
                self.found[name], self.digests[name] = Source(holder, row), digests[row]

    def add_shards(self, pending: Path) -> None:
        for path in sorted(set(pending.glob("*.npz")) - self._shards):
            self._shards.add(path)
            if shard := read_shard(path):
                self.add_unchanged(path, shard)
        self.found |= {name: self.found[first] for name, first in self.twins.items() if first in self.found}

    def add_same_content(self, donors: Iterable[StoredIndex]) -> None:
        """Take the rows of moved and copied files. A file is read only if another one has just its size."""
        for donor in donors:
            if not (missing := self.missing()):
                return
            if donor.digests is None:
                continue
            sizes = np.array([size for size, _ in missing.values()])
            alike = np.isin(sizes, np.asarray(donor.stamps)[:, 0])
            if names := [name for name, same in zip(missing, alike.tolist(), strict=True) if same]:
                self.hash(names)
                known = {content: row for row, content in enumerate(donor.digests.tolist()) if content}
                self.found |= {
                    name: Source(donor, known[content]) for name in names if (content := self.digests[name]) in known
                }

    def to_embed(self) -> dict[str, Stamp]:
        """Return the files that have no source, less the copies among them."""
        missing = self.missing()
        sizes = Counter(size for size, _ in missing.values())
        alike = [name for name, (size, _) in missing.items() if sizes[size] > 1]
        self.hash(alike)
        firsts: dict[bytes, str] = {}
        for name in alike:
            if self.digests[name] and (first := firsts.setdefault(self.digests[name], name)) != name:
                self.twins[name] = first
        return {name: stamp for name, stamp in missing.items() if name not in self.twins}

    def missing(self) -> dict[str, Stamp]:
        return {name: stamp for name, stamp in self.files.items() if name not in self.found}

    def hash(self, names: Iterable[str]) -> None:
        unknown = [name for name in names if not self.digests.get(name)]
        self.digests |= dict.fromkeys(unknown, b"") | file_digests(self.folder, unknown)

    def file_arrays(self, ids: Sequence[str]) -> dict[str, np.ndarray]:
        stamps, digests = [self.files[name] for name in ids], [self.digests[name] for name in ids]
        return {"stamps": np.array(stamps, np.int64), "digests": np.array(digests, DIGEST)}

    def blocks(self, ids: Sequence[str], field: str) -> Iterator[np.ndarray]:
        """Yield the `embeddings` or the `regions` of these files, in order, a block at a time."""

        @lru_cache(maxsize=64)
        def array(holder: StoredIndex | Path) -> np.ndarray:
            if (rows := read_shard(holder) if isinstance(holder, Path) else holder) is None:
                raise StoreError(f"{holder} changed while the index was being written: run again")
            return np.asarray(getattr(rows, field))

        for start in range(0, len(ids), _BLOCK_ROWS):
            part = [self.found[name] for name in ids[start : start + _BLOCK_ROWS]]
            like = array(part[0].holder)
            block = np.empty((len(part), *like.shape[1:]), like.dtype)
            for position, (holder, row) in enumerate(part):
                block[position] = array(holder)[row]
            yield block
