"""Stretches of time as people name them: `June 2024`, `summer 2023`, `last week`, `the past 30 days`."""

from __future__ import annotations

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from visualgebra.language.dates import read_date, show_date

_YEAR = r"(?:19|20)[0-9]{2}"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # the first of its three months
_UNITS = "day|week|month|year"
_NAMED = re.compile(rf"(?:(last|this) |the )?({'|'.join([*_MONTHS, *_SEASONS])})(?: (?:of )?({_YEAR}))?")
_CALENDAR = re.compile(rf"(last|this) (week|weekend|month|year)|(.+) ({_UNITS})s? ago")
_RECENT = re.compile(rf"(?:the (?:last|past)|past|last(?= \S+ )) (?:(.+) )?({_UNITS})s?")
_PARTS_OF_YEAR = {"early": 1, "mid": 5, "late": 9}  # the first of its four months
_PART_OF_YEAR = re.compile(rf"({'|'.join(_PARTS_OF_YEAR)})[ -]({_YEAR})")
_WEEKDAY = re.compile(r"^(?:mon|tues|wednes|thurs|fri|satur|sun)day,? (?=.*\b[0-9]{1,2}(?:st|nd|rd|th)?\b)")
_PASSED_OVER = re.compile(r"(?:of|de)\b|sun|mon|tue|wed|thu|fri|sat")
_YEARS = re.compile(rf"({_YEAR})[-–]({_YEAR})|the ((?:19|20)[0-9])0'?s")


class Span(NamedTuple):
    """The `first` and the `last` period of a stretch of time, each as a query writes it. They may be the same."""

    first: str
    last: str
    is_guess: bool = False  # it depends on today's date, or on the side of the equator


def today() -> date:
    return date.today()


@lru_cache(maxsize=1024)
def read_whole_number(text: str) -> int | None:
    """Return the number that some digits or English words spell, or None."""
    from text_to_num import text2num

    if text.isascii() and text.isdigit():
        return int(text) if len(text) < 10 else None
    try:
        return text2num(text, "en") if len(text) > 2 and text.isascii() else None  # it takes a lone `o` for zero
    except ValueError:
        return None


def read_period(text: str, *, after_preposition: bool) -> Span | None:
    """Return the stretch of time that the whole text names, or None. A lone `June` needs a preposition before it."""
    text = text.lower()
    try:
        if found := _NAMED.fullmatch(text):
            is_dated = found[1] or found[3] or (after_preposition and found[2] in _MONTHS)
            return _named(found[2], found[1], found[3]) if is_dated else None
        if found := _PART_OF_YEAR.fullmatch(text):
            month = _PARTS_OF_YEAR[found[1]]
            return Span(f"{found[2]}-{month:02}", f"{found[2]}-{month + 3:02}", is_guess=True)
        return _from_today(text) or _written(_WEEKDAY.sub("", text))
    except (ValueError, OverflowError):  # as for `9000 years ago`
        return None


def _written(text: str) -> Span | None:
    if found := _YEARS.fullmatch(text):
        return Span(found[1], found[2]) if found[1] else Span(f"{found[3]}0", f"{found[3]}9")
    periods = set(read_date(text.removeprefix("the ")).values()) if re.search(rf"\b{_YEAR}\b", text) else set()
    if not periods or not text.removeprefix("the ")[0].isalnum() or _PASSED_OVER.match(text):
        return None  # the reader of cells passes over these, but here `sunset 2024` is not all a date
    if re.search(r"\b(of|de)$", text) or re.fullmatch(r"[0-9]{1,2},? [0-9]{4}|[0-9]{4},? [0-9]{1,2}", text):
        return None
    shown = show_date(periods.pop()) if len(periods) == 1 else text  # binding names what is unclear in it
    return Span(shown, shown)


def _named(name: str, which: str | None, year: str | None) -> Span:
    """Return a month or season: `last June` has ended, `this June` is the nearest, and plain `June` has begun."""
    now, length = today(), 3 if name in _SEASONS else 1
    month = _SEASONS.get(name) or _MONTHS.index(name) + 1
    current = 12 * now.year + now.month - 1
    begun = current - (now.month - month) % 12
    if year:
        start = 12 * int(year) + month - 1
    elif which == "last":
        start = begun if begun + length <= current else begun - 12
    else:
        start = begun if which is None or current - begun < 9 else begun + 12
    first, last = (f"{at // 12}-{at % 12 + 1:02}" for at in (start, start + length - 1))
    return Span(first, last, is_guess=length > 1 or not year)


def _from_today(text: str) -> Span | None:
    if text in ("today", "yesterday"):
        return _around(today() - timedelta(days=text == "yesterday"), "day")
    if found := _RECENT.fullmatch(text):
        number = read_whole_number(found[1] or "1")
        return None if number is None else Span(str(_before(number, found[2]) + timedelta(1)), str(today()), True)
    if found := _CALENDAR.fullmatch(text):
        number = 1 if found[3] == "a" else read_whole_number(found[3]) if found[3] else int(found[1] == "last")
        unit = found[2] or found[4]
        return None if number is None else _around(_before(number, unit.removesuffix("end")), unit)
    return None


def _before(number: int, unit: str) -> date:
    from dateutil.relativedelta import relativedelta

    return today() - relativedelta(**{f"{unit}s": number})


def _around(day: date, unit: str) -> Span:
    """Return the whole day, week, weekend, month or year of the calendar that goes with a day."""
    if unit in ("week", "weekend"):
        sunday = day + timedelta(6 - day.weekday())
        return Span(str(sunday - timedelta(6 if unit == "week" else 1)), str(sunday), True)
    shown = str(day)[: {"day": 10, "month": 7, "year": 4}[unit]]
    return Span(shown, shown, True)
