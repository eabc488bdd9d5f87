"""Listing a folder without the files that its user ignores. The globs are remembered in the folder's home."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from visualgebra.backbones.images import Listing, list_images
from visualgebra.errors import DataError
from visualgebra.index.data_folder import claim, claims, home_of
from visualgebra.storage.atomic import write_atomically
from visualgebra.storage.outputs import bytes_writer, reporting

Globs = str | Path | Iterable[str | Path] | None
_FILE = "ignore.txt"


def list_photos(folder: Path, ignore: Globs = None) -> Listing:
    """List a folder's images, less the ignored ones. The globs of `ignore` are remembered for every later listing."""
    return Ignored(folder.resolve()).listing(folder, ignore)


def ignored_globs(folder: Path) -> list[str]:
    """Return the globs that are remembered for a folder."""
    return _read(home_of(folder.resolve()))


def unignore(folder: Path, globs: Globs) -> None:
    """Forget some of the globs that are remembered for a folder."""
    if not (wanted := _as_list(globs)):
        return
    kept = known = _read(home := home_of(folder.resolve()))
    for glob in wanted:
        spellings = {_key(each).removeprefix("./").lstrip("/") for each in _spellings(glob, folder)}
        if not (found := [each for each in known if _key(each).removeprefix("./").lstrip("/") in spellings]):
            raise DataError(f"{glob!r} is not ignored in {folder}, which ignores {', '.join(known) or 'nothing'}")
        kept = [each for each in kept if each not in found]
    with reporting(home):
        _write(home, kept)


class Ignored:
    """Says whether an id under the resolved folder `root` is ignored.

    The globs of every folder count, so a photo stays ignored when it is reached from a parent, a subfolder or a link.
    Only a glob that names `root` itself does not: its user has asked for that folder.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.globs: dict[Path, list[str]] = {}  # by the folder that ignores them
        self.used: set[str] = set()  # those that have matched
        self._targets: set[Path] = set()  # where ignored links lead, outside the folder that ignores them
        self._resolved, self._folder_matches = cache(os.path.realpath), cache(self._matches)
        ignoring = [(each, globs) for home, each in claims().items() if (globs := _read(home))]
        self._moved = [(each, globs) for each, globs in ignoring if not os.path.exists(each.folder)]
        for each, globs in ignoring:
            self.globs |= {folder: globs for folder in each.earlier if each.is_at(folder)} | {each.folder: globs}
        self._is_unclaimed = bool(self._moved) and root not in self.globs
        if self._is_unclaimed:
            self.globs[root] = ignored_globs(root)
        self._find_moved(root.parents)

    def _find_moved(self, places: Collection[Path]) -> bool:
        """Apply the globs of each folder that is gone to any of these places that it is now in."""
        found = {place: globs for each, globs in self._moved for place in places if each.is_at(place)}
        self.globs |= found
        self._folder_matches.cache_clear()
        return bool(found)

    def listing(self, folder: Path, ignore: Globs = None) -> Listing:
        """Do what `list_photos` does. `folder` is `root` as it was typed."""
        root, known = self.root, self.globs.get(self.root, [])
        typed = {glob: each for glob in _as_list(ignore) if not set(each := _spellings(glob, folder)) & set(known)}
        self.globs[root] = [*known, *(glob for spellings in typed.values() for glob in spellings)]
        listing = list_images(folder, self)
        ends = tuple(f"/{name}" for each, _ in self._moved for name in each.ids)
        alike = [name for name in listing.files if name.endswith(ends)]
        holds_moved = self._find_moved({root / n.removesuffix(end) for n in alike for end in ends if n.endswith(end)})
        if holds_moved or self._targets:  # another link to a target may have been met first
            listing = list_images(folder, self)
        added = []
        for glob, spellings in typed.items():
            if not (used := [each for each in spellings if each in self.used or (root / each.lstrip("/")).exists()]):
                raise DataError(f"nothing in {folder} matches {glob!r}, so it would ignore nothing")
            added += used
        self.globs[root] = [*known, *added]
        if added:
            if not listing.files:
                raise DataError(f"ignoring {', '.join(typed)} would leave no images in {folder}")
            with reporting(home := home_of(root)):
                claim(home, root, listing.files)
                _write(home, self.globs[root])
        elif self._is_unclaimed and known and not holds_moved and self.used.issuperset(known):
            with suppress(OSError):
                claim(home_of(root), root, listing.files)
        for owner, globs in self.globs.items():
            if shown := ", ".join(glob for glob in globs if owner == root or (glob in self.used and glob not in known)):
                listing.notes.append(f"ignoring {shown} (to undo: visualgebra index {owner} --unignore GLOB)")
        return listing

    def __call__(self, image_id: str) -> bool:
        if not any(self.globs.values()):
            return False
        parent, name = os.path.split(path := os.path.join(self.root, image_id))
        is_link = os.path.islink(path)
        real = os.path.realpath(path) if is_link else os.path.join(self._resolved(parent), name)
        if matched := set().union(*map(self._matches, {path, real})):
            self.used |= matched
            if is_link and not any(Path(real).is_relative_to(owner) for owner, globs in self.globs.items() if globs):
                self._targets.add(Path(real))
        return bool(matched) or any(Path(real).is_relative_to(target) for target in self._targets)

    def _matches(self, path: str) -> set[str]:
        """Return the globs that name this path or a folder above it: by its path or its own name, in any case."""
        if (parent := os.path.dirname(path)) == path or f"{self.root}{os.sep}".startswith(path + os.sep):
            return set()
        found, whole = set(self._folder_matches(parent)), _key(path)
        for owner, globs in self.globs.items():
            if (name := whole.removeprefix(f"{_key(str(owner))}/")) == whole:
                found |= {glob for glob in globs if _key(glob) == whole}  # the absolute path of a link's target
                continue
            names = (name, f"/{name}", f"./{name}", name.rpartition("/")[2])
            found |= {glob for glob in globs for name in names if name == _key(glob) or fnmatchcase(name, _key(glob))}
        return found


@lru_cache(maxsize=1024)
def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/").rstrip("/")


def _as_list(globs: Globs) -> list[str]:
    return [str(glob) for glob in ([globs] if isinstance(globs, str | Path) else globs or ()) if str(glob)]


def _spellings(glob: str, folder: Path) -> list[str]:
    """Return what a typed glob may mean. A path that leads into the folder is made relative, to survive a rename."""
    if "/" not in _key(glob):
        return [glob]
    path = Path(os.path.abspath(os.path.expanduser(glob)))
    real = path.parent.resolve() / path.name
    for whole, base in ((path, Path(os.path.abspath(folder))), (real, folder.resolve())):
        if base in whole.parents:
            inside = f"/{whole.relative_to(base).as_posix()}"
            return [inside] if os.path.isabs(glob) or _key(inside) == _key(f"/{Path(glob)}") else [glob, inside]
    return list(dict.fromkeys([glob, os.path.realpath(path)]))


def _read(home: Path) -> list[str]:
    path = home / _FILE
    return list(filter(None, path.read_text("utf-8-sig", "surrogateescape").splitlines())) if path.exists() else []


def _write(home: Path, globs: Iterable[str]) -> None:
    text = "".join(f"{glob}\n" for glob in dict.fromkeys(globs))
    write_atomically(home / _FILE, bytes_writer(text.encode("utf-8", "surrogateescape")))
