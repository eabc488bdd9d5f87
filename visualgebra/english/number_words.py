"""Tagging how many of a thing a text asks for: `two dogs`, `at least 3 people`."""

from __future__ import annotations

import math
import re
from itertools import count

from visualgebra.english.facts_in_words import AFTER_NOUN, OR_MORE, THAN
from visualgebra.english.periods import read_whole_number
from visualgebra.english.scanner import Scanner, wording
from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import ARTICLES, PICTURES, is_verb, listed
from visualgebra.language.diagnosis import mistake
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import is_plural
from visualgebra.language.numbers import is_known_unit

_HOW_MANY = wording(
    "(?P<not>no |not )?"
    "(?P<words>at least|at most|up to|more than|fewer than|less than|over|under|between|exactly|just|only)"
)
_NUMBER_WORDS = wording("(?P<one>(?:a|one|just a|only a|just one|only one) (?:single|lone))|multiple|several|a few")
_NAMED_NUMBERS = {"a couple of": 2, "couple of": 2, "half a dozen": 6, "a dozen": 12}
_TO = wording("(?-i:or)|to|and")
_BUT = wording("but|(?-i:and)")
_FEWER = wording("at most|fewer than|less than|under|not? more than")
_DIGITS = re.compile(r"([0-9]{1,2})(?:(\+)|[-–]([0-9]{1,2}))")
# After a number, these make a measure of one thing: `two piece suits`.
_MEASURES = listed(
    """am, bedroom, day, door, foot, hour, lane, layer, leaf, night, o'clock, pack, piece, pm, point, seater, speed,
    star, storey, story, string, tier, tone, way, wheel, year"""
)
_NO_NOUNS = listed("am, o'clock, piece, pm, way")
_MOST_COUNTED = 20  # a larger bare number is a part of a name, as in `747 airplanes`


def tag_number(scanner: Scanner, at: int) -> int | None:
    """Tag `two`, `at least 3`, `three or more` and `a single` before a noun, with the fewest and the most."""
    if not scanner.opens_run or not (found := _read_number(scanner, at + (scanner.word(at) == "the"))):
        return None
    fewest, most, end, is_bare = found
    following = scanner.word(end)
    if following == "of" and not is_bare:
        return _tag_tally(scanner, at, end, fewest, most)
    is_noun = scanner.kind(end) in ("QUOTED", "_OPEN") or (following and following not in AFTER_NOUN - PICTURES)
    has_noun_after = scanner.word(end + 1) not in ("", *AFTER_NOUN)
    is_measure = is_known_unit(following) or (following in _MEASURES and (has_noun_after or following in _NO_NOUNS))
    if not is_noun or is_measure or following in PICTURES or scanner.is_named(at, end, inside=is_bare):
        return None
    if is_bare and (fewest > _MOST_COUNTED or (fewest != 1 and not _is_plural_next(scanner, end))):
        return None
    if most == 1 and scanner.tagged[-1:] in (["not"], ["without"]) and scanner.word(at) in ("a", "one"):
        return end  # `not a single person` is none at all
    after = next(place for place in count(end) if not scanner.word(place))
    if is_bare and (more := scanner.match(OR_MORE, after)) and scanner.kind(more[1]) not in ("WORD", "QUOTED"):
        fewest, most = (fewest, math.inf) if more[0]["more"] else (0, most)  # `two people or more`
        scanner.used[after] = more[1]
    elif is_bare and fewest and scanner.choices.choose(False):
        most = math.inf
    return scanner.add("NUMBER", at, end, (fewest, most))


def _read_number(scanner: Scanner, at: int) -> tuple[int, float, int, bool] | None:
    """Return the fewest, the most, the place after the words, and whether they are a number alone."""
    if found := scanner.match(_NUMBER_WORDS, at):
        return (1, 1, found[1], False) if found[0]["one"] else (2, math.inf, found[1], False)
    if digits := _DIGITS.fullmatch(scanner.word(at)):
        return int(digits[1]), math.inf if digits[2] else int(digits[3]), at + 1, False
    found = scanner.match(_HOW_MANY, at)
    start = found[1] if found else at
    words = " ".join(found[0]["words"].lower().split()) if found else ""
    if not (first := _first_number(scanner, start, words)):
        return None
    number, end = first
    if (after := scanner.skip(_TO, end)) > end and (scanner.kind(end) == "_AND") == (words == "between"):
        last = scanner.value(after, read_whole_number, longest=2)
        if last and words in ("", "between") and (scanner.kind(end) != "_OR" or last[0] == number + 1):
            return min(number, last[0]), max(number, last[0]), last[1], False
    if not words and (more := scanner.match(OR_MORE, end)):
        return (number, math.inf, more[1], False) if more[0]["more"] else (0, number, more[1], False)
    relation = THAN.get(words, "=")
    if found and found[0]["not"]:
        relation = {"<": ">=", ">": "<="}.get(relation, "")
    spans = {"<": (0, number - 1), "<=": (0, number), ">": (number + 1, math.inf), ">=": (number, math.inf)}
    if not relation or words == "between":
        return None
    fewest, most = spans.get(relation, (number, number))
    after = scanner.skip(_BUT, end)
    goes_on = most == math.inf and after > end and scanner.match(_FEWER, after)  # `more than 2 but fewer than 5`
    if goes_on and (upper := _read_number(scanner, after)):
        return fewest, upper[1], upper[2], False
    return fewest, most, end, not words


def _first_number(scanner: Scanner, at: int, bound: str) -> tuple[int, int] | None:
    """Return the number that starts at a place, and the place after it. In `at least a dog`, the article is one."""
    word = scanner.word(at)
    if word in ("a", "an", "half", "couple"):
        named = scanner.value(at, lambda text: _NAMED_NUMBERS.get(text.lower()), 3)
        return named or ((1, at + 1) if bound == "at least" and word in ARTICLES else None)
    return None if read_whole_number(word) is None else scanner.value(at, read_whole_number, 2)


def _is_plural_next(scanner: Scanner, at: int) -> bool:
    """Return whether the noun that follows is in the plural, as in `two black and white cows on a hill`."""
    last = ""
    for place in range(at, at + 10):
        word = scanner.word(place)
        if scanner.kind(place) in ("QUOTED", "_OPEN"):
            return True
        if (
            word
            and normalize_name(scanner.between(at, place + 1)).endswith(tuple(scanner.lexicon.query_names))
            and scanner.is_named(place, place + 1)
        ):
            return True  # a rule's name has no plural
        if not word and scanner.kind(place) in ("_AND", "_OR", "_COMMA") and scanner.lexicon.is_attribute(last):
            continue
        opens_description = is_verb(word) or word in ("left", "right")
        if not word or word in AFTER_NOUN | ARTICLES or (last and opens_description and is_plural(last)):
            break
        last = word
    return bool(last) and is_plural(last)


def _tag_tally(scanner: Scanner, at: int, end: int, fewest: int, most: float) -> int | None:
    """Tag `at least two of (a, b, c)` as the formal count. Refuse it without brackets, as its list has no clear end."""
    bound = "at least" if most == math.inf else "exactly" if fewest == most else "at most" if not fewest else ""
    if bound and scanner.kind(end + 1) == "_OPEN" and most >= 0:
        return scanner.add("COUNT", at, end + 1, f"{bound} {fewest or int(most)} of")
    if any(scanner.kind(place) in ("_COMMA", "_OR") for place in range(end + 1, end + 5)):
        cause = "put the list in brackets, as in AT LEAST 2 OF (cat, dog, bird)"
        raise mistake(QueryError, scanner.text, scanner.tokens[at].start_pos or 0, cause)
    return None
