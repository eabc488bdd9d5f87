"""From a file's pixels to shares of each photo as it is shown, which needs the photo where it lies sideways."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from visualgebra.backbones import decoding
from visualgebra.index.ignoring import list_photos
from visualgebra.index.matching import match_ids
from visualgebra.labels.readers.folder import is_container, is_derived
from visualgebra.labels.readers.objects import NO_SIZE, SHARES, Objects
from visualgebra.tables.ids import tidy_id

_USUAL_FOLDERS = ("", "images", "JPEGImages", "photos", "data")
_TRIED = 20  # images looked for in each such folder
# For each EXIF orientation that lies sideways, whether the upright x and y run against the stored y and x.
_MIRRORED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def find_photos(objects: Objects, source: Path | None, folder: Path | None) -> dict[int, Path]:
    """Return the photo of each image that has boxes in pixels, by its number: in `folder`, or near the `source`."""
    in_pixels = np.flatnonzero(np.bincount(objects.image.codes[objects.sizes[:, 0] != SHARES[0]])).tolist()
    if not in_pixels or not (folder or source):
        return {}
    ids = [tidy_id(str(objects.image.cells[number])) for number in in_pixels]
    if folder is None and source is not None and not source.is_dir():
        home = _folder_near(source, ids[:_TRIED])
        return {number: home / name for number, name in zip(in_pixels, ids, strict=True)} if home else {}
    home = Path(folder or source or "")
    listed = [name for name in list_photos(home).files if not is_derived(name)]
    rows = match_ids(ids, listed).tolist()
    return {number: home / listed[row] for number, row in zip(in_pixels, rows, strict=True) if row >= 0}


def _folder_near(file: Path, ids: Sequence[str]) -> Path | None:
    """Return the folder in which tools keep the photos of such a file, as `val/` is for `annotations/x_val.json`."""
    here, split = file.absolute().parent, file.stem.rpartition("_")[2]
    homes = [here, here.parent] if is_container(here.name) else [here]
    folders = (home / usual / below for home in homes for usual in _USUAL_FOLDERS for below in ("", split))
    return next((folder for folder in folders if any(os.path.isfile(folder / name) for name in ids)), None)


def placed(objects: Objects, photos: Mapping[int, Path]) -> Objects:
    """Return the objects with their corners as shares of the upright photo, or NaN where its size is not known.

    A size that the file states tells whether its boxes are on a sideways photo's stored pixels. With none, they are on
    the photo as it is shown.
    """
    sizes, turns = objects.sizes, np.zeros(len(objects), np.int8)
    if photos:
        headers = np.full((len(objects.image.cells), 3), np.nan, np.float32)
        headers[list(photos)] = list(map(_header, photos.values()))
        upright, orientations = headers[objects.image.codes, :2], headers[objects.image.codes, 2]
        is_stored = (sizes[:, 0] - sizes[:, 1]) * (upright[:, 0] - upright[:, 1]) < 0
        turns[is_stored] = orientations[is_stored]
        sizes = np.where(np.isnan(sizes), upright, sizes)
    corners = objects.corners.reshape(-1, 2, 2) / sizes[:, None]
    for orientation, mirrored in _MIRRORED.items():
        swapped = corners[turns == orientation, :, ::-1]
        corners[turns == orientation] = np.where(mirrored, 1 - swapped[:, ::-1], swapped)
    return replace(objects, corners=corners.reshape(-1, 4), sizes=np.broadcast_to(np.float32(1), sizes.shape))


def _header(path: Path) -> tuple[float, float, int]:
    """Return a photo's width and height as it is shown, and its EXIF orientation if it lies sideways."""
    try:
        with decoding.open_header(path) as image:
            size = decoding.upright_size(image)
            return *size, 0 if size == image.size else image.getexif()[0x0112]
    except Exception:  # indexing reports a photo that cannot be opened
        return *NO_SIZE, 0


def count_unsized(before: Objects, after: Objects) -> int:
    """Return how many images have boxes that could not be `placed`."""
    lost = np.isnan(after.corners[:, 0]) & ~np.isnan(before.corners[:, 0])
    return int(np.count_nonzero(np.bincount(before.image.codes[lost])))
