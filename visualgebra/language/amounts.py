"""Tagging the numbers in a text: comparisons in words, dates, and how many of a thing.

Each function looks at one place. If its wording starts there, it tags it and returns the place after it.
"""

from __future__ import annotations

import math
import re
from functools import partial
from itertools import count

from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import ARTICLES, PICTURES, PREPOSITIONS, is_verb, listed
from visualgebra.language.diagnosis import mistake
from visualgebra.language.expression import Expression, signed
from visualgebra.language.fact_names import is_amount
from visualgebra.language.facts import Comparison
from visualgebra.language.names import CONNECTIVE_WORDS, normalize_name
from visualgebra.language.nouns import is_plural
from visualgebra.language.numbers import is_currency, is_known_unit, read_number
from visualgebra.language.periods import Span, read_period, read_whole_number
from visualgebra.language.scanner import Scanner, wording


def _table(words_by_relation: dict[str, str]) -> dict[str, str]:
    return {words: relation for relation, text in words_by_relation.items() for words in listed(text)}


def _any_of(table: dict[str, str]) -> str:
    return "|".join(sorted(table, key=len, reverse=True))


_THAN = _table(
    {
        "<": "under, below, less than, fewer than, lower than, smaller than, cheaper than, narrower than, before",
        "<=": "at most, up to, until, max, maximum",
        ">": """over, above, more than, greater than, higher than, larger than, bigger than, wider than, taller than,
            after""",
        ">=": "at least, since, min, minimum",
        "=": "exactly, equal to, equals, is, of, in",
    }
)
_WHEN = _table(
    {
        "<": "before, earlier than, older than, prior to, from before, under, below, less than",
        "<=": "until, till, up to, up until, at most",
        ">": "after, later than, newer than, from after, over, above, more than",
        ">=": "since, at least",
        "=": "in, from, during, on, of, within, is",
    }
)
_COMPARED = wording(rf"(?:(?:is|of) )?(?:(?P<not>not|no|isn't) )?(?P<words>between|from|{_any_of(_THAN)})")
_DATED = wording(rf"(?:(?P<not>not|no) )?(?P<words>between|{_any_of(_WHEN)})")
_UP_TO = wording("and|to|until|through|-|–")
_OR_MORE = wording("(?-i:or|and) (?:(?P<more>more|over|above|up|higher|later|after)|less|fewer|under|below|earlier)")
_HOW_MANY = wording(
    "(?P<not>no |not )?"
    "(?P<words>at least|at most|up to|more than|fewer than|less than|over|under|between|exactly|just|only)"
)
_NUMBER_WORDS = wording("(?P<one>(?:a|one|just a|only a|just one|only one) (?:single|lone))|multiple")
_TO = wording("(?-i:or)|to|and")
_BUT = wording("but|(?-i:and)")
_FEWER = wording("at most|fewer than|less than|under|not? more than")
_DIGITS = re.compile(r"([0-9]{1,2})(?:(\+)|[-–]([0-9]{1,2}))")

# Without labels to say so, these are still taken for facts. A search that has no such column says that.
_LIKELY_FACTS = listed("age, cost, depth, length, price, rating, score, size, weight")
_IMPLIED_FACTS = {"cheaper than": "price", "wider than": "width", "narrower than": "width", "taller than": "height"}
_TAKEN = listed("captured, made, photographed, shot, taken")
# After a number, these make a measure of one thing: `two piece suits`.
_MEASURES = listed(
    """am, bedroom, day, door, foot, hour, lane, layer, leaf, night, o'clock, pack, piece, pm, point, seater, speed,
    star, storey, story, string, tier, tone, way, wheel, year"""
)
_NO_NOUNS = listed("am, o'clock, piece, pm, way")
_MOST_COUNTED = 20  # a larger bare number is a part of a name, as in `747 airplanes`


def tag_comparison(scanner: Scanner, at: int) -> int | None:
    """Tag `width not over 100`, `price between 5 and 10`, `price 5 or less` and `under $100`."""
    found = scanner.match(_COMPARED, at)
    start = found[1] if found else at
    if not any(map(str.isdigit, scanner.word(start)[:5])) or not (low := scanner.value(start, _amount)):
        return None
    words = " ".join(found[0]["words"].lower().split()) if found else ""
    field, length = _field_before(scanner, "number")
    unit = number.unit if (number := read_number(low[0])) else ""
    if not field and found and words not in ("of", "in", "is", "from") and not scanner.is_named(at, low[1]):
        field = "price" if is_currency(unit) else _IMPLIED_FACTS.get(words, "") if unit in ("", "px") else ""
    if not field:
        return None
    query: Expression
    if (after := scanner.skip(_UP_TO, low[1])) > low[1] and words in ("between", "from"):
        if not (high := scanner.value(after, _amount)):
            return None
        query, end = _within(field, *sorted([low[0], high[0]], key=_magnitude)), high[1]
    elif more := scanner.match(_OR_MORE, low[1]):
        query, end = Comparison(field, ">=" if more[0]["more"] else "<=", low[0]), more[1]
    elif words in _THAN or words == "from":
        query, end = Comparison(field, _THAN.get(words, ">="), low[0]), low[1]
    else:
        return None
    if scanner.is_named(at - length, end, inside=False):
        return None
    return _add_fact(scanner, signed(query, not (found and found[0]["not"])), length, at, end)


def _amount(text: str) -> str | None:
    return text if is_amount(text) else None


def _magnitude(text: str) -> float:
    return number.readings.get(".", 0) if (number := read_number(text)) else 0


def _within(field: str, first: str, last: str) -> Expression:
    return Comparison(field, ">=", first) & Comparison(field, "<=", last)


def _field_before(scanner: Scanner, kind: str) -> tuple[str, int]:
    """Return the fact of a kind that the last words name, and the number of its tokens."""
    lexicon, words = scanner.lexicon, scanner.last_words(4)
    if scanner.tagged and scanner.tagged[-1].type == "QUOTED":
        words = [scanner.tagged[-1][1:-1]]
    for start in range(len(words)):
        name = " ".join(words[start:])
        fact = lexicon.facts.by_name.get(normalize_name(name))
        is_likely = fact is None and kind == "number" and name.lower() in _LIKELY_FACTS and not lexicon.is_label(name)
        if is_likely or (fact is not None and fact.kind == kind):
            return name, len(words) - start
    return "", 0


def _add_fact(scanner: Scanner, query: Expression, length: int, at: int, end: int) -> int:
    """The fact takes the place of the `length` tokens that named it, and of an article before them."""
    del scanner.tagged[len(scanner.tagged) - length :]
    while length and (last := scanner.last_words(1)) and last[0].lower() in ("a", "an", "the", "whose", "its"):
        scanner.tagged.pop()
    return scanner.add("FACT", at, end, query)


def tag_date(scanner: Scanner, at: int) -> int | None:
    """Tag `in 2018`, `June 2024`, `added before last summer` and `between 2018 and 2020`."""
    found = scanner.match(_DATED, at)
    words = " ".join(found[0]["words"].lower().split()) if found else ""
    start = found[1] if found else at
    if not _MAY_BE_DATE.match(scanner.text, scanner.tokens[min(start, len(scanner.tokens) - 1)].start_pos or 0):
        return None
    read = partial(read_period, after_preposition=words not in ("", "of", "is"))
    if not (first := scanner.value(start, read)):
        return None
    field, length = _field_before(scanner, "date")
    span, end = first
    relation = _WHEN.get(words, "=")
    if words in ("between", "from") and (after := scanner.skip(_UP_TO, end)) > end:
        if (last := scanner.value(after, read)) and (words == "between" or scanner.word(end)):
            if scanner.word(start).isalpha() and end == start + 1:  # `between June and August 2023`
                span = read(f"{scanner.word(start)} {last[0].first[:4]}") or span
                if span.first > last[0].last:
                    span = read(f"{scanner.word(start)} {int(last[0].first[:4]) - 1}") or span
            span, end = Span(span.first, last[0].last, span.is_guess or last[0].is_guess), last[1]
    elif relation == "=" and (more := scanner.match(_OR_MORE, end)) and not scanner.word(more[1]):
        relation, end = ">=" if more[0]["more"] else "<=", more[1]
    if scanner.is_named(at - length, end, inside=not field) or not (field or _is_time_taken(scanner, words, at, end)):
        return None
    if not field:
        field, length = "taken", int(scanner.word(at - 1) in _TAKEN and bool(scanner.last_words(1)))
    if span.is_guess:
        dates = span.first if span.first == span.last else f"{span.first} to {span.last}"
        scanner.choices.note(f"{scanner.between(start, end)!r} was taken as {dates}")
    query = Comparison(field, relation, span.first if relation in ("<", ">=", "=") else span.last)
    within = _within(field, span.first, span.last) if relation == "=" and span.first != span.last else query
    return _add_fact(scanner, signed(within, not (found and found[0]["not"])), length, at, end)


_MAY_BE_DATE = re.compile(
    r"(?i)[0-9]|(?:the|last|this|past|today|yesterday|\w{1,12}\s+\w{1,6}\s+ago)\b|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec"
    r"|spring|summer|autumn|fall|winter"
)


def _is_time_taken(scanner: Scanner, preposition: str, at: int, end: int) -> bool:
    """Return whether a date with no fact before it says when the photo was taken. In `class of 2020` it does not."""
    facts, before = scanner.lexicon.facts, scanner.word(at - 1) if scanner.last_words(1) else ""
    if "taken" not in facts.by_name or before in facts.columns or before in facts.by_name or before in _LIKELY_FACTS:
        return False
    is_year = scanner.word(end - 1).isdigit() and end - at <= 1 + len(preposition.split())
    following = scanner.word(end)
    if is_year and is_known_unit(following) and following != "in":
        return False  # `over 2000 meters`
    if preposition in ("of", "is", "under", "below", "less than", "over", "above", "more than", "at least", "at most"):
        return preposition == "of" and (not before or before in PICTURES)
    if preposition:
        return not (scanner.word(end - 1) in ("march", "may") and following and following not in _AFTER_NOUN)
    earlier = scanner.tagged[-4:]
    if not scanner.opens_run and any(
        token.type in ("COMPARISON", "_EQUALS") or set(token) & set("<>≤≥") for token in earlier
    ):
        return False  # the rest of a value, as in `added >= 15 June 2024`
    return before not in PREPOSITIONS and not (is_year and following and following not in _AFTER_NOUN)


_AFTER_NOUN = PREPOSITIONS | PICTURES | CONNECTIVE_WORDS | listed("are, is, that, where, which, who")


def tag_number(scanner: Scanner, at: int) -> int | None:
    """Tag `two`, `at least 3`, `three or more` and `a single` before a noun, with the fewest and the most."""
    if not scanner.opens_run or not (found := _read_number(scanner, at + (scanner.word(at) == "the"))):
        return None
    fewest, most, end, is_bare = found
    following = scanner.word(end)
    if following == "of" and not is_bare:
        return _tag_tally(scanner, at, end, fewest, most)
    is_noun = scanner.kind(end) in ("QUOTED", "_OPEN") or (following and following not in _AFTER_NOUN - PICTURES)
    has_noun_after = scanner.word(end + 1) not in ("", *_AFTER_NOUN)
    is_measure = is_known_unit(following) or (following in _MEASURES and (has_noun_after or following in _NO_NOUNS))
    if not is_noun or is_measure or following in PICTURES or scanner.is_named(at, end, inside=is_bare):
        return None
    if is_bare and (fewest > _MOST_COUNTED or (fewest != 1 and not _is_plural_next(scanner, end))):
        return None
    if most == 1 and scanner.tagged[-1:] in (["not"], ["without"]) and scanner.word(at) in ("a", "one"):
        return end  # `not a single person` is none at all
    after = next(place for place in count(end) if not scanner.word(place))
    if is_bare and (more := scanner.match(_OR_MORE, after)) and scanner.kind(more[1]) not in ("WORD", "QUOTED"):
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
    if read_whole_number(scanner.word(start)) is None or not (first := scanner.value(start, read_whole_number, 2)):
        return None
    (number, end), words = first, " ".join(found[0]["words"].lower().split()) if found else ""
    if (after := scanner.skip(_TO, end)) > end and (scanner.kind(end) == "_AND") == (words == "between"):
        last = scanner.value(after, read_whole_number, longest=2)
        if last and words in ("", "between") and (scanner.kind(end) != "_OR" or last[0] == number + 1):
            return min(number, last[0]), max(number, last[0]), last[1], False
    if not words and (more := scanner.match(_OR_MORE, end)):
        return (number, math.inf, more[1], False) if more[0]["more"] else (0, number, more[1], False)
    relation = _THAN.get(words, "=")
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


def _is_plural_next(scanner: Scanner, at: int) -> bool:
    """Return whether the noun that follows is in the plural, as in `two black and white cows on a hill`."""
    last = ""
    for place in range(at, at + 10):
        word = scanner.word(place)
        if scanner.kind(place) in ("QUOTED", "_OPEN"):
            return True
        if not word and scanner.kind(place) in ("_AND", "_OR", "_COMMA") and scanner.lexicon.is_attribute(last):
            continue
        opens_description = is_verb(word) or word in ("left", "right")
        if not word or word in _AFTER_NOUN | ARTICLES or (last and opens_description and is_plural(last)):
            break
        last = word
    return bool(last) and is_plural(last)


def _tag_tally(scanner: Scanner, at: int, end: int, fewest: int, most: float) -> int | None:
    """`at least two of (a, b, c)` is the formal count. Without the brackets, its list would have no clear end."""
    bound = "at least" if most == math.inf else "exactly" if fewest == most else "at most" if not fewest else ""
    if bound and scanner.kind(end + 1) == "_OPEN" and most >= 0:
        return scanner.add("COUNT", at, end + 1, f"{bound} {fewest or int(most)} of")
    if any(scanner.kind(place) in ("_COMMA", "_OR") for place in range(end + 1, end + 5)):
        cause = "put the list in brackets, as in AT LEAST 2 OF (cat, dog, bird)"
        raise mistake(QueryError, scanner.text, scanner.tokens[at].start_pos or 0, cause)
    return None
