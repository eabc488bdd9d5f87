"""Tagging the everyday words of a text: those that join its parts, and the filler that says nothing.

Each function looks at one place. If its wording starts there, it tags it and returns the place after it.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile

from visualgebra.english.periods import read_whole_number
from visualgebra.english.scanner import PIECES, Scanner, wording
from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import ARTICLES, COLOURS, PICTURES, PREPOSITIONS, is_verb
from visualgebra.language.diagnosis import mistake
from visualgebra.language.names import quote
from visualgebra.language.nouns import known_noun
from visualgebra.language.operators import BINARY

_LONGEST_RUN = 8  # words that are looked back over
_THAT = "(?:that|which|who)"
_HAS = "(?:ha(?:s|ve)(?: got)?|contains?|shows?|includes?|features?)"
_THERE = "(?:(?:where|in which) )?there"
_OTHER_THAN = "other than|apart from|aside from|besides"
_PICTURES = f"(?:{'|'.join(sorted(PICTURES))})"

# Each token, with the wordings that always stand for it. The first that matches is taken.
_CONNECTIVES = {
    "WITH_OR_WITHOUT": "with (?-i:or|and) without",
    "NOT_BOTH": r"but not both(?!\s+\w)",
    "WITHOUT": rf"""without|with out(?! of\b)|w/o|except(?: for)?|(?:anything|everything|all) but(?! not?\b)
        |{_OTHER_THAN}|instead of|rather than|not (?:including|containing|showing)
        |{_THERE} (?:is|are)(?:n't| not)
        |(?:{_THAT} )?(?:do|does|did)(?:n't| not)(?: {_HAS}| want(?: to see)?)?
        |{_THAT} (?:lacks?|ha(?:s|ve)n't(?: got)?|never {_HAS})|(?:{_THAT} (?:is|are) )?(?:free|devoid|empty) of""",
    "NOBODY": "nobody|no one|no-one",
    "NO": "no|none of",
    "NOR": "neither|nor",
    "WITH": rf"with|w/|(?:along|together) with|as well as|{_THAT} (?:also )?{_HAS}|{_THERE}(?: is| are|'s)",
    "BUT": "but",
    "EITHER": "either",
    "IS_NOT": f"(?:{_THAT} )?(?:is|are|was|were)n't",
    "THAT_IS": f"{_THAT} (?:is|are|was|were)|that's|who's",
    "_OR": "and/or",
}
# These may also be names, so they count only where something follows them.
_WEAK_CONNECTIVES = {
    "WITHOUT": "excluding|exclude|minus|lacking|unless",
    "WITH": "containing|featuring|including|has|have|contains?|whose",
    "EITHER": "any of|one of",
    "BOTH": "both",
    "THAT_IS": "is|are",
}


def _pattern(table: dict[str, str]) -> str:
    lines = {kind: "".join(line.strip() for line in text.splitlines()) for kind, text in table.items()}
    return "|".join(f"(?P<{kind}>{text})" for kind, text in lines.items())


_CONNECTIVE, _WEAK_CONNECTIVE = wording(_pattern(_CONNECTIVES)), wording(_pattern(_WEAK_CONNECTIVES))
_REQUEST = wording(
    "(?:please,? )?(?:(?:can|could|would) you (?:please )?)?"
    "(?:(?:show|find|get|give|list|fetch|display|bring) (?:me|us)|(?:search|look|looking) for|find|pull up"
    "|(?:let (?:me|us)|let's|(?:can|could|may) (?:i|we)) (?:see|have)"
    rf"|(?:show|get|list|display|search)(?= (?:an?|all|any|every|my|only|our|some|the|\w+s|people|{_PICTURES})\b)"
    "|(?:i'm|i am) (?:looking|searching) for|(?:i (?:want|need|would like)|i'd like)(?: to (?:see|find))?"
    "|i(?= do(?:n't| not) want)|where(?: is| are|'s)|(?:is|are) there|do (?:i|we) have|(?:which|what)(?= (?:of my )?"
    + _PICTURES
    + "))|please"
)
_DETERMINERS = "(?:(?:all|an?|any|every|just|my|of|only|our|some|the|those) ){0,4}"
_ALL_PICTURES = wording(f"{_DETERMINERS}(?:{_PICTURES}|ones|shots|snaps|anything|everything|something)|all")
_SHOWING = wording(
    r"of|having|show(?:s|ing)?|where(?! there)|in which(?! there)|(?:(?:taken|shot) )?(?:in|at|from|on|during)"
)
_EMPTY_OPENING = wording("nothing but|all of|my|our|only|just|also|maybe|perhaps|every|of")
_CLOSING = wording(
    f"(?:anywhere )?(?:[io]n (?:it|them)|in (?:the|this) (?:{_PICTURES}|frame|shot|scene))"
    "|around|there|only|too|as well|at all|please|thanks|visible|present"
)
_THAT_I_TOOK = wording("(?:that )?(?:i|we) (?:took|shot|have taken)")
_OR_BOTH = wording(r"(?-i:or) both(?!\s+\w)|, (?:please|thanks)$")
_MONOCHROME = wording(r"(?:in )?black (?-i:and|&) white")
_NEARBY = wording("near(?: it| them| by)?|nearby|close by")
_GROUP = wording("(?:(?:an?|any|the) )?(?:group|crowd|herd|flock)s? of")
_OR_MORE = wording("(?-i:or) (?:more|fewer|less)")
_EXCEPTION = wording(f"except|{_OTHER_THAN}")
_NOT_ONLY = wording(r"(?-i:not) (?:only|just)(?= .* but )")
_PLACE = wording(
    "(?:on|in|at) the (?:(?P<y>top|upper|bottom|lower)(?:(?: |-)(?=left|right))?)?(?P<x>left|right)?"
    f"(?: corner| side| half)?(?: of the (?:{_PICTURES}|frame))?"
)
_HALVES = {"left": "x < 0.5", "right": "x > 0.5", "top": "y < 0.5", "upper": "y < 0.5"}
_HALVES |= {"bottom": "y > 0.5", "lower": "y > 0.5"}


def tag_connective(scanner: Scanner, at: int) -> int | None:
    """Tag `with`, `without`, `but`, `that don't contain` and their like."""
    found = scanner.match(_CONNECTIVE, at)
    if not found and (found := scanner.match(_WEAK_CONNECTIVE, at)) and scanner.kind(found[1]) not in (*PIECES, "_NOT"):
        return None
    if not found or scanner.is_named(at, found[1], inside=found[1] == at + 1):
        return None
    if found[0].lastgroup == "NOBODY":
        scanner.add("NO", at, found[1])
        scanner.tagged.append(scanner.tagged[-1].update("WORD", "person"))
        return found[1]
    if found[0].lastgroup == "IS_NOT":
        scanner.add("THAT_IS", at, found[1])
        return scanner.add("NO", at, found[1])
    return scanner.add(str(found[0].lastgroup), at, found[1])


def tag_contrast(scanner: Scanner, at: int) -> int | None:
    """Read `not only dogs but also people` and `no cats only dogs`. Refuse `no animals except dogs`."""
    if (found := scanner.match(_NOT_ONLY, at)) and not scanner.is_named(at + 1, found[1]):
        return found[1]
    words = len(scanner.last_words(_LONGEST_RUN))
    if not words or [token.type for token in scanner.tagged[-words - 1 : -words]] != ["NO"] or not scanner.is_plain(at):
        return None
    if found := scanner.match(_EXCEPTION, at):
        cause = f"{found[0][0]!r} after 'no' cannot be searched: name what to leave out, as in dogs without cats"
        raise mistake(QueryError, scanner.text, scanner.tokens[at].start_pos or 0, cause)
    return scanner.add("BUT", at, at + 1) if scanner.word(at) in ("only", "just") and scanner.word(at + 1) else None


def tag_place(scanner: Scanner, at: int, starts_fact: Callable[[int], bool]) -> int | None:
    """Tag the end of `dog in the top left` as a condition on that dog."""
    if not scanner.lexicon.regions or not (found := scanner.match(_PLACE, at)) or scanner.is_named(at, found[1]):
        return None
    words = [word.lower() for word in scanner.last_words(_LONGEST_RUN)]
    halves = [_HALVES[side.lower()] for side in found[0].group("x", "y") if side]
    is_thing = words and not any(word in PREPOSITIONS or is_verb(word) for word in words)
    if not (halves and is_thing and (_ends_run(scanner, found[1]) or starts_fact(found[1]))):
        return None
    scanner.tagged.append(scanner.tokens[at].update("CONDITION", f"[{' AND '.join(halves)}]"))
    return found[1]


def _ends_run(scanner: Scanner, at: int) -> bool:
    if scanner.kind(at) not in PIECES:
        return scanner.kind(at) != "_EQUALS"
    return any(scanner.match(pattern, at) for pattern in (_CONNECTIVE, _WEAK_CONNECTIVE)) and scanner.is_plain(at)


def skip_opening(scanner: Scanner, at: int, starts_fact: Callable[[int], bool]) -> int | None:
    """Pass over `show me`, `all my photos of` and their like. `starts_fact` says whether a date stands at a place."""
    last = scanner.tagged[-1].type if scanner.tagged else ""
    opens_sentence = last in ("", "_OPEN", *BINARY)
    if last == "FACT" and scanner.word(at) in PICTURES and scanner.is_plain(at):
        return at + 1  # `2019 photos`
    start = at
    if not scanner.tagged and (found := scanner.match(_REQUEST, at)) and scanner.kind(found[1]) in (*PIECES, "MINUS"):
        at = at if scanner.is_named(at, found[1]) else found[1]
    if opens_sentence and (found := scanner.match(_ALL_PICTURES, at)) and not scanner.is_named(at, found[1]):
        end = scanner.skip(_THAT_I_TOOK, found[1])
        following = scanner.tokens[end : end + 1]
        is_all = found[0][0].lower().endswith(("anything", "everything"))
        if scanner.match(_CONNECTIVE, at):  # `anything but`
            return at if at > start else None
        if starts_fact(end) or (scanner.word(end) and _ends_run(scanner, end)) or following == ["not"]:
            return end
        if scanner.kind(end) == "MINUS":
            return end
        if not following and (at > start or end > at + 1 or is_all) and not scanner.tagged:
            scanner.tagged.append(scanner.tokens[at].update("CONSTANT", "TRUE"))
            return end
        showing = scanner.skip(_SHOWING, end)
        if showing > end and scanner.kind(showing) in PIECES and not scanner.is_named(end, showing):
            return showing
        if is_all and scanner.word(end):
            return end  # `anything red`
    end = scanner.skip(_EMPTY_OPENING, at) if scanner.opens_run else at
    if end > at and scanner.word(end) and not scanner.is_named(at, end) and not _ends_run(scanner, end):
        return end
    return at if at > start else None


def skip_closing(scanner: Scanner, at: int, starts_fact: Callable[[int], bool]) -> int | None:
    """Pass over `in it`, `or both`, and the last word of `beach photos` and of `red coloured`."""
    if scanner.opens_run:
        return None
    if found := scanner.match(_OR_BOTH, at):
        return found[1]
    before = "".join(scanner.last_words(1)).lower()
    if before in COLOURS and scanner.word(at) in ("colored", "coloured") and scanner.is_plain(at):
        return at + 1
    if (found := scanner.match(_CLOSING, at)) and not scanner.is_named(at, found[1]):
        return found[1] if _ends_run(scanner, found[1]) or starts_fact(found[1]) else None
    is_object = before in PREPOSITIONS | ARTICLES or (is_verb(before) and len(scanner.last_words(2)) > 1)
    if scanner.word(at) in PICTURES and not is_object and scanner.is_plain(at):  # not `man taking photos`
        if _ends_run(scanner, at + 1) or starts_fact(at + 1):
            return at + 1
        is_framing = before in ("up", "close-up", "closeup", "distant")
        if scanner.word(at + 1) in ("of", "showing", "from") and scanner.kind(at + 2) in PIECES:
            return at + 1 if is_framing else scanner.add("WITH", at, at + 2)  # `old photos of cars`
    return None


def tag_monochrome(scanner: Scanner, at: int) -> int | None:
    """Tag `black and white` as one name where it stands alone, in `black and white photos`, and after `in`."""
    if not (found := scanner.match(_MONOCHROME, at)) or (scanner.word(at) == "in" and scanner.word(found[1])):
        return None
    is_marked = scanner.word(at) == "in" or scanner.word(found[1]) in PICTURES
    is_marked = is_marked or _stands_alone(scanner, at, found[1])
    if (scanner.word(found[1]) and not is_marked) or not scanner.choices.choose(is_marked):
        return None
    if not scanner.opens_run:
        scanner.add("WITH", at, at + 1)
    scanner.tagged.append(scanner.tokens[at].update("QUOTED", '"black and white"'))
    return found[1]


def _stands_alone(scanner: Scanner, start: int, end: int) -> bool:
    """Return whether `black and white` is said of no object, is in no list of colours, and has no label in it."""
    if not scanner.opens_run or not _ends_run(scanner, end) or scanner.tokens[start + 1] == "&":
        return False
    is_in_brackets = scanner.kind(end) == "_CLOSE" and scanner.kind(end + 1) in PIECES  # `(black and white) dog`
    is_in_clause = any(token.type == "THAT_IS" for token in scanner.tagged[-2:])
    is_in_list = any(scanner.lexicon.is_attribute(scanner.word(at)) for at in (start - 2, end + 1))
    return not (is_in_brackets or is_in_clause or is_in_list or scanner.is_named(start, end))


def tag_nearby(scanner: Scanner, at: int, starts_fact: Callable[[int], bool]) -> int | None:
    """Pass over the last word of `car with nobody near`. Its other meaning is `car[NOT near person]`."""
    noun = scanner.last_words(1)
    if not (found := scanner.match(_NEARBY, at)) or scanner.is_named(at, found[1]) or not noun:
        return None
    if not (known_noun(noun[-1]) or scanner.lexicon.is_name(noun[-1])):
        return None
    if not (_ends_run(scanner, found[1]) or starts_fact(found[1])):
        return None
    link = list(takewhile(lambda token: token.type in ("WITH", "WITHOUT", "NO"), scanner.tagged[-2::-1]))
    before = scanner.tagged[-len(link) - 2 : -len(link) - 1]
    if not (link and before and before[0].type == "WORD"):
        scanner.choices.note(f"{found[0][0]!r} was left out: say near what, as in dog[near {quote(noun[-1])}]")
    elif scanner.choices.choose(False):
        negation = "NOT " * (sum(token.type != "WITH" for token in link) % 2)
        scanner.tagged[-len(link) - 1 :] = [link[-1].update("CONDITION", f"[{negation}near {quote(noun[-1])}]")]
    return found[1]


def skip_group(scanner: Scanner, at: int, starts_number: Callable[[int], bool]) -> int | None:
    """Pass over the opening of `groups of three or more people`, which is a count."""
    if not scanner.opens_run or not (found := scanner.match(_GROUP, at)) or scanner.is_named(at, found[1]):
        return None
    return found[1] if starts_number(found[1]) else None


def tag_or_more(scanner: Scanner, at: int) -> int | None:
    """Keep `or` as a word of the text in `table for two or more people`, where it joins no alternatives."""
    follows_number = len(scanner.last_words(2)) == 2 and read_whole_number(scanner.word(at - 1)) is not None
    return scanner.add("WORD", at, at + 1) if follows_number and scanner.match(_OR_MORE, at) else None
