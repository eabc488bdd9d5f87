"""Guessing what a column of cells holds: yes or no, one category, several tags, or no labels at all."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.labels.readers import splitting
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import read_number
from visualgebra.tables.table import NESTED, NESTED_OBJECTS, Cell, Column, clean

KINDS = ("yesno", "category", "tags", "words")
TRUE, FALSE, MINUS, UNKNOWN, OTHER = range(5)

_BLANK = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "–", "—", "unknown", "\\n"})
_ANSWERS = (
    dict.fromkeys(["yes", "y", "true", "t", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "verdadero"], TRUE)
    | dict.fromkeys(["no", "n", "false", "f", "✗", "nein", "falsch", "non", "faux", "falso"], FALSE)
    | dict.fromkeys([*_BLANK, "maybe", "unsure", "uncertain", "none"], UNKNOWN)
)
_NUMBER = re.compile(r"[$€£]?\s?[+\-−]?(\d[\d,. ']{0,40}|\.\d+)(e[+-]?\d+)?\s?(%|[a-z]{1,2}|[$€£])?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}.*")
_TAG_LISTS = frozenset({"tags", "labels", "keywords", "classes", "categories", "concepts", "attributes"})
_TAG_NAMES = _TAG_LISTS | {"tag", "label", "keyword", "class", "concept"}
_CLASS_NAMES = _TAG_NAMES | {"category", "target", "y", "class id", "category id", "label id"}


def is_tag_name(name: str) -> bool:
    return normalize_name(name) in _TAG_NAMES


def is_class_name(name: str) -> bool:
    return normalize_name(name) in _CLASS_NAMES


def is_tag_list_name(name: str) -> bool:
    return normalize_name(name) in _TAG_LISTS


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in _BLANK


def answer(cell: Cell) -> int:
    """Return how a cell reads in a yes/no column."""
    if not isinstance(cell, str):
        return OTHER
    if number := re.fullmatch(r"'?([+\-−]?)([01])(?:[.,]0+)?(?:[eE][+-]?0+)?", unicodedata.normalize("NFKC", cell)):
        return FALSE if number[2] == "0" else MINUS if number[1] in ("-", "−") else TRUE
    return _ANSWERS.get(clean(cell).lower(), OTHER)


def share(cell: Cell) -> float | None:
    """Return how a cell reads in a soft column: from 0 to 1, NaN if it is unknown, or None if it is no share."""
    if (said := answer(cell)) != OTHER:
        return {TRUE: 1.0, FALSE: 0.0, UNKNOWN: float("nan")}.get(said)
    number = read_number(cell) if isinstance(cell, str) else None
    if number is None or number.unit not in ("", "%"):
        return None
    value = min(number.readings.values()) / (100 if number.unit else 1)
    return value if 0 <= value <= 1 else None


def about_shares(name: str) -> str:
    return f"{name!r} holds shares between 0 and 1: to learn them as soft labels, pass --columns '{name}:soft'"


def guess_kind(column: Column, *, unique_ids: bool) -> str:
    """Return one of `KINDS`, or what the column holds instead of labels."""
    counts = np.bincount(column.codes, minlength=len(column.cells))
    filled = [(cell, int(n)) for cell, n in zip(column.cells, counts, strict=True) if n and not is_blank(cell)]
    texts = [cell for cell, _ in filled if isinstance(cell, str)]
    rows = sum(n for _, n in filled)
    named_as_class = is_class_name(column.name)
    if 2 * sum(text.startswith(('{"', "[{", "{'")) for text in texts) > len(texts) or NESTED_OBJECTS in texts:
        return "nested objects"
    if NESTED in texts:
        return "nested values"
    if len(texts) < len(filled):
        return "vectors" if _are_vectors([cell for cell, _ in filled], named_as_class) else "tags"
    if len(texts) <= 24 and _is_yes_or_no(filled):
        return "yesno"
    sample = texts[:: max(1, len(texts) // 2000)]
    if _mostly(is_image_name, sample) or _mostly(lambda text: "://" in text, sample):
        return "file names"
    if _mostly(_DATE.fullmatch, sample):
        return "dates"
    if all(share(text) is not None for text in sample) and any(answer(text) == OTHER for text in sample):
        return "shares"
    if _mostly(_NUMBER.fullmatch, sample) and not named_as_class:
        fractions = any(re.search(r"[.,]\d*[1-9]", text) for text in sample)
        if len(texts) > 30 or (len(texts) > rows / 2 and (fractions or len(texts) > 10)):
            return "measurements"
        return "category"
    if all(text[0] == "[" for text in sample) and _are_vectors(list(map(splitting.unlist, sample)), named_as_class):
        return "vectors"
    if unique_ids and is_tag_list_name(column.name) and splitting.apart_by_spaces(column):
        return "words"
    split = values_of(column, None)
    kind = "tags" if any(len(each) > 1 for each in split) or any(text[0] == "[" for text in sample) else "category"
    values = {value for cell, each in zip(column.cells, split, strict=True) if not is_blank(cell) for value in each}
    sentences = sum(len(value.split()) >= 6 for value in values) > len(values) / 2
    return "free text" if not named_as_class and len(values) > rows / 2 and (len(values) > 20 or sentences) else kind


def values_of(column: Column, kind: str | None) -> list[list[str]]:
    """Return the values that each distinct cell names. With no `kind`, a cell is split where the column suggests it."""
    if kind == "category":
        return [splitting.tidy([cell]) if isinstance(cell, str) else list(cell) for cell in column.cells]
    return splitting.split(column, listed=kind is not None or is_tag_list_name(column.name), words=kind == "words")


def _mostly(test: Callable[[str], object], texts: Sequence[str]) -> bool:
    """Say whether all pass, but for an odd cell or two."""
    odd = sum(not test(text) for text in texts)
    return not odd or (odd <= max(1, len(texts) // 50) and len(texts) - odd >= 3)


def _are_vectors(cells: Sequence[Sequence[str]], named_as_class: bool) -> bool:
    """Say whether the cells are lists of numbers, all as long. Class numbers have no fraction, and do not repeat."""
    lists = [cell for cell in cells[:200] if not isinstance(cell, str)]
    if len({len(cell) for cell in lists}) != 1 or len(lists[0]) < 2:
        return False
    if not all(_NUMBER.fullmatch(item) for cell in lists for item in cell[:8]):
        return False
    odd = any(len(set(cell)) < len(cell) or "." in cell[0] for cell in lists)
    return odd or (len(lists[0]) > 3 and not named_as_class)


def _is_yes_or_no(filled: Sequence[tuple[Cell, int]]) -> bool:
    """Say whether a column is yes or no. It may have a slip or two, which become an error and not new concepts."""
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
