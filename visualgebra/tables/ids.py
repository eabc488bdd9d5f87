"""Which column of a table names the images, and the ids in it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from urllib.parse import unquote

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.errors import DataError
from visualgebra.language.names import nearest, normalize_name
from visualgebra.tables.table import Table, clean

ID_NAMES = (
    *("file name", "filename", "file", "path", "file path", "filepath", "image path", "image", "image id"),
    *("image name", "imageid", "img", "img path", "photo", "picture", "id", "key", "sku"),
)


def find_column(names: Sequence[str], wanted: str, source: str) -> int:
    for compare in (clean, normalize_name):
        for position, name in enumerate(names):
            if compare(name) == compare(wanted):
                return position
    shown = names if len(names) <= 12 else nearest(wanted, list(names), 5)
    raise DataError(f"{source} has no column {wanted!r}; it has {', '.join(repr(name[:60]) for name in shown)}")


def tidy_id(text: str) -> str:
    """Return an id with forward slashes, no leading `./`, and no `'` that guards a cell from a spreadsheet."""
    if "/data/" not in text and "\\" not in text and text[:1] not in ".'":
        return text
    if "/data/local-files/?d=" in text:  # Label Studio's addresses; an upload gains a random prefix
        return unquote(text.split("?d=", 1)[1])
    if "/data/upload/" in text and (upload := re.search(r"/data/upload/(?:\d+/)?[0-9a-f]{8}-([^/?]+)", text)):
        return unquote(upload[1])
    return re.sub(r"^(\./)+", "", unguard(text).replace("\\", "/"))


def unguard(text: str) -> str:
    return re.sub(r"^'(?=[=+\-@])", "", text)


def guess_id_column(table: Table) -> int:
    """Return the position of a column of image files' names, else of one named like an id, else of the first."""

    def rank(position: int) -> tuple[bool, bool, bool, int]:
        column = table.columns[position]
        sample = [str(cell) for cell in column.cells[:200] if cell]
        name = normalize_name(column.name)
        usual = ID_NAMES.index(name) if name in ID_NAMES else len(ID_NAMES)
        return 2 * sum(map(is_image_name, sample)) <= len(sample), name not in ID_NAMES, not sample, usual

    return min(range(len(table.columns)), key=rank)


def read_ids(table: Table, id_column: str | None) -> tuple[int, list[str], np.ndarray]:
    """Return the id column's position, the distinct ids, and each row's id as a number (-1 for a row to pass over)."""
    if not len(table.lines):
        raise DataError(f"{table.source} has no rows of labels")
    named = id_column or table.id_column
    position = find_column(table.names, named, table.source) if named else guess_id_column(table)
    column = table.columns[position]
    numbers = defaultdict[str, int](count().__next__, {"": -1})
    spelled = map(tidy_id, map(str, column.cells))
    images = np.fromiter(map(numbers.__getitem__, spelled), np.int32)[column.codes]
    ids = list(numbers)[1:]
    for row in np.flatnonzero(images < 0)[:1000].tolist():
        if row < len(images) - 1 and any(other.cells[other.codes[row]] for other in table.columns):
            raise DataError(f"{table.source}, {table.unit} {table.lines[row]}: the column {column.name!r} has no id")
    if len(ids) > 2 and images[-1] == len(ids) - 1 and not is_image_name(ids[-1]) and all(map(is_image_name, ids[:-1])):
        footer = re.match(r"(grand |sub)?total|sum|count|gesamt", ids[-1], re.IGNORECASE) or " " in ids[-1]
        if footer:
            images[images == len(ids) - 1] = -1
            ids.pop()
    if images[-1] < 0:
        table.notes.append(f"{table.source}, {table.unit} {table.lines[-1]} names no image, and was left out")
    return position, ids, images
