"""From text to a tree, through the Lark grammar."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args
from lark.parsers.lalr_interactive_parser import InteractiveParser

from visualgebra.errors import LimitError, QueryError
from visualgebra.language import expression as ast
from visualgebra.language import operators
from visualgebra.language.brackets import IsName, as_condition, find_conditions
from visualgebra.language.counts import Quantity
from visualgebra.language.diagnosis import diagnose, misplaced_in_phrase, mistake
from visualgebra.language.expression import Expression
from visualgebra.language.facts import Comparison
from visualgebra.language.names import CONNECTIVE_WORDS
from visualgebra.language.words import Brackets, phrase

MAX_LENGTH = 500_000
MAX_NESTING = 10_000
_OPENING_QUOTES = frozenset("\"“„'‘")
_COMPARED = re.compile(r"""(["“„](?:[^\\]|\\.)*?["”“]|['‘].*?['’](?!\w)|[^\s<>≤≥=]+)\s*(<=|>=|[<>≤≥=])\s*(.+)""", re.S)
_OTHER_ARROW = re.compile(r"(?<=\s)(?:<?=+>|<?--+>|<-+|[⇒⇔←])(?=\s)")
_UNIT = re.compile(r"\[[\w%./-]+\]")
_COUNTED = re.compile(r"[^(]*\((.*)\)\s*([<>=!≤≥≠]+)\s*(.+)", re.S)


@v_args(inline=True)
class TreeBuilder(Transformer):
    """Builds a node as the LALR parser reduces each rule, so no parse tree is ever walked."""

    disjunction = ast.Or
    parity = ast.Xor
    conjunction = ast.And
    negation = ast.Not
    implication = staticmethod(operators.implication)
    nand, nor, xnor = map(staticmethod, (operators.nand, operators.nor, operators.xnor))

    def phrase(self, *parts: Expression | str) -> Expression:
        return phrase(parts)

    def constant(self, token: Token) -> Expression:
        return ast.Constant(token == "TRUE")

    def count(self, token: Token, *operands: Expression) -> Expression:
        return ast.Count(*bound_and_number(token), *operands)

    def quantity(self, token: Token) -> Expression:
        subject, relation, number = _COUNTED.fullmatch(token).groups()  # type: ignore[union-attr]
        if not (number.isascii() and number.isdigit()):
            raise QueryError(f"a count is compared with a whole number from 0 up, not {number!r}")
        differs = relation in ("!=", "≠")
        return ast.signed(Quantity(parse(subject), "=" if differs else relation, _whole(number)), not differs)

    def brackets(self, token: Token) -> Expression:
        if not token[1:-1].strip():
            raise QueryError("empty brackets: put a condition between them, such as area > 0.1, or remove them")
        return Brackets(as_condition(parse(token[1:-1])))

    def comparison(self, token: Token) -> Expression | str:
        """Return a comparison. With no space or quote in it, it is a name like any other until it is bound."""
        field, relation, value = _COMPARED.fullmatch(token).groups()  # type: ignore[union-attr]
        if token == field + relation + value and not _OPENING_QUOTES & {field[0], value[0]}:
            return ast.Concept(token) if "=" in token else str(token)
        sides = [_unquote(Token("QUOTED", side)) if side[0] in _OPENING_QUOTES else side for side in (field, value)]
        if not all(side.strip() for side in sides):
            raise QueryError("an empty name")
        return Comparison(sides[0], relation, sides[1])

    def name(self, *tokens: Token) -> Expression | str:
        bare = len(tokens) == 1 and tokens[0].type == "WORD"
        return str(tokens[0]) if bare else ast.Concept("=".join(map(_unquote, tokens)))


def bound_and_number(token: Token) -> tuple[ast.Bound, int]:
    """Return what the token of `AT LEAST 2 OF` says."""
    *words, number, _ = token.value.casefold().split()
    return "EXACTLY" if len(words) == 1 else "AT MOST" if words[1] == "most" else "AT LEAST", _whole(number)


def _whole(digits: str) -> int:
    if len(digits) > 18:
        raise LimitError("the count passes the limit of 18 digits")
    return int(digits)


def _unquote(token: Token) -> str:
    return re.sub(r"""\\([\\"'“”‘’])""", r"\1", token[1:-1]) if token.type == "QUOTED" else str(token)


class Parser:
    """Parses by the grammar's rule `start`, and has a `builder` make the tree."""

    def __init__(self, start: str, builder: TreeBuilder) -> None:
        self.start, self.builder = start, builder

    @cached_property
    def _lark(self) -> Lark:
        here = Path(__file__).resolve()
        path = here.with_name("query.lark")  # where the wheel puts it
        if not path.exists():
            path = here.parents[2] / "grammar" / "query.lark"
        grammar = path.read_text(encoding="utf-8")
        return Lark(grammar, start=self.start, parser="lalr", lexer="basic", transformer=self.builder)

    def lex(self, text: str, is_name: IsName | None = None) -> list[Token]:
        """Return the words, operators and conditions of a text. Square brackets stay text where `is_name` says so."""
        if not isinstance(text, str):
            raise QueryError(f"a query is text or an Expression, not {type(text).__name__}")
        if len(text) > MAX_LENGTH:
            raise LimitError(f"the query has {len(text):,} characters, past the length limit of {MAX_LENGTH:,}")
        spans = list(find_conditions(text, is_name))
        cuts = [0, *(end for span in spans for end in span), len(text)]
        pieces = (text[start:end] for start, end in pairwise(cuts))
        blanked = "".join(" " * len(piece) if at % 2 else piece for at, piece in enumerate(pieces))
        try:
            # `Lark.lex` would build a new lexer for each text.
            tokens = list(self._lark.parse_interactive(blanked).lexer_thread.lex(None))
        except UnexpectedInput as error:
            raise diagnose(text, [], None, error.pos_in_stream or 0) from None
        for arrow in _OTHER_ARROW.finditer(text):
            if any(token.start_pos == arrow.start() for token in tokens):  # and so not inside quotes
                cause = f"{arrow[0]!r} is not an operator: write a -> b, a <-> b or price >= 5"
                raise mistake(QueryError, text, arrow.start(), cause)
        return _with_conditions(tokens, spans, text) if spans else tokens

    def parse(self, tokens: Sequence[Token], text: str) -> Any:
        """Return the tree of some tokens. An error points into their `text`."""
        state = self._lark.parse_interactive()
        read: list[Token] = []
        depth = 0
        try:
            for token in tokens:
                depth += (token.type == "_OPEN") - (token.type == "_CLOSE")
                if depth > MAX_NESTING:
                    cause = f"the query passes the nesting limit of {MAX_NESTING:,} brackets"
                    raise mistake(LimitError, text, token.start_pos or 0, cause)
                if token.type == "QUOTED" and len(token) == 2:
                    cause = "an empty name: put a name between the quotes"
                    raise mistake(QueryError, text, token.start_pos or 0, cause)
                _feed(state, token, text, read)
                read.append(token)
            return _feed(state, Token("$END", "", len(text.rstrip())), text, read)
        except UnexpectedToken as error:
            raise diagnose(text, read, error.token, error.token.start_pos or 0) from None


def _with_conditions(tokens: list[Token], spans: list[tuple[int, int]], text: str) -> list[Token]:
    """Return the tokens with one more for each span of a condition, unless that lies inside a token, as in a count."""
    places = [(each.start_pos or 0, each.end_pos or 0, each.type) for each in tokens]
    result: list[Token] = []
    for start, end, kind in sorted([*places, *((*span, "CONDITION") for span in spans)]):
        if not result or start >= (result[-1].end_pos or 0):
            result.append(Token(kind, text[start:end], start, end_pos=end))
    return result


def _feed(state: InteractiveParser, token: Token, text: str, read: list[Token]) -> Expression:
    """Give the parser one token. A tree that cannot be built is only found out at the token after it."""
    try:
        return state.feed_token(token)
    except QueryError as error:
        if read[-1].type in ("QUANTITY", "CONDITION"):
            raise mistake(type(error), text, read[-1].start_pos or 0, str(error).partition(" (column")[0]) from None
        position, fix = misplaced_in_phrase(read)
        cause = str(error) if isinstance(error, LimitError) else f"{error}: {fix}"
        raise mistake(type(error), text, position, cause) from None


FORMAL = Parser("start", TreeBuilder())


def parse(text: str | Expression) -> Expression:
    """Return the `Expression` that `text` spells in the formal language. `read_query` reads everyday text too.

    A mistake raises `QueryError`, with a caret, the cause and the fix.

    >>> parse("dog NOT (cat | bird)")
    parse('dog AND NOT (cat OR bird)')
    """
    if isinstance(text, Expression):
        return text
    try:
        return _parse(text, FORMAL.lex(text))
    except QueryError:
        held = [text[start:end] for start, end in find_conditions(text)] if isinstance(text, str) else []
        if not held or not all(map(_UNIT.fullmatch, held)):
            raise
        return _parse(text, FORMAL.lex(text, lambda _: True))  # they are parts of names, as in `leather[faux] boots`


def _parse(text: str, words: list[Token]) -> Expression:
    tokens = operators.with_operator_words(list(operators.with_arrows(words, FORMAL.lex)))
    tree = FORMAL.parse(tokens, text)
    may_be_label = tokens != words or "[" in text  # which wins over `NAND`, `->` and a condition
    if not may_be_label and not any(token.lower() in CONNECTIVE_WORDS for token in tokens):
        return tree
    # The tree of `pets except (cats or dogs)` no longer shows what was excepted, so binding needs the text.
    in_phrases = {word for atom in tree.atoms() if len(atom.words) > 1 for word in atom.words}
    has_connective = any(token in in_phrases and token.lower() in CONNECTIVE_WORDS for token in tokens)
    # Such a text is kept too, and any `red or blue car` in it shares its noun.
    has_list = may_be_label and bool(in_phrases) and any(token in ("and", "or", "not") for token in tokens)
    return tree.with_source(text.strip(), has_connective or has_list) if has_connective or may_be_label else tree
