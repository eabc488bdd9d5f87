"""The concepts that a query may name, and binding a query's words to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from visualgebra.errors import LimitError, QueryError, warn
from visualgebra.language.expression import Atom, Concept, Expression, Query, all_of, as_expression, atom_of, name_key
from visualgebra.language.fold import fold
from visualgebra.language.names import nearest, normalize_name
from visualgebra.language.printing import quote, shorten
from visualgebra.logic.theory import Theory

MAX_PHRASE_WORDS = 64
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
    """`open_words` lets any word be a concept; `open_object` says which others may be the object of a phrase."""

    def __init__(
        self, terms: Sequence[Term], *, open_words: bool = False, open_object: Callable[[str], bool] | None = None
    ) -> None:
        self.terms = list(terms)
        self.open_words = open_words
        self.open_object = open_object
        self.by_key = {name_key(term.name): term for term in self.terms}
        self.theory = Theory({key: str(term.column) for key, term in self.by_key.items() if term.single_valued})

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

    def bind_with_notes(self, query: Query) -> tuple[Expression, list[str]]:
        notes: dict[str, None] = {}
        bound: dict[tuple[str, ...], Expression] = {}

        def visit(node: Expression, below: list[Expression]) -> Expression:
            if not isinstance(node, Atom):
                return node.with_operands(below)
            if node.words not in bound:
                bound[node.words] = self._compose(self._terms(node.words), notes)
            return bound[node.words]

        try:
            result = fold(as_expression(query), visit)
        except QueryError as error:
            hint = self._spelled_out(query)
            raise type(error)(f"{error}\n{hint}" if hint else str(error)) from None
        if hint := self._spelled_out(query):
            warn(f"the query was read as {shorten(str(result))}. {hint}")
        return result, list(notes)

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

    def _terms(self, words: tuple[str, ...]) -> list[Term]:
        """Split words into known names, the longest run first wherever the rest then splits too."""
        if len(words) > MAX_PHRASE_WORDS:
            raise LimitError(f"a phrase passes the limit of {MAX_PHRASE_WORDS} words")
        best: dict[int, tuple[int, list[str]]] = {len(words): (0, [])}  # from each word on: unknown words, runs
        for start in reversed(range(len(words))):
            runs = ((end, " ".join(words[start:end])) for end in range(len(words), start, -1))
            options = [(best[end][0], [run, *best[end][1]]) for end, run in runs if self.lookup(run)]
            options.append((best[start + 1][0] + 1, [words[start], *best[start + 1][1]]))
            best[start] = min(options, key=lambda option: option[0])
        *leading, last = best[0][1]
        try:
            head = self._term(last, "object" if leading else None)
            terms = [self._term(run, "attribute" if head.role == "object" else None) for run in leading]
        except _Unknown as unknown:
            raise QueryError(self._unknown(unknown.name, " ".join(words))) from None
        merged: list[Term] = []
        for term in terms:  # unlabelled words side by side describe one look
            if merged and term.column is None and merged[-1].column is None:
                term = Term(f"{merged.pop().name} {term.name}", role=term.role)
            merged.append(term)
        return [*merged, head]

    def _term(self, name: str, role: str | None) -> Term:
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
        raise _Unknown(name)

    def _unknown(self, name: str, whole: str) -> str:
        usable = [term.name for term in self.terms if not term.problem]
        close = nearest(name, usable)
        if whole != name:  # "patent lether" is nearer to one concept than its second word is to any
            close = [option for option in nearest(whole, usable, 1) if " " in normalize_name(option)] + close
        options = ", ".join(map(quote, dict.fromkeys(close)))
        return f"unknown concept {shorten(name, 80)!r}" + (f". Nearest: {options}" if options else "")

    def _alternatives(self, name: str) -> str:
        close = nearest(name, [term.name for term in self.terms if not term.problem])
        return f". Nearest usable: {', '.join(map(quote, close))}" if close else ""

    def _compose(self, terms: list[Term], notes: dict[str, None]) -> Expression:
        *leading, head = terms
        applied = [term for term in leading if term.role == "attribute" and head.role == "object"]
        if head.column is None and not self.open_words and not applied:
            raise QueryError(self._unknown(head.name, head.name))
        apart = [term for term in leading if term not in applied]
        for term in apart:
            cause = (
                f"{quote(term.name)} has no operator" if head.role == "object" else f"{quote(head.name)} is no object"
            )
            notes[f"{cause}, so {quote(term.name)} is ANDed with {quote(head.name)}"] = None
        phrase = atom_of([term.name for term in (*dict.fromkeys(applied), head)])
        return all_of([*(Concept(term.name) for term in apart), phrase])


class _Unknown(Exception):
    def __init__(self, name: str) -> None:
        self.name = name
