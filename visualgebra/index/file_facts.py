"""What an image file says of itself: when it was taken, and its width and height. Only headers are read, once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import translate
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from visualgebra.backbones.decoding import has_cheap_metadata, open_header, upright_size
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.errors import DataError, log
from visualgebra.index.ignoring import list_photos
from visualgebra.index.index import Index
from visualgebra.index.taken import taken_by_header, taken_by_sidecars
from visualgebra.language.names import name_key
from visualgebra.storage.atomic import rows_writer, write_atomically
from visualgebra.storage.cache import cache_folder
from visualgebra.storage.checksums import digest

_COLUMNS = ("taken", "width", "height")
_CACHE_VERSION = 2
_FEW = 64  # files that are quicker to read than the cache is
_read: WeakKeyDictionary[Index, np.ndarray] = WeakKeyDictionary()
_with_sidecars: WeakSet[Index] = WeakSet()  # those of `_read` whose missing times were looked for in sidecars


def listed(folder: Path, ignore: Sequence[str]) -> Index:
    """Return a folder's images with no embeddings, which is all that a query of facts needs."""
    files, unreadable, notes = list_photos(folder, ignore)
    if not files:
        raise DataError("; ".join([f"there are no images in {folder}", *notes]))
    for note in notes:
        log.info("%s", note)
    stamps, nothing = np.array(list(files.values()), np.int64), np.empty((len(files), 0), np.float16)
    return Index(nothing, list(files), Fingerprint(None, 0), folder=folder.resolve(), skipped=unreadable, stamps=stamps)


def file_fact(index: Index, name: str, rows: np.ndarray) -> np.ndarray:
    """Return `taken` (seconds from 1970), `width` or `height` of some images; NaN where a file does not say."""
    if index.folder is None:
        raise DataError(f"{name!r} is read from the image files, so the index needs their folder (--images, folder=)")
    if index not in _read and len(rows) <= _FEW:
        ids = [index.ids[row] for row in rows.tolist()]
        facts = _headers(index.folder, ids)
        if name == "taken":
            _add_sidecars(facts, index.folder, ids)
        return facts[:, _COLUMNS.index(name)]
    if index not in _read:
        _read[index] = _through_cache(index, index.folder)
    if name == "taken" and index not in _with_sidecars:
        _add_sidecars(_read[index], index.folder, index.ids)
        _with_sidecars.add(index)
    return _read[index][rows, _COLUMNS.index(name)]


def _add_sidecars(facts: np.ndarray, folder: Path, ids: Sequence[str]) -> None:
    """Fill in the missing times from sidecars. They are never cached, since they change without their photos."""
    rows = np.flatnonzero(np.isnan(facts[:, 0]))
    facts[rows, 0] = list(taken_by_sidecars(folder, (ids[row] for row in rows.tolist())))


def _headers(folder: Path, ids: list[str]) -> np.ndarray:
    def read(name: str) -> tuple[float, float, float]:
        try:
            with open_header(folder / name) as image:
                size = upright_size(image)
                return taken_by_header(image, folder / name) if has_cheap_metadata(image) else np.nan, *size
        except Exception:  # decoders raise nearly anything on a damaged file
            return np.nan, np.nan, np.nan

    with ThreadPoolExecutor(8) as pool:
        return np.array(list(pool.map(read, ids)), np.float64).reshape(-1, len(_COLUMNS))


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]


def _through_cache(index: Index, folder: Path) -> np.ndarray:
    """Return every image's facts. A row of the cache has a hash of a file's id, size and time, then its facts."""
    from xxhash import xxh3_64_intdigest

    stamps = [_stamp(folder / image) for image in index.ids] if index.stamps is None else index.stamps[:, :2].tolist()
    texts = (f"{image}{stamp}".encode(errors="surrogatepass") for image, stamp in zip(index.ids, stamps, strict=True))
    keys = np.fromiter(map(xxh3_64_intdigest, texts), np.uint64, len(index))
    path = cache_folder() / "file-facts" / f"{digest(str(folder), _CACHE_VERSION)}.npy"
    facts = np.full((len(index), len(_COLUMNS)), np.nan)
    with suppress(OSError, ValueError, EOFError, IndexError):
        stored = np.load(path)
        _, ours, theirs = np.intersect1d(keys, stored[:, 0].view(np.uint64), return_indices=True)
        facts[ours] = stored[theirs, 1:]
    todo = np.flatnonzero(np.isnan(facts[:, -1]))  # a file that could not be read is tried again
    facts[todo] = _headers(folder, [index.ids[row] for row in todo.tolist()])
    if not np.isnan(facts[todo, -1]).all():
        with suppress(OSError):  # the cache only saves time
            path.parent.mkdir(parents=True, exist_ok=True)
            table = np.column_stack([keys.view(np.float64), facts])
            write_atomically(path, rows_writer([table], table.shape, np.float64), durable=False)
    return facts


def matching_paths(pattern: str, ids: list[str]) -> np.ndarray:
    """Say whether each id is the pattern, fits it as a glob, or lies in a folder that does. Case does not count.

    >>> matching_paths("trips/*", ["Trips/2024/a.jpg", "home/trips/b.jpg"]).tolist()
    [True, False]
    """
    text = name_key(pattern).replace("\\", "/").removeprefix("./").rstrip("/")
    globs = {text, text.replace("**/", ""), text.replace("[", "[[]")}
    fits = re.compile("|".join(translate(glob + below) for glob in globs for below in ("", "/*"))).match
    return np.fromiter((fits(name_key(image)) is not None for image in ids), bool, len(ids))
