"""Bringing a folder's stored index up to date: embed what changed, set aside what left, resume what died."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra import __version__
from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import Backbone, BackboneLike, Fingerprint
from visualgebra.backbones.images import Listing, Stamp, list_images
from visualgebra.common.progress import progress_bar
from visualgebra.errors import BackboneError, DataError, StoreError, log
from visualgebra.index import caching, file_facts
from visualgebra.index.cluster import write_on_ray
from visualgebra.index.compaction import SparePolicy, arrange
from visualgebra.index.data_folder import refresh_claim
from visualgebra.index.embedding_files import refuse_other_formats
from visualgebra.index.ignoring import Globs, Ignored
from visualgebra.index.segments import FileTable, column_names, column_of
from visualgebra.index.shards import ShardWriter, Skips
from visualgebra.index.sources import Sources
from visualgebra.index.stored import StoredIndex
from visualgebra.storage import store

if TYPE_CHECKING:
    import torch

# Called with the number of files done, their total, and a function that gives the index of those done, or None.
OnProgress = Callable[[int, int, Callable[[], Any]], object]
_PENDING = re.compile(r"pending-[0-9a-f]{8}([0-9a-f]{24}(-regions)?)?")


@dataclass
class Build:
    """One run of `Index.build`, which describes the fields. `kind` is the class of the indexes that it gives."""

    kind: type[StoredIndex]
    folder: Path
    backbone: Backbone
    path: Path | None
    regions: bool
    ignore: Globs
    device: str | torch.device | None
    ray: bool | str
    progress: bool
    on_progress: OnProgress | None

    def __post_init__(self) -> None:
        self.key = caching.backbone_key(self.backbone.fingerprint)
        self.names = ["vectors", *(self.backbone.region_columns if self.regions else ())]
        self.target = self.path or caching.cached_indexes(self.folder) / self.key
        self.pending = self.target / f"pending-{self.key[:8]}"
        self.kept = f". Its index in {self.target} is kept" if store.holds(self.target, "index") else ""
        self.ignored = Ignored(self.folder.resolve())

    def run(self) -> Any:
        listing = self._list()
        self.folder = self.folder.resolve()
        if self.path is None and not self.kept:
            caching.adopt(self.target, self.folder, self._with_ignored(listing))
        old = self._existing(listing)
        if old is not None and self._is_current(old, listing):
            if self._unfinished() or store.leftovers(self.target, "index"):
                with suppress(StoreError), store.writing(self.target, "index", wait=False):
                    self._tidy()
            return self.kind._of_table(old, self.target)
        del old
        with store.writing(self.target, "index"):
            self._update(listing)
            self._tidy()  # now that the old files are no longer mapped
            index = self.kind._of_table(FileTable.read(self.target), self.target)
        file_facts.read_all(index)  # so that no search has to wait for the headers
        return index

    @property
    def _policy(self) -> SparePolicy:
        """An index at a named path may be handed on, and any of its spare rows could be of an ignored photo."""
        return "expire" if not self.ignored.used else "keep" if self.path is None else "evict"

    def _list(self) -> Listing:
        try:
            listing = self.ignored.listing(self.folder, self.ignore)
        except DataError as error:
            raise DataError(f"{error}{self.kept}") from None
        if not listing.files:
            refuse_other_formats(self.folder)
            raise DataError("; ".join([f"there are no images in {self.folder}", *listing.notes]) + self.kept)
        for note in listing.notes:
            log.info("%s", note)
        return listing

    def _with_ignored(self, listing: Listing) -> dict[str, Stamp]:
        """Return all of the folder's images, by which it is known as an index's own."""
        return list_images(self.folder).files if self.ignored.used else listing.files

    def _existing(self, listing: Listing) -> FileTable | None:
        """Return the stored index. Raise if updating it would throw away what belongs to something else."""
        if not store.holds(self.target, "index"):
            return None
        try:
            old = FileTable.read(self.target)
        except store.Damaged:
            if self.path is not None:
                raise
            return None  # the cache only saves time
        where, ours = f"the index in {self.target}", self.backbone.fingerprint
        if old.stamps is None:
            raise StoreError(f"{where} holds imported embeddings: choose another place for this one")
        if not old.fingerprint.matches(ours):
            raise BackboneError(
                f"{where} comes from {old.fingerprint}, not {ours}: use that backbone, or another place for this index"
            )
        is_elsewhere = self.path is not None and old.folder != self.folder
        if is_elsewhere and not caching.is_moved_to(old, self.folder, self._with_ignored(listing)):
            raise StoreError(f"{where} belongs to {old.folder}: choose another place for this one")
        return old if old.fingerprint.weights == ours.weights else None

    def _files(self, old: FileTable | None, listing: Listing) -> tuple[dict[str, Stamp], Skips]:
        """Return the files to index, and those to skip: the unreadable, and the broken that have not changed."""
        files, skips = dict(listing.files), {name: (reason, False) for name, reason in listing.unreadable.items()}
        if old is None:
            return files, skips
        for name, version in old.broken.items():
            if [*files.get(name, ()), __version__] == version:
                del files[name]
                skips[name] = old.skipped[name], True
        if away := tuple(name for name in listing.unreadable if name.endswith("/")):  # their images stay in the index
            stamps = zip(old.ids, np.asarray(old.stamps).tolist(), strict=True)
            files |= {name: tuple(stamp) for name, stamp in stamps if name.startswith(away) and not self.ignored(name)}
        return dict(sorted(files.items())), skips

    def _is_current(self, old: FileTable, listing: Listing, failed: Skips | None = None) -> bool:
        """Say whether the index fits the files, less any that have just `failed` to be read."""
        files, skips = self._files(old, listing)
        skips |= failed or {}
        ids = [name for name in files if name not in skips]
        return (
            (old.folder, old.names, old.ids) == (self.folder, self.names, ids)
            and (old.skipped, old.broken) == _recorded(skips, listing)
            and np.array_equal(np.asarray(old.stamps), [files[name] for name in ids])
            and not (self._policy == "evict" and any(segment.spare for segment in old.segments))
        )

    def _update(self, listing: Listing) -> None:
        old = self._existing(listing)  # another process may have just written it
        files, skips = self._files(old, listing)
        sources = Sources(self.folder, files, self.names)
        if old is not None:
            sources.add_own(old)
        own = len(sources.segments)
        sources.add_shards(self._shards())
        sources.add_same_content(caching.cached_segments(self.key, but=self.target))
        if old is not None and (lacking := len(sources.missing().keys() & old.ids)) and set(self.names) - {*old.names}:
            new = ", ".join(name for name in self.names if name not in old.names)
            log.info("embedding %s images again, once: the index has no %s for them", f"{lacking:,}", new)
        failed = self._embed(sources)
        sources.add_shards(self._shards())
        for name in sources.missing():
            skips[name] = failed.get(sources.twins.get(name, name), ("its vector was lost", False))
        if not sources.found:
            name, (reason, _) = next(iter(skips.items()))
            raise DataError(f"no image in {self.folder} could be read; {name}: {reason}{self.kept}")
        if old is not None and self._is_current(old, listing, skips):
            return
        ids, stamps, locations = sources.listed()
        layout, made_by = arrange(sources.segments, own, locations, self.names, self._policy), self.backbone.fingerprint
        if layout.evicted:
            caching.keep_spare(layout.evicted, self.folder, made_by)
        table = FileTable(ids, layout.segments, made_by, self.names, self.folder, stamps, layout.locations)
        table.skipped, table.broken = _recorded(skips, listing)
        table.write(self.target)
        refresh_claim(self.folder, listing.files)

    def _unfinished(self) -> list[Path]:
        return [path for path in self.target.glob("pending-*") if _PENDING.fullmatch(path.name)]

    def _shards(self) -> list[Path]:
        return list(self.target.glob(f"{self.pending.name}*/*.npz"))

    def _tidy(self) -> None:
        """Remove the shards, and the files that an earlier version or a killed run left."""
        for path in self._unfinished():
            shutil.rmtree(path, ignore_errors=True)
        store.sweep(self.target, "index")

    def _embed(self, sources: Sources) -> Skips:
        """Embed what has no source, and return why any file was skipped."""
        if not (todo := sources.to_embed()):
            return {}
        writer = ShardWriter(self.folder, self.pending, self.backbone, self.device, regions=self.regions)
        address = None if self.ray is True else str(self.ray)
        steps = write_on_ray(writer, todo, address) if self.ray else writer.write(todo)
        skips: Skips = {}
        total, done = len(sources.files), len(sources.files) - len(todo)
        report = self.on_progress or (lambda *_: None)
        with closing(steps), progress_bar("embedding", len(todo), self.progress, unit="image", delay=0.5) as bar:
            report(done, total, lambda: self._partial(sources))
            for count, reasons in steps:
                skips |= reasons
                bar.update(count)
                report(done := done + count, total, lambda: self._partial(sources))
        if len(todo) > len(skips):
            log.info("embedded %s images", f"{len(todo) - len(skips):,}")
        _note_further_pages(self.folder, [name for name in todo if name not in skips])
        return skips

    def _partial(self, sources: Sources) -> StoredIndex | None:
        sources.add_shards(self._shards())
        if not sources.found:
            return None
        ids, stamps, locations = sources.listed()
        columns = {name: column_of(sources.segments, name, locations)[:] for name in (*self.names, "digests")}
        return self.kind._of_columns(columns, ids, self.backbone.fingerprint, folder=self.folder, stamps=stamps)


def as_stored_in(path: Path | None, backbone: BackboneLike | None, regions: bool | None) -> tuple[Backbone, bool]:
    """Return the backbone, and whether to keep regions. What is not given is as in the index already in `path`."""
    manifest = store.read_manifest(path, "index") if path is not None and store.holds(path, "index") else None
    if backbone is None and manifest is not None:
        stored = Fingerprint(**manifest["fingerprint"])
        if (backbone := backbones.find(stored)) is None:
            name = stored.name or "an unnamed backbone"
            raise BackboneError(f"the index in {path} was made with {name}: pass it again")
    chosen = backbones.resolve(backbones.DEFAULT if backbone is None else backbone)
    if regions is None:
        regions = manifest is None or column_names(manifest) != ["vectors"]
    return chosen, regions and chosen.has_regions


def _recorded(skips: Skips, listing: Listing) -> tuple[dict[str, str], dict[str, list[Any]]]:
    """Return a table's `skipped` and `broken`. Another release tries a broken file again, as it may decode more."""
    broken = {name: [*listing.files[name], __version__] for name, (_, is_broken) in skips.items() if is_broken}
    return {name: skips[name][0] for name in sorted(skips)}, broken


def _note_further_pages(folder: Path, names: list[str]) -> None:
    from visualgebra.backbones.rare_formats import further_pages

    pages = {}
    for name in (name for name in names if name.lower().endswith((".tif", ".tiff"))):
        with suppress(Exception), (folder / name).open("rb") as file:  # it may be damaged, or no TIFF
            pages[name] = further_pages(file)
    if total := sum(pages.values()):
        longest = max(pages, key=pages.__getitem__)
        log.info("not indexed: %s further pages of TIFF files, such as %s", f"{total:,}", longest)
