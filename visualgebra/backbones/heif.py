"""The small copy of itself that a phone's HEIC photo holds, which decodes some fifty times as fast as the photo.

pi-heif decodes no thumbnail. So it is given the file with a thumbnail marked as the primary image.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import IO

from pi_heif import HeifImageFile
from PIL.Image import Image

from visualgebra.backbones.rare_formats import boxes

_TRANSFORMS = (b"clap", b"irot", b"imir")  # a crop, a turn and a mirroring
_PRIMARY = b"pitm\0\0\0\0"  # comes before the number of the primary image
_MOST_THUMBNAILS, _LONGEST = 4, 2048


def decode_thumbnail(file: IO[bytes], photo: Image, side: int) -> Image | None:
    """Return a thumbnail that covers `side` both ways and shows just what an opened `photo` shows, if it has one."""
    if max(photo.info.get("thumbnails") or [0]) < side:
        return None
    file.seek(0)
    with suppress(Exception):  # whatever is wrong with a thumbnail, the photo itself may be whole
        for data in islice(_promoted(file.read()), _MOST_THUMBNAILS):
            small = HeifImageFile(BytesIO(data), "")
            is_alike = abs(small.height - small.width * photo.height / photo.width) < 2 and small.mode == photo.mode
            if is_alike and side <= min(small.size) and max(small.size) < min(*photo.size, _LONGEST):
                small.load()
                small.info.setdefault("icc_profile", photo.info.get("icc_profile"))
                return small
    return None


def _promoted(data: bytes) -> Iterator[bytes]:
    """Yield the file with each thumbnail as its primary image, but for those that are cropped or turned otherwise.

    Only tables of version 0 are read, whose items have 16-bit numbers. A photo never needs more.
    """
    meta = next(content for kind, content in boxes(data) if kind == b"meta")
    tables = dict(boxes(meta[4:]))
    inside = dict(boxes(tables[b"iprp"]))
    if tables[b"pitm"][0] or tables[b"iref"][0] or inside[b"ipma"][0]:
        return
    properties, primary = [(b"", b""), *boxes(inside[b"ipco"])], tables[b"pitm"][4:]
    transforms, entries = {}, BytesIO(inside[b"ipma"][8:])
    code, mask = ("H", 0x7FFF) if inside[b"ipma"][3] & 1 else ("B", 0x7F)
    while item := entries.read(2):
        layout = struct.Struct(f">{entries.read(1)[0]}{code}")
        own = (properties[number & mask] for number in layout.unpack(entries.read(layout.size)))
        transforms[item] = [each for each in own if each[0] in _TRANSFORMS]
    for kind, link in boxes(tables[b"iref"][4:]):  # an item, a count, and the items that it refers to
        if kind == b"thmb" and link[4:] == primary and transforms[link[:2]] == transforms[primary]:
            unlinked = meta.replace(kind + link, b"free" + link)
            yield data.replace(meta, unlinked.replace(_PRIMARY + primary, _PRIMARY + link[:2]), 1)
