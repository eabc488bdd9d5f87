"""Finding the words of a query that are likely mistakes: a typo, a foreign operator, a date or a file's name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from lark import Token

from visualgebra.language.attribute_words import COLOURS, PREPOSITIONS, is_attribute_word, listed
from visualgebra.language.fact_names import FILE_FACTS
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import close_matches, name_key, normalize_name, quote
from visualgebra.language.nouns import NOUNS, is_known_form, known_noun
from visualgebra.language.numbers import is_known_unit
from visualgebra.language.operators import BINARY
from visualgebra.language.spelling import corrections, is_word

_OPERATORS = {"and": "AND", "or": "OR", "not": "NOT", "xor": "XOR", "without": "without", "except": "except"}
_FOREIGN = {
    word: operator
    for operator, words in {
        "AND": "und, et, y, e, en, och, og, и, 和, と",
        "OR": "oder, ou, o, eller, или, 或, 或者",
        "with": "mit, avec, con, com, met, med, с",
        "without": "ohne, sans, sin, senza, sem, zonder, utan, uden, bez, без",
        "AND NOT": "andnot, butnot",
        "NOT": "nicht, kein, keine, pas, niet, geen, не",
    }.items()
    for word in listed(words)
}
# A text tower makes nothing of these.
_FUNCTION_WORDS = dict.fromkeys(
    listed("also, although, because, however, if, plus, that, then, though, when, where, which, while, who, yet"),
    "with",
)
_FUNCTION_WORDS |= dict.fromkeys(listed("otherwise, versus, vs"), "or")
_FUNCTION_WORDS |= dict.fromkeys(listed("cannot, can't, hardly, never, non, none, nothing, won't"), "without")
_SMALL_WORDS = PREPOSITIONS | {"a", "an", "the"}
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_FILE = re.compile(
    r"(?i)_?[a-z]{1,10}[_-][0-9]{3,}[\w-]*|(?:img|dsc[a-z]?|gopr|p)[0-9]{4,}|[0-9]{6,}[\w-]*"
    r"|[\w.-]+\.(?:jpe?g|png|webp|gif|bmp|tiff?|hei[cf]|avif)"
)
_CAMERA = re.compile(r"(?i)img|dsc[a-z]?|gopr|pxl")
_GLUED = re.compile(r"([a-z]*)(AND|XOR|OR|NOT)([a-z]*)")
_BRITISH = re.compile(r"our|tre$|ise|lled|lling|llery")
_LONGEST_NAME = 4  # words in the name of a file or a folder


class Slip(NamedTuple):
    """A `note` on the text from `start` to `end`, and what may have been `meant` in its place."""

    start: int
    end: int
    meant: str
    note: str
    is_typo: bool = False  # all of these are mended in one alternative


Values = Mapping[str, Sequence[tuple[str, str]]]  # the facts and values that some words may stand for


class Library(Protocol):
    """The images that are searched, as an `Index` has them."""

    @property
    def ids(self) -> Sequence[str]: ...

    def fact_values(self) -> Values: ...


def find_slips(tokens: Sequence[Token], lexicon: Lexicon, library: Library | None = None) -> Iterator[Slip]:
    """Yield the likely slips among a text's tagged tokens. A `library` adds its files' names and facts."""
    paths = name_key("\n/" + "\n/".join(library.ids)) if library else ""
    words = _unnamed_words(tokens, lexicon)
    values = _values_of_facts(library, lexicon) if library and any(words) else {}
    is_english = not any(word.lower() in _FOREIGN for word in words[1:-1])
    at = 0
    while at < len(tokens):
        length = 1
        if words[at]:
            named = _path(tokens, words, at, paths) or _fact_value(tokens, words, at, values)
            slip, length = named or (_slip(tokens, words, at, lexicon), 1)
            if slip is None and is_english and (meant := _respelled(words[at], lexicon)):
                note = f"{words[at]!r} is not in the dictionary"
                slip = Slip(tokens[at].start_pos or 0, tokens[at].end_pos or 0, meant, note, is_typo=True)
            if slip:
                yield slip
        elif _joins_colours(tokens, at):
            start, end = tokens[at].start_pos or 0, tokens[at].end_pos or 0
            yield Slip(start, end, " and ", "'&' is a strict AND, so the two colours need not be on one thing")
        at += length


def _joins_colours(tokens: Sequence[Token], at: int) -> bool:
    """Return whether the `&` of `black & white cat` stands at a place."""
    if tokens[at] != "&" or not 0 < at < len(tokens) - 2 or tokens[at + 2].type != "WORD":
        return False
    return tokens[at - 1].lower() in COLOURS and tokens[at + 1].lower() in COLOURS


def _unnamed_words(tokens: Sequence[Token], lexicon: Lexicon) -> list[str]:
    """Return each token's text if it is a bare word that is no part of a label, a fact or a comparison."""
    bare = [str(token) if token.type == "WORD" else "" for token in tokens]
    words = list(bare)
    for at, token in enumerate(tokens):
        if token.type == "_EQUALS" or (bare[at] and set(token) & set("<>≤≥")):
            words[max(0, at - 1) : at + 2] = [""] * len(words[max(0, at - 1) : at + 2])
        if token.type in ("COMPARISON", "_EQUALS") or set(bare[at]) & set("<>≤≥"):  # as in `added >= 15 June 2024`
            words[at : at + 3] = ["" if word.isdigit() else word for word in words[at : at + 3]]
        for end in range(at + 1, at + max(lexicon.longest_name_with(bare[at]), 1) + 1):
            if end <= len(bare) and all(bare[at:end]):
                name = " ".join(bare[at:end])
                if lexicon.is_name(name) or lexicon.find(name) or normalize_name(name) in lexicon.facts.by_name:
                    words[at:end] = [""] * (end - at)
    return words


def _span(tokens: Sequence[Token], at: int, end: int) -> tuple[int, int]:
    """Return where some tokens stand in the text, together with a preposition before them: `from Holidays`."""
    first = at - 1 if at and tokens[at - 1].type == "WORD" and tokens[at - 1].lower() in PREPOSITIONS else at
    return tokens[first].start_pos or 0, tokens[end - 1].end_pos or 0


def _path(tokens: Sequence[Token], words: Sequence[str], at: int, paths: str) -> tuple[Slip, int] | None:
    for end in range(min(at + _LONGEST_NAME, len(words)), at, -1) if paths else ():
        if not all(words[at:end]) or (end == at + 1 and words[at].lower() in _SMALL_WORDS):
            continue
        for name in dict.fromkeys(gap.join(words[at:end]) for gap in " _-"):
            for kind, ending, pattern in (("folder", "/", name), ("file", ".", f"{name}.*")):
                part = f"/{name_key(name)}{ending}"
                if part in paths:
                    is_at_top = paths.count(part) == paths.count(f"\n{part}")
                    meant = quote("path=" + (pattern if is_at_top else f"*{pattern}"))
                    note = f"{name!r} is searched as a word, not as the name of a {kind}"
                    return Slip(*_span(tokens, at, end), meant, note), end - at
    return None


def _fact_value(tokens: Sequence[Token], words: Sequence[str], at: int, values: Values) -> tuple[Slip, int] | None:
    """Return the words from a place on that are a photo's camera, place or orientation, and their number."""
    for end in range(min(at + _LONGEST_NAME, len(words)), at, -1):
        if all(words[at:end]) and (found := values.get(name_key(name := " ".join(words[at:end])))):
            fact, value = found[0]
            note = f"{name!r} is searched as a word, not as the {fact} of the photo"
            return Slip(*_span(tokens, at, end), quote(f"{fact}={value}"), note), end - at
    return None


def _values_of_facts(library: Library, lexicon: Lexicon) -> Values:
    """Leave out the facts that a column of the same name hides."""
    shown = {fact.name for fact in FILE_FACTS if lexicon.facts.by_name.get(fact.name) is fact}
    return {words: [each for each in found if each[0] in shown] for words, found in library.fact_values().items()}


def _slip(tokens: Sequence[Token], words: Sequence[str], at: int, lexicon: Lexicon) -> Slip | None:
    word, lower = words[at], words[at].lower().replace("’", "'")
    start, end = tokens[at].start_pos or 0, tokens[at].end_pos or 0
    has_before = at > 0 and tokens[at - 1].type in ("WORD", "QUOTED", "_CLOSE", "COMPARISON", "FACT")
    has_after = at + 1 < len(tokens) and tokens[at + 1].type not in (*BINARY, "_CLOSE", "PAUSE", "_COMMA")
    searched = f"{word!r} is searched as a word"
    following = words[at + 1].lower() if at + 1 < len(words) else ""
    if (
        _YEAR.fullmatch(word)
        and "taken" in lexicon.facts.by_name
        and (following == "in" or not is_known_unit(following))
    ):
        return Slip(*_span(tokens, at, at + 1), f"taken={word}", f"{searched}, not as the year of the photo")
    if _FILE.fullmatch(word):
        return Slip(*_span(tokens, at, at + 1), quote(f"path=*{word}*"), f"{searched}, not as the name of a file")
    if _CAMERA.fullmatch(word) and following.isdigit():
        first, last = _span(tokens, at, at + 2)
        return Slip(first, last, quote(f"path=*{word}*{following}*"), f"{searched}, not as the name of a file")
    if (glued := _GLUED.fullmatch(word)) and (glued[1] or glued[3]):
        return Slip(start, end, " ".join(glued.groups()), f"{searched}, not as {glued[2]}", is_typo=True)
    if lower == "an" and has_before and following[:1] not in ("", *"aeiouh"):
        return Slip(start, end, "AND", f"{searched}, not as AND", is_typo=True)
    operator = _FOREIGN.get(lower) or _near_operator(word, all(token == token.upper() for token in tokens))
    if operator and has_after and (has_before or operator in ("NOT", "without")):
        return Slip(start, end, operator, f"{searched}, not as {operator}", is_typo=True)
    if lower in _FUNCTION_WORDS and (has_before or has_after):
        meant = word if following == "else" else _FUNCTION_WORDS[lower] if has_after else ""
        return Slip(start, end, meant, f"{searched}: it does not join or leave out anything here")
    if lower == "than" and has_before:
        return Slip(start, end, word, f"{searched}: nothing is compared here")
    if re.fullmatch(r"[^\W\d]{3,}(?:/[^\W\d]{3,})+", word):
        return Slip(start, end, f"({word.replace('/', ' OR ')})", f"{searched}, not as alternatives")
    if has_after and lower.startswith("non-") and is_attribute_word(lower.removeprefix("non-")):
        return Slip(start, end, f"(NOT {lower.removeprefix('non-')})", f"{searched}: it leaves nothing out")
    if has_after and lower.endswith("-free") and known_noun(lower.removesuffix("-free")):
        return Slip(start, end, f"(NOT {lower.removesuffix('-free')}) AND", f"{searched}: it leaves nothing out")
    return None


def _near_operator(word: str, all_upper: bool) -> str | None:
    """Return the operator that is one letter from a word. A real word counts only in upper case, as in `dog AN cat`."""
    lower = word.lower()
    near = next((operator for name, operator in _OPERATORS.items() if is_one_letter_from(lower, name)), None)
    if near is None or len(lower) < 2 or known_noun(lower):
        return None
    return near if (word.isupper() and not all_upper) or not is_word(lower) else None


def is_one_letter_from(typed: str, word: str) -> bool:
    """Return whether one letter is added, left out, changed, or swapped with its neighbour."""
    same = next((at for at, (a, b) in enumerate(zip(typed, word, strict=False)) if a != b), min(len(typed), len(word)))
    typed, word = typed[same:], word[same:]
    swapped = typed[1::-1] + typed[2:]
    return typed != word and (typed[1:] in (word, word[1:]) or typed == word[1:] or swapped == word)


def _respelled(word: str, lexicon: Lexicon) -> str | None:
    """Return the label, known noun or common word that a word which is in no dictionary was likely meant to be."""
    lower = word.lower()
    if not (3 <= len(word) <= 20 and word.isascii() and word.isalpha()) or word.isupper():
        return None
    if is_known_form(lower) or is_attribute_word(lower) or lower in _SMALL_WORDS or is_word(lower):
        return None
    if label := lexicon.label_close_to(lower):
        return quote(label)
    common = corrections(lower)
    if known := [each for each in common if known_noun(each) or is_attribute_word(each)]:
        return known[0]
    if len(word) > 5 and (close := close_matches(lower, NOUNS)):
        return close[0]
    # A short or capitalised word may well be a name, and the dictionary is American.
    return common[0] if common and word == lower and len(word) > 3 and not _BRITISH.search(word) else None
