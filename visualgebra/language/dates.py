"""Dates as people write them. A date is a period: `2024-06` runs from the first of June to the first of July."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, timedelta

Period = tuple[float, float]  # seconds from 1970 on the local clock; the end is not included

_MONTH_NAMES = (
    "january januar janvier enero",
    "february februar fevrier febrero",
    "march marz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember decembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_CLOCK = re.compile(
    r"(?:t|,?\s+(?:at\s+)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap])?(?:\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?$"
)
_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b")
_EPOCH = datetime(1970, 1, 1)
_LAST_SHORT_YEAR = 68  # 68 is 2068 and 69 is 1969, as in POSIX


def read_date(text: str) -> dict[str, Period]:
    """Return the period under each order, "dmy" and "mdy", that makes the text a date. Time zones are ignored.

    >>> sorted(read_date("01/02/2024")), sorted(read_date("13/02/2024")), read_date("30 February 2024")
    (['dmy', 'mdy'], ['dmy'], {})
    """
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = " ".join(letters.casefold().split())
    clock = _CLOCK.search(text)
    day = _FILLER.sub(" ", text[: clock.start()] if clock else text)
    parts = re.split(r"[\s,./:年月日-]+", day.strip(" ,.日月年'"))
    periods = {order: _period(_year_first(parts, order), clock) for order in ("dmy", "mdy")}
    return {order: period for order, period in periods.items() if period}


def _year_first(parts: list[str], order: str) -> list[int]:
    """Return the year, then the month and the day as far as they are given. Return nothing for no date."""
    months = [_MONTHS[part] for part in parts if part in _MONTHS]
    digits = [part for part in parts if part.isascii() and part.isdigit()]
    if len(months) > 1 or not digits or len(months) + len(digits) != len(parts) or len(parts) > 3:
        return []
    if len(parts) == 1 and len(digits[0]) == 8:
        digits = [digits[0][:4], digits[0][4:6], digits[0][6:]]
    if len(digits[0]) == 4:
        year, rest = digits[0], digits[1:]
    else:
        year, rest = digits[-1], digits[-2::-1] if order == "dmy" and len(digits) > 1 else digits[:-1]
    if not (len(year) == 4 or (len(year) == 2 and len(parts) == 3)) or any(len(part) > 2 for part in rest):
        return []
    century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    return [century + int(year), *months, *map(int, rest)]


def _period(fields: list[int], clock: re.Match[str] | None) -> Period | None:
    if not fields or (clock and len(fields) < 3):
        return None
    year, month, day = [*fields, 1, 1][:3]
    try:
        start = datetime(year, month, day)
        if clock:
            hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
            start = start.replace(hour=hour, minute=int(clock[2]), second=int(clock[3] or 0))
            end = start + timedelta(seconds=1 if clock[3] else 60)
        elif len(fields) == 3:
            end = start + timedelta(days=1)
        else:
            end = datetime(year + 1, 1, 1) if len(fields) == 1 or month == 12 else datetime(year, month + 1, 1)
    except (ValueError, OverflowError):
        return None
    return (start - _EPOCH).total_seconds(), (end - _EPOCH).total_seconds()


def show_date(period: Period) -> str:
    """Return the period in ISO form, as precise as it is.

    >>> show_date(read_date("June 2024")["dmy"]), show_date(read_date("15 Jun 2024, 2:30 pm")["dmy"])
    ('2024-06', '2024-06-15 14:30')
    """
    seconds = period[1] - period[0]
    length = next(
        size for least, size in ((365 * 86400, 4), (28 * 86400, 7), (86400, 10), (60, 16), (0, 19)) if seconds >= least
    )
    return (_EPOCH + timedelta(seconds=period[0])).isoformat(" ")[:length]
