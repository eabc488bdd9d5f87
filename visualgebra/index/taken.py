"""When a photo was taken: by its metadata, by Google Takeout, or by its name. The time of an edit never counts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from visualgebra.errors import DataError
from visualgebra.language.dates import read_date
from visualgebra.language.names import name_key
from visualgebra.tables.records import read_json

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = rf"(?<!\d){_YEAR}(?P<mark>[-_.]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
_TIME = r"(?P<hour>\d\d|\d(?=\.))(?P<gap>[-_.:]?)(?P<minute>\d\d)(?P=gap)(?P<second>\d\d)(?:\d{3})?(?!\d)"
_APPS = "whatsapp|signal|telegram|viber|threema|wechat|screen.?shot|bildschirmfoto|captura|capture|schermata"
# A date alone may be an order's number or a shop's season, so it counts only in the name that an app gives.
_DATED_NAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_DAY}(?:[-_T ]|\s\w{{1,6}}(?:\s\w{{1,4}})?\s){_TIME}(?:\s?(?P<half>[AP])M\b)?",  # a day, then a time
        rf"@(?P<day>\d\d)-(?P<month>\d\d)-{_YEAR}_{_TIME}",  # a Telegram export: photo_7@04-07-2021_10-30-15
        rf"{_DAY}-WA\d",  # IMG-20210704-WA0003
        rf"^(?:{_APPS})\D*{_DAY}(?!\d)",
    )
]
_UNIX_TIME = re.compile(r"(?:FB_IMG_|mmexport|wx_camera_|Screenshot_)(1\d{9})(?:\d{3})?(?!\d)", re.IGNORECASE)


def by_fields(texts: Iterable[str]) -> Iterator[float]:
    """Yield those of the times that are known to the day, in seconds from 1970."""
    periods = filter(None, (read_date(text).get("dmy") for text in texts))
    return (start for start, end in periods if end - start <= 86_400)


def by_takeout(sidecars: Iterable[tuple[Path, str]]) -> Iterator[float]:
    """Yield the time, which is in UTC, in each of Takeout's files whose title starts as given."""
    for path, title in sidecars:
        with suppress(DataError, LookupError, TypeError, ValueError):
            content = read_json(path, "utf-8-sig")
            is_own = not title or name_key(content["title"]).startswith(title)
            if is_own and (seconds := float(content["photoTakenTime"]["timestamp"])):
                yield seconds


def by_name(name: str) -> Iterator[float]:
    """Yield the time in the name that a messenger, a screenshot tool or a phone gave to a file.

    >>> next(by_name("IMG-19700102-WA0003.jpg")), list(by_name("order-19700102.jpg"))
    (86400.0, [])
    """
    for found in filter(None, (pattern.search(name) for pattern in _DATED_NAMES)):
        parts = found.groupdict()
        year, month, day, hour, minute, second = (
            int(parts.get(unit, 0)) for unit in ("year", "month", "day", "hour", "minute", "second")
        )
        if half := parts.get("half"):
            hour = hour % 12 + (12 if half in "Pp" else 0)
        with suppress(ValueError):  # digits that are no date
            yield datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    if stamped := _UNIX_TIME.match(name):
        yield float(stamped[1])
