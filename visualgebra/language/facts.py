"""The parts of a query that are looked up, not recognised: comparisons of facts, and example images."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from datetime import date, datetime
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from visualgebra.errors import QueryError
from visualgebra.language.dates import read_date
from visualgebra.language.expression import Concept, Expression
from visualgebra.language.names import name_key, quote
from visualgebra.language.numbers import read_number

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.contexts import Binder, Evidence

Range = tuple[float, float]  # from the first value up to, but not including, the second

_SPELLED = re.compile(r"([^<>≤≥=]*[^<>≤≥=\s])\s*(<=|>=|[<>≤≥=])\s*(.+)", re.DOTALL)
_STANDARD = {"≤": "<=", "≥": ">="}
_BOXED = re.compile(r"(.+)@([0-9]{1,3}(?::[0-9]{1,3})+)", re.DOTALL)
_BARE_VALUE = re.compile(r"[-+]?[$€£¥]?\.?[0-9](?:,[0-9]{3}(?!\w)|[\w.:/%$€£¥+-])*")


class Comparison(Concept):
    """A fact against a value: `price < 100`, `taken >= 2024-06`, `brand=Acme`. `Field` makes one.

    It equals the concept of the same spelling, as a label may be named `age>30`. Binding decides between the
    two, and sets `kind` to the fact's: "number", "date", "one of" or "any of" some values, or "path".
    """

    __slots__ = ("field", "kind", "relation", "value")
    field: str
    relation: str
    value: str
    kind: str | None
    needs = "facts"
    is_thing = False

    def __init__(self, field: str, relation: str, value: str, kind: str | None = None) -> None:
        relation = _STANDARD.get(relation, relation)
        word = unicodedata.normalize("NFC", f"{field}{relation}{value}")
        left = _quoted(field) if re.search("[<>≤≥=]", field) else quote(field)
        is_bare = _BARE_VALUE.fullmatch(value)
        name = f"{left} {relation} {value if is_bare else _quoted(value)}" if is_bare or relation != "=" else word
        self._set(name=name, key=name_key(word), words=(word,), field=field, relation=relation, value=value, kind=kind)

    def _arguments(self) -> tuple[Any, ...]:
        return self.field, self.relation, self.value, self.kind

    @property
    def text(self) -> str:
        return quote(self.name) if self.name == self.words[0] else self.name

    @property
    def title(self) -> str:
        return f"{self.field} {self.relation} {self.value}" if self.kind in ("number", "date", None) else self.words[0]

    @property
    def concepts(self) -> list[Concept]:
        return []

    def bind(self, binder: Binder) -> Expression:
        return binder.words(self) if self.kind is None else binder.comparison(self)

    def truth(self, evidence: Evidence) -> np.ndarray:
        return evidence.fact(self)

    @classmethod
    def spelled(cls, word: str) -> Comparison | None:
        """Return the comparison that a name would be, were it no label."""
        found = _SPELLED.fullmatch(word)
        return cls(found[1].strip(), found[2], found[3]) if found else None

    def range(self, kind: str) -> Range | None:
        """Return the numbers or the seconds for which this holds; None where its value is not of that kind."""
        if kind == "date":
            periods = set(read_date(self.value).values())
            own = periods.pop() if len(periods) == 1 else None
        else:
            number = read_number(self.value)
            own = point(number.readings["."]) if number and "." in number.readings else None
        if own is None:
            return None
        below, above = -math.inf, math.inf
        ranges = {"<": (below, own[0]), "<=": (below, own[1]), ">": (own[1], above), ">=": (own[0], above)}
        return ranges.get(self.relation, own)


def point(number: float) -> Range:
    """Return the range that holds this number and no other."""
    return number, math.nextafter(number, math.inf)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Field:
    """A fact, to compare with a number, a date or a text by `<`, `<=`, `>`, `>=`, `==` or `!=`.

    `name` is a column of the label file, or `path`, `taken`, `width` or `height`. The result is a query. Python
    binds `&` and `|` tighter than `<`, so put each comparison in brackets.

    >>> print((Field("price") < 100) & (Field("taken") >= "2024-06") & "boots")
    price < 100 AND taken >= 2024-06 AND boots
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise QueryError(f"a Field takes the name of a fact, not {name!r}")
        self.name = name.strip()

    def __repr__(self) -> str:
        return f"Field({self.name!r})"

    def __lt__(self, value: object) -> Expression:
        return Comparison(self.name, "<", _text(value))

    def __le__(self, value: object) -> Expression:
        return Comparison(self.name, "<=", _text(value))

    def __gt__(self, value: object) -> Expression:
        return Comparison(self.name, ">", _text(value))

    def __ge__(self, value: object) -> Expression:
        return Comparison(self.name, ">=", _text(value))

    def __eq__(self, value: object) -> Expression:  # type: ignore[override]
        return Comparison(self.name, "=", _text(value))

    def __ne__(self, value: object) -> Expression:  # type: ignore[override]
        return ~(self == value)

    def __and__(self, other: object) -> Expression:
        raise QueryError(f"put each comparison in brackets, as in ({self!r} < 100) & ...")

    __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = __and__


def _text(value: object) -> str:
    if type(value).__name__ in ("bool", "bool_"):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real) or type(value).__name__ == "Decimal":
        if math.isfinite(number := float(str(value) if hasattr(value, "dtype") else value)):  # type: ignore[arg-type]
            return repr(number).removesuffix(".0")
    elif isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S")
    elif isinstance(value, str | date | os.PathLike) or type(value).__name__ == "datetime64":
        if text := str(value).strip():
            return text
    elif isinstance(value, Expression):
        raise QueryError("put each comparison in brackets, as in (Field('price') < 100) & ...")
    raise QueryError(f"a fact is compared with a finite number, a date or a text, not {value!r}")


class Like(Concept):
    """Looks like an example: `image` is an id of the index that is searched, or the path of any image file.

    It may end in a box round one object, such as `a.jpg@10:40:60:95`: left, top, right and bottom, in percent.

    >>> print(Like("shoes/a.jpg") & ~Concept("leather"))
    like=shoes/a.jpg AND NOT leather
    """

    __slots__ = ("box", "image")
    image: str
    box: tuple[float, ...] | None  # as shares of the upright image
    needs = "embeddings"
    is_thing = False

    def __init__(self, image: str | os.PathLike[str]) -> None:
        if not isinstance(image, str | os.PathLike) or not (path := os.fspath(image)):
            raise QueryError(f"Like takes an image's id or path, not {image!r}")
        name, box = f"like={path}", None
        if boxed := _BOXED.fullmatch(path):
            path, box = boxed[1], tuple(int(side) / 100 for side in boxed[2].split(":"))
            if len(box) != 4 or not (box[0] < box[2] <= 1 and box[1] < box[3] <= 1):
                raise QueryError(f"{name}: a box is left:top:right:bottom, each in percent, such as @10:40:60:95")
        self._set(name=name, key=name, words=(name,), image=path, box=box)  # file names differ by case

    def _arguments(self) -> tuple[Any, ...]:
        return (self.name.removeprefix("like="),)

    @property
    def concepts(self) -> list[Concept]:
        """None: an example needs no model."""
        return []

    def bind(self, binder: Binder) -> Expression:
        """Return itself, as no `binder` has a name for a file."""
        return self

    def truth(self, evidence: Evidence) -> np.ndarray:
        """Tell `evidence` that labels cannot speak of this."""
        return evidence.unknown(self)
