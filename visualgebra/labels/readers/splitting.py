"""Splitting cells into values, so that one odd cell never changes how the others are split."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from visualgebra.language.names import normalize_name
from visualgebra.tables.table import Column, clean

_ALWAYS = re.compile(r"[;；](?!-?[()](?!\w))|\|")  # but not the eye of ;)
_SOMETIMES = re.compile(r"[,，、\r\n]")
_HASH = re.compile(r"(?<=\w)#(?=[^\W\d])")
_WITHIN_NAMES_TOO = [re.compile(rf"(?<=\w\w) ?[{mark}] ?(?=[^\W\d]\w)") for mark in "/+&"]
_DECIMAL = re.compile(r"\D*\d+(,\d+)+\D*")
_SPACE = re.compile(r"\s")


def tidy(parts: Iterable[str]) -> list[str]:
    return [" ".join(part.split()) for part in map(clean, parts) if part.strip()]


def unlist(text: str) -> list[str]:
    """Return the items of a list, as JSON, Python or NumPy prints it."""
    quoted = re.findall(r"""'([^']*)'|"([^"]*)\"""", text)
    numbers = "," not in text and not re.search(r"[^-+.e\d\s]", text[1:-1])
    return tidy([single or double for single, double in quoted] or text[1:-1].split(None if numbers else ","))


def _texts(column: Column) -> Counter[str]:
    """Return each text in the column, with its number of rows."""
    found: Counter[str] = Counter()
    for cell, rows in zip(column.cells, np.bincount(column.codes, minlength=len(column.cells)).tolist(), strict=True):
        if isinstance(cell, str) and rows:
            found[cell] += rows
    return found


def _recurring(pieces: Counter[str], mark: re.Pattern[str]) -> tuple[set[str], bool]:
    """Return the marked pieces of which a part is seen elsewhere, and whether they are most of the marked pieces."""
    parts = {piece: {normalize_name(part) for part in tidy(mark.split(piece))} for piece in pieces}
    seen: Counter[str] = Counter()
    for piece, rows in pieces.items():
        seen.update(dict.fromkeys(parts[piece], rows))
    marked = {piece: rows for piece, rows in pieces.items() if len(parts[piece]) > 1}
    # One row elsewhere is not enough to break up a value that many rows spell alike.
    found = {piece for piece, rows in marked.items() if any(seen[part] > rows + (rows > 2) for part in parts[piece])}
    return found, 2 * sum(marked[piece] for piece in found) > sum(marked.values())


def apart_by_spaces(column: Column) -> bool:
    """Say whether the words recur, and next to no cell has another separator."""
    texts = _texts(column)
    marked = Counter({text: rows for text, rows in texts.items() if re.search(r"[;；|,，、\r\n]|^\[", text)})
    spaced = sum(rows for text, rows in texts.items() if " " in text and text not in marked)
    if marked.total() > max(spaced > 1, spaced // 20) or any(re.search(r"\w \w", text) for text in marked):
        return False
    return _recurring(texts - marked, _SPACE)[1]


def _other_separators(texts: Counter[str], *, listed: bool) -> list[re.Pattern[str]]:
    """Return the rarer marks whose parts recur. `/`, `+` and `&` count only in a list, if a part also stands alone."""
    wholes = set(map(normalize_name, texts))
    marks = [_HASH] if any("#" in text for text in texts) else []
    for mark in _WITHIN_NAMES_TOO if listed else ():
        if any(normalize_name(part) in wholes for text in texts if mark.search(text) for part in mark.split(text)):
            marks.append(mark)
    return [mark for mark in marks if _recurring(texts, mark)[1]]


def split(column: Column, *, listed: bool, words: bool) -> list[list[str]]:
    """Split each cell into its values.

    Semicolons and bars always separate. Commas and line breaks do in a `listed` column, or where the parts recur.
    """
    texts = _texts(column)
    pieces: Counter[str] = Counter()
    for text, rows in texts.items():
        pieces.update(dict.fromkeys(_ALWAYS.split(text), rows))
    commas = sum(rows for text, rows in texts.items() if _SOMETIMES.search(text))
    semicolons, bars = (sum(rows for text, rows in texts.items() if mark in text) for mark in ";|")
    recurring: set[str] = set()
    everywhere = listed and max(semicolons, bars) <= max(1, commas - 1)
    if commas and not everywhere and semicolons <= max(1, commas):
        candidates = Counter({piece: rows for piece, rows in pieces.items() if not _DECIMAL.fullmatch(piece)})
        recurring, most = _recurring(candidates, _SOMETIMES)
        recurring = set(candidates) if most else recurring

    others = _other_separators(texts, listed=listed) if not commas + semicolons + bars else []

    def values(text: str) -> list[str]:
        if text.startswith("[") and text.endswith("]"):
            return unlist(text)
        found = (others[0] if others else _ALWAYS).split(text)
        parts = (
            part for each in found for part in (_SOMETIMES.split(each) if everywhere or each in recurring else [each])
        )
        return tidy(word for part in parts for word in (part.split() if words else [part]))

    return [values(cell) if isinstance(cell, str) else list(cell) for cell in column.cells]
