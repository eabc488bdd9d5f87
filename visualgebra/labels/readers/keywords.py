"""Keywords that photo managers write: XMP in a photo or beside it, IPTC, and Windows' tags."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from visualgebra.backbones.decoding import open_header
from visualgebra.errors import DataError
from visualgebra.labels.readers.markup import parse_xml, read_xml

# XMP's lists of keywords, with the mark between the levels of a hierarchy: Dublin Core, Lightroom and digiKam.
FIELDS = {"subject": None, "hierarchicalSubject": "|", "TagsList": "/"}
_IPTC_KEYWORDS, _WINDOWS_KEYWORDS = (2, 25), 0x9C9E
_SAMPLE = 200


def levels(keywords: Iterable[str], mark: str | None) -> list[str]:
    """Each level of a hierarchy is a keyword."""
    parts = (part.strip() for keyword in keywords for part in (keyword.split(mark) if mark else [keyword]))
    return [part for part in parts if part]


def read(
    folder: Path, images: Sequence[str], files: set[str], notes: list[str], *, expected: bool
) -> dict[str, list[str]]:
    """The keywords of each image that has any. A sidecar overrules the photo, as editors write only there.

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
    lists = ((mark, root.iterfind(f".//{{*}}{name}/*/{{*}}li")) for name, mark in FIELDS.items())
    return [keyword for mark, items in lists for keyword in levels((item.text or "" for item in items), mark)]


def _embedded(path: Path) -> list[str]:
    from PIL import IptcImagePlugin

    try:
        with open_header(path) as image:
            packet, iptc = image.info.get("xmp"), IptcImagePlugin.getiptcinfo(image) or {}
            windows = image.getexif().get(_WINDOWS_KEYWORDS, b"") if "exif" in image.info else b""
    except Exception:  # indexing reports a photo that cannot be opened
        return []
    if isinstance(packet, bytes) and (keywords := _of_xmp(parse_xml(packet.strip(b"\0 \n"), path))):
        return keywords
    listed = iptc.get(_IPTC_KEYWORDS) or []
    words = [_decoded(word) for word in (listed if isinstance(listed, list) else [listed]) if word]
    return levels(words, None) or levels([bytes(windows).decode("utf-16-le", "ignore").strip("\0")], ";")


def _decoded(word: bytes) -> str:
    """IPTC is UTF-8, or from older programs Windows' Latin 1, and many do not say which."""
    try:
        return word.decode()
    except UnicodeDecodeError:
        return word.decode("cp1252", "replace")
