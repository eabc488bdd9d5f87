"""The concepts of some labels or of a model, with what the logic knows of them."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable
from functools import cached_property

from visualgebra.errors import QueryError, warn
from visualgebra.language.binding import Binder
from visualgebra.language.connectives import read_connectives
from visualgebra.language.expression import Expression, Query
from visualgebra.language.fact_names import FactName, FactNames
from visualgebra.language.lexicon import Lexicon, Term
from visualgebra.language.names import name_key, normalize_name, quote
from visualgebra.language.printing import shorten
from visualgebra.logic.theory import Theory, theory_of

__all__ = ["MIN_EXAMPLES", "Term", "Vocabulary"]

MIN_EXAMPLES = 5  # positive, and negative, that a concept needs unless its words stand in for them


class Vocabulary(Lexicon):
    """A lexicon that binds queries, and that has a `theory` of its concepts."""

    @cached_property
    def theory(self) -> Theory:
        return theory_of(self)

    def with_facts(self, facts: Iterable[FactName]) -> Vocabulary:
        """Return the same concepts with these facts too, which replace any of the same name."""
        other = copy.copy(self)
        other.theory = self.theory
        other.facts = FactNames([*self.facts.given.values(), *facts], self.facts.columns)
        return other

    def bind(self, query: Query) -> Expression:
        """Return the query in the vocabulary's own names. Words that form no phrase are ANDed."""
        return self.bind_with_notes(query)[0]

    def bind_with_notes(self, query: Query) -> tuple[Expression, list[str]]:
        binder = Binder(self)
        try:
            expression, reworded = read_connectives(query, self.is_name)
            result = binder.bind(expression)
        except QueryError as error:
            if hint := self._spelled_out(query):
                error.args = (f"{error}\n{hint}",)
            if error.name and isinstance(query, str):
                found = re.search(rf"(?<!\w){re.escape(error.name)}(?!\w)", query)
                error.span = found.span() if found else None
            raise
        notes = list(binder.notes)
        if reworded:
            notes.insert(0, f"the query was read as {shorten(result)}")
        if hint := self._spelled_out(query):
            warn(f"the query was read as {shorten(result)}. {hint}")
        return result, notes

    @cached_property
    def _needing_quotes(self) -> list[Term]:
        marks, keywords = set("()&|~^!,"), {"and", "or", "not", "xor"}
        return [
            term for term in self.terms if marks & set(term.words) or keywords & set(normalize_name(term.words).split())
        ]

    def _spelled_out(self, query: Query) -> str | None:
        """Operators always win, so say how to write a known name that the raw text spells."""
        if not self._needing_quotes or not isinstance(query, str):
            return None
        unquoted = re.sub(r"""["“„].*?["”“]|(?<!\w)['‘].*?['’](?!\w)""", '""', name_key(query))
        for term in self._needing_quotes:
            pattern = r"[\s_.-]+".join(map(re.escape, normalize_name(term.words).split()))
            found = re.search(rf"(?<![^\s(=]){pattern}(?![^\s),])", unquoted)
            if found and quote(found[0]) != found[0]:  # hook_and_loop is one word already
                return f"For the concept {term.words}, quote its name: {quote(term.name)}"
        return None
