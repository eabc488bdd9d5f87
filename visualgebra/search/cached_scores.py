"""Cached score columns: the logit of one leaf on every image of a large index, so a query reads only its own.

A column is named by the index's checksum and the leaf's, so it cannot outlive either.
"""

from __future__ import annotations

import os
import re
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor

from visualgebra.errors import VisualgebraError, log
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.search.scanning import Scan, spans
from visualgebra.storage.cache import SEAL_BYTES, cache_folder, is_sealed
from visualgebra.storage.checksums import digest

MIN_IMAGES = 20_000  # below this, a scan is as quick as opening files
DEFAULT_LIMIT_MB = 2048
_MAX_COLUMNS = 128  # open at once
_OURS = re.compile(r"[0-9a-f]{32}\.(f32|[0-9a-f]{32})")


def size_limit() -> int:
    """Return how many bytes the cached columns may take."""
    text = os.environ.get("VISUALGEBRA_COLUMNS_MB") or str(DEFAULT_LIMIT_MB)
    try:
        return int(float(text) * 2**20)
    except (ValueError, OverflowError):
        raise VisualgebraError(f"VISUALGEBRA_COLUMNS_MB must be a number of megabytes, not {text!r}") from None


class Columns:
    """The logits of some `leaves` on any span of an index: from their cached columns, or else from a scan."""

    def __init__(self, scan: Scan, leaves: Sequence[Leaf]) -> None:
        self.scan, self.leaves = scan, leaves
        is_large = len(scan.index) >= MIN_IMAGES and bool(scan.index.ids[0])  # raw embeddings are never seen again
        wanted = [leaf for leaf in leaves if leaf.is_cached] if is_large else []
        self._cached = dict(zip(wanted, _cached(wanted, scan) if wanted else (), strict=False))
        self._scanned = [leaf for leaf in leaves if leaf not in self._cached]
        self.all_cached = not self._scanned

    def arrays(self, span: slice) -> list[np.ndarray]:
        """Return an array for each leaf. That of a cached one is no copy."""
        scanned = iter(self.scan.leaves(self._scanned, span).cpu().numpy() if self._scanned else ())
        return [self._cached[leaf][span] if leaf in self._cached else next(scanned) for leaf in self.leaves]

    def tensor(self, span: slice) -> Tensor:
        """Return leaves × rows, in double precision on the model's device."""
        if not self._cached:
            return self.scan.leaves(self.leaves, span).double()
        return torch.from_numpy(np.array(self.arrays(span), np.float64)).to(self.scan.model.device)


def _cached(leaves: Sequence[Leaf], scan: Scan) -> list[np.ndarray]:
    """Return each leaf's column, after writing those that are missing. Return none where they cannot be stored."""
    index = scan.index
    room = min(size_limit() // (4 * len(index) + SEAL_BYTES), _MAX_COLUMNS)
    if len(leaves) > room:
        return []
    folder = cache_folder() / "columns"

    def path_of(leaf: Leaf) -> Path:
        return folder / f"{digest(index.checksum, index.regions_checksum, leaf.checksum)}.f32"

    paths = [path_of(leaf) for leaf in leaves]
    try:
        found = list(map(_column, paths))
        missing = {path: leaf for path, leaf, column in zip(paths, leaves, found, strict=True) if column is None}
        whole = scan.model.concepts.whole
        others = whole.companions(scan.model, list(missing.values())) if whole else []
        if len(others) + len(leaves) <= room:  # this one pass then serves every later query too
            missing |= {path: leaf for leaf in others if not (path := path_of(leaf)).exists()}
        if missing:
            folder.mkdir(parents=True, exist_ok=True)
            _evict(folder, size_limit() - (4 * len(index) + SEAL_BYTES) * len(missing), keep=set(paths))
            _write(missing, scan)
            found = list(map(_column, paths))
        for path in paths:
            with suppress(OSError):
                os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        columns = [column for column in found if column is not None]
        return columns if len(columns) == len(paths) else []  # another process may have evicted one
    except OSError as error:
        log.info("scores are not cached: %s", error)
        return []


def _column(path: Path) -> np.ndarray | None:
    """Return a stored column, or None if it is missing or damaged."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return _open(path, status.st_ino, status.st_mtime_ns) if status.st_size > SEAL_BYTES else None
    return None


@lru_cache(maxsize=_MAX_COLUMNS)
def _open(path: Path, *version: int) -> np.ndarray | None:
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    return content[:-SEAL_BYTES].view(np.float32) if is_sealed(content.data) else None


def _write(leaves: dict[Path, Leaf], scan: Scan) -> None:
    partials = [path.with_suffix(f".{uuid.uuid4().hex}") for path in leaves]
    with ExitStack() as stack:
        for partial in partials:
            stack.callback(partial.unlink, missing_ok=True)
        files = [stack.enter_context(partial.open("wb")) for partial in partials]
        seals = [xxhash.xxh3_128() for _ in files]
        for span in spans(len(scan.index), 4 * len(leaves)):
            scanned = scan.leaves(list(leaves.values()), span).cpu().numpy()
            for file, seal, logits in zip(files, seals, scanned, strict=True):
                file.write(content := np.ascontiguousarray(logits, np.float32).data)
                seal.update(content)
        for file, seal, partial, path in zip(files, seals, partials, leaves, strict=True):
            file.write(seal.digest())
            file.flush()
            os.fsync(file.fileno())
            file.close()
            os.replace(partial, path)


def _evict(folder: Path, budget: int, keep: set[Path]) -> None:
    """Delete the least recently used columns until the rest fit, and what a killed process left behind."""
    entries = []
    for path in filter(lambda path: _OURS.fullmatch(path.name), folder.iterdir()):
        with suppress(FileNotFoundError):
            status = path.stat()
            if path.suffix == ".f32":
                entries.append((path in keep, status.st_atime_ns, status.st_size, path))
            elif status.st_mtime < time.time() - 3600:
                path.unlink()
    excess = sum(size for _, _, size, _ in entries) - budget
    for kept, _, size, path in sorted(entries):
        if excess > 0 and not kept:
            path.unlink(missing_ok=True)
            excess -= size
