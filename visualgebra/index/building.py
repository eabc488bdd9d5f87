"""Bringing a folder's stored index up to date: embed what changed, drop what left, resume what died."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.backbones import backbone as backbones
from visualgebra.backbones.backbone import Backbone, BackboneLike, Fingerprint
from visualgebra.backbones.images import Listing, Stamp
from visualgebra.common.progress import progress_bar
from visualgebra.errors import BackboneError, DataError, StoreError, log
from visualgebra.index.cluster import write_on_ray
from visualgebra.index.embedding_files import refuse_other_formats
from visualgebra.index.ignoring import list_photos
from visualgebra.index.shards import ShardWriter
from visualgebra.index.sources import Sources, file_digests
from visualgebra.index.stored import StoredIndex, write_index
from visualgebra.storage import store
from visualgebra.storage.atomic import rows_writer
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

if TYPE_CHECKING:
    import torch

# Called with the number of files done, their total, and a function that gives the index of those done, or None.
OnProgress = Callable[[int, int, Callable[[], Any]], object]


def _home(folder: Path) -> Path:
    return cache_folder() / "indexes" / digest(str(folder.resolve()))


def recent_backbones(folder: Path) -> list[Fingerprint]:
    """Return the backbones of a folder's cached indexes, the last used first."""
    found = []
    for path in sorted(_home(folder).glob("*/"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(StoreError):
            found.append(Fingerprint(**store.read_manifest(path, "index")["fingerprint"]))
    return found


@dataclass
class Build:
    """One run of `Index.build`, which describes the fields. `kind` is the class of the indexes that it gives."""

    kind: type[StoredIndex]
    folder: Path
    backbone: Backbone
    path: Path | None
    regions: bool
    ignore: Sequence[str]
    device: str | torch.device | None
    ray: bool | str
    progress: bool
    on_progress: OnProgress | None

    def __post_init__(self) -> None:
        self.key = digest(asdict(self.backbone.fingerprint))
        self.variant = self.key + ("-regions" if self.regions else "")
        self.target = self.path or _home(self.folder) / self.variant
        self.kept = f". Its index in {self.target} is kept" if store.holds(self.target, "index") else ""

    def run(self) -> Any:
        listing = self._list()
        self.folder = self.folder.resolve()
        if self.path is None and self.kept:
            with suppress(OSError):
                self.target.touch()  # marks it as the folder's last used index
        old = self._existing(listing)
        if old is not None and self._is_current(old, listing):
            return old
        del old
        with store.writing(self.target, "index"):
            self._update(listing)
            store.sweep(self.target, "index")  # now that the old files are no longer mapped
            return self.kind.open(self.target)

    def _list(self) -> Listing:
        try:
            listing = list_photos(self.folder, self.ignore)
        except DataError as error:
            raise DataError(f"{error}{self.kept}") from None
        if not listing.files:
            refuse_other_formats(self.folder)
            raise DataError("; ".join([f"there are no images in {self.folder}", *listing.notes]) + self.kept)
        for note in listing.notes:
            log.info("%s", note)
        return listing

    def _existing(self, listing: Listing) -> StoredIndex | None:
        """Return the stored index, unless updating it would throw away what belongs to something else."""
        if not store.holds(self.target, "index"):
            return None
        try:
            old = self.kind.open(self.target)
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
        if old.folder != self.folder and not self._moved_here(old, listing):
            raise StoreError(f"{where} belongs to {old.folder}: choose another place for this one")
        return old if old.fingerprint.weights == ours.weights else None

    def _moved_here(self, old: StoredIndex, listing: Listing) -> bool:
        """Say whether this folder is the index's own under another name: it holds most of the same photos."""
        if old.folder is not None and self.folder.is_relative_to(old.folder):
            return False
        sizes = np.asarray(old.stamps)[:, 0].tolist()
        if old.digests is None:
            same = sum(listing.files.get(name, (-1,))[0] == size for name, size in zip(old.ids, sizes, strict=True))
        else:
            known = set(sizes)
            alike = [name for name, (size, _) in listing.files.items() if size in known]
            here = set(file_digests(self.folder, alike).values())
            same = sum(content in here for content in old.digests.tolist())
        return same > len(old.ids) / 2

    def _is_current(self, old: StoredIndex, listing: Listing) -> bool:
        """Say whether the index fits the files. Skipped ones are always tried again, as the cause may have gone."""
        return (
            (old.folder, old.skipped, old.regions is not None) == (self.folder, listing.unreadable, self.regions)
            and old.ids == list(listing.files)
            and np.array_equal(np.asarray(old.stamps), list(listing.files.values()))
        )

    def _update(self, listing: Listing) -> None:
        old = self._existing(listing)  # another process may have just written it
        if old is not None and self.regions and old.regions is None:
            old = None
        pending = self.target / f"pending-{self.variant}"
        sources = Sources(self.folder, listing.files | _out_of_reach(old, listing))
        if old is not None and (old.folder == self.folder or old.digests is None):
            sources.add_unchanged(old, old)
        sources.add_shards(pending)
        sources.add_same_content(self._donors(old))
        skipped = listing.unreadable | self._embed(sources, pending)
        sources.add_shards(pending)
        for name in sources.missing():
            skipped[name] = skipped.get(sources.twins.get(name, name), "its vector was lost")
        if not sources.found:
            name, reason = next(iter(skipped.items()))
            raise DataError(f"no image in {self.folder} could be read; {name}: {reason}{self.kept}")
        self._publish(sources, dict(sorted(skipped.items())), old)
        shutil.rmtree(pending, ignore_errors=True)

    def _donors(self, old: StoredIndex | None) -> Iterator[StoredIndex]:
        """Yield the indexes that may hold a moved photo's vectors: its own first, then the cached ones."""
        if old is not None:
            yield old
        for path in sorted((cache_folder() / "indexes").glob(f"*/{self.variant}*")):
            if path != self.target:
                with suppress(StoreError):
                    yield StoredIndex.open(path)

    def _embed(self, sources: Sources, pending: Path) -> dict[str, str]:
        """Embed what has no source, and return why any file was skipped."""
        if not (todo := sources.to_embed()):
            return {}
        writer = ShardWriter(self.folder, pending, self.backbone, self.device, regions=self.regions)
        address = None if self.ray is True else str(self.ray)
        steps = write_on_ray(writer, todo, address) if self.ray else writer.write(todo)
        skipped: dict[str, str] = {}
        total, done = len(sources.files), len(sources.files) - len(todo)
        report = self.on_progress or (lambda *_: None)
        with closing(steps), progress_bar("embedding", len(todo), self.progress, unit="image", delay=0.5) as bar:
            report(done, total, lambda: self._partial(sources, pending))
            for count, reasons in steps:
                skipped |= reasons
                bar.update(count)
                report(done := done + count, total, lambda: self._partial(sources, pending))
        if len(todo) > len(skipped):
            log.info("embedded %s images", f"{len(todo) - len(skipped):,}")
        self._note_further_pages([name for name in todo if name not in skipped])
        return skipped

    def _note_further_pages(self, names: list[str]) -> None:
        from visualgebra.backbones.rare_formats import further_pages

        pages = {}
        for name in (name for name in names if name.lower().endswith((".tif", ".tiff"))):
            with suppress(Exception), (self.folder / name).open("rb") as file:  # it may be damaged, or no TIFF
                pages[name] = further_pages(file)
        if total := sum(pages.values()):
            longest = max(pages, key=pages.__getitem__)
            log.info("not indexed: %s further pages of TIFF files, such as %s", f"{total:,}", longest)

    def _partial(self, sources: Sources, pending: Path) -> StoredIndex | None:
        sources.add_shards(pending)
        if not (ids := sorted(sources.found)):
            return None
        arrays: dict[str, Any] = sources.file_arrays(ids)
        if self.regions:
            arrays["regions"] = np.concatenate(list(sources.blocks(ids, "regions")))
        vectors = np.concatenate(list(sources.blocks(ids, "embeddings")))
        return self.kind(vectors, ids, self.backbone.fingerprint, folder=self.folder, **arrays)

    def _publish(self, sources: Sources, skipped: dict[str, str], old: StoredIndex | None) -> None:
        ids = sorted(sources.found)
        if (
            old is not None
            and (old.ids, old.skipped, old.folder, old.regions is not None) == (ids, skipped, self.folder, self.regions)
            and np.array_equal(np.asarray(old.stamps), [sources.files[name] for name in ids])
        ):
            return  # only files that were skipped before were tried, and skipped again
        sources.hash(ids)
        others = {name: rows_writer([each], each.shape, each.dtype) for name, each in sources.file_arrays(ids).items()}
        if self.regions:
            record = next(sources.blocks(ids[:1], "regions")).dtype
            others["regions"] = rows_writer(sources.blocks(ids, "regions"), (len(ids),), record)
        vectors = sources.blocks(ids, "embeddings")
        write_index(self.target, vectors, ids, self.backbone.fingerprint, self.folder, skipped, others)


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
        regions = manifest is None or "regions.npy" in manifest["files"]
    return chosen, regions and chosen.has_regions


def _out_of_reach(old: StoredIndex | None, listing: Listing) -> dict[str, Stamp]:
    """Return the stored images under a folder that cannot be read just now. They stay in the index."""
    hidden = tuple(name for name in listing.unreadable if name.endswith("/"))
    if old is None or old.stamps is None or not hidden:
        return {}
    stamps = zip(old.ids, old.stamps.tolist(), strict=True)
    return {name: (size, time) for name, (size, time) in stamps if name.startswith(hidden)}
