"""XML from outside, with no entities expanded or fetched."""

from json import detect_encoding
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from visualgebra.common.textfiles import open_text
from visualgebra.errors import DataError


def parse_xml(content: str | bytes, path: Path) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        return ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise DataError(f"{path} declares XML entities, which are never expanded: remove its DOCTYPE") from None
    except (ParseError, LookupError, ValueError) as error:
        raise DataError(f"{path} is not valid XML: {error}") from None


def read_xml(path: Path, encoding: str | None = None) -> Element:
    with open_text(path, encoding) as file:
        return parse_xml(file.read(), path)


def parse_xmp(packet: bytes, path: Path) -> Element:
    """Parse the XMP within a photo, which may be in UTF-8, UTF-16 or UTF-32, and padded."""
    text = packet.decode(detect_encoding(packet), "replace")
    return parse_xml(text[max(0, text.find("<")) : text.rfind(">") + 1], path)
