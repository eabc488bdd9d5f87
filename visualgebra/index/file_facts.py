"""The facts of image files: when, where and with what each was taken, its rating and its size.

Only headers and sidecars are read, and again only once one of them has changed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import translate
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from xxhash import xxh3_64_hexdigest

from visualgebra.backbones.decoding import has_cheap_metadata, open_header, upright_size
from visualgebra.common.markup import read_xml
from visualgebra.errors import DataError
from visualgebra.index import metadata, taken
from visualgebra.index.sidecars import Sidecars, find_sidecars
from visualgebra.language.names import name_key
from visualgebra.storage.cache import cache_folder, recall, remember
from visualgebra.storage.checksums import digest

if TYPE_CHECKING:
    from visualgebra.index.stored import StoredIndex

_CACHE_VERSION = 3
_FEW = 64  # files that are quicker to read than the cache is
_RATING = re.compile(r"-1(\.0*)?|[0-5](\.\d*)?")  # -1 is a rejected photo

Columns = dict[str, np.ndarray]
_read: WeakKeyDictionary[StoredIndex, Columns] = WeakKeyDictionary()


class FileFacts(NamedTuple):
    """The facts of one file. A missing number is None, and a missing text is empty."""

    taken: float | None  # seconds from 1970
    width: int | None
    height: int | None
    rating: float | None
    orientation: str
    camera: str
    city: str
    country: str


TEXT_FACTS = ("orientation", "camera", "city", "country")


def file_fact(index: StoredIndex, name: str, rows: np.ndarray) -> np.ndarray:
    """Return one of the `FileFacts` of some images: numbers, with NaN where a file does not say, or texts."""
    if index.folder is None:
        raise DataError(f"{name!r} is read from the image files, so the index needs their folder (--images, folder=)")
    if index not in _read and len(rows) <= _FEW:
        ids = [index.ids[row] for row in rows.tolist()]
        return _columns(_read_files(index.folder, ids, list(find_sidecars(index.folder, ids))))[name]
    return read_all(index)[name][rows]


def read_all(index: StoredIndex) -> Columns:
    """Return the facts of every image in an index that has a folder, and keep them in the cache."""
    assert index.folder is not None
    if index not in _read:
        _read[index] = _columns(_through_cache(index, index.folder))
        summary = {"files": _version(index, index.folder), "values": _distinct_texts(_read[index])}
        if _load(path := _cache_file(index.folder, "values")) != summary:
            _keep(path, summary)
    return _read[index]


def _distinct_texts(columns: Columns) -> dict[str, list[str]]:
    return {name: sorted(set(columns[name].tolist()) - {""}) for name in TEXT_FACTS}


def _version(index: StoredIndex, folder: Path) -> str:
    """Return a checksum of the photos' stamps and of their folders', which change when a sidecar comes or goes."""
    folders = [_stamp(folder / name) for name in sorted({image.rpartition("/")[0] for image in index.ids})]
    return digest(index.ids if index.stamps is None else np.asarray(index.stamps), repr(folders))


def _cache_file(folder: Path, content: str) -> Path:
    return cache_folder() / "file-facts" / f"{digest(str(folder), _CACHE_VERSION)}-{content}.json"


def _load(path: Path) -> dict[str, Any]:
    return json.loads(recall(path) or "{}")


def _keep(path: Path, content: dict[str, Any]) -> None:
    remember(path, json.dumps(content).encode())


def _columns(rows: Sequence[Sequence[object]]) -> Columns:
    return {
        name: np.array([row[at] for row in rows], object if name in TEXT_FACTS else np.float64)
        for at, name in enumerate(FileFacts._fields)
    }


def _read_files(folder: Path, ids: Sequence[str], sidecars: Sequence[Sidecars]) -> list[FileFacts]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(_read_file, (folder / image for image in ids), sidecars))


def _read_file(path: Path, sidecars: Sidecars) -> FileFacts:
    """Return a file's facts. A sidecar overrules the photo, as editors write only there, except for the time."""
    width, height, own, beside = None, None, metadata.Metadata(), list[metadata.Metadata]()
    with suppress(Exception), open_header(path) as image:  # decoders raise nearly anything on a damaged file
        width, height = upright_size(image)
        own = metadata.of_header(image, path) if has_cheap_metadata(image) else {}
    for sidecar in sidecars.xmp:
        with suppress(DataError):
            beside.append(metadata.of_xmp(read_xml(sidecar)))

    def first(name: str) -> str:
        return next((text for each in (*beside, own) for text in metadata.values_of(each, name)), "")

    recorded = taken.by_fields(text for each in (own, *beside) for text in metadata.values_of(each, "taken"))
    return FileFacts(
        taken=next(chain(recorded, taken.by_takeout(sidecars.takeout), taken.by_name(path.name)), None),
        width=width,
        height=height,
        rating=float(stars) if _RATING.fullmatch(stars := first("rating")) else None,
        orientation=_orientation(width, height) if width and height else "",
        camera=_camera(first("make"), first("model")),
        city=first("city"),
        country=first("country"),
    )


def _orientation(width: int, height: int) -> str:
    return "square" if width == height else "landscape" if width > height else "portrait"


def _camera(make: str, model: str) -> str:
    """Return the brand and the model. Some makers give their company's whole name, and repeat the brand in the model.

    >>> _camera("Apple", "iPhone 13"), _camera("NIKON CORPORATION", "NIKON D750")
    ('Apple iPhone 13', 'NIKON D750')
    """
    brand = re.sub(r"(?i)[ ,]+(corp|corporation|co|company|imaging|optical|electronics?|camera|inc|ltd)\b.*", "", make)
    return model if name_key(model).startswith(name_key(brand)) else f"{brand} {model}".strip()


def _stamp(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns]


def _through_cache(index: StoredIndex, folder: Path) -> list[Sequence[object]]:
    """Return every image's facts. The cache has them under a hash of its id, and of its files' sizes and times."""
    stamps = [_stamp(folder / image) for image in index.ids] if index.stamps is None else index.stamps[:, :2].tolist()
    sidecars = list(find_sidecars(folder, index.ids))
    keys = [
        xxh3_64_hexdigest(repr([image, stamp, *map(_stamp, beside.paths)]).encode())
        for image, stamp, beside in zip(index.ids, stamps, sidecars, strict=True)
    ]
    known = _load(path := _cache_file(folder, "files"))
    todo = [row for row, key in enumerate(keys) if key not in known]
    read = _read_files(folder, [index.ids[row] for row in todo], [sidecars[row] for row in todo])
    known |= {keys[row]: facts for row, facts in zip(todo, read, strict=True)}
    unreadable = {keys[row] for row, facts in zip(todo, read, strict=True) if facts.width is None}  # to be tried again
    if len(unreadable) < len(todo):
        _keep(path, {key: known[key] for key in keys if key not in unreadable})
    return [known[key] for key in keys]


def matching_texts(name: str, pattern: str, texts: np.ndarray) -> np.ndarray:
    """Return 1 where a text fact fits a glob in any case, else 0, or NaN if it is missing. A camera fits by any words.

    >>> matching_texts("camera", "iphone", np.array(["Apple iPhone 13", "Canon EOS R6", ""], object)).tolist()
    [1.0, 0.0, nan]
    """
    glob = " ".join(name_key(pattern).replace("[", "[[]").split())
    fits = re.compile(translate(f"* {glob} *" if name == "camera" else f" {glob} ")).match
    truths = {text: float(bool(fits(f" {name_key(text)} "))) if text else np.nan for text in set(texts.tolist())}
    return np.fromiter(map(truths.__getitem__, texts), np.float32, len(texts))


def fact_values(index: StoredIndex) -> dict[str, list[tuple[str, str]]]:
    """Return the facts and values that some words may stand for, by the `name_key` of those words.

    Every search asks, so the few distinct values are cached apart from the files' facts.
    """
    if index.folder is None:
        return {}
    summary = _load(_cache_file(index.folder, "values"))
    is_current = summary.get("files") == _version(index, index.folder)
    texts = summary["values"] if is_current else _distinct_texts(read_all(index))
    found: dict[str, list[tuple[str, str]]] = {}
    for name, values in texts.items():
        for value in sorted(set(chain(*map(_names_of, values)))) if name == "camera" else values:
            found.setdefault(name_key(value), []).append((name, value))
    return found


def _names_of(camera: str) -> list[str]:
    """Return what people call a camera: for an Apple iPhone 13, also `Apple`, `iPhone` and `iPhone 13`."""
    words = camera.split()
    runs = (words[start:end] for start in (0, 1) for end in range(start + 1, len(words) + 1))
    return [" ".join(run) for run in runs if not run[0].isdigit()]


def matching_paths(pattern: str, ids: list[str]) -> np.ndarray:
    """Say whether each id is the pattern, fits it as a glob, or lies in a folder that does. Case does not count.

    >>> matching_paths("trips/*", ["Trips/2024/a.jpg", "home/trips/b.jpg"]).tolist()
    [True, False]
    """
    text = name_key(pattern).replace("\\", "/").removeprefix("./").rstrip("/")
    globs = {text, text.replace("**/", ""), text.replace("[", "[[]")}
    fits = re.compile("|".join(translate(glob + below) for glob in globs for below in ("", "/*"))).match
    return np.fromiter((fits(name_key(image)) is not None for image in ids), bool, len(ids))
