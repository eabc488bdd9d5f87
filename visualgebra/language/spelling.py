"""An English dictionary: that of pyspellchecker. It is loaded only once a word is in doubt."""

from __future__ import annotations

import gzip
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_COMMON = 400  # uses, among the dictionary's hundreds of millions: `frisbee` has about as many


@cache
def _words() -> frozenset[bytes]:
    """Return the keys of the dictionary's JSON file. A `SpellChecker` takes five times as long to load."""
    content = gzip.decompress(files("spellchecker").joinpath("resources", "en.json.gz").read_bytes())
    return frozenset(content.split(b'"')[1::2])


@cache
def _checker() -> SpellChecker:
    from spellchecker import SpellChecker

    return SpellChecker(distance=1)


def is_word(word: str) -> bool:
    """Return whether the dictionary has a lower-case `word`."""
    return word.isascii() and word.encode() in _words()


def corrections(word: str) -> list[str]:
    """Return the common words that are one letter from `word`, the most common first."""
    checker = _checker()
    common = (each for each in checker.known(checker.edit_distance_1(word)) if checker[each] >= _COMMON)
    return sorted(common, key=lambda each: (-checker[each], each))
