"""What is taken to be true: the assumptions of a rule book, and the kinds of the shipped broad words."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, product

from visualgebra.language.conditions import Conditioned, Either, Partner, conditioned
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import And, Atom, Concept, Expression, Phrase, Thing, all_of, any_of, atoms
from visualgebra.language.kinds import sure_kinds
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import normalize_name
from visualgebra.language.nouns import concept_key
from visualgebra.language.relations import Placement

Kinds = Mapping[str, Sequence[Thing]]  # by the key of their broad word
Widening = Callable[[Atom], Expression]


@dataclass(frozen=True, eq=False)
class Assumptions:
    """Queries that hold of every photo, and the `kinds` that `IS A` gives to broad words, bound to a `lexicon`.

    A shipped broad word has its kinds too, unless it is a label of a file or one of the `rule_names`.
    """

    lexicon: Lexicon
    holding: Sequence[Expression] = ()
    kinds: Kinds = field(default_factory=dict)
    rule_names: frozenset[str] = frozenset()  # as `concept_key` writes them

    @cached_property
    def _concepts(self) -> dict[str, Concept]:
        return _concepts_of(atoms(*self.holding))

    def kinds_among(self, queries: Sequence[Expression]) -> dict[str, list[Thing]]:
        """Return the kinds of each broad word in some queries, and the kinds of those.

        Of the shipped kinds, only those that the queries or the assumptions name are given. The logic needs no other,
        and a broad word's scorer looks for them all by itself.
        """
        named = self._concepts | _concepts_of(atoms(*queries))
        if not self.kinds and not any(map(self._shipped, named.values())):
            return {}
        known = {key: Concept(key) for key in self.kinds} | named
        by_word = defaultdict[str, list[Concept]](list)
        for concept in known.values():
            by_word[self._word(concept)].append(concept)

        def own(word: Thing) -> Sequence[Thing]:
            return self.kinds.get(word.key, ())

        def every(word: Thing) -> Sequence[Thing]:
            return [*own(word), *(each for kind in self._shipped(word) for each in by_word.get(kind, ()))]

        mentioned = {key: [k for k in _reached([word], every) if k.key in named] for key, word in named.items()}
        return {key: kinds for key, words in mentioned.items() if (kinds := _reached(words, own)[1:])}

    def _word(self, concept: Concept) -> str:
        """Return the English word that a concept is. A label for an attribute is no noun."""
        if word := self.lexicon.answered_words.get(concept.key):
            return concept_key(word)
        term = self.lexicon.by_key.get(concept.key)
        return concept.name if term is None else "" if term.role == "attribute" else concept_key(term.words)

    def _shipped(self, word: Thing) -> Sequence[str]:
        if answered := self.lexicon.answered_words.get(word.key):
            return sure_kinds(normalize_name(answered))
        is_taken = word.key in self.lexicon.by_key or word.key in self.rule_names
        return () if is_taken else sure_kinds(word.name)


def _reached(start: Sequence[Thing], step: Callable[[Thing], Sequence[Thing]]) -> list[Thing]:
    """Return some words, and then all that any number of steps lead to."""
    found, keys = list(start), {word.key for word in start}
    for word in found:  # the list grows as it is read
        new = {each.key: each for each in step(word) if each.key not in keys}
        found += new.values()
        keys.update(new)
    return found


def _concepts_of(found: Iterable[Atom]) -> dict[str, Concept]:
    return {concept.key: concept for atom in found for concept in atom.concepts}


def widening(kinds: Kinds, can_score: Callable[[Atom], bool] = lambda _: True) -> Widening:
    """Return the function that writes an atom as itself or the same of any of its words' `kinds`.

    So `red animal` becomes `red animal OR red dog`. What a model `can_score` no word of is left out.
    """

    def things(thing: Thing) -> Sequence[Thing]:
        """Return a thing, and then those that are narrower."""
        if isinstance(thing, Either):
            every = [things(part) for part in thing.things]
            return [*(Either(*chosen) for chosen in product(*every)), Either(*chain(*every))]
        if isinstance(thing, Conditioned):
            terms = thing.condition.operands if isinstance(thing.condition, And) else [thing.condition]
            nouns: Sequence[Thing | None] = [None] if thing.noun is None else things(thing.noun)
            conditions = map(all_of, product(*map(narrower_terms, terms)))
            return [conditioned(*each).thing("brackets follow") for each in product(nouns, conditions)]
        if isinstance(thing, Phrase):
            options = [attributes(name) if has else [name] for name, has in thing.attributes]
            choices = product(things(Concept(thing.words[-1])), product(*options))
            return [thing, *[_described(target, names, thing.negated) for target, names in choices][1:]]
        return [thing, *kinds.get(thing.key, ())]

    def attributes(name: str) -> list[str]:
        return [name, *(kind.name for kind in kinds.get(Concept(name).key, ()) if isinstance(kind, Concept))]

    def narrower_terms(term: Expression) -> Sequence[Expression]:
        if isinstance(term, Partner):
            return [Partner(term.relation, each) for each in things(term.other)]
        return list(map(Concept, attributes(term.name))) if isinstance(term, Concept) else [term]

    def either(own: Atom, *others: Atom) -> Expression:
        return any_of([own, *filter(can_score, others)])

    @cache
    def widened(atom: Atom, _key: str) -> Expression:
        if not any(concept.key in kinds for concept in atom.concepts):
            return atom
        if isinstance(atom, Quantity):
            (fewest, most), subjects = atom.span, things(atom.subject)
            enough = [either(*(Quantity(each, ">=", fewest) for each in subjects))] if fewest else []
            more = [] if most == math.inf else [~either(*(Quantity(each, ">", int(most)) for each in subjects))]
            return all_of([*enough, *more]) if most >= 0 else atom
        if isinstance(atom, Placement):
            return either(
                *(Placement(atom.relation, *sides) for sides in product(things(atom.first), things(atom.second)))
            )
        return either(*things(atom)) if isinstance(atom, Thing) and atom.is_thing else atom

    return lambda atom: widened(atom, atom.key)


def _described(target: Thing, attributes: Sequence[str], negated: frozenset[int]) -> Phrase:
    own = (at + len(attributes) for at in target.negated) if isinstance(target, Phrase) else ()
    return Phrase(*attributes, *target.words, negated=[*negated, *own])
