"""Answers about a phrase, a count, a relation, a description or a whole query. Each of those is a *statement*.

In an answers file, a statement's cell is its text after `query: `, so that `teddy bear` alone stays one concept.
`Labels.statements` keeps them apart from the concepts: a statement is never a name that a query could be bound to.
An answer for one object is a statement too. Its yes is a yes to its thing, and its no says nothing sure of the photo.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from visualgebra.errors import QueryError
from visualgebra.labels.entries import STATEMENT, is_statement, split_object
from visualgebra.labels.labels import Labels
from visualgebra.labels.readers.answers import Answer, answers_table
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Concept, Expression, replace_atoms
from visualgebra.language.parsing import parse


def answer_name(expression: Expression) -> str:
    """Return the text of the answers file's `concept` cell for a bound atom or query.

    It does not depend on how the words were typed: `red cars` and `red car` have one name.

    >>> from visualgebra import Phrase
    >>> answer_name(Concept("teddy bear")), answer_name(Phrase("red", "car") & ~Concept("bus"))
    ('teddy bear', 'query: red car AND NOT bus')
    """
    if isinstance(expression, Concept) and expression.needs == "model" and not is_statement(expression.name):
        return expression.name
    return f"{STATEMENT} {replace_atoms(expression, lambda atom: atom.canonical())}"


@lru_cache(maxsize=4096)
def answered_query(name: str) -> Expression:
    """Return the concept or the statement that a `concept` cell names. It is not bound yet."""
    name = split_object(name)[0]
    return parse(name[len(STATEMENT) :]) if is_statement(name) else Concept(name)


def bound_statement(name: str, vocabulary: Vocabulary) -> Expression | None:
    """Return a statement in a vocabulary's names, or None if it cannot be read, as when one of its concepts is gone."""
    with suppress(QueryError):
        return vocabulary.bind(answered_query(name))
    return None


def labels_of_answers(answers: Iterable[Answer], source: str) -> Labels | None:
    """Return the labels that the latest answers give, or None if none stands. `source` names their file in messages."""
    table = answers_table(source, answers)
    return Labels.read([table]) if len(table.lines) else None
