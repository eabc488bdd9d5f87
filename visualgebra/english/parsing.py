"""From everyday text to a tree whose words are not yet bound.

text ─tag→ tokens ─grammar→ sentence ─passes→ tree
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from lark import Token

from visualgebra.english.clauses import to_query
from visualgebra.english.plain import parse_plain_boolean
from visualgebra.english.sentences import SENTENCES, Choices
from visualgebra.english.tagging import tag
from visualgebra.errors import QueryError
from visualgebra.language.expression import Expression, Phrase, Query
from visualgebra.language.lexicon import ANY_NAME, Lexicon
from visualgebra.language.parsing import parse
from visualgebra.language.phrases import MAX_PHRASE_WORDS
from visualgebra.language.walk import walk


class Parsed(NamedTuple):
    """A query's `tree`, the `tokens` of its text if that was tagged, and the `choices` of meaning that were made."""

    tree: Expression
    tokens: list[Token]
    choices: Choices


def parse_english(query: Query, lexicon: Lexicon, overruled: int | None = None) -> Parsed:
    """Return a query with its everyday forms written as operators, facts and counts.

    The names of the `lexicon` win over everyday words. The choice numbered `overruled` is made the less likely way.
    """
    choices = Choices(overruled)
    if not isinstance(query, Expression):
        return _from_text(query, lexicon, choices)

    def visit(node: Expression, below: list[Expression]) -> Expression:
        if node.source is not None:
            return _from_text(node.source, lexicon, choices).tree
        if isinstance(node, Phrase) and len(node.apart) < len(node.words) <= MAX_PHRASE_WORDS:
            return _from_text(node.text, lexicon, choices).tree  # as `parse` leaves `two dogs`
        return node.with_operands(below)

    return Parsed(walk(query, visit, children=lambda node: node.operands if node.source is None else ()), [], choices)


def parse_operand(text: str) -> Expression:
    """Return a text as a part of a larger query. It keeps the text, since a label may yet overrule the reading."""
    if (plain := parse_plain_boolean(text)) is not None:
        return plain
    try:
        formal = parse(text)
    except QueryError:
        return parse_english(text, ANY_NAME).tree.with_source(text)
    with suppress(QueryError):  # a label named `with` would mend it
        if (query := parse_english(text, ANY_NAME).tree) != formal:
            return query.with_source(text)
    return formal


def _from_text(text: str, lexicon: Lexicon, choices: Choices) -> Parsed:
    if (plain := parse_plain_boolean(text)) is not None:
        return Parsed(plain, [], choices)
    tokens = tag(text, lexicon, choices)
    sentence = SENTENCES.parse(tokens, text)
    try:
        return Parsed(to_query(sentence, lexicon, choices), tokens, choices)
    except QueryError as error:
        try:
            parse(text)
        except QueryError as formal:  # which can point at a phrase that cannot be built
            if str(formal).startswith(str(error)):
                raise formal from None
        raise
