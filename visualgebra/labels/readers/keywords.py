"""Keywords that photo managers write: XMP in a photo or beside it, IPTC, and Windows' tags."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from visualgebra.backbones.decoding import open_header
from visualgebra.backbones.images import is_photo_suffix
from visualgebra.common.markup import parse_xmp, read_xml
from visualgebra.errors import DataError
from visualgebra.index.metadata import iptc_text

# XMP's lists of keywords, with the mark between the levels of a hierarchy: Dublin Core, Lightroom and digiKam.
FIELDS = {"subject": None, "hierarchicalSubject": "|", "TagsList": "/"}
_IPTC_KEYWORDS, _WINDOWS_KEYWORDS = (2, 25), 0x9C9E
_OWN_ROOTS = ("darktable", "_Digikam_Internal_Tags_")
_DARKTABLE = {"format", "changed", "exported", "printed"}
_SAMPLE = 200


def without_own_tags(keywords: Iterable[tuple[str, str | None]]) -> list[str]:
    """Return the keywords that a person gave, from pairs of a keyword and the mark between its levels.

    Each level of a hierarchy is a keyword. darktable and digiKam keep notes of their own in hierarchies, whose levels
    they repeat in the flat lists.
    """
    flat, given, own = list[str](), list[str](), set[str]()
    for keyword, mark in keywords:
        mark = "|" if keyword.startswith("darktable|") else mark
        levels = [level.strip() for level in (keyword.split(mark) if mark else [keyword]) if level.strip()]
        if levels[1:] and levels[0] in _OWN_ROOTS:
            own.update(levels)
        else:
            (given if mark in ("|", "/") else flat).extend(levels)
    if not own and "darktable" in flat and not _DARKTABLE.isdisjoint(flat):  # an export that has only the flat list
        own = {"darktable", *_DARKTABLE, *(word for word in flat if is_photo_suffix(word))}
    return [word for word in flat if word not in own] + given


def read(
    folder: Path, images: Sequence[str], files: set[str], notes: list[str], *, expected: bool
) -> dict[str, list[str]]:
    """Return the keywords of each image that has any. A sidecar overrules the photo, as editors write only there.

    Unless keywords are `expected`, the photos are all opened only once a sample of them shows some.
    """
    sidecars = {name.lower(): name for name in files if name.lower().endswith(".xmp")}
    damaged = []

    def of(name: str) -> list[str]:
        sidecar = sidecars.get(f"{name}.xmp".lower()) or sidecars.get(f"{name.rpartition('.')[0]}.xmp".lower())
        try:
            return (_of_xmp(read_xml(folder / sidecar)) if sidecar else []) or _embedded(folder / name)
        except DataError as error:
            damaged.append(str(error))
            return []

    if not (expected or sidecars) and not any(map(of, images[:: max(1, len(images) // _SAMPLE)])):
        return {}
    damaged.clear()
    found = {name: keywords for name in images if (keywords := of(name))}
    if damaged:
        notes.append(f"the keywords of {len(damaged):,} photos cannot be read, and are unknown: {damaged[0]}")
    return found


def _of_xmp(root: Element) -> list[str]:
    return without_own_tags(
        (item.text or "", mark) for name, mark in FIELDS.items() for item in root.iterfind(f".//{{*}}{name}/*/{{*}}li")
    )


def _embedded(path: Path) -> list[str]:
    from PIL import IptcImagePlugin
    from PIL.ImageFile import ImageFile

    try:
        with open_header(path) as image:
            packet = image.info.get("xmp")
            iptc = (IptcImagePlugin.getiptcinfo(image) if isinstance(image, ImageFile) else None) or {}
            windows = image.getexif().get(_WINDOWS_KEYWORDS, b"") if "exif" in image.info else b""
    except Exception:  # indexing reports a photo that cannot be opened
        return []
    root = parse_xmp(packet, path) if isinstance(packet, bytes) and packet.strip(b"\0 \n") else None
    if root is not None and any(root.find(f".//{{*}}{name}/*/{{*}}li") is not None for name in FIELDS):
        return _of_xmp(root)
    listed = iptc.get(_IPTC_KEYWORDS) or []
    words = [(iptc_text(word), None) for word in (listed if isinstance(listed, list) else [listed]) if word]
    return without_own_tags(words or [(bytes(windows).decode("utf-16-le", "ignore").strip("\0"), ";")])
