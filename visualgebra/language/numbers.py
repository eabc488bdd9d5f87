"""Numbers as people write them: with a currency, a multiplier or a unit, grouped digits, and either decimal mark."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import NamedTuple

# Each currency, with its other spellings. The first of them may be a sign that several currencies share.
_CURRENCIES = {
    **{"$": "dollar dollars", "usd": "$ us$", "cad": "$ c$ ca$", "aud": "$ a$ au$", "nzd": "$ nz$", "hkd": "$ hk$"},
    **{"sgd": "$ s$", "mxn": "$ mx$", "brl": "r$", "€": "eur euro euros", "£": "gbp", "¥": "yen 円", "jpy": "¥"},
    **{"cny": "¥ rmb yuan 元", "₹": "inr rs rupees", "kr": "", "sek": "kr", "nok": "kr", "dkk": "kr", "chf": "fr"},
    **{"pln": "zł", "czk": "kč", "₩": "krw", "₽": "rub", "₺": "", "₪": "ils", "฿": "thb"},
}
_MEASURES = {
    **{"%": "percent pct percentage", "px": "pixel pixels", "in": '" inch inches', "ft": "feet"},
    **{"mm": "millimeter millimeters millimetre millimetres", "cm": "centimeter centimeters centimetre centimetres"},
    **{"m": "meter meters metre metres", "km": "kilometer kilometers kilometre kilometres", "mi": "mile miles"},
    **{"g": "gram grams", "kg": "kgs kilo kilos kilogram kilograms", "lb": "lbs", "oz": "ounce ounces"},
    **{"l": "liter liters litre litres", "kelvin": "", "ton": "tons tonne tonnes", "mp": "megapixel megapixels"},
    **{"s": "sec secs seconds", "min": "mins minute minutes", "h": "hr hrs hour hours", "days": ""},
    **dict.fromkeys(["mg", "ml", "m2", "sqft", "mph", "kb", "mb", "gb", "tb", "ms", "kw", "°", "°c", "°f"], ""),
    **dict.fromkeys(["cents", "pence", "pounds", "weeks", "months", "years"], ""),
}
_SPELLINGS = {
    spelling: unit for unit, others in reversed((_CURRENCIES | _MEASURES).items()) for spelling in others.split()
} | {unit: unit for unit in _CURRENCIES | _MEASURES}
_POWERS = {
    word: power
    for power, words in {
        2: "hundred",
        3: "k thousand grand tsd 千",
        4: "万",
        5: "lakh lakhs",
        6: "m mm million millions millionen mn mln mio",
        7: "crore crores cr",
        8: "亿 億",
        9: "b billion billions bn mrd",
        12: "t trillion tn",
    }.items()
    for word in words.split()
}
_MONEY = "|".join(re.escape(name) for name, unit in _SPELLINGS.items() if unit in _CURRENCIES)
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<before>(?:(?:{_MONEY})\.?\s*){{0,2}})(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?:[.,]-{1,2}|e(?P<exponent>[-+]?[0-9]{1,3}))?"
    r"""(?P<after>\s*(?:[^\W\d_]|[$€£¥₹₩₽₺₪฿%"°])[^0-9]{0,30}?[23]?)?(?P<last>-?)""",
    re.IGNORECASE,
)
_MARK = re.compile(r"""(?i)\s*((?![kmb]\$)[a-z]{0,2}\$|[€£¥₹₩₽₺₪฿%"千万亿億]|°[cf]?|[^\W\d_]{1,12}[23]?)\.?""")
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{2}})*(?:{0}[0-9]{{3}})+"  # pairs too, as in India
_DIGITS = {
    mark: re.compile(rf"(?:[0-9]*|{_GROUPED.format(f'[{other}]')}|{_GROUPED.format(gap)})(?:[{mark}][0-9]+)?")
    for mark, other, gap in ((".", ",", "[ ']"), (",", ".", "[ ']"))
}
_PLAIN = str.maketrans({"−": "-", "–": "-", "’": "'"})
_EXACT_DIGITS = 15  # of a float64


class Amount(NamedTuple):
    """A number that was read from text."""

    readings: dict[str, float]  # its value under each decimal mark that fits the digits
    unit: str = ""
    multiplier: str = ""  # as it was written: the K of 12K. The readings include it

    @property
    def letter(self) -> str:
        """Return the multiplier if it could be a unit instead, as in 18K gold."""
        return self.multiplier.upper() if self.multiplier.upper() in ("K", "M", "B") and not self.unit else ""


def read_number(text: str) -> Amount | None:
    """Return the number that the whole text spells, or None if any part of the text is something else.

    >>> read_number("1,2 Mio. €")
    Amount(readings={',': 1200000.0}, unit='€', multiplier='Mio')
    >>> read_number("1.299").readings
    {'.': 1.299, ',': 1299.0}
    """
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN).split()).removeprefix("'")
    owed = text.startswith("(") and text.endswith(")")  # as accountants write a loss
    found = _NUMBER.fullmatch(text[1:-1] if owed else text)
    if found is None or _MARK.sub("", found["after"] or ""):
        return None
    digits, before, after = found["digits"], _MARK.findall(found["before"]), _MARK.findall(found["after"] or "")
    if digits.isdigit() and len(digits.strip("0")) > _EXACT_DIGITS:
        return None
    if after == ["K"] and not before and re.fullmatch("[0-9]{4,5}", digits):
        after = ["kelvin"]  # nobody shortens 2,700,000 to 2700K
    multiplier = after.pop(0) if after and _multiplies(after[0], [*before, *after[1:]]) else ""
    power = int(found["exponent"] or 0) + _POWERS.get(multiplier.casefold(), 0)
    if multiplier.casefold() == "hundred" and after and after[0].casefold() in ("thousand", "million"):
        power += _POWERS[after.pop(0).casefold()]
    unit = _one_unit([*before, *after])
    sign = "-" if owed or "-" in (found["sign"], found["inner"], found["last"]) else ""
    readings = {
        mark: float(f"{sign}{re.sub(f'[^0-9{mark}]', '', digits).replace(',', '.')}e{power}")
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    if len(readings) == 2 and before[-1:] in (["$"], ["£"]) and "," in digits:
        del readings[","]  # $1,299 is never a dollar and a bit
    if unit is None or not readings or not all(map(math.isfinite, readings.values())):
        return None
    return Amount(readings, unit, multiplier)


def _multiplies(mark: str, units: list[str]) -> bool:
    """Return whether the mark after the digits is a multiplier: `m` is a million in `$5m`, and a metre in `5m`."""
    if mark in ("m", "b") or mark.casefold() in ("mm", "t"):
        return any(is_currency(_unit(unit)) for unit in units)
    return mark.casefold() in _POWERS


def _unit(mark: str) -> str:
    return _SPELLINGS.get(mark.casefold(), mark.casefold())


def _one_unit(marks: list[str]) -> str | None:
    """Return the unit that all the marks name, which is CAD for `$20 CAD`. Return None if they name several."""
    units = list(map(_unit, marks))
    exact = max(units, key=len, default="")
    return exact if all(same_unit(unit, exact) for unit in units) else None


def same_unit(first: str, second: str) -> bool:
    """Return whether two units can be the same: `$` can be CAD or USD, but CAD is not USD."""
    return first == second or any(
        _CURRENCIES.get(code, "").split()[:1] == [sign] for code, sign in ((first, second), (second, first))
    )


def is_currency(unit: str) -> bool:
    return unit in _CURRENCIES


def is_known_unit(unit: str) -> bool:
    return unit in _CURRENCIES or unit in _MEASURES


def units_in(name: str) -> set[str]:
    """Return the units that a column's name may state, as `weight_kg` and `Price (€)` do."""
    return set(map(_unit, _MARK.findall(name)))


def written_out(text: str) -> str:
    """Return a query's number as it was understood, where its spelling might hide that.

    >>> written_out("$1.2M"), written_out("1.500"), written_out("19.90")
    ('$1,200,000', '1.5', '19.90')
    """
    number = read_number(text)
    if number is None or "." not in number.readings:
        return text
    value = number.readings["."]
    if not number.multiplier and ("," in text or len(set(number.readings.values())) == 1):
        return text
    if number.unit in ("", "$", "€", "£", "¥"):
        return f"{'-' if value < 0 else ''}{number.unit}{abs(value):,.15g}"
    return f"{value:.15g}{number.unit}"
