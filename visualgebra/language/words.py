"""The words of a phrase, and building phrases from words and from Booleans of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product
from math import prod
from typing import NamedTuple

from visualgebra.errors import LimitError, QueryError
from visualgebra.language import expression as ast
from visualgebra.language.conditions import CONTACTS, PARTNER_WORDINGS, Conditioned, Partner, conditioned
from visualgebra.language.expression import Atom, Concept, Expression, Phrase
from visualgebra.language.relations import Placement
from visualgebra.language.semantics import interpret

MAX_PHRASES = 10_000
MAX_ALTERNATIVES = 200  # of one Boolean of attributes that is more than a plain OR

_LONGEST_WORDING = max(len(wording.split()) for wording in PARTNER_WORDINGS)

_Term = dict[tuple[Atom, bool], None]  # an AND of signed attributes, in the order written


class Word(NamedTuple):
    """One word of a phrase. One that is set `apart`, by brackets or quotes, ends a name and is taken as it is."""

    text: str
    negated: bool = False
    apart: bool = False


class Brackets(Expression):
    """A `condition` in square brackets, as a part of a phrase that is not yet built."""

    __slots__ = ("condition",)
    condition: Expression

    def __init__(self, condition: Expression) -> None:
        self._set(condition=condition)

    def __str__(self) -> str:
        return f"[{self.condition}]"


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
    if isinstance(parts[0], Brackets):
        raise QueryError(f"{parts[0]} needs a noun before it, as in object{parts[0]}")
    if len(parts) == 1:
        return Concept(parts[0]) if isinstance(parts[0], str) else parts[0]
    if any(map(_has_condition, parts)):
        return _with_conditions(parts)
    choices = [_choices(part, last=at == len(parts) - 1) for at, part in enumerate(parts)]
    count = prod(map(len, choices))
    longest = sum(max(map(len, options), default=0) for options in choices)
    if count > MAX_PHRASES or count * longest > 20 * MAX_PHRASES:
        raise LimitError(f"the phrase expands past the limit of {MAX_PHRASES:,} phrases or {20 * MAX_PHRASES:,} words")
    return ast.any_of([from_words([word for words in chosen for word in words]) for chosen in product(*choices)])


def find_relation(bare: Sequence[str]) -> tuple[int, int, str] | None:
    """Return where the first wording of a relation starts and ends among some bare words, and the relation."""
    for start in range(len(bare)):
        for end in range(min(start + _LONGEST_WORDING, len(bare)), start, -1):
            if relation := PARTNER_WORDINGS.get(" ".join(bare[start:end]).lower()):
                return start, end, relation
    return None


def _alternatives(query: Expression) -> Sequence[Expression]:
    return query.operands if isinstance(query, ast.Or) else (query,)


def _has_condition(part: Expression | str) -> bool:
    return not isinstance(part, str) and any(isinstance(each, Brackets | Conditioned) for each in _alternatives(part))


def _with_conditions(parts: Sequence[Expression | str]) -> Expression:
    """Return the thing, or the relation between two things, that some parts with square brackets spell."""
    *leading, last = parts
    before_noun = leading[:-1] if isinstance(last, Brackets) else leading
    if found := find_relation([part if isinstance(part, str) else "" for part in before_noun]):
        start, end, relation = found
        seconds = _alternatives(phrase(parts[end:]))
        if not start:
            return ast.any_of([Partner(relation, second) for second in seconds])
        firsts = _alternatives(phrase(parts[:start]))
        if relation in CONTACTS:
            meant = conditioned(firsts[0], Partner(relation, seconds[0]))
            raise QueryError(f"{relation!r} stands only in brackets, as in {meant}")
        return ast.any_of([Placement(relation, first, second) for first in firsts for second in seconds])
    if isinstance(last, Brackets):
        return conditioned(phrase(leading), last.condition)
    if any(map(_has_condition, leading)):
        raise QueryError("only a relation, such as 'left of', may follow a condition in brackets")
    assert not isinstance(last, str)
    return ast.any_of(
        [
            conditioned(phrase([*leading, "object" if each.noun is None else each.noun]), each.condition)
            if isinstance(each, Conditioned)
            else phrase([*leading, each])
            for each in _alternatives(last)
        ]
    )


def _choices(part: Expression | str, *, last: bool) -> list[list[Word]]:
    if isinstance(part, str):
        return [[Word(part)]]
    options = _alternatives(part)
    if len(names := [option for option in options if isinstance(option, Atom)]) == len(options):
        return [_set_apart(name, True) for name in names]
    if last or isinstance(part, ast.Constant):
        raise QueryError("only OR may stand inside a phrase, except among the attributes before its object")
    terms = interpret(part, lambda atom, sign: [{(atom, sign): None}], _product, _union)
    return [[word for literal in term for word in _set_apart(*literal)] for term in _primes(terms)]


def _set_apart(atom: Atom, positive: bool) -> list[Word]:
    if (atom.parts and not atom.is_thing) or isinstance(atom, Conditioned):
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
