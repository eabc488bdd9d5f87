"""The names that a query may use: labels, facts and, on a backbone that reads text, any other word."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import COLOURS, is_attribute_word
from visualgebra.language.fact_names import FILE_FACTS, FactName, FactNames
from visualgebra.language.facts import KeywordAtom
from visualgebra.language.names import close_matches, longest_by_word, name_key, nearest, normalize_name, quote
from visualgebra.language.nouns import NOUNS, spellings_of
from visualgebra.language.printing import shorten

_COLOURS_AND_NOUNS = COLOURS.intersection(NOUNS)  # orange


@dataclass(frozen=True)
class Term:
    """A concept. Its `name` is its value, or `column=value` where the value alone would be ambiguous."""

    name: str
    column: str | None = None  # None for a word that no label names
    value: str | None = None  # None for a yes/no column
    role: str | None = None  # "attribute" or "object"
    single_valued: bool = False
    positives: int = 0
    negatives: int = 0
    problem: str | None = None  # why it cannot be used

    @property
    def words(self) -> str:
        return self.value or self.column or self.name

    @property
    def qualified(self) -> str:
        return self.name if self.value is None else f"{self.column}={self.value}"


def _hiding(term: Term) -> str | None:
    """Return a concept's column, unless it is a yes/no one such as `camera`, which leaves `camera=…` its meaning."""
    name = normalize_name(term.column or "")
    is_built_in = any(fact.name == name for fact in FILE_FACTS) or KeywordAtom.with_keyword(name)
    return None if is_built_in and term.value is None else term.column


class Lexicon:
    """The labelled concepts (`terms`) and the `facts` that a query's words are matched to.

    `open_words` lets any word be a concept, and `open_object` says which other words may be the object of a phrase.
    With `regions`, an image has many objects, and a phrase is about one of them.
    """

    takes_any_name = False  # true only where no labels are at hand, so that any name might be one

    def __init__(
        self,
        terms: Sequence[Term],
        *,
        open_words: bool = False,
        open_object: Callable[[str], bool] | None = None,
        regions: bool = False,
        facts: Iterable[FactName] = (),
    ) -> None:
        self.regions = regions
        self.terms = list(terms)
        self.open_words = open_words
        self.open_object = open_object
        self.by_key = {name_key(term.name): term for term in self.terms}
        self.answered_words: dict[str, str] = {}  # by key, the English word of each concept that answers only corrected
        self.query_names: frozenset[str] = frozenset()
        self._query_lengths: dict[str, int] = {}
        self.facts = FactNames(facts, filter(None, map(_hiding, self.terms)))

    @property
    def names(self) -> object:
        """All that parsing a text asks of a lexicon. Two with equal `names` give any text the same tree."""
        return self._label_names, self.facts.names, self.query_names

    @cached_property
    def _label_names(self) -> frozenset[tuple[str | None, ...]]:
        return frozenset((term.name, term.column, term.value, term.role) for term in self.terms)

    @cached_property
    def spellings(self) -> dict[str, list[Term]]:
        """The labels under each normalised way to write them."""
        found = defaultdict(list)
        for term in self.terms:
            for spelling in {normalize_name(term.words), normalize_name(term.qualified), normalize_name(term.name)}:
                found[spelling].append(term)
        return dict(found)

    @cached_property
    def homonyms(self) -> frozenset[str]:
        """The words that are a colour in a phrase, and another thing alone: an orange car is no fruit."""
        return frozenset(word for word in _COLOURS_AND_NOUNS if not any(map(self._is_colour, self.lookup(word))))

    @cached_property
    def needing_quotes(self) -> list[Term]:
        """The labels that have an operator or a bracket in their name."""
        marks, keywords = set("()&|~^!,"), {"and", "or", "not", "xor"}
        return [
            term for term in self.terms if marks & set(term.words) or keywords & set(normalize_name(term.words).split())
        ]

    def _is_colour(self, term: Term) -> bool:
        if term.role is not None:
            return term.role == "attribute"
        beside = (each for each in self.terms if term.value is None or each.column == term.column)
        return any(normalize_name(each.words) in COLOURS - _COLOURS_AND_NOUNS for each in beside)

    def lookup(self, name: str) -> list[Term]:
        """Return the labels that are spelled like `name`."""
        return self.spellings.get(normalize_name(name), []) if self.terms else []

    def find(self, name: str) -> list[Term]:
        """Return the labels that are spelled like `name`, or else those that are its plural, singular or synonym."""
        if (found := self.lookup(name)) or not self.terms:
            return found
        spellings = (each for each in spellings_of(name) if each in self.homonyms or each not in _COLOURS_AND_NOUNS)
        return list(dict.fromkeys(term for spelling in spellings for term in self.lookup(spelling)))

    def has_vector(self, name: str) -> bool:
        """Return whether a word vector can stand in for the labels of an object."""
        return self.open_object is not None and self.open_object(name)

    def is_label(self, name: str) -> bool:
        return bool(self.lookup(name))

    def is_name(self, name: str) -> bool:
        """Return whether `name` is that of a label or a fact, either of which wins over an everyday word."""
        return self.is_label(name) or self.facts.knows(name) or normalize_name(name) in self.query_names

    @cached_property
    def _label_lengths(self) -> dict[str, int]:
        return longest_by_word(self.spellings)

    def longest_name_with(self, word: str) -> int:
        """Return how many words the longest label, fact or saved query has that `word` is in, or 0."""
        key, tables = (
            normalize_name(word).partition(" ")[0],
            (self._label_lengths, self.facts.lengths, self._query_lengths),
        )
        return max(table.get(key, 0) for table in tables)

    def with_query_names(self, names: Iterable[str]) -> Lexicon:
        """Return a lexicon in which these normalised `names`, which are those of saved queries, are names too."""
        other = copy.copy(self)
        other.query_names = frozenset(names)
        other._query_lengths = longest_by_word(other.query_names)
        return other

    def with_any_name(self) -> Lexicon:
        """Return a lexicon with the same labels and facts, in which no other name is an error."""
        other = copy.copy(self)
        other.open_words = other.regions = other.takes_any_name = True
        return other

    def is_attribute(self, name: str) -> bool:
        """Return whether `name` says what an object is like: by its label's role, or else as an English word."""
        roles = {term.role for term in self.lookup(name)}
        return "attribute" in roles or ("object" not in roles and is_attribute_word(name))

    def columns_of(self, name: str) -> list[str]:
        """Return the columns with labels of this name. A number that is too rare to learn can still be looked up."""
        terms = (term for term in self.lookup(name) if not (term.problem and self.facts.knows(str(term.column))))
        return [str(term.column) for term in terms]

    def nearest_usable(self, name: str, count: int = 3) -> list[str]:
        """Return the names of the usable labels that are most like `name`."""
        return nearest(name, [term.name for term in self.terms if not term.problem], count)

    def label_close_to(self, text: str) -> str | None:
        """Return the name of the label that a normalised `text` may be a typo of."""
        return next((self.spellings[close][0].name for close in close_matches(text, self.spellings)), None)

    def is_misspelt(self, word: str) -> bool:
        """Return whether a word is spelled almost like a label, or like one word of a label."""
        names = [normalize_name(term.words) for term in self.terms]
        return bool(close_matches(normalize_name(word), [*names, *" ".join(names).split()]))

    def unknown(self, name: str, whole: str) -> QueryError:
        """Return the error for a `name` that is no concept. `whole` is the phrase that it stands in."""
        if (fact := self.facts.by_name.get(normalize_name(name))) and fact.kind != "text":  # `city` is a noun too
            example = {"number": " < 100", "date": " >= 2024-06", "path": '="trips/*"'}.get(fact.kind, "=VALUE")
            if fact.kind == "number" and fact.name not in ("width", "height"):
                example += f". To learn it from shares between 0 and 1, pass --columns '{fact.name}:soft'"
            return QueryError(f"{name!r} is a fact: compare it, as in {quote(fact.name)}{example}")
        usable = [term.name for term in self.terms if not term.problem]
        close = nearest(name, usable + [fact.name for fact in self.facts.given.values() if fact.kind == "yesno"])
        if whole != name:  # "patent lether" is nearer to one concept than its second word is to any
            close = [option for option in self.nearest_usable(whole, 1) if " " in normalize_name(option)] + close
        options = ", ".join(map(quote, dict.fromkeys(close)))
        message = f"unknown concept {shorten(name, 80)!r}" + (f". Nearest: {options}" if options else "")
        if not self.open_words and not self.is_misspelt(name):
            message += ". A word with no labels needs a backbone that reads text, such as siglip2"
        error = QueryError(message)
        error.name = name
        return error


# What a query is read against where neither labels nor a model are given. It reads as a default search does.
ANY_NAME = Lexicon([]).with_any_name()
