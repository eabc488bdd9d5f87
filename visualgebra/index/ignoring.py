"""Listing a folder without the files that its user ignores. The globs are remembered in the folder's home."""

import os
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from visualgebra.backbones.images import Listing, list_images
from visualgebra.errors import DataError
from visualgebra.index.data_folder import claim, home_of, homes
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
        self.globs = {owner: globs for home, (owner, _) in homes().items() if (globs := _read(home))}
        self.was_moved = root not in self.globs and not all(owner.exists() for owner in self.globs)
        if self.was_moved:
            self.globs[root] = ignored_globs(root)
        self.used: set[str] = set()
        self.targets: set[Path] = set()  # where ignored links lead, outside the folder that ignores them
        self._resolved = cache(Path.resolve)
        self._folder_matches = cache(self._matches)

    def listing(self, folder: Path, ignore: Globs = None) -> Listing:
        """Do what `list_photos` does. `folder` is `root` as it was typed. `used` then has the globs that matched."""
        root = self.root
        known = self.globs.get(root, [])
        typed = {glob: each for glob in _as_list(ignore) if not set(each := _spellings(glob, folder)) & set(known)}
        self.globs[root] = [*known, *(glob for spellings in typed.values() for glob in spellings)]
        listing = list_images(folder, self)
        if self.targets:  # another link to one of them may have been met first
            listing = list_images(folder, self)
        added = []
        for glob, spellings in typed.items():
            if not (used := [each for each in spellings if each in self.used or (root / each.lstrip("/")).exists()]):
                raise DataError(f"nothing in {folder} matches {glob!r}, so it would ignore nothing")
            added += used
        if not listing.files and added:
            raise DataError(f"ignoring {', '.join(typed)} would leave no images in {folder}")
        if added or (self.was_moved and self.used.issuperset(known)):
            with reporting(home := home_of(root)):
                claim(home, root, listing.files)
                _write(home, [*known, *added])
        for owner, globs in (self.globs | {root: [*known, *added]}).items():
            if shown := [glob for glob in globs if owner == root or glob in self.used]:
                listing.notes.append(
                    f"ignoring {', '.join(shown)} (to undo: visualgebra index {owner} --unignore GLOB)"
                )
        return listing

    def __call__(self, image_id: str) -> bool:
        if not any(self.globs.values()):
            return False
        path = self.root / image_id
        is_link = path.is_symlink()
        real = Path(os.path.realpath(path)) if is_link else self._resolved(path.parent) / path.name
        if matched := self._matches(path) | (self._matches(real) if real != path else set()):
            self.used |= matched
            if is_link and not any(real.is_relative_to(owner) for owner, globs in self.globs.items() if globs):
                self.targets.add(real)
        return bool(matched) or any(real.is_relative_to(target) for target in self.targets)

    def _matches(self, path: Path) -> set[str]:
        """Return the globs that name this path or a folder above it: by its path or its own name, in any case."""
        if self.root.is_relative_to(path) or path == path.parent:
            return set()
        found, whole = set(self._folder_matches(path.parent)), _key(str(path))
        for owner, globs in self.globs.items():
            names = [whole]
            if whole.startswith(prefix := f"{_key(str(owner))}/"):
                name = whole.removeprefix(prefix)
                names = [name, f"/{name}", f"./{name}", name.rpartition("/")[2]]
            else:  # such as the target of a link, which only its absolute path can name
                globs = [glob for glob in globs if os.path.isabs(glob) and not set(glob) & set("*?")]
            found |= {glob for glob in globs for name in names if name == _key(glob) or fnmatchcase(name, _key(glob))}
        return found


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
