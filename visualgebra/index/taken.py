"""When a photo was taken, by its own metadata or by a file beside it. The time of an edit never counts."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from visualgebra.common.markup import parse_xmp, read_xml
from visualgebra.errors import DataError
from visualgebra.language.dates import read_date
from visualgebra.language.names import name_key
from visualgebra.tables.records import read_json

if TYPE_CHECKING:
    from PIL.Image import Image

_EXIF, _ORIGINAL, _DIGITIZED = 0x8769, 0x9003, 0x9004
_XMP_TIMES = (
    "{http://ns.adobe.com/exif/1.0/}DateTimeOriginal",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated",
    "{http://ns.adobe.com/exif/1.0/}DateTimeDigitized",
    "{http://ns.adobe.com/xap/1.0/}CreateDate",
)
_TAKEOUT_LENGTH = 46  # characters before ".json", past which Google cuts a sidecar's name
_EDITED = re.compile(r"-(edited|effects|bearbeitet|modifié|editado|modificato|bewerkt|edytowane|編集済み)(?=[.(])")
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?(\.[^.]*)")


def _seconds(texts: Iterable[object]) -> float:
    """Return the first of the times that is known to the day, in seconds from 1970, or NaN."""
    periods = (read_date(text.strip("\0 ")).get("dmy") for text in texts if isinstance(text, str))
    return next((start for start, end in filter(None, periods) if end - start <= 86_400), math.nan)


def _xmp_times(root: Element) -> Iterator[str | None]:
    """Yield the times in XMP, the most telling first. A property may be an attribute or an element."""
    for name in _XMP_TIMES:
        for description in root.iterfind(".//{*}Description"):
            yield description.get(name) or description.findtext(name)


def taken_by_header(image: Image, path: Path) -> float:
    """Return the time in a photo's EXIF data, or else in its XMP."""
    times: list[object] = []
    with suppress(Exception):  # damaged EXIF data
        exif = image.getexif()
        times += [exif.get(_ORIGINAL), *map(exif.get_ifd(_EXIF).get, (_ORIGINAL, _DIGITIZED))]
    if math.isnan(taken := _seconds(times)) and isinstance(packet := image.info.get("xmp"), bytes):
        with suppress(DataError):
            return _seconds(_xmp_times(parse_xmp(packet, path)))
    return taken


def taken_by_sidecars(folder: Path, ids: Iterable[str]) -> Iterator[float]:
    """Yield each photo's time by its .xmp file, or else by its .json file from Google Takeout, which is in UTC."""
    sidecars_in = cache(lambda place: _sidecars(folder / place))
    for image in ids:
        place, _, name = image.rpartition("/")
        sidecars = sidecars_in(place)
        times = _times_beside(name_key(name), sidecars) if sidecars else ()
        yield next((time for time in times if not math.isnan(time)), math.nan)


def _sidecars(folder: Path) -> dict[str, Path]:
    """Return a folder's sidecars by name. Takeout's lose their `.supplemental-metadata`, however much of it is left."""
    found = {}
    with suppress(OSError):
        for file in os.listdir(folder):
            if file.lower().endswith((".xmp", ".json")) and (parts := _NUMBERED.fullmatch(name_key(file))):
                stem, number, suffix = parts.groups("")
                before, dot, last = stem.rpartition(".")
                photo = before if dot and "supplemental-metadata".startswith(last) else stem
                found[photo + number + suffix] = folder / file
    return found


def _times_beside(name: str, sidecars: dict[str, Path]) -> Iterator[float]:
    for key in (f"{name}.xmp", f"{name.rpartition('.')[0]}.xmp"):
        if key in sidecars:
            with suppress(DataError):
                yield _seconds(_xmp_times(read_xml(sidecars[key])))
    # Takeout names the sidecar of a(1).jpg a.jpg(1).json, and an edited copy shares its original's.
    original = _NUMBERED.fullmatch(_EDITED.sub("", name))
    stem, number, suffix = original.groups("") if original else (name, "", "")
    whole = [name, stem + number + suffix, stem + suffix + number, stem + number]
    for key in dict.fromkeys([*whole, (stem + suffix)[:_TAKEOUT_LENGTH] + number]):
        if f"{key}.json" in sidecars:
            with suppress(DataError, LookupError, TypeError, ValueError):
                content = read_json(sidecars[f"{key}.json"], "utf-8-sig")
                if key in whole or name_key(content["title"]).startswith(stem):
                    yield float(content["photoTakenTime"]["timestamp"]) or math.nan
