"""The atoms that have a value: comparisons of facts, and keywords such as `like=a.jpg`."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from typing import TYPE_CHECKING, Any, ClassVar

from visualgebra.errors import QueryError
from visualgebra.language.dates import read_date
from visualgebra.language.expression import Atom, Concept, Expression
from visualgebra.language.names import in_quotes, is_one_word, name_key, quote
from visualgebra.language.numbers import read_number

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.binding import Binder
    from visualgebra.language.contexts import Evidence

Range = tuple[float, float]  # from the first value up to, but not including, the second

_SPELLED = re.compile(r"([^<>≤≥=]*[^<>≤≥=\s])\s*(<=|>=|[<>≤≥=])\s*(.+)", re.DOTALL)
_STANDARD = {"≤": "<=", "≥": ">="}
_BOXED = re.compile(r"(.+)@([0-9]{1,3}(?::[0-9]{1,3})+)", re.DOTALL)
_BARE_VALUE = re.compile(r"[-+]?[$€£¥]?\.?[0-9](?:,[0-9]{3}(?!\w)|[\w.:/%$€£¥+-])*")


class Comparison(Concept):
    """A fact against a value: `price < 100`, `taken >= 2024-06`, `brand=Acme`. `Field` makes one.

    It equals the concept of the same spelling, as a label may be named `age>30`. Binding decides between the
    two, and sets `kind` to the fact's: "number", "date", "one of" or "any of" some values, "text" or "path".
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
        left = in_quotes(field) if re.search("[<>≤≥=]", field) else quote(field)
        if field.endswith("]") and is_one_word(field) and not re.search("[<>≤≥=]", field):
            left = field  # before a comparison, brackets are never a condition
        is_bare = _BARE_VALUE.fullmatch(value)
        name = f"{left} {relation} {value if is_bare else in_quotes(value)}" if is_bare or relation != "=" else word
        self._set(name=name, key=name_key(word), words=(word,), field=field, relation=relation, value=value, kind=kind)

    def _arguments(self) -> tuple[Any, ...]:
        return self.field, self.relation, self.value, self.kind

    def _label(self) -> object:
        """Tell `size = 8`, which rules out other sizes, from `size=8`, which may be one tag of several."""
        is_spaced = self.relation == "=" and self.name != self.words[0]
        return (Comparison, super()._label()) if is_spaced else super()._label()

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
        """Return the comparison that a `word` would be, were it no label."""
        found = _SPELLED.fullmatch(word)
        return cls(found[1].strip(), found[2], found[3]) if found else None

    def range(self, kind: str) -> Range | None:
        """Return the numbers or the seconds for which this holds; None where its value is not of that `kind`."""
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


class KeywordAtom(Atom):
    """An atom that is written `keyword=value`, and that labels say nothing of.

    A subclass in this file needs only a `keyword`, to be read, printed and reasoned about. A label or a fact of the
    same name wins over it.
    """

    __slots__ = ("value",)
    keyword: ClassVar[str]
    value: str

    def __init__(self, value: str, **fields: Any) -> None:
        name = f"{self.keyword}={value}"
        self._set(name=name, key=name, words=(name,), value=value, **fields)  # the key keeps case, as file names do

    @staticmethod
    def with_keyword(keyword: str) -> type[KeywordAtom] | None:
        """Return the kind of atom that has a `keyword`, if any."""
        return next((kind for kind in KeywordAtom.__subclasses__() if kind.keyword == keyword), None)

    def _arguments(self) -> tuple[Any, ...]:
        return (self.value,)

    @property
    def text(self) -> str:
        """The keyword and the value, in quotes where it needs them."""
        return quote(self.name)

    @property
    def title(self) -> str:
        """The same with no quotes."""
        return self.name


class Like(KeywordAtom):
    """Looks like an example: `image` is an id of the index that is searched, or the path of any image file.

    It may end in a box round one object, such as `a.jpg@10:40:60:95`: left, top, right and bottom, in percent.

    >>> print(Like("shoes/a.jpg") & "NOT leather")
    like=shoes/a.jpg AND NOT leather
    """

    __slots__ = ("box", "image")
    image: str
    box: tuple[float, ...] | None  # as shares of the upright image
    keyword = "like"
    needs = "embeddings"

    def __init__(self, image: str | os.PathLike[str]) -> None:
        if not isinstance(image, str | os.PathLike) or not (value := os.fspath(image)):
            raise QueryError(f"Like takes an image's id or path, not {image!r}")
        path, box = value, None
        if boxed := _BOXED.fullmatch(value):
            path, box = boxed[1], tuple(int(side) / 100 for side in boxed[2].split(":"))
            if len(box) != 4 or not (box[0] < box[2] <= 1 and box[1] < box[3] <= 1):
                raise QueryError(f"like={value}: a box is left:top:right:bottom, each in percent, such as @10:40:60:95")
        super().__init__(value, image=path, box=box)
