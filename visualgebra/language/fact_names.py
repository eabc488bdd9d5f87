"""The facts that a query may name, and finding them among its words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from visualgebra.errors import QueryError
from visualgebra.language.dates import read_date, show_date
from visualgebra.language.expression import Atom, Expression, atoms, signed
from visualgebra.language.facts import Comparison, KeywordAtom
from visualgebra.language.names import longest_by_word, nearest, normalize_name, quote
from visualgebra.language.numbers import is_known_unit, read_number, written_out
from visualgebra.language.printing import shorten
from visualgebra.language.words import Word, words_of

_RELATION = re.compile("<=|>=|[<>≤≥]")
_MARK = re.compile("[<>≤≥=]")
_OPEN_ENDED = re.compile("(<=|>=|[<>≤≥])$")
_ANSWERS = dict.fromkeys(["yes", "true", "1"], True) | dict.fromkeys(["no", "false", "0"], False)
_LONGEST_RUN = 8  # words in a name or a value that is not quoted

Columns = Callable[[str], list[str]]  # the columns of the labels that a name stands for


class FactName(NamedTuple):
    """`kind` is "number", "date", "path", "text", "yesno", or "one of" or "any of" the `values`."""

    name: str
    kind: str
    values: Sequence[str] = ()
    learned: bool = False  # its values are concepts too


FILE_FACTS = (
    FactName("path", "path"),
    FactName("taken", "date"),
    FactName("width", "number"),
    FactName("height", "number"),
    FactName("rating", "number"),
    FactName("orientation", "one of", ("landscape", "portrait", "square")),
    FactName("camera", "text"),
    FactName("city", "text"),
    FactName("country", "text"),
)


class FactNames:
    """The facts that a query may name: the `given` columns of a label file, and those of every photo's file.

    A given fact, or one of the `columns` of concepts, hides a file's fact of the same name.
    """

    def __init__(self, given: Iterable[FactName] = (), columns: Iterable[str] = ()) -> None:
        self.given = {normalize_name(fact.name): fact for fact in given}
        self.columns = set(map(normalize_name, columns))
        self.by_name = {fact.name: fact for fact in FILE_FACTS if fact.name not in self.columns} | self.given

    @cached_property
    def _by_value(self) -> dict[str, list[tuple[FactName, str]]]:
        found = defaultdict(list)
        for fact in self.given.values():
            for value in ["yes"] if fact.kind == "yesno" else fact.values:
                found[normalize_name(fact.name if fact.kind == "yesno" else value)].append((fact, value))
        return dict(found)

    @cached_property
    def names(self) -> object:
        """The facts' names, kinds and values, for comparing with those of other labels."""
        return {name: fact.kind for name, fact in self.by_name.items()}, set(self.given), set(self._by_value)

    @property
    def without_order(self) -> list[str]:
        """The given facts that are no numbers or dates, and so read as concepts unless they are named."""
        return [fact.name for fact in self.given.values() if fact.kind not in ("number", "date")]

    @cached_property
    def lengths(self) -> dict[str, int]:
        """For each word, the length of the longest name or value of a given fact that has it and needs no quotes."""
        return longest_by_word(name for name in (*self._by_value, *self.given) if name.count(" ") < _LONGEST_RUN)

    def knows(self, name: str) -> bool:
        return normalize_name(name) in self._by_value or normalize_name(name) in self.given

    def rebind(self, comparison: Comparison) -> Expression:
        """Return a comparison that was bound before, checked against the fact of its name if there is one here."""
        fact = self.by_name.get(normalize_name(comparison.field))
        return comparison if fact is None else _bind(fact, comparison)

    def split(self, atom: Atom, columns_of: Columns) -> tuple[list[Word], list[Expression]]:
        """Return an atom's words that are left to name concepts, and the facts and examples among the others."""
        if not self.given and not any(map(_MARK.search, atom.typed)):
            return words_of(atom), []

        def is_label(name: str) -> bool:  # a column that was learned, and is now given as a fact, is a fact
            facts = (self.given.get(normalize_name(column)) for column in columns_of(name))
            return any(fact is None or fact.learned for fact in facts)

        words, left, found = _joined(words_of(atom), is_label), list[Word](), list[Expression]()
        while words:
            plain = next((at for at, word in enumerate(words) if word.negated), len(words))
            for length in range(max(1, min(plain, _LONGEST_RUN)), 0, -1):
                texts = [word.text for word in words[:length]]
                if is_label(" ".join(texts)):
                    left += words[:length]
                elif (query := self._fact(texts, spaced=isinstance(atom, Comparison))) is not None:
                    found.append(signed(query, not words[0].negated))
                elif length > 1:
                    continue
                elif _RELATION.search(texts[0]) and not is_label(" ".join(atom.typed)):
                    raise QueryError(
                        f"{shorten(' '.join(atom.typed))!r} is no label, and no comparison: write a fact, then <, <=, "
                        ">, >= or =, then a number or a date, as in 'price >= 50 AND price < 100'"
                    )
                else:
                    left.append(words[0])
                words = words[length:]
                break
        return left, found

    def _fact(self, words: Sequence[str], *, spaced: bool) -> Expression | None:
        by_value = self._value(" ".join(words))
        return self._comparison(words, spaced) if by_value is None else by_value

    def _value(self, name: str) -> Expression | None:
        """Return a yes/no column by its name, or another by one of its values."""
        options = [Comparison(fact.name, "=", value) for fact, value in self._by_value.get(normalize_name(name), ())]
        if len(options) > 1:
            raise QueryError(f"{name!r} is ambiguous: write {' or '.join(map(str, options))}")
        return _bind(self.given[normalize_name(options[0].field)], options[0]) if options else None

    def _comparison(self, words: Sequence[str], spaced: bool) -> Expression | None:
        """Return what exactly these words compare, if they do."""
        comparison = Comparison.spelled(" ".join(words))
        if comparison is None:
            return None
        name, alone = normalize_name(comparison.field), len(words) == 1
        fact = self.by_name.get(name)
        longer = not _MARK.search(words[-1])  # its value runs over several words
        if fact is not None:
            return _bind(fact, comparison) if not longer or _is_whole_value(fact, comparison.value) else None
        if not alone or (comparison.relation == "=" and name in self.columns):
            return None
        if comparison.relation == "=" and (kind := KeywordAtom.with_keyword(name)):
            return kind(comparison.value)
        if name in self.columns:
            raise QueryError(
                f"{comparison}: {comparison.field!r} is a column of concepts, which have no order. If it holds "
                f"numbers or dates, give the labels with --facts '{comparison.field}:number' or ':date'"
            )
        if comparison.relation == "=":
            return comparison if spaced else None
        return comparison if read_number(comparison.value) or read_date(comparison.value) else None

    def require(self, bound: Expression) -> None:
        """Refuse a comparison of an unknown fact. Binding lets one through, as a search may bring the fact."""
        for atom in atoms(bound):
            if isinstance(atom, Comparison) and normalize_name(atom.field) not in self.by_name:
                names = [fact.name for fact in self.by_name.values()]
                listed = ", ".join(map(quote, names if len(names) <= 12 else nearest(atom.field, names)))
                raise QueryError(
                    f"{atom}: there is no fact {atom.field!r} (there are {listed}). Give a label file with that "
                    "column (--labels, known=), and name it in --facts unless it holds numbers or dates"
                )


def _joined(words: Sequence[Word], is_label: Callable[[str], bool]) -> list[Word]:
    """Return the words with a lone relation joined to its neighbours. Two labels, as in `male > 50K`, are parted."""
    joined: list[Word] = []
    for word in words:
        before = joined[-1].text if joined else ""
        if before and (_RELATION.fullmatch(word.text) or _OPEN_ENDED.search(before)) and not is_label(before):
            word = word._replace(text=joined.pop().text + word.text)
        joined.append(word)
    parts: list[Word] = []
    for word in joined:
        comparison = None if word.negated else Comparison.spelled(word.text)
        halves = [comparison.field, comparison.relation + comparison.value] if comparison is not None else []
        apart = halves and not is_label(word.text) and all(map(is_label, halves))
        parts += map(Word, halves) if apart else [word]
    return parts


def is_amount(text: str, field: str = "") -> bool:
    """Return whether a text is a number with nothing after it but a known unit. Stars are one for a rating alone."""
    number = read_number(text)
    if number is None or text.casefold().endswith(" in"):  # as in `price < 100 in stock`
        return False
    return not number.unit or is_known_unit(number.unit) or _without_stars(text, field) != text


def _without_stars(value: str, field: str) -> str:
    return re.sub(r"(?i)\s*stars?$", "", value) if "rating" in field.lower() else value


def _is_whole_value(fact: FactName, value: str) -> bool:
    if fact.kind == "date":
        return bool(read_date(value))
    if fact.kind == "number":
        return is_amount(value, fact.name)
    return normalize_name(value) in map(normalize_name, fact.values)


def _bind(fact: FactName, comparison: Comparison) -> Expression:
    relation, value = comparison.relation, comparison.value
    if fact.kind in ("number", "date"):
        if comparison.range(fact.kind) is None:
            raise QueryError(f"{comparison}: {_misfit(fact, value)}")
        return Comparison(fact.name, relation, _as_understood(fact, comparison), fact.kind)
    if relation != "=":
        fix = "" if fact in FILE_FACTS else f", or pass --facts '{fact.name}:number' or ':date'"
        raise QueryError(f"{comparison}: {fact.name!r} holds no numbers or dates. Compare it with ={fix}")
    if fact.kind in ("path", "text"):
        return Comparison(fact.name, relation, value, fact.kind)
    if fact.kind == "yesno":
        if value.casefold() not in _ANSWERS:
            raise QueryError(f"{comparison}: {fact.name!r} is yes or no")
        return signed(Comparison(fact.name, relation, "yes", "one of"), _ANSWERS[value.casefold()])
    spelled = next((each for each in fact.values if normalize_name(each) == normalize_name(value)), None)
    if spelled is None and fact.values and comparison.kind is None:
        close = ", ".join(map(quote, nearest(value, fact.values[:5000])))
        raise QueryError(f"{comparison}: no image has that value. Nearest: {close}")
    return Comparison(fact.name, relation, spelled or value, fact.kind)


def _as_understood(fact: FactName, comparison: Comparison) -> str:
    """Return the value with any multiplier or short year written out, so that the reading shows what is compared."""
    value = _without_stars(comparison.value, fact.name)
    if fact.kind == "date":
        if re.match(r"\d\d-\d\d-\d\d(?!\d)", value):
            raise QueryError(f"{comparison}: {value!r} may have its year first or last. Write it as in 2024-06-15")
        return value if re.search(r"\d{4}", value) else show_date(next(iter(read_date(value).values())))
    if (
        fact in FILE_FACTS
        and fact.name != "rating"
        and (number := read_number(value))
        and number.unit not in ("", "px")
    ):
        raise QueryError(f"{comparison}: {fact.name!r} is in pixels, and units are not converted")
    return written_out(value)


def _misfit(fact: FactName, value: str) -> str:
    if value[0] in "<>=":
        return "the relations are <, <=, >, >= and ="
    if fact.kind == "date":
        cause = "may have its day or its month first" if read_date(value) else "is no date"
        return f"{value!r} {cause}. Write it as in 2024, 2024-06 or 2024-06-15"
    fix = f". If it holds dates, pass --facts '{fact.name}:date'" if read_date(value) else ""
    return f"{fact.name!r} holds numbers, written as in 1299.50, and {value!r} is none{fix}"
