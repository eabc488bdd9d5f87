"""From a file's pixels to shares of each photo as it is shown, which needs the photo where it lies sideways."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from visualgebra.backbones import decoding
from visualgebra.backbones.images import Stamp
from visualgebra.index.ignoring import list_photos
from visualgebra.index.matching import match_ids
from visualgebra.labels.readers.cached import keep_arrays, kept_arrays
from visualgebra.labels.readers.folder import is_container, is_derived
from visualgebra.labels.readers.objects import NO_SIZE, SHARES, ObjectArrays, all_of_size
from visualgebra.storage.checksums import digest
from visualgebra.tables.ids import tidy_id

_USUAL_FOLDERS = ("", "images", "JPEGImages", "photos", "data")
_TRIED = 20  # images looked for in each such folder
_FEW = 500  # photos whose headers are read sooner than kept
# For each EXIF orientation that lies sideways, whether the upright x and y run against the stored y and x.
_MIRRORED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}

Photo = tuple[str, Stamp] | None  # its path in a folder, if it is there


def placed(objects: ObjectArrays, source: Path | None, folder: Path | None) -> tuple[ObjectArrays, int]:
    """Return the objects with their corners as shares of the upright photo, and how many images have no known size.

    The photos are in `folder`, or near the `source`. A size that the file states tells whether its boxes are on a
    sideways photo's stored pixels. With none, they are on the photo as it is shown, or are NaN if it is not found.
    The objects' own corners are overwritten, to spare memory.
    """
    sizes, images, corners = objects.sizes, objects.image.codes, objects.corners.reshape(-1, 2, 2)
    turns = np.zeros(len(objects), np.int8)
    if (headers := _headers(objects, source, folder)) is not None:
        upright = headers[images, :2]
        is_stored = (sizes[:, 0] - sizes[:, 1]) * (upright[:, 0] - upright[:, 1]) < 0
        turns[is_stored] = headers[images[is_stored], 2]
        sizes = np.where(np.isnan(sizes), upright, sizes)
    unsized = np.count_nonzero(np.bincount(images[np.isnan(sizes[:, 0]) & ~np.isnan(corners[:, 0, 0])]))
    corners /= sizes[:, None]
    for orientation, mirrored in _MIRRORED.items():
        swapped = corners[turns == orientation, :, ::-1]
        corners[turns == orientation] = np.where(mirrored, 1 - swapped[:, ::-1], swapped)
    return replace(objects, corners=corners.reshape(-1, 4), sizes=all_of_size(SHARES, len(corners))), int(unsized)


def _headers(objects: ObjectArrays, source: Path | None, folder: Path | None) -> np.ndarray | None:
    """Return the `_header` of each image, or None if no box is in pixels or no photo is found."""
    if (objects.sizes[:, 0] == SHARES[0]).all() or (start := folder or source) is None:
        return None
    is_folder = start.is_dir()
    first = [tidy_id(str(name)) for name in objects.image.cells[:_TRIED]]
    if (home := start if is_folder else _folder_near(start, first)) is None:
        return None
    ids = [tidy_id(str(name)) for name in objects.image.cells]
    photos = [_photo(home, name) for name in ids]
    if is_folder and None in photos:
        listed = [each for each in list_photos(home).files.items() if not is_derived(each[0])]
        rows = match_ids(ids, [name for name, _ in listed]).tolist()
        photos = [photo or (listed[row] if row >= 0 else None) for photo, row in zip(photos, rows, strict=True)]
    what, version = f"headers for {source and source.absolute()}", digest(photos)
    if len(photos) > _FEW and (kept := kept_arrays(home, what, version)):
        return kept["headers"]
    headers = np.array([_header(home / photo[0]) if photo else (*NO_SIZE, 0) for photo in photos], np.float32)
    if len(photos) > _FEW:
        keep_arrays(home, what, version, {"headers": headers})
    return headers


def _folder_near(file: Path, ids: Sequence[str]) -> Path | None:
    """Return the folder in which tools keep the photos of such a file, as `val/` is for `annotations/x_val.json`."""
    here, split = file.absolute().parent, file.stem.rpartition("_")[2]
    homes = [here, here.parent] if is_container(here.name) else [here]
    folders = (home / usual / below for home in homes for usual in _USUAL_FOLDERS for below in ("", split))
    return next((folder for folder in folders if any(_photo(folder, name) for name in ids)), None)


def _photo(folder: Path, name: str) -> Photo:
    try:
        status = os.stat(os.path.join(folder, name))
    except (OSError, ValueError):
        return None
    return (name, (status.st_size, status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None


def _header(path: Path) -> tuple[float, float, int]:
    """Return a photo's width and height as it is shown, and its EXIF orientation if it lies sideways."""
    try:
        with decoding.open_header(path) as image:
            size = decoding.upright_size(image)
            return *size, 0 if size == image.size else image.getexif()[0x0112]
    except Exception:  # indexing reports a photo that cannot be opened
        return *NO_SIZE, 0
