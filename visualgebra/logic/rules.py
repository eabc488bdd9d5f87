"""Named queries that build on each other, read from a file of `name: query` lines."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from visualgebra.common.textfiles import read_lines
from visualgebra.english.parsing import parse_english
from visualgebra.english.reading import read
from visualgebra.errors import QueryError
from visualgebra.language.attribute_words import ARTICLES
from visualgebra.language.expression import TRUE, Atom, Concept, Expression, Query, all_of, replace_atoms, signed
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.language.words import from_words, phrase, words_of

T = TypeVar("T")
Rules = str | Path | Mapping[str, Query]


class Rule(NamedTuple, Generic[T]):
    place: str
    query: Expression  # with the rules that it names written out
    checked: T
    notes: list[str]  # on its text, where `checked` has none because it was given a tree


def expand(query: Query, named: Mapping[str, Expression], lexicon: Lexicon) -> Expression:
    """Return a query with each rule that it names written out. `named` holds the rules by their normalised names.

    A rule's name wins over everyday words, as a label's does.
    """
    return _written_out(parse_english(query, lexicon.with_query_names(named)).tree, named)


def _written_out(
    expression: Expression, named: Mapping[str, Expression], alone: Expression | None = None
) -> Expression:
    """Return a query with rules in place of their names. `alone`, if given, replaces a rule with no attribute."""

    def replacement(atom: Atom) -> Expression:
        if not atom.is_thing and (rules := [part for part in atom.parts if normalize_name(part.title) in named]):
            raise QueryError(
                f"{atom}: {rules[0].title!r} is a saved query, and only a noun or a phrase can stand there"
            )
        words = words_of(atom)
        for start in range(len(words)):  # the longest name that ends the phrase
            rule = named.get(normalize_name(" ".join(atom.typed[start:])))
            if rule is None or any(word.negated for word in words[start:]):
                continue
            if all(word.text.lower() in ARTICLES and not word.apart for word in words[:start]):
                return rule if alone is None else alone
            if any(word.negated for word in words):
                attributes = all_of([signed(Concept(word.text), not word.negated) for word in words[:start]])
            else:
                attributes = from_words(words[:start])
            try:
                return phrase([attributes, rule])
            except QueryError:  # no object to apply an attribute to
                return attributes & rule
        return atom

    return replace_atoms(expression, replacement)


def _notes_on(query: Query, lexicon: Lexicon) -> list[str]:
    """Return the notes and the offers for a rule that names others, with those names left as they were typed."""
    try:
        reading = read(query, lexicon.with_any_name())
    except QueryError:  # as where a rule has the name of a label that is too rare to use
        return []
    return [*reading.notes, *reading.offers]


def split_rule(line: str) -> tuple[str, str]:
    """Return a line's name, which is empty where it has none, and its query."""
    parts = re.fullmatch(r"([^:]+):(?!:)\s*(.*)", line)
    return (parts[1].strip(), parts[2]) if parts else ("", line)


def read_rules(rules: Rules, check: Callable[[Query], T], lexicon: Lexicon) -> dict[str, Rule[T]]:
    """Return the rules by name, in order. One error lists every rule that fails, with its place.

    `check` gets each rule's own part, with TRUE for the rules that it builds on, so a long chain is checked once.
    """
    problems: list[str] = []
    entries: list[tuple[str, str, Query]] = []
    if isinstance(rules, Mapping):
        entries = [(f"the tag {name!r}", str(name), query) for name, query in rules.items()]
    else:
        for number, line in read_lines(Path(rules)):
            if not line.startswith("#"):
                entries.append((f"{rules}, line {number}", *split_rule(line)))
    named: dict[str, Expression] = {}
    found: dict[str, Rule[T]] = {}
    for place, name, query in entries:
        try:
            if not name:
                raise QueryError("expected 'name: query'")
            if normalize_name(name) in named or normalize_name(name) == "id":
                raise QueryError(f"the name {name!r} is already taken")
            with_names = lexicon.with_query_names(named)
            written = parse_english(query, with_names).tree
            whole, own = _written_out(written, named), _written_out(written, named, alone=TRUE)
            if whole is written:
                found[name] = Rule(place, whole, check(query), [])
            else:
                found[name] = Rule(place, whole, check(own), _notes_on(query, with_names))
            named[normalize_name(name)] = whole
        except QueryError as error:
            problems.append(f"{place}: {error}")
            # Rules that build on this one are checked for their own mistakes, not blamed for this one.
            named.setdefault(normalize_name(name), TRUE)
    if problems or not entries:
        count = (
            f"{len(problems)} of the {len(entries)} queries cannot run:\n" if entries else "there are no queries to tag"
        )
        raise QueryError(count + "\n".join(problems))
    return found
