"""Finding where each file's vectors already are: in the index, in a shard, or in another index of the same photo."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import Stamp
from visualgebra.index.data_folder import file_digests
from visualgebra.index.segments import DIGEST, FileTable, Segment
from visualgebra.index.shards import read_shard


class Sources:
    """`found` has the location among `segments` of each of `files` that has all the columns `names` already."""

    def __init__(self, folder: Path, files: Mapping[str, Stamp], names: Sequence[str]) -> None:
        self.folder, self.files, self.names = folder, files, set(names)
        self.segments: list[Segment] = []
        self.found: dict[str, Sequence[int]] = {}
        self.twins: dict[str, str] = {}  # files still to embed, each with an earlier one of the same content
        self._digests: dict[str, bytes] = {}
        self._shards: set[Path] = set()

    def add_own(self, table: FileTable) -> None:
        """Start from the index's own segments. In another folder, a name, size and time prove nothing."""
        self.segments = list(table.segments)
        first = self.segments[0]
        if table.folder == self.folder or "digests" not in first.columns:
            self._add_unchanged(table.ids, np.asarray(table.stamps).tolist(), table.located().tolist())
        if "digests" not in first.columns:  # as in version 1
            digests = file_digests(self.folder, self.found)
            first.columns = {**first.columns, "digests": np.array([digests.get(n, b"") for n in table.ids], DIGEST)}
        self.add_same_content(reversed(table.segments))

    def add_shards(self, paths: Iterable[Path]) -> None:
        """Take the rows of the shards that are new among `paths`."""
        for path in sorted(set(paths) - self._shards):
            self._shards.add(path)
            if shard := read_shard(path):
                self.segments.append(Segment(shard.columns))
                locations = [(len(self.segments) - 1, row) for row in range(len(shard.ids))]
                self._add_unchanged(shard.ids, shard.stamps, locations)
        self.found |= {name: self.found[first] for name, first in self.twins.items() if first in self.found}

    def _add_unchanged(
        self, ids: Sequence[str], stamps: Sequence[Sequence[int]], locations: Sequence[Sequence[int]]
    ) -> None:
        for name, stamp, location in zip(ids, stamps, locations, strict=True):
            if self.files.get(name) == tuple(stamp) and self.names.issubset(self.segments[location[0]].columns):
                self.found.setdefault(name, location)

    def add_same_content(self, donors: Iterable[Segment]) -> None:
        """Take the rows of moved and copied files. A file is read only if a donor has one of just its size."""
        missing = self.missing()
        for donor in donors if missing else ():
            if not {*self.names, "digests", "sizes"}.issubset(donor.columns):
                continue
            alike = np.isin([size for size, _ in missing.values()], donor.columns["sizes"])
            digests = self._hash([name for name, same in zip(missing, alike.tolist(), strict=True) if same])
            rows = {content: row for row, content in enumerate(donor.columns["digests"].tolist())} if digests else {}
            if taken := {name: rows[content] for name, content in digests.items() if content in rows}:
                if donor not in self.segments:
                    self.segments.append(donor)
                number = self.segments.index(donor)
                self.found |= {name: (number, row) for name, row in taken.items()}
                if not (missing := self.missing()):
                    return

    def to_embed(self) -> dict[str, Stamp]:
        """Return the files that have no source, less the copies among them."""
        missing = self.missing()
        sizes = Counter(size for size, _ in missing.values())
        firsts: dict[bytes, str] = {}
        for name, content in self._hash([name for name, (size, _) in missing.items() if sizes[size] > 1]).items():
            if (first := firsts.setdefault(content, name)) != name:
                self.twins[name] = first
        return {name: stamp for name, stamp in missing.items() if name not in self.twins}

    def missing(self) -> dict[str, Stamp]:
        return {name: stamp for name, stamp in self.files.items() if name not in self.found}

    def listed(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Return the ids that were found, in order, with their stamps and locations."""
        ids = sorted(self.found)
        return ids, np.array([self.files[n] for n in ids], np.int64), np.array([self.found[n] for n in ids], np.int64)

    def _hash(self, names: Sequence[str]) -> dict[str, bytes]:
        self._digests |= file_digests(self.folder, [name for name in names if name not in self._digests])
        return {name: self._digests[name] for name in names if name in self._digests}
