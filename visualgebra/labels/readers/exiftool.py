"""ExifTool's CSV and JSON. Its fields of keywords become one list, and what it says of the file itself is dropped."""

import re
from pathlib import Path
from typing import Any

from visualgebra.labels.readers.keywords import FIELDS, levels
from visualgebra.tables.table import Table

NAME = "ExifTool"
_KEYWORDS = {name.lower(): mark for name, mark in FIELDS.items()} | {"keywords": None, "xpkeywords": ";"}
_ABOUT_THE_FILE = re.compile(
    r"ExifTool.*|File.*|Directory|MIMEType|Warning|.*Version|.*ByteOrder|.*Resolution.*|EncodingProcess|BitsPerSample"
    r"|Color(Components|Space)|YCbCr.*|ImageSize|Megapixels|XMPToolkit|Thumbnail.*|.*Digest|CodedCharacterSet"
)


def matches(content: Any) -> bool:
    if isinstance(content, Table):
        return content.names[:1] == ["SourceFile"]
    return isinstance(content, list) and any(isinstance(each, dict) and "SourceFile" in each for each in content[:1])


def read(path: Path, content: Any) -> Table:
    records = []
    for row in content.records() if isinstance(content, Table) else content:
        record: dict[str, Any] = {}
        keywords: list[str] = []
        for name, cell in row.items():
            tag = name.rpartition(":")[2]  # with -G, a name starts with its group
            if tag.lower() in _KEYWORDS:
                items = cell if isinstance(cell, list | tuple) else str(cell).split(", ")
                keywords += levels(map(str, items), _KEYWORDS[tag.lower()])
            elif not _ABOUT_THE_FILE.fullmatch(tag):
                record[name] = cell
        records.append(record | ({"keywords": keywords} if keywords else {}))
    notes = content.notes if isinstance(content, Table) else []
    return Table.from_records(str(path), enumerate(records, 1), unit="record", id_column="SourceFile", notes=notes)
