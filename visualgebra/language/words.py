"""The words of a phrase, and building phrases from words and from Booleans of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product
from math import prod
from typing import NamedTuple

from visualgebra.errors import LimitError, QueryError
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Concept, Expression, Phrase
from visualgebra.language.semantics import interpret

MAX_PHRASES = 10_000
MAX_ALTERNATIVES = 200  # of one Boolean of attributes that is more than a plain OR

_Term = dict[tuple[Atom, bool], None]  # an AND of signed attributes, in the order written


class Word(NamedTuple):
    """One word of a phrase. One that is set `apart`, by brackets or quotes, ends a name and is taken as it is."""

    text: str
    negated: bool = False
    apart: bool = False


def words_of(atom: Atom) -> list[Word]:
    """Return the words of an atom as they were typed."""
    if isinstance(atom, Phrase):
        return [Word(text, at in atom.negated, at in atom.apart) for at, text in enumerate(atom.typed)]
    return [Word(atom.typed[0])]


def from_words(words: Sequence[Word]) -> Atom:
    if len(words) == 1:
        return Concept(words[0].text)
    return Phrase(
        *(word.text for word in words),
        negated=[at for at, word in enumerate(words) if word.negated],
        apart=[at for at, word in enumerate(words) if word.apart],
    )


def phrase(parts: Sequence[Expression | str]) -> Expression:
    """Return the phrase of some parts, the object last. A text is one bare word, and anything else is set apart.

    "Some object" distributes over OR, so the result is an OR of phrases: `(a OR NOT b) c` is `a c OR (NOT b) c`.
    """
    if len(parts) == 1:
        return Concept(parts[0]) if isinstance(parts[0], str) else parts[0]
    choices = [_choices(part, last=at == len(parts) - 1) for at, part in enumerate(parts)]
    count = prod(map(len, choices))
    longest = sum(max(map(len, options), default=0) for options in choices)
    if count > MAX_PHRASES or count * longest > 20 * MAX_PHRASES:
        raise LimitError(f"the phrase expands past the limit of {MAX_PHRASES:,} phrases or {20 * MAX_PHRASES:,} words")
    return ast.any_of([from_words([word for words in chosen for word in words]) for chosen in product(*choices)])


def _choices(part: Expression | str, *, last: bool) -> list[list[Word]]:
    if isinstance(part, str):
        return [[Word(part)]]
    options = part.operands if isinstance(part, ast.Or) else (part,)
    if len(names := [option for option in options if isinstance(option, Atom)]) == len(options):
        return [_set_apart(name, True) for name in names]
    if last or isinstance(part, ast.Constant):
        raise QueryError("only OR may stand inside a phrase, except among the attributes before its object")
    terms = interpret(part, lambda atom, sign: [{(atom, sign): None}], _product, _union)
    return [[word for literal in term for word in _set_apart(*literal)] for term in _primes(terms)]


def _set_apart(atom: Atom, positive: bool) -> list[Word]:
    if atom.parts and not atom.is_thing:
        raise QueryError(f"{atom} cannot stand inside a phrase: join it to the rest with AND")
    words = words_of(atom)
    if positive:
        return [*words[:-1], words[-1]._replace(apart=True)]
    if any(word.negated for word in words):
        raise QueryError("a phrase with a NOT of its own cannot be negated as an attribute")
    return [Word(" ".join(atom.typed), negated=True, apart=True)]


def _clashes(left: _Term, right: _Term) -> list[Atom]:
    return [atom for atom, sign in left if (atom, not sign) in right]


def _union(options: Iterable[Iterable[_Term]]) -> list[_Term]:
    """Return all the terms but those that another already covers."""
    kept: list[_Term] = []
    for term in (term for terms in options for term in terms):
        if not any(other.keys() <= term.keys() for other in kept):
            kept = [*(other for other in kept if not term.keys() <= other.keys()), term]
        if len(kept) > MAX_ALTERNATIVES:
            raise LimitError(f"the attributes expand past the limit of {MAX_ALTERNATIVES} alternatives")
    return kept


def _product(factors: list[list[_Term]]) -> list[_Term]:
    def times(lefts: list[_Term], rights: list[_Term]) -> list[_Term]:
        return _union([(left | right for left, right in product(lefts, rights) if not _clashes(left, right))])

    return reduce(times, factors, [{}])


def _primes(terms: list[_Term]) -> list[_Term]:
    """Return every prime term, by Tison's consensus, so that equivalent Booleans give the same phrases."""
    for atom in dict.fromkeys(atom for term in terms for atom, _ in term):
        pairs = product(*([term for term in terms if (atom, sign) in term] for sign in (True, False)))
        joined = (left | right for left, right in pairs if len(_clashes(left, right)) == 1)
        terms = _union([terms, ({literal: None for literal in term if literal[0] != atom} for term in joined)])
    return terms
