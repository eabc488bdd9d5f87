"""The background theory of a vocabulary: what a phrase implies, and which values are mutually exclusive."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from visualgebra.english.reading import Given, Readable, bind_each, in_book, lexicon_of, names_given, rules_of
from visualgebra.errors import LimitError
from visualgebra.language import expression as ast
from visualgebra.language.expression import MAX_ATTRIBUTES, Atom, Concept, Expression, Phrase, Remainder, all_of, any_of
from visualgebra.language.lexicon import Lexicon
from visualgebra.language.names import name_key
from visualgebra.logic.assumptions import Assumptions, Widening, widening
from visualgebra.logic.groups import connected
from visualgebra.logic.ranges import fact_of

_Literals = frozenset[tuple[Concept, bool]]  # attributes, each with whether the object has it
_Alone = Callable[[Concept], Expression]
_Pair = Callable[[Concept, Concept], Expression]


class Theory:
    """Writes the atoms of a bound query in terms of variables: concepts and remainders. Unbound, each is its own.

    `columns` gives the single-valued column, if any, of each concept's key. `attributes` and `objects` are the
    labelled concepts with those roles. With `regions`, an image has many objects, and a phrase says that one of
    them is all that it names. Without, a phrase is about the whole image. `homonyms` are the words that mean one
    thing in a phrase and another alone. With `any_name`, no labels are at hand to say which names are facts.
    """

    assumed: Expression = ast.TRUE  # holds of every image
    _widened: Widening | None = None
    _assumed_families: frozenset[Hashable] = frozenset()

    def __init__(
        self,
        columns: Mapping[str, str] | None = None,
        *,
        attributes: Iterable[str] = (),
        objects: Iterable[str] = (),
        regions: bool = False,
        homonyms: Iterable[str] = (),
        any_name: bool = False,
    ) -> None:
        self.bound = columns is not None
        self.knows_facts = self.bound and not any_name
        self.homonyms = frozenset(homonyms)
        self.columns = columns or {}
        self.regions = regions
        self.attributes = set() if regions else set(map(name_key, attributes))
        self.objects = {} if regions else {name_key(name): Concept(name) for name in objects}
        self._through_objects: dict[str, Expression] = {}

    def under(self, assumptions: Assumptions, queries: Sequence[Expression]) -> Theory:
        """Return the theory for some queries: with the kinds of their words, and the assumptions joined to them."""
        kinds = assumptions.kinds_among(queries)
        if not kinds and not assumptions.holding:
            return self
        theory = copy.copy(self)
        theory._widened = widening(kinds)
        theory.assumed = all_of(theory.joined(queries, assumptions.holding))
        theory._assumed_families = frozenset(
            map(theory.family, ast.replace_atoms(theory.assumed, theory.meaning).atoms())
        )
        return theory

    def joined(self, queries: Sequence[Expression], others: Sequence[Expression]) -> list[Expression]:
        """Return those of some `others` that can say anything of the queries, directly or through each other."""
        if not others:
            return []
        every = [ast.Count("AT LEAST", 0, ast.TRUE, *queries), *others]
        families = [set(map(self.family, self.variables(each))) for each in every]
        constant = [at for at, own in enumerate(families) if not own]
        return [every[at] for at in sorted({*connected(families)[0], *constant}) if at]

    def meaning(self, atom: Atom) -> Expression:
        """Return an atom as the logic reasons about it. On whole images, a phrase of labelled words is their AND."""
        return self._spell(atom, lambda attribute: attribute, lambda attribute, target: target & attribute)

    def composition(self, atom: Atom) -> Expression:
        """Return an atom as `neural` and `independent` compose it: such a phrase is its object AND its remainder."""
        return self._spell(atom, lambda attribute: attribute, _with_remainder)

    def definition(self, atom: Atom) -> Expression:
        """Return an atom over variables that `exact` takes as independent, apart from the values of one column.

        On whole images, the remainder of `leather boots` is `leather` given `boots`. So that `leather` alone agrees
        with its phrases, it is the remainder for whichever object the image shows, and its own classifier only where
        there is none.
        """

        def pair(attribute: Concept, target: Concept) -> Expression:
            if target.key in self.columns:
                return _with_remainder(attribute, target)
            return target & self._attribute(attribute)

        return self._spell(atom, self._attribute, pair)

    def variables(self, expression: Expression) -> list[Atom]:
        """Return the variables in the definitions of a query's atoms."""
        return ast.atoms(ast.replace_atoms(expression, self.definition))

    def remainder(self, phrase: Phrase) -> Remainder:
        """Return a phrase's own variable, which is the same whatever the order of its attributes."""
        return _remainder(_literals(phrase), phrase.object)

    def is_conditional(self, variable: Atom) -> bool:
        """Return whether a variable is a labelled attribute of the whole image, given a labelled object."""
        if not isinstance(variable, Remainder) or len(variable.words) != 2:
            return False
        attribute, target = map(name_key, variable.words)
        return attribute in self.attributes and target in self.objects

    def label_of(self, variable: Atom) -> Atom:
        """Return the atom whose truth, where it is known, can stand for a variable's."""
        if self.is_conditional(variable):
            return Concept(variable.words[0])
        return variable.atom if isinstance(variable, Remainder) else variable

    def column(self, variable: Atom) -> Hashable | None:
        """Return a key that the variables share of which at most one holds, or None for a plain Boolean."""
        if self.is_conditional(variable):
            attribute, target = map(name_key, variable.words)
            column = self.columns.get(attribute)
            return column and (column, target)
        return self.columns.get(variable.key)

    def family(self, variable: Atom) -> Hashable:
        """Return a key that all the variables share which constrain each other."""
        family = self.column(variable) or fact_of(variable, bound=self.knows_facts) or (variable.key,)
        return "\0assumed" if family in self._assumed_families else family

    def _spell(self, atom: Atom, alone: _Alone, pair: _Pair) -> Expression:
        if type(atom) is Concept and self._widened is None and atom.key not in self.attributes:
            return atom
        definitions = _Definitions(self, alone, pair)
        if self._widened is not None:
            return ast.replace_atoms(self._widened(atom), lambda each: each.definition(definitions))
        return atom.definition(definitions) if self.bound else atom

    def _attribute(self, attribute: Concept) -> Expression:
        if attribute.key not in self._through_objects:
            objects = list(self.objects.values())
            if all(target.key in self.columns for target in objects):
                other = all_of([*(~target for target in objects), attribute])
                cases = any_of([*(_with_remainder(attribute, target) for target in objects), other])
            else:  # an image may show several, and the first of them decides
                cases = attribute
                for target in reversed(objects):
                    cases = _with_remainder(attribute, target) | ~target & cases
            self._through_objects[attribute.key] = cases
        return self._through_objects[attribute.key]


@dataclass
class _Definitions:
    """One way to write concepts and phrases: `alone` writes a labelled attribute, and `pair` one on its object."""

    theory: Theory
    alone: _Alone
    pair: _Pair

    def concept(self, concept: Concept) -> Expression:
        return self.alone(concept) if concept.key in self.theory.attributes else concept

    def phrase(self, phrase: Phrase) -> Expression:
        literals, target = _literals(phrase), Concept(phrase.words[-1])
        if any((attribute, not positive) in literals for attribute, positive in literals):
            return ast.FALSE
        if self.theory.regions:
            if len(literals) <= MAX_ATTRIBUTES:
                return _on_one_object(literals, target, self.theory.homonyms)
            if self.theory.knows_facts:
                raise LimitError(f"{phrase} passes the limit of {MAX_ATTRIBUTES} attributes on one object")
            # No model will compile this. The logic does without the phrases in between, of which there are too many.
            singles = (_on_one_object(frozenset([each]), target, self.theory.homonyms) for each in _ordered(literals))
            return all_of([*singles, _remainder(literals, target)])

        def single(attribute: Concept) -> Expression:
            if attribute.key in self.theory.attributes and target.key in self.theory.objects:
                return self.pair(attribute, target)
            if attribute.key in self.theory.homonyms:
                return _with_remainder(attribute, target)
            return _with_remainder(attribute, target) & self.concept(attribute)

        parts = [ast.signed(single(attribute), positive) for attribute, positive in _ordered(literals)]
        return all_of(list(dict.fromkeys(all_of([target, *parts]).operands)))


def _literals(phrase: Phrase) -> _Literals:
    return frozenset((Concept(name), positive) for name, positive in phrase.attributes)


def _ordered(literals: _Literals) -> list[tuple[Concept, bool]]:
    return sorted(literals, key=lambda literal: literal[0].key)


def _remainder(literals: _Literals, target: Concept) -> Remainder:
    ordered = _ordered(literals)
    negated = [at for at, (_, positive) in enumerate(ordered) if not positive]
    return Remainder(Phrase(*(attribute.name for attribute, _ in ordered), target.name, negated=negated))


def _with_remainder(attribute: Concept, target: Concept) -> Expression:
    return target & Remainder(Phrase(attribute.name, target.name))


def _on_one_object(whole: _Literals, target: Concept, homonyms: frozenset[str]) -> Expression:
    """Return the condition that some object has all these attributes.

    The shorter phrases must allow it, and either they force it or its own remainder says so.
    A red car is old or it is not. So where there is a red car and no red old one, there is a red one that is not
    old. With up to two attributes, the variables can come out in just the ways that a set of objects can.
    """

    @cache
    def some(literals: _Literals) -> Expression:
        if not literals:
            return target
        allowed, forced = [], []
        for attribute, positive in _ordered(literals):
            rest = literals - {(attribute, positive)}
            allowed.append(some(rest))
            if not positive:
                forced.append(~some(rest | {(attribute, True)}))
            elif not rest and attribute.key not in homonyms:
                allowed.append(attribute)
            elif len(rest) == 1:
                forced.append(~some(frozenset([(attribute, False)])))
        every = ast.And(*allowed, any_of([_remainder(literals, target), *forced]))
        return all_of(list(dict.fromkeys(every.operands)))

    return some(whole)


def theory_of(lexicon: Lexicon) -> Theory:
    """Return what the logic knows of a lexicon's concepts."""
    usable = [term for term in lexicon.terms if not term.problem]
    return Theory(
        {key: str(term.column) for key, term in lexicon.by_key.items() if term.single_valued and not term.problem},
        attributes=[term.name for term in usable if term.role == "attribute"],
        objects=[term.name for term in usable if term.role == "object"],
        regions=lexicon.regions,
        homonyms=lexicon.homonyms,
        any_name=lexicon.takes_any_name,
    )


def bind_all(given: Given | None, *queries: Readable) -> tuple[Theory, list[Expression]]:
    """Return the theory of what is `given`, and the queries as it reads them."""
    lexicon = lexicon_of(given)
    rules, names = rules_of(given, *queries), names_given(given)
    bound = bind_each([in_book(query, rules) for query in queries], lexicon)
    theory = theory_of(lexicon) if names is None else names.vocabulary.theory
    return theory.under(Assumptions(lexicon) if rules is None else rules.against(lexicon).assumptions, bound), bound


def for_caller(result: Expression, given: Given | None) -> Expression:
    """Return a rewritten query. With no labels `given` to bind it to, its atoms get back the names that were typed."""
    return result if names_given(given) is not None else ast.replace_atoms(result, lambda atom: atom.as_typed())
