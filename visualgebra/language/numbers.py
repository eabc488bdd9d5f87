"""Numbers as people write them: with a currency or a unit, grouped digits, and either decimal mark."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import NamedTuple

_UNIT = r"""[^\W\d_]{1,12}[23]?\.?|[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿%"]|°[CF]?"""
_MONEY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|BRL|MXN|(?:Fr|kr|Rs)\.?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<before>{_MONEY})?\s*(?P<inner>-?)(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)"
    rf"(?:[.,]-{{1,2}}|(?P<exponent>[eE][-+]?[0-9]{{1,3}}))?(?P<thousands>[kK]\b)?\s*(?P<after>{_UNIT})?(?P<last>-?)"
)
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{2}})*(?:{0}[0-9]{{3}})+"  # pairs too, as in India
_DIGITS = {
    mark: re.compile(rf"(?:[0-9]*|{_GROUPED.format(f'[{other}]')}|{_GROUPED.format(gap)})(?:[{mark}][0-9]+)?")
    for mark, other, gap in ((".", ",", "[ ']"), (",", ".", "[ ']"))
}
_SAME_UNIT = {"usd": "$", "us$": "$", "eur": "€", "euro": "€", "gbp": "£", "jpy": "¥", "inr": "₹", '"': "in"}
_SAME_UNIT |= {"dollar": "$", "dollars": "$", "euros": "€", "inch": "in", "inches": "in", "lbs": "lb"}
_PLAIN = str.maketrans({"−": "-", "–": "-", "’": "'"})
_EXACT_DIGITS = 15  # of a float64


class Number(NamedTuple):
    """`readings` has the value under each decimal mark that fits the digits. `unit` is "" where there is none."""

    readings: dict[str, float]
    unit: str


def read_number(text: str) -> Number | None:
    """None where the text is no number.

    >>> read_number("1.299,50 €"), read_number("1.299")
    (Number(readings={',': 1299.5}, unit='€'), Number(readings={'.': 1.299, ',': 1299.0}, unit=''))
    """
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN).split()).removeprefix("'")
    owed = text.startswith("(") and text.endswith(")")  # as accountants write a loss
    found = _NUMBER.fullmatch(text[1:-1] if owed else text)
    if found is None or (found["digits"].isdigit() and len(found["digits"].strip("0")) > _EXACT_DIGITS):
        return None
    sign = "-" if owed or "-" in (found["sign"], found["inner"], found["last"]) else ""
    power = int((found["exponent"] or "e0")[1:]) + 3 * bool(found["thousands"])
    unit = (found["before"] or found["after"] or "").casefold().rstrip(".")
    readings = {
        mark: float(f"{sign}{re.sub(f'[^0-9{mark}]', '', found['digits']).replace(',', '.')}e{power}")
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(found["digits"])
    }
    if len(readings) == 2 and found["before"] in ("$", "£") and "," in found["digits"]:
        del readings[","]  # $1,299 is never a dollar and a bit
    if not readings or not all(map(math.isfinite, readings.values())):
        return None
    return Number(readings, _SAME_UNIT.get(unit, unit))
