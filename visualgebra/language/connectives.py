"""Everyday connectives, rewritten as operators: `bird without water` is `bird AND NOT water`.

This works on the text, as a tree no longer shows where the brackets were, nor `or` from `OR`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import ARTICLES, PICTURES
from visualgebra.language.builders import Word, words_of
from visualgebra.language.diagnosis import mistake
from visualgebra.language.expression import Expression, Phrase, Query
from visualgebra.language.names import quote
from visualgebra.language.parsing import MAX_LENGTH, parse, tokens
from visualgebra.language.walk import walk

IsLabel = Callable[[str], bool]

_JOINING = {"with", "but"}
_NEGATING = {"without", "no", "except", "neither", "nor"}
_CONNECTIVES = _JOINING | _NEGATING | {"either"}
_ANYTHING = PICTURES | {"all", "anything", "everything", "nothing"}
_FULL_WIDTH = {"＆": " & ", "｜": " | ", "！": " ! ", "（": "(", "）": ")"}
_ANY = re.compile(rf"(?i)\b(?:{'|'.join(sorted(_CONNECTIVES))})\b|[{''.join(_FULL_WIDTH)}]")
_OPERATORS = {"_AND", "_OR", "_XOR", "_NOT", "_COMMA"}
_LONGEST_LABEL = 12  # words


@dataclass
class _Piece:
    """An operand's text, an operator or a connective."""

    kind: str  # "operand", "connective", or the operator's token type
    text: str
    start: int


def read_connectives(query: Query, is_label: IsLabel) -> tuple[Expression, bool]:
    """The query with operators for its connectives, and whether it had any. A label of the same name wins."""
    if isinstance(query, str):
        plain = with_operators(query, is_label)
        return parse(plain), plain != query
    changed = False

    def text_of(node: Expression) -> str | None:
        text = node.source
        if text is None and isinstance(node, Phrase):
            text = " ".join(map(_spell, words_of(node)))
        return text

    def visit(node: Expression, below: list[Expression]) -> Expression:
        nonlocal changed
        text = text_of(node)
        if text is not None and (plain := with_operators(text, is_label)) != text:
            changed = True
            return parse(plain)
        return node.with_operands(below)

    return walk(parse(query), visit, children=lambda node: () if node.source else node.operands), changed


def _spell(word: Word) -> str:
    text = quote(word.text)
    if word.apart and text == word.text:
        text = f'"{text}"'
    return f"(NOT {text})" if word.negated else text


def with_operators(text: str, is_label: IsLabel) -> str:
    """The same text if it has no connective. A list with a lower-case `or` stays together on either side of one.

    >>> print(parse(with_operators("animals except dogs or cats", lambda name: False)))
    animals AND NOT (dogs OR cats)
    """
    if len(text) > MAX_LENGTH or not _ANY.search(text):
        return text
    text = _narrowed(text, is_label)
    found = list(tokens(text))
    words = [str(token) if token.type not in (*_OPERATORS, "_OPEN", "_CLOSE") else None for token in found]
    connectives = {at for at, word in enumerate(words) if word and word.lower() in _CONNECTIVES}
    connectives = {at for at in connectives if not _is_part_of_name(words, at, is_label)}
    if not connectives:
        return text
    levels: list[list[_Piece]] = [[]]
    counting = [False]
    for at, token in enumerate(found):
        start = token.start_pos or 0
        spaced = text[found[at - 1].end_pos if at else 0 : token.end_pos]
        if token.type == "_OPEN":
            levels.append([])
            counting.append(at > 0 and found[at - 1].type == "COUNT")
        elif token.type == "_CLOSE" and len(levels) > 1:
            _extend(levels[-2], f" ({_rewritten(levels[-1], text, counting.pop(), is_label)})", start)
            levels.pop()
        elif at in connectives or token.type in _OPERATORS:
            kind = "connective" if at in connectives else token.type
            levels[-1].append(_Piece(kind, token.lower() if at in connectives else str(token), start))
        else:
            _extend(levels[-1], spaced, start)
    return _rewritten(levels[0], text, False, is_label).strip() if len(levels) == 1 else text


def _narrowed(text: str, is_label: IsLabel) -> str:
    """Full-width marks as their plain forms, outside quotes and the names of labels."""

    def plain(word: str) -> str:
        parts = [word] if is_label(word) else re.split("([＆｜！])", word)
        return "".join(part if is_label(part) else part.translate(str.maketrans(_FULL_WIDTH)) for part in parts)

    if not any(mark in text for mark in _FULL_WIDTH):
        return text
    return re.sub(
        r"""(["“„](?:[^"“”\\]|\\.)*["”“]|(?<!\w)['‘].*?['’](?!\w))|[^\s()&|~^!,"“”„]+""",
        lambda found: found[1] or plain(found[0]),
        text,
    )


def _is_part_of_name(words: list[str | None], at: int, is_label: IsLabel) -> bool:
    """Whether a word is a side of `column=value`, or lies in a run of words that names a label."""
    if any(word and word[0] in "=<>≤≥" for word in words[max(0, at - 1) : at + 2]):
        return True
    for start in range(max(0, at - _LONGEST_LABEL), at + 1):
        for end in range(at + 1, start + _LONGEST_LABEL + 1):
            run = words[start:end]
            if None in run or end > len(words):
                break
            if is_label(" ".join(map(str, run))):
                return True
    return False


def _extend(pieces: list[_Piece], text: str, start: int) -> None:
    if pieces and pieces[-1].kind == "operand":
        pieces[-1].text += text
    else:
        pieces.append(_Piece("operand", text, start))


def _rewritten(pieces: list[_Piece], text: str, counting: bool, is_label: IsLabel) -> str:
    """What stands within one pair of brackets. In a count, a comma ends an operand."""
    if not any(piece.kind == "connective" for piece in pieces):
        return " ".join(piece.text for piece in pieces)
    out: list[str] = []
    after_operand = False
    for leading, operands in _lists(pieces, counting):
        words = [piece.text for piece in leading if piece.kind == "connective" and piece.text != "either"]
        if not operands and leading[-1].kind == "connective":
            cause = f"nothing after {leading[-1].text!r}: add a name, remove it, or quote it if it is a name"
            raise mistake(QueryError, text, leading[-1].start, cause)
        operators = [piece.text for piece in leading if piece.kind in _OPERATORS - {"_NOT"}]
        if words and not counting:  # "dogs, but no cats"
            operators = [operator for operator in operators if operator != ","]
        negations = sum(piece.kind == "_NOT" for piece in leading) + sum(word in _NEGATING for word in words)
        joiner = operators or ["AND"] * after_operand
        if words and not operators and after_operand and _is_anything(out[-1], is_label):
            negations += words == ["but"] and not negations  # "anything but dogs"
            negations += "nothing" in out.pop().lower()  # and "nothing but dogs"
            negations %= 2
            joiner = []
        if words[-1:] == ["except"] and operands:
            operands[0] = re.sub(r"(?i)^\s*for\s+", "", operands[0])
        out += [*joiner, *["NOT"] * negations, f"({' OR '.join(operands)})" if len(operands) > 1 else "".join(operands)]
        after_operand = True
    return " ".join(out)


def _is_anything(operand: str, is_label: IsLabel) -> bool:
    """As in "photos without people", where the first word says nothing."""
    words = set(operand.lower().split())
    return bool(words & _ANYTHING) and words <= _ANYTHING | ARTICLES and not any(map(is_label, words))


def _lists(pieces: list[_Piece], counting: bool) -> Iterator[tuple[list[_Piece], list[str]]]:
    """Each run of operators and connectives, with the operand after it, or the list of them that it governs."""
    at = 0
    while at < len(pieces):
        leading = []
        while at < len(pieces) and pieces[at].kind != "operand":
            leading.append(pieces[at])
            at += 1
        words = {piece.text for piece in leading if piece.kind == "connective"}
        separators = {"or", "nor"} if words else set() if any(piece.kind == "_NOT" for piece in leading) else {"or"}
        separators |= {"and"} if words & {"without", "except"} else set()
        separators |= {","} if words and not counting else set()
        end = at + 1
        while end + 1 < len(pieces) and pieces[end].text in separators and pieces[end + 1].kind == "operand":
            if end + 2 < len(pieces) and pieces[end + 2].text in words - {"nor"}:
                break  # "cat with hat or dog with leash" is two alternatives
            end += 2
        if not words and (end >= len(pieces) or pieces[end].kind != "connective"):
            end = at + 1  # no connective touches this list, so its `or` is the plain operator
        yield leading, [piece.text for piece in pieces[at:end:2]]
        at = end
