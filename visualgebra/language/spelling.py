"""An English dictionary. It takes a fifth of a second to load, so it waits until a word is in doubt."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spellchecker import SpellChecker


@cache
def _dictionary() -> SpellChecker:
    from spellchecker import SpellChecker

    return SpellChecker(distance=1)


def is_word(word: str) -> bool:
    """Return whether the dictionary has `word`."""
    return word in _dictionary()
