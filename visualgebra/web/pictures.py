"""Pictures for the page. Each is decoded and encoded anew, so no other kind of file can pass for one."""

import base64
import io
from functools import lru_cache
from pathlib import Path

from visualgebra.backbones.decoding import open_image
from visualgebra.common.terminal import printable
from visualgebra.errors import DataError
from visualgebra.workspace.places import file_stamp
from visualgebra.workspace.refitting import Loaded

SIDES = {"small": 480, "large": 1600}


class NotIndexed(DataError):
    pass


def key_of(image: str) -> str:
    """An id as the page holds it. A file's name may have bytes that neither JSON nor an address can carry."""
    return base64.urlsafe_b64encode(image.encode(errors="surrogatepass")).decode().rstrip("=")


def named(image: str) -> dict[str, object]:
    return {"key": key_of(image), "name": printable(image)}


def image_of(key: str, loaded: Loaded) -> str:
    """The id of an indexed image."""
    try:
        image = base64.urlsafe_b64decode(key + "==").decode(errors="surrogatepass")
    except ValueError:
        image = None
    if image is None or image not in loaded.rows:
        raise NotIndexed("The index has no such picture.")
    return image


def jpeg(key: str, size: str, loaded: Loaded) -> bytes:
    image = image_of(key, loaded)
    if loaded.index.folder is None or size not in SIDES or not (path := loaded.index.folder / image).is_file():
        raise NotIndexed("That picture has no file.")
    return _small(path, file_stamp(path)) if size == "small" else _encoded(path, SIDES[size])


@lru_cache(maxsize=2048)
def _small(path: Path, stamp: object) -> bytes:
    return _encoded(path, SIDES["small"])


def _encoded(path: Path, side: int) -> bytes:
    picture, data = open_image(path, (side, side)), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(data, "JPEG", quality=85)
    return data.getvalue()
