"""Tagging the facts that a text gives in words: `price under 100`, `in 2018`.

Each function looks at one place. If its wording starts there, it tags it and returns the place after it.
"""

from __future__ import annotations

import re
from functools import partial

from visualgebra.english.periods import Span, read_period
from visualgebra.english.scanner import Scanner, wording
from visualgebra.language.attribute_words import PICTURES, PREPOSITIONS, listed
from visualgebra.language.expression import Expression, signed
from visualgebra.language.fact_names import is_amount
from visualgebra.language.facts import Comparison
from visualgebra.language.names import CONNECTIVE_WORDS, normalize_name
from visualgebra.language.numbers import is_currency, is_known_unit, read_number


def _table(words_by_relation: dict[str, str]) -> dict[str, str]:
    return {words: relation for relation, text in words_by_relation.items() for words in listed(text)}


def _any_of(table: dict[str, str]) -> str:
    return "|".join(sorted(table, key=len, reverse=True))


THAN = _table(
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
_COMPARED = wording(rf"(?:(?:is|of) )?(?:(?P<not>not|no|isn't) )?(?P<words>between|from|{_any_of(THAN)})")
_DATED = wording(rf"(?:(?P<not>not|no) )?(?P<words>between|{_any_of(_WHEN)})")
_UP_TO = wording("and|to|until|through|-|–")
_RANGE = re.compile(r"([$€£¥]?[0-9]+(?:\.[0-9]+)?)[-–]([$€£¥]?[0-9]+(?:\.[0-9]+)?)")
OR_MORE = wording("(?-i:or|and) (?:(?P<more>more|over|above|up|higher|later|after)|less|fewer|under|below|earlier)")

# Without labels to say so, these are still taken for facts. A search that has no such column says that.
_LIKELY_FACTS = listed("age, cost, depth, length, price, rating, score, size, weight")
_IMPLIED_FACTS = {"cheaper than": "price", "wider than": "width", "narrower than": "width", "taller than": "height"}
_TAKEN = listed("captured, made, photographed, shot, taken")
AFTER_NOUN = PREPOSITIONS | PICTURES | CONNECTIVE_WORDS | listed("are, is, that, where, which, who")
_MAY_BE_DATE = re.compile(  # a quick first test, before any text is read as a date
    r"(?i)[0-9]|(?:the|last|this|past|early|mid|late|\w{3,6}day|today|\w{1,12}\s+\w{1,6}\s+ago)\b"
    r"|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|spring|summer|autumn|fall|winter"
)


def tag_comparison(scanner: Scanner, at: int) -> int | None:
    """Tag `width not over 100`, `price between 5 and 10`, `price 5 or less` and `under $100`."""
    found = scanner.match(_COMPARED, at)
    start = found[1] if found else at
    if not any(map(str.isdigit, scanner.word(start)[:5])):
        return None
    words = " ".join(found[0]["words"].lower().split()) if found else ""
    field, length = _field_before(scanner, "number")
    if field and (ends := _RANGE.fullmatch(scanner.word(start))) and words in ("", "is", "of", "from", "between"):
        within = signed(_within(field, *sorted(ends.groups(), key=_magnitude)), not (found and found[0]["not"]))
        is_named = scanner.is_named(at - length, start + 1, inside=False)
        return None if is_named else _add_fact(scanner, within, length, at, start + 1)
    amount = partial(_amount, field=field or _field_continued(scanner, "number"))
    if not (field or found) or not (low := scanner.value(start, amount)):
        return None
    unit = number.unit if (number := read_number(low[0])) else ""
    if not field and found and words not in ("of", "in", "is", "from") and not scanner.is_named(at, low[1]):
        field = "price" if is_currency(unit) else _IMPLIED_FACTS.get(words, "") if unit in ("", "px") else ""
        field = field or ("" if _noun_follows(scanner, low[1]) else _field_continued(scanner, "number"))
    if not field:
        return None
    query: Expression
    if (after := scanner.skip(_UP_TO, low[1])) > low[1] and words in ("between", "from"):
        if not (high := scanner.value(after, amount)):
            return None
        query, end = _within(field, *sorted([low[0], high[0]], key=_magnitude)), high[1]
    elif more := _or_more(scanner, low[1]):
        query, end = Comparison(field, ">=" if more[0]["more"] else "<=", low[0]), more[1]
    elif words in THAN or words == "from":
        query, end = Comparison(field, THAN.get(words, ">="), low[0]), low[1]
    else:
        return None
    if scanner.is_named(at - length, end, inside=False):
        return None
    return _add_fact(scanner, signed(query, not (found and found[0]["not"])), length, at, end)


def _amount(text: str, field: str = "") -> str | None:
    return text if is_amount(text, field) else None


def _magnitude(text: str) -> float:
    return number.readings.get(".", 0) if (number := read_number(text)) else 0


def _within(field: str, first: str, last: str) -> Expression:
    return Comparison(field, ">=", first) & Comparison(field, "<=", last)


def _noun_follows(scanner: Scanner, at: int) -> bool:
    return scanner.word(at) not in ("", *AFTER_NOUN)


def _or_more(scanner: Scanner, at: int) -> tuple[re.Match[str], int] | None:
    """Match the end of `5 or more`. In `over 5 and below 9`, the same words open another comparison."""
    more = scanner.match(OR_MORE, at)
    following = scanner.word(more[1]) if more else ""
    return None if following == "than" or _amount(following) or _MAY_BE_DATE.match(following) else more


def _is_fact(scanner: Scanner, name: str, kind: str) -> bool:
    if (fact := scanner.lexicon.facts.by_name.get(normalize_name(name))) is not None:
        return fact.kind == kind
    return kind == "number" and name.lower() in _LIKELY_FACTS and not scanner.lexicon.is_label(name)


def _field_continued(scanner: Scanner, kind: str) -> str:
    """Return the fact that was compared just before a joining word, as in `height over 300 and under 600`."""
    if len(scanner.tagged) < 2 or scanner.tagged[-1].type not in ("_AND", "_OR", "BUT", "PAUSE"):
        return ""
    last = scanner.tagged[-2]
    comparison = last.value.atoms()[0] if last.type == "FACT" else Comparison.spelled(last)
    return comparison.field if comparison is not None and _is_fact(scanner, comparison.field, kind) else ""


def _field_before(scanner: Scanner, kind: str) -> tuple[str, int]:
    """Return the fact of a kind that the last words name, and the number of its tokens."""
    words = scanner.last_words(4)
    if scanner.tagged and scanner.tagged[-1].type == "QUOTED":
        words = [scanner.tagged[-1][1:-1]]
    for start in range(len(words)):
        if _is_fact(scanner, name := " ".join(words[start:]), kind):
            return name, len(words) - start
    return "", 0


def _add_fact(scanner: Scanner, query: Expression, length: int, at: int, end: int) -> int:
    """Tag a fact in place of the `length` tokens that named it, and of an article before them."""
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
    field = field or (_field_continued(scanner, "date") if not _noun_follows(scanner, first[1]) else "")
    span, end = first
    relation = _WHEN.get(words, "=")
    after = scanner.skip(_UP_TO, end)
    has_end = after > end and (words == "between" or (words == "from" and scanner.word(end)))  # `and` is no word
    if has_end and (last := scanner.value(after, read)):
        span, end = _from_to(scanner.between(start, end), span, last[0]), last[1]
    elif relation == "=" and (more := _or_more(scanner, end)):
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


def _from_to(opening: str, first: Span, last: Span) -> Span:
    """Return the time from one span to another. A month with no year, as in `June to August 2023`, gets the last's."""
    year = last.first[:4]
    if opening.isalpha() and year.isdigit():
        dated = (read_period(f"{opening} {int(year) - back}", after_preposition=True) for back in (0, 1))
        first = next((span for span in dated if span and span.first <= last.last), first)
    first, last = sorted([first, last])
    return Span(first.first, last.last, first.is_guess or last.is_guess)


def _is_time_taken(scanner: Scanner, preposition: str, at: int, end: int) -> bool:
    """Return whether a date with no fact before it says when the photo was taken. In `class of 2020` it does not."""
    facts, before = scanner.lexicon.facts, scanner.word(at - 1) if scanner.last_words(1) else ""
    if "taken" not in facts.by_name or before in facts.columns or before in _LIKELY_FACTS:
        return False
    if before in facts.given or before in ("path", "taken", "width", "height"):  # but `city` and `camera` are nouns too
        return False
    is_year = scanner.word(end - 1).isdigit() and end - at <= 1 + len(preposition.split())
    following = scanner.word(end)
    if is_year and is_known_unit(following) and following != "in":
        return False  # `over 2000 meters`
    if preposition in ("of", "is", "under", "below", "less than", "over", "above", "more than", "at least", "at most"):
        return preposition == "of" and (not before or before in PICTURES)
    if preposition:
        return not (scanner.word(end - 1) in ("march", "may") and following and following not in AFTER_NOUN)
    earlier = scanner.tagged[-4:]
    if not scanner.opens_run and any(
        token.type in ("COMPARISON", "_EQUALS") or set(token) & set("<>≤≥") for token in earlier
    ):
        return False  # the rest of a value, as in `added >= 15 June 2024`
    return before not in PREPOSITIONS and not (is_year and following and following not in AFTER_NOUN)
