"""Saying, in plain words, why a query does not parse."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from lark import Token

from visualgebra.errors import QueryError
from visualgebra.language.operators import BINARY, needs_brackets

_OPERATORS = {**BINARY, "_NOT": "NOT"}
_EVERYDAY = {"WITH", "WITHOUT", "NO", "NOR", "BUT", "EITHER", "BOTH", "THAT_IS", "WITH_OR_WITHOUT", "MINUS", "NUMBER"}
_STRAY = dict.fromkeys("”’", "a closing quote that was never opened: remove it, or add the opening quote")
_STRAY |= dict.fromkeys(
    "-−–—", "a leading minus: write NOT to leave something out, or quote a name that starts with a minus"
)
_WINDOW = 60


def mistake(kind: type[QueryError], text: str, position: int, cause: str) -> QueryError:
    """Return an error that gives the cause, then the line of the query with a caret under `position`."""
    start = text.rfind("\n", 0, position) + 1
    before, after = text[start:position], text[position:].split("\n", 1)[0]
    place = f"column {len(before) + 1}"
    if "\n" in text.strip():
        place = f"line {text.count(chr(10), 0, position) + 1}, {place}"
    before = before if len(before) <= _WINDOW else "…" + before[-_WINDOW:]
    after = after if len(after) <= _WINDOW else after[:_WINDOW] + "…"
    before, after = ("".join(c if c.isprintable() else " " for c in part) for part in (before, after))
    error = kind(f"{cause} ({place})\n  {before}{after}\n  {' ' * sum(map(_cells, before))}^")
    word = re.match(r"\w+|.?", text[position:])
    error.span = position, position + (word.end() if word else 0)
    return error


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def diagnose(text: str, read: Sequence[Token], token: Token | None, position: int) -> QueryError:
    """Return the error for an unexpected `token` after the tokens `read`; None is a stray character."""
    if token is None:
        return mistake(
            QueryError, text, position, _STRAY.get(text[position], "an unclosed quote: add the closing quote")
        )
    culprit, cause = _unexpected_token(read, token)
    return mistake(QueryError, text, culprit.start_pos or 0, cause)


def _unexpected_token(read: Sequence[Token], token: Token) -> tuple[Token, str]:
    kind = token.type
    if kind == "$END" and not read:
        return token, "the query is empty: name a concept, as in 'boots AND NOT leather'"
    last = read[-1] if read else Token("$START", "")
    opened: list[Token] = []
    for earlier in read:
        if earlier.type == "_OPEN":
            opened.append(earlier)
        elif earlier.type == "_CLOSE":
            opened.pop()

    if kind == "MINUS":
        return token, _STRAY["-"]
    if last.type in _EVERYDAY and kind != "_EQUALS":
        return last, f"nothing after {str(last)!r}: add a name, remove it, or quote it if it is a name"
    if "_EQUALS" in (kind, last.type):
        culprit = token if kind == "_EQUALS" else last
        if last == "!":
            return last, "'!=' is not an operator: write NOT column=value"
        return (culprit, "'=' needs a name on each side: write column=value, and quote a value that is a keyword")
    if last.type not in (*_OPERATORS, "_OPEN", "_COMMA", "PAUSE", "$START") and kind in _OPERATORS:
        paired = (each.type for each in (token, *read[::-1]) if each.type in ("_NAND", "_NOR", "_XNOR", "_IFF"))
        return token, needs_brackets(BINARY[next(paired, "_NAND")])
    if kind in BINARY and last.type in _OPERATORS:
        pair = f"{_OPERATORS[last.type]} {BINARY[kind]}"
        return token, f"a doubled operator, {pair}: remove one, or put a name between them"
    if kind in BINARY:
        return token, f"nothing before {BINARY[kind]}: add a name, remove it, or quote it if it is a name"
    if last.type in _OPERATORS:
        return (last, f"nothing after {_OPERATORS[last.type]}: add a name, remove it, or quote it if it is a name")
    if kind == "_CLOSE" and not opened:
        return token, "a stray bracket: remove it, or add the opening '('"
    if kind == "_CLOSE" and last.type == "_OPEN":
        return last, "empty brackets: put a query between them, or remove them"
    if kind == "$END" and opened:
        return opened[-1], "an unclosed bracket: add the closing ')'"
    if last.type in ("_COMMA", "PAUSE"):
        return last, "nothing after the comma: add a query, or remove the comma"
    if kind == "PAUSE":
        return token, "nothing before the comma: add a query, or remove the comma"
    if kind == "_COMMA":
        return token, "a comma: write AND for both, or OR for either, or quote a name that holds a comma"
    return token, f"{str(token)!r} cannot stand here"


def misplaced_in_phrase(read: Sequence[Token]) -> tuple[int, str]:
    """Return the position of what spoils the phrase that ends `read`, and the fix."""
    depth = 0
    culprit = None
    for token in reversed(read):
        depth += (token.type == "_CLOSE") - (token.type == "_OPEN")
        if depth < 0 or (depth == 0 and token.type in (*_OPERATORS, "_COMMA")):
            break
        if token.type in ("_AND", "_XOR", "_NOT", "CONSTANT", "COUNT"):
            culprit = token
    return (culprit or read[-1]).start_pos or 0, "join the parts with AND, as in 'leather AND NOT boots'"
