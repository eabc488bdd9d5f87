"""The names of concepts and columns: comparing them as people type them, and quoting them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

_SEPARATORS = re.compile(r"(?<=[^\s_.=-])[\s_.-]+(?=[^\s_.=-])")
_RELATIONS = re.compile("([<>≤≥]=?)")
CONNECTIVE_WORDS = frozenset(["but", "either", "except", "neither", "no", "nor", "with", "without"])
# Alone, these would not read back as names: connectives, dates, and words with a mark that reading takes away.
_EVERYDAY = re.compile(
    rf"(?i){'|'.join(sorted(CONNECTIVE_WORDS))}|and/or|w/o?|anything|everything|nobody|no-one|today|yesterday|(?:19|20)[0-9]{{2}}(?:[-/][0-9]+){{0,2}}"
    r"|\+[^\W\d].*|[^=]*\w[?.;]+|.*[＆｜！（）].*"
)
_BARE = re.compile(r"""(?![-'‘’−–—]|(?:(?i:and|or|xor|not)|TRUE|FALSE)$)[^\s()&|~^!,="“”„∧∨¬\\]+""")


def name_key(name: str) -> str:
    """Return what two names have in common if they are the same name: their text after NFC and case folding."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def is_everyday_word(word: str) -> bool:
    """Return whether a `word` that stands alone is read as something other than a name, as `without` and `2018` are."""
    return _EVERYDAY.fullmatch(word) is not None


def quote(name: str) -> str:
    """Return a name as it must be typed.

    >>> print(quote("boots"), quote("hook and loop"), quote("Closure=Lace up"))
    boots "hook and loop" Closure="Lace up"
    """

    def part(text: str) -> str:
        bare = _BARE.fullmatch(text) and text.isprintable() and ("=" in name or not is_everyday_word(text))
        return text if bare else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    column, _, value = name.partition("=")
    return f"{column}={part(value)}" if value and part(column) == column else part(name)


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Return a name with case folded, one kind of apostrophe, and space, `_`, `-` and `.` alike between its words.

    >>> normalize_name("Full-grain  Leather"), normalize_name("A-"), normalize_name("Size = -1")
    ('full grain leather', 'a-', 'size=-1')
    """
    name = "=".join(part.strip() for part in name_key(name).replace("’", "'").split("="))
    parts = _RELATIONS.split(name)
    return _SEPARATORS.sub(" ", "".join(part.strip(" _") for part in parts) if parts[1:] else name)


def longest_by_word(names: Iterable[str]) -> dict[str, int]:
    """Return, for each word of some normalised names, the number of words in the longest name that it is in."""
    lengths: dict[str, int] = {}
    for words in sorted(map(str.split, names), key=len):
        lengths.update(dict.fromkeys(words, len(words)))
    return lengths


def nearest(name: str, options: list[str], count: int = 3) -> list[str]:
    """Return the options that a name was most likely meant to be."""
    typed = normalize_name(name)

    def likeness(option: str) -> float:
        spellings = {normalize_name(option), normalize_name(option).split("=")[-1]}
        within = any(f" {typed} " in f" {text} " or f" {text} " in f" {typed} " for text in spellings)
        return max(0.7 * within, *(SequenceMatcher(None, typed, text).ratio() for text in spellings))

    scored = sorted(((likeness(option), option) for option in options), key=lambda pair: -pair[0])[:count]
    return [option for score, option in scored if score >= min(0.6, scored[0][0])]
