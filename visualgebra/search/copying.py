"""Copies of the matching files, or links to them, in a folder of their own."""

import csv
import filecmp
import io
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import count
from pathlib import Path, PurePath

from visualgebra.backbones.images import COPIES_MARKER
from visualgebra.common.terminal import write_csv
from visualgebra.errors import DataError, StoreError, warn
from visualgebra.index.files import FileVersions
from visualgebra.index.ignoring import Ignored
from visualgebra.storage.atomic import partial_file
from visualgebra.storage.outputs import SHEET, bytes_writer, reporting, write_output

_MANIFEST = "visualgebra-results"


def _place(name: str) -> PurePath:
    """Return where a file goes within the target. An imported id may be any text, and must not lead out of it."""
    path = PurePath(name)
    return PurePath(*(part for part in path.parts[bool(path.anchor) :] if part != ".."))


def require_target(source: Path, target: Path) -> bool:
    """Raise an error for a folder that cannot take copies. Return whether it lies among the originals."""
    with reporting(target):
        if target.exists() and not target.is_dir():
            raise StoreError(f"{target} is a file: give a folder for the copies")
        inside = target.resolve().is_relative_to(source.resolve())
        if target.resolve() == source.resolve() or (
            inside and any(target.glob("*")) and not (target / COPIES_MARKER).exists()
        ):
            raise StoreError(f"the files in {target} are the originals, which copies would mix with: use a new folder")
    return inside


def copy_files(
    source: Path | None,
    matches: Iterable[tuple[str, float]],
    versions: FileVersions,
    query: str,
    target: Path,
    *,
    link: bool,
) -> Path:
    """Copy or link the files of some `matches`, which are ids with probabilities, and return the manifest's path.

    A file that is gone, is ignored or differs from its row of `versions` is left out, with a warning. Everything else
    is checked before the first file is made. What an earlier run left is kept, so a copy that was stopped resumes.
    """
    if source is None:
        raise DataError("these embeddings came with no pictures to copy: say where they are, with --images or folder=")
    inside = require_target(source, target)
    with reporting(target):
        planned: dict[Path, Path] = {}
        present = _copyable(source, list(matches), versions)
        write_csv(text := io.StringIO(), ["id", "probability", "query"], ((*match, query) for match in present))
        manifest = text.getvalue().encode("utf-8-sig", "surrogateescape")
        for name, _ in present:
            original, copy = source / name, target / _place(name)
            if planned.setdefault(copy, original) != original:
                raise DataError(f"{planned[copy]} and {original} would both be copied to {copy}")
            _require_room(original, copy)
        target.mkdir(parents=True, exist_ok=True)
        if inside:
            (target / COPIES_MARKER).touch()
        for copy, original in planned.items():
            if not os.path.lexists(copy):
                _make(original, copy, link=link)
            _require_room(original, copy)  # a disk that ignores case has one place for a.jpg and A.jpg
        paths = (target / (f"{_MANIFEST}-{number}.csv" if number > 1 else f"{_MANIFEST}.csv") for number in count(1))
        path = next(each for each in paths if not each.exists() or each.read_bytes() == manifest)
    if not path.exists():
        write_output(path, SHEET, bytes_writer(manifest))
    return path


def count_copied(manifest: Path) -> int:
    """Return how many files a manifest of `copy_files` lists."""
    with manifest.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        return sum(1 for _ in csv.reader(file)) - 1


def _copyable(source: Path, matches: list[tuple[str, float]], versions: FileVersions) -> list[tuple[str, float]]:
    """Return the matches whose scores still hold. A stored index does not notice what has happened to its files."""
    is_ignored, kept, left_out = Ignored(source.resolve()), [], defaultdict(list)
    for row, (name, probability) in enumerate(matches):
        if not (path := source / name).is_file():
            left_out["could not be found", "is missing"].append(path)
        elif is_ignored(name):
            left_out["are ignored", "is ignored"].append(path)
        elif versions.has_changed(row, path):
            left_out["have changed since they were indexed", "has changed since it was indexed"].append(path)
        else:
            kept.append((name, probability))
    for (of_many, of_one), paths in left_out.items():
        if not kept:
            raise DataError(f"{min(paths)} {of_one}, and there is no other file to copy")
        warn(f"{len(paths):,} of the {len(matches):,} files {of_many}, such as {min(paths)}. They are left out")
    return kept


def _require_room(original: Path, copy: Path) -> None:
    if os.path.lexists(copy) and not (copy.is_file() and filecmp.cmp(original, copy)):
        raise StoreError(f"{copy} is another file, and would be overwritten: use another folder")


def _make(original: Path, copy: Path, *, link: bool) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if link:
        copy.symlink_to(original.resolve())
        return
    with (
        original.open("rb") as file,
        partial_file(copy.parent, partial(shutil.copyfileobj, file), durable=False) as new,
    ):
        status = original.stat()
        os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(new, copy)
