"""From a text to the tokens of the grammar's `sentence`: everyday words are marked, and filler is left out."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator

from lark import Token

from visualgebra.english.connectives import (
    skip_closing,
    skip_group,
    skip_opening,
    tag_connective,
    tag_contrast,
    tag_monochrome,
    tag_nearby,
    tag_or_more,
    tag_place,
)
from visualgebra.english.facts_in_words import tag_comparison, tag_date
from visualgebra.english.number_words import tag_number
from visualgebra.english.scanner import Scanner
from visualgebra.english.sentences import SENTENCES, Choices
from visualgebra.errors import LimitError
from visualgebra.language.diagnosis import mistake
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import is_everyday_word
from visualgebra.language.operators import BINARY, with_arrows, with_operator_words
from visualgebra.language.phrases import MAX_PHRASE_WORDS

_FULL_WIDTH = {"＆": "_AND", "｜": "_OR", "！": "_NOT", "（": "_OPEN", "）": "_CLOSE"}
_SIGNS = _FULL_WIDTH | {"+": "WITH", ";": "_COMMA"}
_MARKS = re.compile(f"[{''.join(_FULL_WIDTH)}]|^\\+|;$")
_LAST_WORD = re.compile(r"""(?:[^\s=]*[\w\]]|[)"”])([!?.]+)""")
_RUN_ON = ("WORD", "QUOTED", "_EQUALS", "COMPARISON")


def tag(text: str, lexicon: Lexicon, choices: Choices) -> list[Token]:
    """Return the tokens of a text, with its everyday forms marked wherever the `lexicon` has no such name."""
    lexed = SENTENCES.lex(_without_last_mark(text, lexicon), lexicon.is_name)
    words = [each for token in with_arrows(lexed, SENTENCES.lex, lexicon.is_name) for each in _split(token, lexicon)]
    scanner = Scanner(text, words, lexicon, choices)
    scanner.tokens = tokens = with_operator_words(words, lambda at: scanner.is_named(at, at + 1))
    counting = [False]  # for each open bracket: whether its commas part the operands of a count
    at = run = 0
    while at < len(tokens):
        token = tokens[at]
        if (end := _tag_at(scanner, at)) is not None:
            at, run = end, 0
            continue
        if token.type == "_OPEN":
            counting.append(bool(scanner.tagged) and scanner.tagged[-1].type == "COUNT")
        elif token.type == "_CLOSE" and len(counting) > 1:
            counting.pop()
        run = run + 1 if token.type in _RUN_ON else 0
        if run > 3 * MAX_PHRASE_WORDS:  # binding would refuse it, but only after all this work
            raise mistake(
                LimitError, text, token.start_pos or 0, f"a phrase passes the limit of {MAX_PHRASE_WORDS} words"
            )
        scanner.tagged.append(token.update("PAUSE") if token.type == "_COMMA" and not counting[-1] else token)
        at += 1
    return scanner.tagged


def _tag_at(scanner: Scanner, at: int) -> int | None:
    """Tag the everyday form that starts at a place, and return the place after it."""
    token = scanner.tokens[at]
    if at in scanner.used:
        return scanner.used[at]
    if token.type != "WORD" and token not in ("not", "or", ","):
        return None
    if scanner.opens_run and _is_strict(scanner, at + 1) and token.isidentifier() and not is_everyday_word(token):
        return tag_monochrome(scanner, at)  # else a lone name, of which a long formal query has thousands

    def starts_fact(place: int) -> bool:
        trial = copy.copy(scanner)
        trial.tagged, trial.choices = [], Choices()
        if scanner.word(place) in ("taken", "shot"):
            trial.tagged, place = [scanner.tokens[place]], place + 1
        return bool(scanner.word(place) and (tag_date(trial, place) or tag_comparison(trial, place)))

    def starts_number(place: int) -> bool:
        trial = copy.copy(scanner)
        trial.tagged, trial.choices, trial.used = [], Choices(), {}
        return bool(scanner.word(place) and tag_number(trial, place))

    for tagger in (tag_comparison, tag_date, tag_number, tag_monochrome, tag_or_more, tag_contrast):
        if (end := tagger(scanner, at)) is not None:
            return end
    end = skip_opening(scanner, at, starts_fact) or skip_closing(scanner, at, starts_fact)
    end = end or skip_group(scanner, at, starts_number) or tag_nearby(scanner, at, starts_fact)
    return end or tag_place(scanner, at, starts_fact) or tag_connective(scanner, at)


def _is_strict(scanner: Scanner, at: int) -> bool:
    """Return whether an operator in upper case, a symbol or a closing bracket stands at a place."""
    return scanner.kind(at) in (*BINARY, "_CLOSE") and scanner.tokens[at] == scanner.tokens[at].upper()


def _without_last_mark(text: str, lexicon: Lexicon) -> str:
    """Return a text without the mark that ends `dogs!` or `any dogs?`."""
    if not isinstance(text, str) or not (words := text.rsplit(maxsplit=1)):
        return text
    found = _LAST_WORD.fullmatch(words[-1][-100:])
    if not found or text.rstrip()[: -len(words[-1])].rstrip().endswith("=") or lexicon.is_name(words[-1]):
        return text
    return text if lexicon.is_name(text[-200:].strip()) else text.rstrip()[: -len(found[1])]


def _split(token: Token, lexicon: Lexicon) -> Iterator[Token]:
    """Yield the signs in a word as tokens of their own: full-width operators, the plus of `+leash`, a semicolon."""
    if token.type != "WORD" or not _MARKS.search(token) or lexicon.is_name(token):
        yield token
        return
    position = token.start_pos or 0
    for part in re.split("([＆｜！])", token):
        for text in [part] if lexicon.is_name(part) else re.split(r"([（）]|^\+(?=[^\W\d]|$)|(?<=\w);$)", part):
            if text:
                yield Token(_SIGNS.get(text, "WORD"), text, position, end_pos=position + len(text))
                position += len(text)
