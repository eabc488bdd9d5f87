"""Cached score columns: the logit of one leaf on every image of a large index, so a query reads only its own.

A column is named by checksums of the index, the encoder and the leaf, so it cannot outlive any of them.
"""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from visualgebra.compiler.scoring import Scorer, block_rows
from visualgebra.errors import VisualgebraError, log
from visualgebra.index.index import Index, blocks
from visualgebra.language.expression import Concept
from visualgebra.models.model import Leaf, Model
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

MIN_IMAGES = 20_000  # below this, a scan is as quick as opening files
DEFAULT_LIMIT_MB = 2048
_MAX_COLUMNS = 128  # open at once


def size_limit() -> int:
    text = os.environ.get("VISUALGEBRA_COLUMNS_MB") or str(DEFAULT_LIMIT_MB)
    try:
        return int(float(text) * 2**20)
    except (ValueError, OverflowError):
        raise VisualgebraError(f"VISUALGEBRA_COLUMNS_MB must be a number of megabytes, not {text!r}") from None


def scan(model: Model, leaves: Sequence[Leaf], index: Index, rows: int) -> Iterator[tuple[int, int, list[np.ndarray]]]:
    """For each block of the index: its first row, its length, and each leaf's logits."""
    columns = _cached(model, leaves, index) if leaves else []
    scorer = Scorer(model, leaves) if columns is None else None
    for start, block in blocks(np.asarray(index.embeddings), rows):
        parts = [column[start : start + rows] for column in columns or ()] if scorer is None else list(scorer(block))
        yield start, len(block), parts


def _cached(model: Model, leaves: Sequence[Leaf], index: Index) -> list[np.ndarray] | None:
    """None where a scan is the better way, or the only one."""
    if len(index) < MIN_IMAGES or not all(leaf.bounded for leaf in leaves):  # a query's own hyperplane is never reused
        return None
    room = min(size_limit() // (4 * len(index)), _MAX_COLUMNS)
    if len(leaves) > room:
        return None
    folder = cache_folder() / "columns"

    def path_of(leaf: Leaf) -> Path:
        return folder / f"{digest(index.checksum, model.checksum, leaf.checksum)}.f32"

    paths = [path_of(leaf) for leaf in leaves]
    try:
        missing = {path: leaf for path, leaf in zip(paths, leaves, strict=True) if not _is_whole(path, len(index))}
        if missing and model.encoder.hidden and len(model.layout.terms) + len(leaves) <= room:
            # The adapter is nearly all of a scan's cost, so this one pass serves every later query too.
            others = (model.leaf(Concept(term.name)) for term in model.layout.terms)
            missing |= {path: leaf for leaf in others if not _is_whole(path := path_of(leaf), len(index))}
        if missing:
            folder.mkdir(parents=True, exist_ok=True)
            _evict(folder, size_limit() - 4 * len(index) * len(missing), keep=set(paths))
            _write(model, missing, index)
        for path in paths:
            with suppress(OSError):
                os.utime(path)
        return [_open(path, path.stat().st_ino) for path in paths]
    except OSError as error:
        log.info("scores are not cached: %s", error)
        return None


def _is_whole(path: Path, rows: int) -> bool:
    try:
        return path.stat().st_size == 4 * rows
    except FileNotFoundError:
        return False


@lru_cache(maxsize=32)
def _open(path: Path, inode: int) -> np.ndarray:
    return np.asarray(np.memmap(path, np.float32, "r"))


def _write(model: Model, leaves: dict[Path, Leaf], index: Index) -> None:
    scorer = Scorer(model, list(leaves.values()))
    partials = [path.with_suffix(f".{uuid.uuid4().hex}") for path in leaves]
    with ExitStack() as stack:
        for partial in partials:
            stack.callback(partial.unlink, missing_ok=True)
        files = [stack.enter_context(partial.open("wb")) for partial in partials]
        for _, block in blocks(np.asarray(index.embeddings), block_rows(4 * len(leaves))):
            for file, logits in zip(files, scorer(block), strict=True):
                file.write(logits.data)
        for file, partial, path in zip(files, partials, leaves, strict=True):
            file.flush()
            os.fsync(file.fileno())
            file.close()
            os.replace(partial, path)


def _evict(folder: Path, budget: int, keep: set[Path]) -> None:
    """Delete the least recently used columns until the rest fit, and what a killed process left behind."""
    entries = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            status = path.stat()
            if path.suffix == ".f32":
                entries.append((path in keep, status.st_mtime_ns, status.st_size, path))
            elif status.st_mtime < time.time() - 3600:
                path.unlink()
    excess = sum(size for _, _, size, _ in entries) - budget
    for kept, _, size, path in sorted(entries):
        if excess > 0 and not kept:
            path.unlink(missing_ok=True)
            excess -= size
