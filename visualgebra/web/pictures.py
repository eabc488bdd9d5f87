"""Pictures for the page. Each is decoded and encoded anew, so no other kind of file can pass for one."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from visualgebra.backbones.decoding import open_header, open_image, upright_size
from visualgebra.common.terminal import printable
from visualgebra.errors import DataError
from visualgebra.index.contents import file_checksum
from visualgebra.index.files import FileVersions, image_file
from visualgebra.workspace.places import file_stamp
from visualgebra.workspace.snapshot import Snapshot

SIDES = {"small": 480, "large": 1600}
_GONE = "That picture is no longer in the folder."


class NotIndexed(DataError):
    """A request about a picture that the folder does not have."""


def key_of(image: str, checksum: str = "") -> str:
    """Return an image as the page holds it: its id, which may have bytes that JSON cannot carry, and its checksum."""
    name = base64.urlsafe_b64encode(image.encode(errors="surrogatepass")).decode().rstrip("=")
    return f"{name}.{checksum}" if checksum else name


def named(ids: Sequence[str], digests: np.ndarray | None, row: int) -> dict[str, object]:
    """Return the key and the name of one of an index's images."""
    return {"key": key_of(ids[row], file_checksum(digests, row)), "name": printable(ids[row])}


def named_in(snapshot: Snapshot, image: str) -> dict[str, object]:
    """Return the key and the name of the image with this id."""
    return named(snapshot.index.ids, snapshot.index.digests, snapshot.contents.rows[image])


def shape_of(folder: Path | None, image: str) -> float | None:
    """Return a picture's width over its height, if its file says."""
    path = image_file(folder, image)
    return None if path is None else _shape(path, file_stamp(path))


@lru_cache(maxsize=50_000)
def _shape(path: Path, *version: object) -> float | None:
    with suppress(Exception), open_header(path) as picture:  # a decoder may raise anything on a damaged file
        width, height = upright_size(picture)
        return round(width / height, 3)
    return None


def image_of(key: str, snapshot: Snapshot) -> str:
    """Return the id that the image of a key has now. It is never another photo that has since been given its name."""
    name, _, checksum = key.partition(".")
    try:
        row = snapshot.contents.rows.get(base64.urlsafe_b64decode(name + "==").decode(errors="surrogatepass"))
    except ValueError:
        row = None
    if checksum and row not in (copies := snapshot.contents.with_file(checksum)):
        row = copies[0] if copies else None
    if row is None:
        raise NotIndexed(_GONE)
    return snapshot.index.ids[row]


def jpeg(key: str, size: str, snapshot: Snapshot) -> bytes:
    """Return a picture in one of the `SIDES`. A file that was replaced since it was embedded is not shown."""
    image, index = image_of(key, snapshot), snapshot.index
    if size not in SIDES or (path := index.file(image)) is None or not path.is_file():
        raise NotIndexed(_GONE)
    if FileVersions(index.stamps, index.digests).has_changed(snapshot.contents.rows[image], path):
        raise NotIndexed(_GONE)
    return _small(path, file_stamp(path), key) if size == "small" else _encoded(path, SIDES[size])


@lru_cache(maxsize=2048)
def _small(path: Path, *version: object) -> bytes:
    return _encoded(path, SIDES["small"])


def _encoded(path: Path, side: int) -> bytes:
    picture, data = open_image(path, (side, side)), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(data, "JPEG", quality=85)
    return data.getvalue()
