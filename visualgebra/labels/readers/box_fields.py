"""What a file's fields say of each box: its score, whether it is a crowd, its flags, and its attributes."""

import re
from contextlib import suppress
from functools import lru_cache

import numpy as np

from visualgebra.labels.readers import cells
from visualgebra.labels.readers.votes import is_annotator_name
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import read_number
from visualgebra.tables.table import Cell, Column, Table, Typed

Values = Column | np.ndarray  # a field's cells, or its numbers, for each box

FLAGS = ("truncated", "difficult", "occluded")
# The fewest objects in a box that each field marks. Open Images calls more than five a group.
CROWDS = {"iscrowd": 1, "isgroupof": 6}
_SCORE = re.compile(
    r"(det(ection|ector)?|b?box|pred(iction|icted)?|model|class|object|confidence)?(score|conf(idence)?|prob(ability)?)s?"
)
# What else labelling tools record about a box, as against the thing in it.
_BOOKKEEPING = {
    *("rotation", "trackid", "trackerid", "keyframe", "outside", "zorder", "groupid", "source", "id", "index"),
    *("area", "username", "userid", "isdepiction", "isinside", "supercategory", "classid", "categoryid"),
}
_SAMPLE = 200


def compact(name: str) -> str:
    """Return a field's name without its case and the marks between its words."""
    return re.sub(r"[\W_]", "", normalize_name(name))


@lru_cache(maxsize=1024)
def role_of(name: str) -> str:
    """Return "score", one of `FLAGS` or `CROWDS`, "attribute", or "" for a field that says nothing of the object."""
    key = compact(name)
    if _SCORE.fullmatch(key):
        return "score"
    if key in CROWDS or key.removeprefix("is") in FLAGS:
        return key if key in CROWDS else key.removeprefix("is")
    return "" if key in _BOOKKEEPING or not key or is_annotator_name(name) else "attribute"


def numbers_of(values: Values) -> np.ndarray:
    """Return a field's numbers, with NaN for a cell that holds none."""
    return values if isinstance(values, np.ndarray) else numbers_in(values.cells)[values.codes]


def numbers_in(texts: list[Cell], mark: str = "") -> np.ndarray:
    """Return the number in each cell, or NaN. With no decimal `mark` given, a lone point or comma is one."""
    with suppress(ValueError):
        if mark != "," and all(isinstance(text, str) for text in texts):
            return np.array([text or "nan" for text in texts], float)
    return np.array([each.get(mark, min(each.values(), key=abs, default=np.nan)) for each in map(_readings, texts)])


def decimal_mark(table: Table, names: list[str]) -> str:
    """Return the decimal mark of some columns. Where no cell decides, as in `1,024`, the table's separator does."""
    texts = [cell for name in names for cell in table[name].cells[:_SAMPLE] if isinstance(cell, str)]
    if not any("," in text for text in texts):
        return "."
    certain = {mark for each in map(_readings, texts) if len(each) == 1 for mark in each}
    return "" if len(certain) > 1 else certain.pop() if certain else "," if table.separator == ";" else "."


def _readings(text: Cell) -> dict[str, float]:
    """Return a cell's value under each decimal mark that it allows."""
    if isinstance(text, Typed):
        return {".": float(text)}
    number = read_number(text.removeprefix("'")) if isinstance(text, str) else None
    if number is None or number.unit not in ("", "px", "%"):
        return {}
    return {mark: value / (100 if number.unit == "%" else 1) for mark, value in number.readings.items()}


def truth_of(values: Values) -> np.ndarray:
    """Return a flag as 1, 0 or NaN. A degree over 0, as in `occluded: 2`, is true, and -1 is unknown."""
    if isinstance(values, np.ndarray):
        return np.where(values >= 0, np.sign(values), np.nan).astype(np.float32)
    texts = [cell[0] if isinstance(cell, tuple) and len(cell) == 1 else cell for cell in values.cells]
    answers = np.array([cells.answer(text) for text in texts], np.int8)
    degrees = np.select([answers == cells.TRUE, answers == cells.FALSE], [1, 0], numbers_in(texts))
    return truth_of(degrees)[values.codes]


def is_yes_or_no(values: Values) -> bool:
    if isinstance(values, np.ndarray):
        return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
    return cells.guess_kind(values, unique_ids=False) == "yesno" and not all(map(cells.is_blank, values.cells))
