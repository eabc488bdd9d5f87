"""The names of concepts and columns: comparing them as people type them, and quoting them."""

from __future__ import annotations

import re
import unicodedata
from difflib import SequenceMatcher

_SEPARATORS = re.compile(r"(?<=[^\s_.=-])[\s_.-]+(?=[^\s_.=-])")
_RELATIONS = re.compile("([<>≤≥]=?)")
_BARE = re.compile(r"""(?![-'‘’−–—]|(?:(?i:and|or|xor|not)|TRUE|FALSE)$)[^\s()&|~^!,="“”„∧∨¬\\]+""")


def name_key(name: str) -> str:
    """Names are equal after NFC and case folding."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def quote(name: str) -> str:
    """A name as it must be typed.

    >>> print(quote("boots"), quote("hook and loop"), quote("Closure=Lace up"))
    boots "hook and loop" Closure="Lace up"
    """

    def part(text: str) -> str:
        bare = _BARE.fullmatch(text) and text.isprintable()
        return text if bare else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    column, _, value = name.partition("=")
    return f"{column}={part(value)}" if value and part(column) == column else part(name)


def normalize_name(name: str) -> str:
    """A name with case folded, one kind of apostrophe, and space, `_`, `-` and `.` alike between its words.

    >>> normalize_name("Full-grain  Leather"), normalize_name("A-"), normalize_name("Size = -1")
    ('full grain leather', 'a-', 'size=-1')
    """
    name = "=".join(part.strip() for part in name_key(name).replace("’", "'").split("="))
    parts = _RELATIONS.split(name)
    return _SEPARATORS.sub(" ", "".join(part.strip(" _") for part in parts) if parts[1:] else name)


def nearest(name: str, options: list[str], count: int = 3) -> list[str]:
    """The options that a name was most likely meant to be."""
    typed = normalize_name(name)

    def likeness(option: str) -> float:
        spellings = {normalize_name(option), normalize_name(option).split("=")[-1]}
        within = any(f" {typed} " in f" {text} " or f" {text} " in f" {typed} " for text in spellings)
        return max(0.7 * within, *(SequenceMatcher(None, typed, text).ratio() for text in spellings))

    scored = sorted(((likeness(option), option) for option in options), key=lambda pair: -pair[0])[:count]
    return [option for score, option in scored if score >= min(0.6, scored[0][0])]
