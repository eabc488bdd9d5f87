"""The names of concepts and columns: comparing them as people type them, and quoting them."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_SEPARATORS = re.compile(r"(?<=[^\s_.=-])[\s_.-]+(?=[^\s_.=-])")
_RELATIONS = re.compile("([<>≤≥]=?)")
CONNECTIVE_WORDS = frozenset(["but", "either", "except", "neither", "no", "nor", "with", "without"])
# Alone, these would not read back as names: connectives, dates, and words with a mark that reading takes away.
_EVERYDAY = re.compile(
    rf"(?i){'|'.join(sorted(CONNECTIVE_WORDS))}|and/or|w/o?|anything|everything|nobody|no-one|today|yesterday|(?:19|20)[0-9]{{2}}(?:[-/][0-9]+){{0,2}}"
    r"|\+[^\W\d].*|[^=]*\w[?.;]+|.*[＆｜！（）].*|(?-i:NAND|XNOR|IMPLIES|IFF)"
    r"|\w+n['’]t|(?:that|there|who)['’]s"
)
_BARE = re.compile(r"""(?![-'‘’−–—]|(?:(?i:and|or|xor|not)|TRUE|FALSE)$|.*(?:->|[→↔]))[^\s()&|~^!,="“”„∧∨¬\\]+""")
_CASED_VALUE = re.compile(r"(?is)(like=|.*[<>≤≥=].*\d ?(?=[mb]$)).*")
_CONDITION = re.compile(r"\[[^\]]*$|^\[|\]$|\](?:\W|AND|X?OR|NOT)")  # square brackets that might be read as a condition


def name_key(name: str) -> str:
    """Return the key by which names are compared: the text after NFC and case folding."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def word_key(word: str) -> str:
    """Return `name_key`, but keep the case of a value whose case counts: `like=A.jpg`, or `5M` against `5m`."""
    found = _CASED_VALUE.fullmatch(word)
    return name_key(found[1]) + word[found.end(1) :] if found else name_key(word)


def is_everyday_word(word: str) -> bool:
    """Return whether a `word` that stands alone is read as something other than a name, as `without` and `2018` are."""
    return _EVERYDAY.fullmatch(word) is not None


def in_quotes(text: str) -> str:
    """Return a text in double quotes, with its own quotes and backslashes escaped."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def is_one_word(text: str) -> bool:
    """Return whether a text has no space, operator or quote in it."""
    return bool(_BARE.fullmatch(text)) and text.isprintable()


def quote(name: str) -> str:
    """Return a name as it must be typed.

    >>> print(quote("boots"), quote("hook and loop"), quote("Closure=Lace up"))
    boots "hook and loop" Closure="Lace up"
    """

    def part(text: str) -> str:
        bare = is_one_word(text) and ("=" in name or not is_everyday_word(text))
        return text if bare and ("=" in name or not _CONDITION.search(text)) else in_quotes(text)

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


def close_matches(word: str, options: Iterable[str], count: int = 1, cutoff: float = 0.8) -> list[str]:
    """Return the options that are spelled most like a `word`, best first. By default: the one that it is a typo of."""
    return get_close_matches(word, options, count, cutoff)


def nearest(name: str, options: Iterable[str], count: int = 3) -> list[str]:
    """Return the options to suggest for an unknown `name`: those spelled like it, or that share its words.

    >>> nearest("lether", ["suede", "Leather", "patent leather"]), nearest("heel", ["Closure=Zip", "Style=High heel"])
    (['Leather', 'patent leather'], ['Style=High heel'])
    """
    typed, by_spelling = normalize_name(name), defaultdict(list)
    for option in options:
        for spelling in dict.fromkeys([normalize_name(option), normalize_name(option).rpartition("=")[2]]):
            by_spelling[spelling].append(option)
    sharing = [text for text in by_spelling if f" {typed} " in f" {text} " or f" {text} " in f" {typed} "]
    closest, close = (close_matches(typed, by_spelling, 2 * count, cutoff) for cutoff in (0.7, 0.6))
    spellings = [*closest, *sharing, *close] or close_matches(typed, by_spelling, cutoff=0)
    return list(dict.fromkeys(option for spelling in spellings for option in by_spelling[spelling]))[:count]
