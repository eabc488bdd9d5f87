"""The concepts of some labels or of a model, with what the logic knows of them."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from visualgebra.english.reading import Readable, Reading, bind, read
from visualgebra.english.slips import Library
from visualgebra.language.expression import Expression
from visualgebra.language.fact_names import FactName, FactNames
from visualgebra.language.lexicon import Lexicon, Term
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

    def with_terms(self, terms: Sequence[Term]) -> Vocabulary:
        """Return a vocabulary with other concepts, and all else the same. Its `theory` stays that of a model."""
        how: dict[str, Any] = {name: getattr(self, name) for name in ("open_words", "open_object", "regions")}
        other = Vocabulary(terms, **how, facts=self.facts.given.values())
        other.theory, other.answered_words = self.theory, self.answered_words
        return other

    def bind(self, query: Readable) -> Expression:
        """Return the query in the vocabulary's own names. Words that form no phrase are ANDed."""
        return bind(query, self)

    def read(self, query: Readable, library: Library | None = None) -> Reading:
        """Return the bound query with its notes and alternatives. A `library` adds its files' names and facts."""
        return read(query, self, library)
