"""ExifTool's CSV and JSON. Its fields of keywords become one list, and what it says of the file itself is dropped."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from visualgebra.labels.readers.keywords import FIELDS, without_own_tags
from visualgebra.tables.table import Table

NAME = "ExifTool"
_KEYWORDS = {name.lower(): mark for name, mark in FIELDS.items()} | {"keywords": None, "xpkeywords": ";"}
_KEYWORDS |= {"lastkeywordxmp": "/", "lastkeywordiptc": "/", "catalogsets": "|"}
_ABOUT_THE_FILE = re.compile(
    r"ExifTool.*|File.*|Directory|MIMEType|Warning|.*Version|.*ByteOrder|.*Resolution.*|EncodingProcess|BitsPerSample"
    r"|Color(Components|Space)|YCbCr.*|ImageSize|Megapixels|XMPToolkit|Thumbnail.*|.*Digest|CodedCharacterSet"
)


def matches(content: Any) -> bool:
    if isinstance(content, Table):
        return content.names[:1] == ["SourceFile"]
    return isinstance(content, list) and any(isinstance(each, dict) and "SourceFile" in each for each in content[:1])


def read(path: Path, content: Any) -> Table:
    rows = [dict(_tags(row)) for row in (content.records() if isinstance(content, Table) else content)]
    # CSV joins a list with commas, and so does JSON under -sep.
    joined = not any(isinstance(cell, list) for row in rows for cell in row.values())
    records = []
    for row in rows:
        record: dict[str, Any] = {}
        given: list[tuple[str, str | None]] = []
        for (_, name), cell in row.items():
            tag = name.rpartition(":")[2]  # with -G, a name starts with its group
            if cell in (None, "-"):  # -f writes a dash for a tag that is missing
                continue
            if tag.lower() in _KEYWORDS:
                items = cell if isinstance(cell, list | tuple) else str(cell).split(", ") if joined else [cell]
                given += [(str(item), _KEYWORDS[tag.lower()]) for item in items]
            elif not _ABOUT_THE_FILE.fullmatch(tag):
                record.setdefault(name, cell)
        keywords = without_own_tags(given)
        records.append(record | ({"keywords": keywords} if keywords else {}))
    notes = content.notes if isinstance(content, Table) else []
    table = Table.from_records(str(path), enumerate(records, 1), unit="record", id_column="SourceFile", notes=notes)
    table.keyword_columns = table.names  # any other list, such as that of the people shown, is as incomplete
    return table


def _tags(row: dict[str, Any], group: str = "") -> Iterator[tuple[tuple[str, str], Any]]:
    """Yield each tag's group and name, and its value. -g nests the tags in groups, and -l puts a value under `val`."""
    for name, cell in row.items():
        if isinstance(cell, dict) and "val" in cell:
            yield (group, name), cell["val"]
        elif isinstance(cell, dict) and not group:
            yield from _tags(cell, name or "other")
        else:
            yield (group, name), cell
