"""Which brackets round the words of a phrase change its meaning: those of `(sleeping) cat`, and not of `(red) car`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from visualgebra.language.attribute_words import (
    ARTICLES,
    FRAMING_SPELLINGS,
    PICTURES,
    PREPOSITIONS,
    is_attribute_word,
    is_compound,
    is_verb,
    listed,
)
from visualgebra.language.names import is_everyday_word, normalize_name, quote
from visualgebra.language.nouns import known_noun

_FUNCTION_WORDS = PREPOSITIONS | ARTICLES | PICTURES | (frozenset(FRAMING_SPELLINGS) - {"distant"})
_FUNCTION_WORDS |= listed(
    """afar, also, are, away, both, each, every, has, have, her, his, is, it, its, just, left, multiple, only, please,
    present, right, several, that, thanks, their, them, there, this, too, up, visible, whose, one, two, three, four,
    five, six, seven, eight, nine, ten, zero, arent, doesnt, dont, isnt, bring, contains, exclude, find, maybe, minus,
    nearby, ones, perhaps, shots, snaps, something, unless"""
)


def is_function_word(word: str) -> bool:
    """Return whether a bare `word` beside others may be read as a part of the sentence, and not as a name."""
    name = normalize_name(word)
    return name in _FUNCTION_WORDS or is_everyday_word(word) or name[:1].isdigit()


def describes_scene(words: Sequence[str]) -> bool:
    """Return whether some bare `words` have a verb or a function word among them."""
    return any(is_function_word(word) or is_verb(normalize_name(word)) for word in words)


def _is_one_name(first: str, second: str) -> bool:
    pair = f"{first} {second}"
    return is_attribute_word(pair) or is_compound(pair) or known_noun(pair) is not None


def is_quoted(word: str) -> bool:
    """Return whether a word that is set apart is written with quotes or `=`, and so needs no brackets."""
    return quote(word) != word or "=" in word


@lru_cache(maxsize=10_000)
def meaningful(words: tuple[str, ...], apart: frozenset[int], negated: frozenset[int]) -> frozenset[int]:
    """Return the positions of the words that are set `apart`, without those that would be read the same if bare."""
    kept = {*apart, *negated, *(at for at, word in enumerate(words) if " " in word)}
    last, opening = len(words) - 1, 0
    while opening < last and (opening in kept or is_attribute_word(words[opening])):
        word, following = words[opening : opening + 2]
        runs_on = _is_one_name(word, following) or (opening + 1 not in kept and is_function_word(following))
        if runs_on and opening not in kept:
            break
        if not runs_on and opening not in negated and is_attribute_word(word) and not is_quoted(word):
            kept.discard(opening)
        opening += 1
    noun, follows_attribute = words[opening:], opening == last and is_attribute_word(words[last - 1])
    has_verb = not follows_attribute and any(is_verb(normalize_name(word)) for word in noun)
    is_name = opening == last or _is_one_name(*words[-2:]) or (opening > 0 and not any(map(known_noun, noun[:-1])))
    if is_name and not (has_verb or is_quoted(words[last]) or any(map(is_function_word, noun))):
        kept.discard(last)
    return frozenset(kept)
