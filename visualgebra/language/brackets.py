"""Reading square brackets: which of them hold a condition, and what the words inside say of one object."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from visualgebra.errors import LimitError, QueryError
from visualgebra.language.conditions import MEASURES, Measure, OfOneObject, Partner
from visualgebra.language.diagnosis import mistake
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, replace_atoms
from visualgebra.language.facts import Comparison
from visualgebra.language.words import find_relation, from_words, words_of

MAX_DEPTH = 8  # of brackets inside brackets

_MARKS = re.compile(
    r""""(?:[^"\\]|\\.)*"|[“„](?:[^”“"\\]|\\.)*[”“"]|(?<![^\s(\[=])['‘](?:[^'’\\]|\\.|['’](?=\w))*['’](?!\w)|[\[\]]""",
    re.S,
)
_ENDS_NOUN = re.compile(r"""(?:[\w)\]"”'’]|\w[^\s\w=<>≤≥(,&|~^!]+)\s*$""")
# After one of these, brackets are text: a value, as in `size=[10]`, or a name that starts with a bracket.
_OPENS_TEXT = re.compile(r"""(?:[=≤≥]|<(?!->)|(?<!-)>)\s*[^\s()&|~^!,]*$|(?<![^\s(])(?i:and|or|xor|not)\s*$""")
_GOES_ON = re.compile(r"(?!(?:AND|X?OR|NOT)\b)\w|[-_.]\w|\s*[=<>≤≥](?![-=]+>)")  # as in `size[cm] > 3` and `a[1]_b`
_AROUND = 200  # characters
_LONGEST_NAME = 6  # words on either side of the brackets

IsName = Callable[[str], bool]


def find_conditions(text: str, is_name: IsName | None = None) -> Iterator[tuple[int, int]]:
    """Yield the span of each outermost pair of brackets that holds a condition, and is no part of a name or a value.

    >>> list(find_conditions('dog[x > 0.5] AND size[cm] > 3 AND tag=[a] AND "b[c]"'))
    [(3, 12)]
    """
    depth, start, last_end = 0, 0, -1
    for mark in _MARKS.finditer(text) if "[" in text else ():
        if mark[0] == "[":
            depth, start = depth + 1, start if depth else mark.start()
            if depth > MAX_DEPTH:
                raise mistake(LimitError, text, mark.start(), f"conditions pass the limit of {MAX_DEPTH} levels")
        elif mark[0] == "]" and depth:
            depth -= 1
            if not depth and (start == last_end or _is_condition(text, start, mark.end(), is_name)):
                yield start, (last_end := mark.end())
    if depth and _is_condition(text, start, start + len(re.split(r"[\s)]", text[start:], maxsplit=1)[0]), is_name):
        raise mistake(QueryError, text, start, "an unclosed bracket: add the closing ']', or quote the name")


def _is_condition(text: str, start: int, end: int, is_name: IsName | None) -> bool:
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    if not _ENDS_NOUN.search(before) or _OPENS_TEXT.search(before) or (text[end - 1] == "]" and _GOES_ON.match(after)):
        return False
    if is_name is None or end - start > _AROUND:
        return True
    starts = [word.start() for word in re.finditer(r"[^\s(&|~^!,]+", before)][-_LONGEST_NAME:]
    ends = [word.end() for word in re.finditer(r"[^\s)&|~^!,<>=≤≥]+", after)][:_LONGEST_NAME]
    heads, tails = ["", *(before[at:] for at in starts)], ["", *(after[:at] for at in ends)]
    return not any(is_name(head + text[start:end] + tail) for head in heads for tail in tails)


def as_condition(query: Expression) -> Expression:
    """Return a query as a condition on one object: its comparisons are measures, and its relations have a partner."""
    return replace_atoms(query, _of_one_object)


def _of_one_object(atom: Atom) -> Expression:
    if isinstance(atom, OfOneObject):
        return atom
    if isinstance(atom, Concept):
        compared = atom if isinstance(atom, Comparison) else Comparison.spelled(atom.name)
        if compared is not None and compared.field.lower() in MEASURES:
            with suppress(ValueError):
                number = float(compared.value.removesuffix("%")) / (100 if compared.value.endswith("%") else 1)
                if number >= 0 and (number <= 1 or compared is atom):  # else it may be a label, such as `score=5`
                    return Measure(compared.field.lower(), compared.relation, number)
        return Concept(atom.words[0])
    if not isinstance(atom, Phrase):
        raise QueryError(f"{atom} cannot stand in brackets, which are about one object: join it to the rest with AND")
    words = words_of(atom)
    found = find_relation(["" if word.apart else word.text for word in words[:-1]])
    return Partner(found[2], from_words(words[found[1] :])) if found and found[0] == 0 else atom
