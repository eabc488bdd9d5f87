"""Guessing what a column of cells holds: yes or no, one category, several tags, or no labels at all."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.language.names import normalize_name
from visualgebra.tables.table import Cell, Column, clean

KINDS = ("yesno", "category", "tags", "words")
TRUE, FALSE, MINUS, UNKNOWN, OTHER = range(5)

_BLANK = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "–", "—", "unknown", "\\n"})
_ANSWERS = (
    dict.fromkeys(["yes", "y", "true", "t", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "verdadero"], TRUE)
    | dict.fromkeys(["no", "n", "false", "f", "✗", "nein", "falsch", "non", "faux", "falso"], FALSE)
    | dict.fromkeys([*_BLANK, "maybe", "unsure", "uncertain", "none"], UNKNOWN)
)
_NUMBER = re.compile(r"[$€£]?\s?[+\-−]?(\d[\d,. ']*|\.\d+)(e[+-]?\d+)?\s?(%|[a-z]{1,2}|[$€£])?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}.*")
_TAG_LISTS = frozenset({"tags", "labels", "keywords", "classes", "categories", "concepts", "attributes"})
_TAG_NAMES = _TAG_LISTS | {"tag", "label", "keyword", "class", "concept"}
_CLASS_NAMES = _TAG_NAMES | {"category", "target", "y", "class id", "category id", "label id"}


def is_tag_name(name: str) -> bool:
    return normalize_name(name) in _TAG_NAMES


def is_tag_list_name(name: str) -> bool:
    return normalize_name(name) in _TAG_LISTS


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in _BLANK


def answer(cell: Cell) -> int:
    """How a cell reads in a yes/no column."""
    if not isinstance(cell, str):
        return OTHER
    if number := re.fullmatch(r"'?([+\-−]?)([01])(?:[.,]0+)?(?:[eE][+-]?0+)?", unicodedata.normalize("NFKC", cell)):
        return FALSE if number[2] == "0" else MINUS if number[1] in ("-", "−") else TRUE
    return _ANSWERS.get(clean(cell).lower(), OTHER)


def guess_kind(column: Column, *, unique_ids: bool) -> str:
    """One of `KINDS`, or what the column holds instead of labels."""
    counts = np.bincount(column.codes, minlength=len(column.cells))
    filled = [(cell, int(n)) for cell, n in zip(column.cells, counts, strict=True) if n and not is_blank(cell)]
    if any(not isinstance(cell, str) for cell, _ in filled):
        return "tags"
    texts = [str(cell) for cell, _ in filled]
    rows = sum(n for _, n in filled)
    if len(texts) <= 24 and _is_yes_or_no(filled):
        return "yesno"
    sample = texts[:: max(1, len(texts) // 2000)]
    if all(map(is_image_name, sample)) or all("://" in text for text in sample):
        return "file names"
    if all(map(_DATE.fullmatch, sample)):
        return "dates"
    if all(map(_NUMBER.fullmatch, sample)) and normalize_name(column.name) not in _CLASS_NAMES:
        fractions = any(re.search(r"[.,]\d*[1-9]", text) for text in sample)
        if len(texts) > 30 or (len(texts) > rows / 2 and (fractions or len(texts) > 10)):
            return "measurements"
        return "category"
    kind = "category"
    if any(re.search(r"[;|]|^\[.*\]$", text) for text in sample) or _shares_parts(sample, ",", column.name):
        kind = "tags"
    elif unique_ids and is_tag_list_name(column.name) and _shares_parts(sample, None, ""):
        kind = "words"
    if normalize_name(column.name) in _CLASS_NAMES:
        return kind
    pattern = separator(sample)
    values = {value for text in texts for value in split(text, kind, pattern)}
    sentences = sum(len(value.split()) >= 6 for value in values) > len(values) / 2
    return "free text" if (len(values) > rows / 2 and (len(values) > 20 or sentences)) else kind


def _is_yes_or_no(filled: Sequence[tuple[Cell, int]]) -> bool:
    """A slip in a yes/no column is an error later, not three new concepts."""
    answers: Counter[int] = Counter()
    for cell, rows in filled:
        answers[answer(cell)] += rows
    words = {str(cell).lower() for cell, _ in filled}
    if not answers[OTHER]:
        return not (len(words) == 1 and words <= {"f", "t", "n", "none"})  # F alone may be "female"
    slips = [cell for cell, _ in filled if answer(cell) == OTHER]
    both = answers[TRUE] and answers[FALSE] + answers[MINUS]
    few = len(slips) <= 2 and answers[OTHER] <= max(1, answers.total() // 50)
    return bool(both and few and not all(str(cell).isdigit() for cell in slips))


def _shares_parts(texts: Sequence[str], mark: str | None, name: str) -> bool:
    """Whether splitting gives tags that recur, as against values that merely hold the mark."""
    parts = [{normalize_name(part) for part in text.split(mark) if part.strip()} for text in texts]
    seen = Counter(part for cell in parts for part in cell)
    return any(len(cell) > 1 and (is_tag_list_name(name) or any(seen[p] > 1 for p in cell)) for cell in parts)


def separator(cells: Sequence[Cell]) -> str:
    return "[;|]" if any(isinstance(cell, str) and re.search("[;|]", cell) for cell in cells) else ","


def split(cell: Cell, kind: str, pattern: str) -> list[str]:
    """The values that a cell names."""
    if not isinstance(cell, str):
        return list(cell)
    parts = [cell]
    if kind != "category" and cell.startswith("[") and cell.endswith("]"):  # a list, as Python or NumPy prints it
        quoted = re.findall(r"""'([^']*)'|"([^"]*)\"""", cell)
        parts = [single or double for single, double in quoted] or cell[1:-1].split(",")
    elif kind != "category":
        parts = cell.split() if kind == "words" else re.split(pattern, cell)
    return [" ".join(part.split()) for part in map(clean, parts) if part]
