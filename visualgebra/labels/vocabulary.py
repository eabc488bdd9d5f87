"""The concepts that a query may name, and binding a query's words to them."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from visualgebra.errors import QueryError, warn
from visualgebra.labels.fact_names import FactName, FactNames
from visualgebra.labels.phrases import split_names
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.builders import Word, from_words, words_of
from visualgebra.language.connectives import read_connectives
from visualgebra.language.expression import FALSE, Atom, Concept, Expression, Query, all_of, replace_atoms, signed
from visualgebra.language.facts import Comparison
from visualgebra.language.names import name_key, nearest, normalize_name, quote
from visualgebra.language.printing import shorten
from visualgebra.logic.theory import Theory

_IMAGE_FILE = re.compile(r"(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|hei[cf]|avif)$")
_COMPARISON = re.compile("[<>≤≥≠＜＞＝]")
_PATH = re.compile(r"[/\\*]")
MIN_EXAMPLES = 5  # positive, and negative, that a concept needs unless its words stand in for them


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


class Vocabulary:
    """`open_words` lets any word be a concept; `open_object` says which others may be the object of a phrase.

    With `regions`, an image has many objects, and a phrase is about one of them.
    """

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
        self.facts = FactNames(facts, (term.column for term in self.terms if term.column))
        self.theory = Theory(
            {key: str(term.column) for key, term in self.by_key.items() if term.single_valued},
            attributes=[term.name for term in self.terms if term.role == "attribute" and not term.problem],
            objects=[term.name for term in self.terms if term.role == "object" and not term.problem],
            regions=regions,
        )

    def with_facts(self, facts: Iterable[FactName]) -> Vocabulary:
        """The same concepts, and these facts too, which replace any of the same name."""
        other = copy.copy(self)
        other.facts = FactNames([*self.facts.given.values(), *facts], self.facts.columns)
        return other

    @cached_property
    def _spellings(self) -> dict[str, list[Term]]:
        found = defaultdict(list)
        for term in self.terms:
            for spelling in {normalize_name(term.words), normalize_name(term.qualified), normalize_name(term.name)}:
                found[spelling].append(term)
        return dict(found)

    def lookup(self, name: str) -> list[Term]:
        return self._spellings.get(normalize_name(name), [])

    def bind(self, query: Query) -> Expression:
        """The query in the vocabulary's own names. Words that form no phrase are ANDed."""
        return self.bind_with_notes(query)[0]

    def is_label(self, name: str) -> bool:
        return bool(self.lookup(name))

    def is_name(self, name: str) -> bool:
        """Of a label or a fact, either of which wins over a connective."""
        return self.is_label(name) or self.facts.knows(name)

    def _columns_of(self, name: str) -> list[str]:
        """Where labels of this name come from. A number that is too rare to learn can still be looked up."""
        terms = (term for term in self.lookup(name) if not (term.problem and self.facts.knows(str(term.column))))
        return [str(term.column) for term in terms]

    def bind_with_notes(self, query: Query) -> tuple[Expression, list[str]]:
        binder = _Binder(self)
        try:
            expression, reworded = read_connectives(query, self.is_name)
            result = replace_atoms(expression, lambda atom: atom.bind(binder))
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

    def _phrase(self, words: Sequence[Word], notes: dict[str, None]) -> Expression:
        """Names that describe the last one form a phrase with it, and the others are ANDed."""
        *leading, last = split_names(words, self.is_label, open_words=self.open_words)
        whole = " ".join(word.text for word in words)
        head = self._term(last.text, "object" if leading else None, whole)
        is_object = head.role == "object" or (self.regions and head.role is None)
        terms = [self._term(word.text, "attribute" if is_object else None, whole) for word in leading]
        applied: dict[Word, None] = {}
        others = []
        for word, term in zip(leading, terms, strict=True):
            describes = term.role == "attribute" or (self.regions and not term.role and is_attribute_word(term.words))
            if is_object and describes:
                applied[Word(term.name, word.negated, apart=True)] = None
            else:
                others.append(signed(Concept(term.name), not word.negated))
                cause = f"{quote(term.name)} has no operator" if is_object else f"{quote(head.name)} is no object"
                notes[f"{cause}, so {others[-1]} is ANDed with {quote(head.name)}"] = None
        if head.column is None and not self.open_words and not applied:
            raise self._unknown(head.name, head.name)
        for word, term in zip([*leading, last], [*terms, head], strict=True):
            if term.column is None:
                notes.update(dict.fromkeys(self._doubts(word.text)))
        if any(word._replace(negated=not word.negated) in applied for word in applied):
            return FALSE
        return all_of([*others, from_words([*applied, Word(head.name, apart=True)])])

    def _doubts(self, name: str) -> Iterator[str]:
        """Why a name that is searched by its words may have been meant otherwise."""
        if _IMAGE_FILE.search(name):
            raise QueryError(f"{name!r} looks like a file: for images like it, write {quote('like=' + name)}")
        if _COMPARISON.search(name):
            raise QueryError(f"{name!r} looks like a comparison, but of no known fact: write one as price < 100")
        if _PATH.search(name):
            yield f"{name!r} is searched as words: for the files under a path, write {quote('path=' + name)}"
        text = normalize_name(name)
        for part in dict.fromkeys([text, *text.split()]):
            if close := get_close_matches(part, self._spellings, 1, cutoff=0.8):
                yield f"{name!r} is searched by its words, not by the label {quote(self._spellings[close[0]][0].name)}"
                return

    def _term(self, name: str, role: str | None, whole: str) -> Term:
        options = self.lookup(name)
        if len(options) > 1 and role is not None:
            options = [term for term in options if term.role == role][:2] or options
        if len(options) > 1:
            spelled = " or ".join(quote(term.name) for term in options)
            raise QueryError(f"{name!r} is ambiguous: write {spelled}")
        if options and options[0].problem:
            raise QueryError(f"the query cannot run: {options[0].problem}{self._alternatives(name)}")
        if options:
            return options[0]
        if self.open_words and "=" not in name:
            return Term(normalize_name(name) or name, role=role)
        if role == "object" and self.open_object is not None and self.open_object(name):
            return Term(normalize_name(name), role=role)
        raise self._unknown(name, whole)

    def _unknown(self, name: str, whole: str) -> QueryError:
        usable = [term.name for term in self.terms if not term.problem]
        close = nearest(name, usable + [fact.name for fact in self.facts.given.values() if fact.kind == "yesno"])
        if whole != name:  # "patent lether" is nearer to one concept than its second word is to any
            close = [option for option in nearest(whole, usable, 1) if " " in normalize_name(option)] + close
        options = ", ".join(map(quote, dict.fromkeys(close)))
        if fact := self.facts.by_name.get(normalize_name(name)):
            example = {"number": " < 100", "date": " >= 2024-06", "path": '="trips/*"'}.get(fact.kind, "=VALUE")
            return QueryError(f"{name!r} is a fact: compare it, as in {quote(fact.name)}{example}")
        error = QueryError(f"unknown concept {shorten(name, 80)!r}" + (f". Nearest: {options}" if options else ""))
        error.name = name
        return error

    def _alternatives(self, name: str) -> str:
        close = nearest(name, [term.name for term in self.terms if not term.problem])
        return f". Nearest usable: {', '.join(map(quote, close))}" if close else ""


class _Binder:
    """Binds the atoms of one query, and gathers the notes on how they were read."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.notes: dict[str, None] = {}
        self._bound: dict[tuple[Word, ...], Expression] = {}

    def comparison(self, comparison: Comparison) -> Expression:
        return self.vocabulary.facts.rebind(comparison)

    def words(self, atom: Atom) -> Expression:
        vocabulary, words = self.vocabulary, tuple(words_of(atom))
        if words not in self._bound:
            rest, facts = vocabulary.facts.split(atom, vocabulary._columns_of)
            while rest and rest[-1].negated:  # its object was a fact
                facts.append(~vocabulary._phrase([Word(rest.pop().text)], self.notes))
            self._bound[words] = all_of([vocabulary._phrase(rest, self.notes), *facts] if rest else facts)
        return self._bound[words]
