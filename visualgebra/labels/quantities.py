"""Reading a column of numbers or dates. The column as a whole decides what `1.234` or `01/02/2024` means."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from visualgebra.errors import DataError, QueryError
from visualgebra.language.dates import read_date
from visualgebra.language.facts import Comparison, Range, point
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import Amount, is_currency, is_known_unit, read_number, same_unit, units_in
from visualgebra.tables.table import Typed

# The kinds that a column may be said to hold: each is numbers or dates, with the way to read them if it is fixed.
QUANTITY_KINDS = {
    "number": ("number", None),
    "decimal-point": ("number", "."),
    "decimal-comma": ("number", ","),
    "date": ("date", None),
    "dmy": ("date", "dmy"),
    "mdy": ("date", "mdy"),
    "ymd": ("date", "ymd"),
}
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d")
_SHORT_YEAR_FIRST = re.compile(r"(\d\d)([-/.])\d\d?\2\d\d?(?!\d)")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(?:(\d\d)(?:[T_ -]?(\d\d)(\d\d)(\d\d)Z?)?)?")
_DAY_COUNT = re.compile(r"[2-6][0-9]{4}(?:[.,][0-9]+)?")
_UNIX_TIME = re.compile(r"([0-9]{9,10})(?:[.,][0-9]+)?|([0-9]{9,10})[0-9]{3}")
DATE_NAME = re.compile(r"\b(?:date|datum|fecha|added|created|updated|modified|released|taken|timestamp)\b")
_DECIMAL = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,30})?")
_SAMPLE = 200

Readings = dict[str, Range]  # a cell's range under each way to read it


def _date_readings(text: str) -> Readings:
    """Return a cell's period under each order that makes it a date. Bare digits count, as in a column of dates."""
    if compact := _COMPACT.fullmatch(text):
        day, clock = ([part for part in parts if part] for parts in (compact.groups()[:3], compact.groups()[3:]))
        readings = read_date(f"{'-'.join(day)} {':'.join(clock)}")
    elif _DAY_COUNT.fullmatch(text):  # of a spreadsheet, in which 1970 starts on day 25,569
        start = round((float(text.replace(",", ".")) - 25_569) * 86_400)
        readings = dict.fromkeys(("dmy", "mdy"), (start, start + (86_400 if text.isdigit() else 1)))
    elif unix := _UNIX_TIME.fullmatch(text):
        start = int(unix[1] or unix[2])
        readings = dict.fromkeys(("dmy", "mdy"), (start, start + 1))
    else:
        readings = read_date(text)
    if short := _SHORT_YEAR_FIRST.match(text):
        year_first = read_date(("20" if short[1] < "69" else "19") + text).get("dmy")
    else:
        year_first = readings.get("dmy") if readings.get("dmy") == readings.get("mdy") else None
    return readings | {"ymd": year_first} if year_first else readings


def guess_quantity(name: str, texts: Sequence[str], counts: Sequence[int]) -> tuple[str, float]:
    """Return whichever of "number" and "date" fits more of a column's rows, and the share that it fits."""
    step = max(1, len(texts) // _SAMPLE)
    named_as_date = DATE_NAME.search(normalize_name(name))
    units: Counter[str] = Counter()
    dates = 0
    for text, rows in zip(texts[::step], counts[::step], strict=True):
        number = read_number(text)
        is_compact = len(text) >= 8 and _COMPACT.fullmatch(text)
        may_be_date = number is None or is_compact or (named_as_date and len(text) > 4)
        if may_be_date and (_date_readings(text) or (named_as_date and re.fullmatch("[0-9]{6,}", text))):
            dates += rows
        if number:
            units[number.unit] += rows
    bare = units.pop("", 0)
    known = sum(units.pop(unit) for unit in list(units) if is_known_unit(unit))
    numbers = bare + max([known, *units.values()])  # 320i, 118d and 330e are names
    total = max(1, sum(counts[::step]))
    return ("date", dates / total) if dates and dates >= 0.9 * numbers else ("number", numbers / total)


class Read(NamedTuple):
    """What a column's cells were read as."""

    ranges: np.ndarray  # cells × 2
    unit: str = ""
    letter: str = ""  # the multiplier that every cell has, if it could be a unit instead


@dataclass(eq=False)
class Quantities:
    """The distinct cells of one column of one file, which are read when they are first needed."""

    name: str
    kind: str  # a key of QUANTITY_KINDS
    texts: list[str]
    place: str  # the file and its word for a row
    lines: np.ndarray  # where each text first stands

    def _error(self, at: int, cause: str) -> DataError:
        return DataError(f"{self.place} {self.lines[at]}: {self.name!r} holds {self.texts[at]!r}, {cause}")

    def _beside(self, at: int) -> str:
        return f"{self.texts[at]!r} in {self.place.rpartition(' ')[2]} {self.lines[at]}"

    @cached_property
    def read(self) -> Read:
        """Read every cell, or raise an error that names one which is wrong or in doubt."""
        if QUANTITY_KINDS[self.kind][0] == "date":
            return Read(self._ranges(self._without_unlikely_years(list(map(_date_readings, self.texts)))))
        if self.kind != "decimal-comma" and (values := _plain_numbers(self.texts)) is not None:
            return Read(np.column_stack([values, np.nextafter(values, np.inf)]))
        cells = list(map(_number, self.texts))
        ranges = self._ranges([{mark: point(value) for mark, value in each.readings.items()} for each in cells])
        letters = {each.letter for each in cells}
        return Read(ranges, self._unit(cells), letters.pop() if len(letters) == 1 else "")

    def _without_unlikely_years(self, readings: list[Readings]) -> list[Readings]:
        """Drop the reading of `24/06/15` with the year first, unless that gives fewer distinct years than the other."""
        short = [found for text in self.texts if (found := _SHORT_YEAR_FIRST.match(text))]
        first, last = ({re.split("[-/.]", found[0])[place] for found in short} for place in (0, 2))
        stated_or_likely = self.kind == "ymd" or len(first) < len(last) or any(found[2] == "-" for found in short)
        if not short or stated_or_likely:
            return readings
        return [{way: period for way, period in each.items() if way != "ymd"} or each for each in readings]

    def _unit(self, cells: Sequence[Amount]) -> str:
        """Return the column's one unit. A cell may leave out a currency, or a unit that the column's name states."""
        firsts: dict[str, int] = {}
        for at, number in enumerate(cells):
            if number.unit or any(number.readings.values()):
                firsts.setdefault({"usd": "$", "jpy": "¥"}.get(number.unit, number.unit), at)
        unit = next((cells[at].unit for name, at in firsts.items() if name), "")
        stated = units_in(self.name)
        if _is_stated(unit, stated) or (is_currency(unit) and not any(map(is_currency, stated))):
            firsts.pop("", None)
        if len(firsts) > 1:
            first, second, *_ = firsts.values()
            raise self._error(second, f"in another unit than {self._beside(first)}. Give every cell the same unit")
        return unit

    def _ranges(self, readings: Sequence[Readings]) -> np.ndarray:
        kind, way = QUANTITY_KINDS[self.kind]
        for at, each in enumerate(readings):
            if not each or (way and way not in each):
                wanted = f"{kind} of the kind {self.kind}" if way else kind
                fix = f"Correct it or leave it empty, or read the column as text: --facts '{self.name}:category'"
                raise self._error(at, f"which is no {wanted}. {fix}")
        way = way or self._way(kind, readings)
        return np.array([each[way] if way else next(iter(each.values())) for each in readings], float).reshape(-1, 2)

    def _way(self, kind: str, readings: Sequence[Readings]) -> str | None:
        """Return the one way to read the column that fits all its cells, or None where no cell leaves a doubt."""
        doubtful = [at for at, each in enumerate(readings) if len(set(each.values())) > 1]
        if not doubtful:
            return None
        shapes: dict[frozenset[str], int] = {}
        for at, each in enumerate(readings):
            shapes.setdefault(frozenset(each), at)
        ways = sorted(frozenset.intersection(*shapes))
        if ways == ["dmy", "mdy"] and all(_DOTTED_DATE.match(self.texts[at]) for at in doubtful):
            return "dmy"  # no country that writes dots puts the month first
        doubtful = [at for at in doubtful if not ways or len({readings[at][way] for way in ways}) > 1]
        if not doubtful:
            return ways[0]
        cause = "whose mark may be decimal or not"
        if kind == "date":
            cause = f"which may have its day or its {'year' if 'ymd' in ways else 'month'} first"
        if not ways:
            both = " and ".join(self._beside(shapes[shape]) for shape in sorted(shapes, key=len)[:2])
            raise self._error(doubtful[0], f"{cause}, as the column has both {both}. Write them all one way")
        fix = " or ".join(f"'{self.name}:{name}'" for name, (_, way) in QUANTITY_KINDS.items() if way in ways)
        raise self._error(doubtful[0], f"{cause}, and no other cell decides. Pass --facts {fix}")

    def require_same_scale(self, comparison: Comparison) -> None:
        """Refuse a query's number that may be in another unit than the column's."""
        asked = read_number(comparison.value) if QUANTITY_KINDS[self.kind][0] == "number" else None
        if asked is not None and self.texts and (doubt := self._doubt_about(asked.readings["."], asked.unit)):
            raise QueryError(f"{comparison}: {self.name!r} {doubt}")

    def _doubt_about(self, value: float, unit: str) -> str | None:
        ranges, own, letter = self.read
        stated, largest = units_in(self.name), np.abs(ranges[:, 0]).max()
        if letter and 0 < abs(value) < (factor := {"K": 1e3, "M": 1e6, "B": 1e9}[letter]):
            return (
                f"holds {self.texts[0]!r}, whose {letter} was read as {factor:,.0f}. "
                f"If that is a unit, write it in the query too: {value:g}{letter}"
            )
        may_multiply = own in ("m", "mm", "kelvin") or not is_known_unit(own)
        if own and may_multiply and not unit and abs(value) > 100 * largest:
            return (
                f"holds {self.texts[0]!r}, read as {ranges[0, 0]:g} {own}, and nothing near {value:,.15g}. "
                f"If {own} is its unit, write that in the query. If it is a multiplier, write the cells in full"
            )
        if own == "%" and not unit and 0 < abs(value) < 1 < largest:
            return f"is in %: write {value:g}% or {100 * value:g}%"
        if own and unit and not same_unit(own, unit):
            return f"is in {own}, and units are not converted"
        if own or unit in ("", "px") or _is_stated(unit, stated):
            return None
        if unit == "%":
            return f"may hold shares: write {value / 100:g}, or {value:g} if it is in %" if largest <= 2 else None
        if is_currency(unit) and not any(map(is_currency, stated)):
            return None
        return f"does not say that it is in {unit}, and units are not converted: write the bare number"


def _is_stated(unit: str, stated: set[str]) -> bool:
    return any(same_unit(unit, each) for each in stated)


def _plain_numbers(texts: Sequence[str]) -> np.ndarray | None:
    """Return the values of some cells at once, if all are bare numbers whose points are surely decimal."""
    written = [text for text in texts if not isinstance(text, Typed)]
    places = {len(text.partition(".")[2]) for text in written} - {0}
    if places == {3} or not all(map(_DECIMAL.fullmatch, written)):
        return None
    values = np.array(list(map(float, texts)))
    return values if np.isfinite(values).all() else None


def _number(text: str) -> Amount:
    """Read a cell. One that is no number has no readings."""
    if isinstance(text, Typed):  # the file stored a number, so its point is a decimal point
        return Amount(dict.fromkeys(".,", float(text)) if np.isfinite(float(text)) else {})
    return read_number(text) or Amount({})
