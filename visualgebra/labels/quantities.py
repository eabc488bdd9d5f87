"""Reading a column of numbers or dates. The column as a whole decides what `1.234` or `01/02/2024` means."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from visualgebra.errors import DataError
from visualgebra.language.dates import read_date
from visualgebra.language.facts import Range, point
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import read_number
from visualgebra.tables.table import Typed

# The kinds that a column may be said to hold: each is numbers or dates, with the way to read them if it is fixed.
QUANTITY_KINDS = {
    "number": ("number", None),
    "decimal-point": ("number", "."),
    "decimal-comma": ("number", ","),
    "date": ("date", None),
    "dmy": ("date", "dmy"),
    "mdy": ("date", "mdy"),
}
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d")
_SERIAL = re.compile(r"[2-6][0-9]{4}(?:[.,][0-9]+)?")
_DATE_NAME = re.compile(r"\b(?:date|datum|fecha|added|created|updated|modified|released|taken)\b")
_SAMPLE = 200


def _serial_date(text: str) -> dict[str, Range]:
    """A spreadsheet's count of days, on which 1970 starts at 25,569."""
    if not _SERIAL.fullmatch(text):
        return {}
    start = round((float(text.replace(",", ".")) - 25_569) * 86_400)
    return dict.fromkeys(("dmy", "mdy"), (start, start + (86_400 if text.isdigit() else 1)))


def guess_quantity(name: str, texts: Sequence[str], counts: Sequence[int]) -> tuple[str, float]:
    """Whichever of "number" and "date" fits more of a column's rows, and the share that it fits."""
    step = max(1, len(texts) // _SAMPLE)
    sample = list(zip(texts[::step], counts[::step], strict=True))
    if sample and _DATE_NAME.search(normalize_name(name)) and all(_serial_date(text) for text, _ in sample):
        return "date", 1.0
    units: Counter[str] = Counter()
    for text, rows in sample:
        if number := read_number(text):
            units[number.unit] += rows
    numbers = units.pop("", 0) + max(units.values(), default=0)  # 320i, 118d and 330e are names
    fits = {"number": numbers, "date": sum(rows for text, rows in sample if read_date(text))}
    kind = max(fits, key=fits.__getitem__)
    return kind, fits[kind] / max(1, sum(rows for _, rows in sample))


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
    def read(self) -> tuple[np.ndarray, str]:
        """Each cell's range (n × 2), and the column's unit."""
        kind, way = QUANTITY_KINDS[self.kind]
        readings: list[dict[str, Range]] = []
        units: dict[str, int] = {}
        for at, text in enumerate(self.texts):
            if kind == "date":
                readings.append(read_date(text) or _serial_date(text))
            elif isinstance(text, Typed):  # the file stored a number, so its point is a decimal point
                readings.append(dict.fromkeys(".,", point(float(text))) if np.isfinite(float(text)) else {})
            else:
                number = read_number(text)
                readings.append({mark: point(value) for mark, value in number.readings.items()} if number else {})
                if number and number.unit:
                    units.setdefault(number.unit, at)
            if not readings[-1] or (way and way not in readings[-1]):
                fix = f"Correct it or leave it empty, or read the column as text: --facts '{self.name}:category'"
                raise self._error(at, f"which is no {kind}{f' of the kind {self.kind}' * bool(way)}. {fix}")
        if len(units) > 1:
            first, second, *_ = units.values()
            raise self._error(second, f"in another unit than {self._beside(first)}. Give the column one unit")
        way = way or self._way(kind, readings)
        ranges = [each[way] if way else next(iter(each.values())) for each in readings]
        return np.array(ranges, np.float64).reshape(-1, 2), next(iter(units), "")

    def _way(self, kind: str, readings: Sequence[dict[str, Range]]) -> str | None:
        """How to read the column; None where no cell leaves a doubt."""
        proofs: dict[str, int] = {}
        for at, each in enumerate(readings):
            if len(each) == 1:
                proofs.setdefault(next(iter(each)), at)
        doubtful = [at for at, each in enumerate(readings) if len(set(each.values())) > 1]
        if not doubtful:
            return None
        if len(proofs) == 1:
            return next(iter(proofs))
        if not proofs and kind == "date" and all(_DOTTED_DATE.match(self.texts[at]) for at in doubtful):
            return "dmy"  # no country that writes dots puts the month first
        cause = "which may have its day or its month first" if kind == "date" else "whose mark may be decimal or not"
        if proofs:
            both = " and ".join(map(self._beside, proofs.values()))
            raise self._error(doubtful[0], f"{cause}, as the column has both {both}. Write them all one way")
        ways = (name for name, (of, way) in QUANTITY_KINDS.items() if of == kind and way)
        fix = " or ".join(f"'{self.name}:{name}'" for name in ways)
        raise self._error(doubtful[0], f"{cause}, and no other cell decides. Pass --facts {fix}")
