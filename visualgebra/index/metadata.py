"""The EXIF, IPTC and XMP fields that facts come from, read from a photo's header or from an .xmp file."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from visualgebra.common.markup import parse_xmp
from visualgebra.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image

Field = int | tuple[int, int] | str  # an EXIF tag, an IPTC record and data set, or an XMP property
Metadata = dict[Field, str]

_XMP = "{http://ns.adobe.com/xap/1.0/}"
_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_TIFF = "{http://ns.adobe.com/tiff/1.0/}"
_PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
_IPTC_EXTENSION = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_PLACED_FILES = "{http://ns.adobe.com/xap/1.0/mm/}Pantry"  # the metadata of other files that went into this one
_EXIF_DIRECTORY = 0x8769

# The fields of each fact, the most telling first.
FIELDS: dict[str, tuple[Field, ...]] = {
    "taken": (
        0x9003,  # DateTimeOriginal
        0x9004,  # DateTimeDigitized
        f"{_EXIF}DateTimeOriginal",
        f"{_PHOTOSHOP}DateCreated",
        f"{_EXIF}DateTimeDigitized",
        f"{_XMP}CreateDate",
    ),
    "make": (0x010F, f"{_TIFF}Make"),
    "model": (0x0110, f"{_TIFF}Model"),
    "rating": (f"{_XMP}Rating", 0x4746),
    "city": (f"{_PHOTOSHOP}City", (2, 90), f"{_IPTC_EXTENSION}City"),
    "country": (f"{_PHOTOSHOP}Country", (2, 101), f"{_IPTC_EXTENSION}CountryName"),
}
_WANTED = frozenset(field for fields in FIELDS.values() for field in fields)


def values_of(metadata: Metadata, name: str) -> list[str]:
    """Return what the fields of a fact say, the most telling first."""
    return [metadata[field] for field in FIELDS[name] if field in metadata]


def of_header(image: Image, path: Path) -> Metadata:
    """Return the fields in an opened photo. A damaged block costs only its own fields."""
    from PIL.IptcImagePlugin import getiptcinfo

    found: dict[Field, object] = {}
    with suppress(Exception):
        found.update(getiptcinfo(image) or {})  # type: ignore[arg-type]
    with suppress(Exception):
        found.update((exif := image.getexif()).items())
        found.update(exif.get_ifd(_EXIF_DIRECTORY).items())
    if isinstance(packet := image.info.get("xmp"), bytes):
        with suppress(DataError):
            found.update(of_xmp(parse_xmp(packet, path)))
    return {field: text for field in _WANTED.intersection(found) if (text := _text(found[field]))}


def of_xmp(root: Element) -> Metadata:
    """Return the fields in XMP. A property may be an attribute or an element, and an outer one wins."""
    found: Metadata = {}
    elements = [root]
    for element in elements:  # the list grows as it is read
        for name, value in [*element.attrib.items(), (element.tag, element.text)]:
            if name in _WANTED and (text := _text(value)):
                found.setdefault(name, text)
        elements += (child for child in element if child.tag != _PLACED_FILES)
    return found


def iptc_text(value: bytes) -> str:
    """Decode IPTC's text. It is UTF-8, or from older programs Windows' Latin 1, and many do not say which."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("cp1252", "replace")


def _text(value: object) -> str:
    text = iptc_text(value) if isinstance(value, bytes) else str(value) if isinstance(value, str | int) else ""
    return " ".join(text.partition("\0")[0].split())
