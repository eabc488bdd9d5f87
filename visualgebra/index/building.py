"""Bringing a folder's stored index up to date: embed what changed, drop what left, resume what died."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import Backbone, BackboneLike, Fingerprint
from visualgebra.backbones.images import Listing, Stamp, list_images
from visualgebra.errors import BackboneError, DataError, StoreError, log
from visualgebra.index.arrays import BLOCK_ROWS
from visualgebra.index.cluster import write_on_ray
from visualgebra.index.shards import ShardWriter, read_shard
from visualgebra.index.stored import StoredIndex, write_index
from visualgebra.progress import progress_bar
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

if TYPE_CHECKING:
    import torch

Source = tuple[Path | None, int]  # a shard (None for the stored index) and a row of it


def _home(folder: Path) -> Path:
    return cache_folder() / "indexes" / digest(str(folder.resolve()))


def recent_backbones(folder: Path) -> list[Fingerprint]:
    """The backbones of a folder's cached indexes, the last used first."""
    found = []
    for path in sorted(_home(folder).glob("*/"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(StoreError):
            found.append(Fingerprint(**store.read_manifest(path, "index")["fingerprint"]))
    return found


def update(
    folder: Path,
    backbone: BackboneLike | None,
    path: Path | None,
    *,
    device: str | torch.device | None,
    ray: bool | str,
    progress: bool,
) -> Path:
    chosen = backbones.resolve(_stored_backbone(path) if backbone is None else backbone)
    key = digest(asdict(chosen.fingerprint))
    target = path or _home(folder) / key
    kept = f". Its index in {target} is kept" if store.holds(target, "index") else ""
    try:
        if not (listing := list_images(folder)).files:
            raise DataError(f"there are no images in {folder}")
    except DataError as error:
        raise DataError(f"{error}{kept}") from None
    folder = folder.resolve()
    if path is None and kept:
        with suppress(OSError):
            target.touch()  # marks it as the folder's last used index

    if _is_current(_open_existing(target, folder, chosen, listing), folder, listing):
        return target
    with store.writing(target, "index"):
        old = _open_existing(target, folder, chosen, listing)  # another process may have just written it
        pending = target / f"pending-{key}"
        files, sources = _reusable(old, listing)
        sources |= _resumable(pending, files)
        todo = {name: stamp for name, stamp in files.items() if name not in sources}
        writer = ShardWriter(folder, pending, chosen, device)
        skipped = listing.unreadable | _embed(writer, todo, ray=ray, progress=progress)
        sources |= _resumable(pending, files)
        skipped |= {name: "its vector was lost" for name in todo if name not in sources and name not in skipped}
        if not sources:
            name, reason = next(iter(skipped.items()))
            raise DataError(f"no image in {folder} could be read; {name}: {reason}{kept}")
        ids = sorted(sources)
        stamps = np.array([files[name] for name in ids], np.int64)
        changed = old is None or any(shard for shard, _ in sources.values())
        if changed or (old and (old.ids, old.skipped, old.folder) != (ids, skipped, folder)):
            vectors = _merge([sources[name] for name in ids], old, chosen.fingerprint.width)
            write_index(target, vectors, ids, chosen.fingerprint, folder, skipped, stamps)
        shutil.rmtree(pending, ignore_errors=True)
    return target


def _stored_backbone(path: Path | None) -> BackboneLike:
    if path is None or not store.holds(path, "index"):
        return backbones.DEFAULT
    stored = Fingerprint(**store.read_manifest(path, "index")["fingerprint"])
    if (found := backbones.find(stored)) is None:
        raise BackboneError(f"the index in {path} was made with {stored.name or 'an unnamed backbone'}: pass it again")
    return found


def _open_existing(target: Path, folder: Path, backbone: Backbone, listing: Listing) -> StoredIndex | None:
    """The stored index, unless updating it would throw away what belongs to something else."""
    if not store.holds(target, "index"):
        return None
    old = StoredIndex.open(target)
    if old.stamps is None:
        raise StoreError(f"the index in {target} holds imported embeddings: choose another place for this one")
    if not old.fingerprint.matches(backbone.fingerprint):
        raise BackboneError(
            f"the index in {target} comes from {old.fingerprint}, not {backbone.fingerprint}: "
            "use that backbone, or another place for this index"
        )
    if old.folder != folder and not any(name in listing.files for name in old.ids):
        raise StoreError(f"the index in {target} belongs to {old.folder}: choose another place for this one")
    return old if old.fingerprint.weights == backbone.fingerprint.weights else None


def _is_current(old: StoredIndex | None, folder: Path, listing: Listing) -> bool:
    """Skipped files are always tried again, since the cause (a permission, say) may have gone."""
    return old is not None and (
        (old.folder, old.skipped) == (folder, listing.unreadable)
        and old.ids == list(listing.files)
        and np.array_equal(np.asarray(old.stamps), list(listing.files.values()))
    )


def _reusable(old: StoredIndex | None, listing: Listing) -> tuple[dict[str, Stamp], dict[str, Source]]:
    """The files to index, and the rows already stored. Images under an unreadable folder stay."""
    files = dict(listing.files)
    sources: dict[str, Source] = {}
    if old is not None and old.stamps is not None:
        hidden = tuple(name for name in listing.unreadable if name.endswith("/"))
        for row, (name, (size, time)) in enumerate(zip(old.ids, old.stamps.tolist(), strict=True)):
            if name.startswith(hidden):
                files.setdefault(name, (size, time))
            if files.get(name) == (size, time):
                sources[name] = (None, row)
    return files, sources


def _resumable(pending: Path, files: Mapping[str, Stamp]) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for path in pending.glob("*.npz"):
        if shard := read_shard(path):
            for row, (name, stamp) in enumerate(zip(shard.ids, shard.stamps, strict=True)):
                if files.get(name) == stamp:
                    sources[name] = (path, row)
    return sources


def _embed(writer: ShardWriter, todo: dict[str, Stamp], *, ray: bool | str, progress: bool) -> dict[str, str]:
    if not todo:
        return {}
    steps = write_on_ray(writer, todo, None if ray is True else ray) if ray else writer.write(todo)
    skipped: dict[str, str] = {}
    with progress_bar("embedding", len(todo), progress, unit="image", delay=0.5) as bar:
        for count, reasons in steps:
            skipped |= reasons
            bar.update(count)
    if len(todo) > len(skipped):
        log.info("embedded %s images", f"{len(todo) - len(skipped):,}")
    return dict(sorted(skipped.items()))


def _merge(sources: Sequence[Source], old: StoredIndex | None, width: int) -> Iterator[np.ndarray]:
    @lru_cache(maxsize=64)
    def vectors(path: Path | None) -> np.ndarray:
        if path is None and old is not None:
            return np.asarray(old.embeddings)
        if path is None or (shard := read_shard(path)) is None:
            raise StoreError(f"{path} changed while the index was being written: run again")
        return shard.vectors

    for start in range(0, len(sources), BLOCK_ROWS):
        part = sources[start : start + BLOCK_ROWS]
        block = np.empty((len(part), width), np.float16)
        for position, (path, row) in enumerate(part):
            block[position] = vectors(path)[row]
        yield block
