"""Replacing a word wherever a query names it: alone, in the plural, in a phrase, a count or a relation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress

from visualgebra.english.reading import bind
from visualgebra.errors import LimitError, QueryError
from visualgebra.language.attribute_words import is_attribute_word, is_compound
from visualgebra.language.brackets import as_condition
from visualgebra.language.conditions import Conditioned
from visualgebra.language.descriptions import Description
from visualgebra.language.expression import Atom, Concept, Expression, Or, Phrase, any_of, replace_atoms, signed
from visualgebra.language.lexicon import ANY_NAME
from visualgebra.language.nouns import concept_key, known_noun
from visualgebra.language.printing import shorten
from visualgebra.language.walk import walk
from visualgebra.language.words import phrase


def substitute(
    query: Expression, mapping: Mapping[Atom | str, Expression], by_name: Callable[[Atom], Expression | None]
) -> Expression:
    """Return a query with the keys of a `mapping` replaced. An atom that `by_name` knows as it is typed comes first."""
    keys = ((_read(key), value) for key, value in mapping.items())
    passes = _Substitution({_key(atom): value for atom, value in keys if isinstance(atom, Atom)}, by_name)

    def visit(node: Expression, below: list[Expression]) -> Expression:
        if isinstance(node, Atom) and (named := by_name(node)) is not None:
            return named
        if not isinstance(node, Atom) and node.source is None:
            return node.with_operands(below)
        read = _read(node)
        # A name in quotes is one word, which only a key for all of it reaches.
        replaced = replace_atoms(read, lambda atom: passes.replace(atom, in_words=type(node) is not Concept))
        return node if replaced is read else replace_atoms(replaced, lambda atom: atom.as_typed())

    return walk(query, visit, children=lambda node: node.operands if node.source is None else ())


def _read(query: Expression | str) -> Expression:
    """Return how a text or a node is read with no labels. One that only a label could mend stays as it is."""
    with suppress(QueryError):
        return bind(query, ANY_NAME)
    return Concept(query) if isinstance(query, str) else query


def _key(atom: Atom) -> str:
    return atom.canonical().key


class _Substitution:
    """Replaces the parts of bound atoms by the `values` of their keys."""

    def __init__(self, values: Mapping[str, Expression], by_name: Callable[[Atom], Expression | None]) -> None:
        self.values, self.by_name = values, by_name
        self.phrases = [key for key in values if " " in key]

    def _value(self, atom: Atom) -> Expression | None:
        named = self.by_name(atom)
        return self.values.get(_key(atom)) if named is None else named

    def replace(self, atom: Atom, *, in_words: bool = True) -> Expression:
        if (value := self._value(atom)) is not None:
            return value
        if isinstance(atom, Phrase):
            return self._phrase(atom)
        if isinstance(atom, Description) or (type(atom) is Concept and in_words):
            self._require_absent(atom)
            return atom
        arguments = atom._arguments()
        replaced = [replace_atoms(each, self.replace) if isinstance(each, Expression) else each for each in arguments]
        if all(new is old for new, old in zip(replaced, arguments, strict=True)):
            return atom
        try:
            if isinstance(atom, Conditioned) and replaced[1] is not atom.condition:
                replaced[1] = as_condition(replaced[1])
            return atom._maker()(*replaced)
        except QueryError as error:
            raise _refusal(atom, str(error)) from None

    def _phrase(self, atom: Phrase) -> Expression:
        """Replace the longest phrase within this one that is a key, or else its object, and its other attributes."""
        things = atom.broader()[1:-1] if self.phrases else []
        thing = next((each for each in things if self._value(each) is not None), atom.object)
        covered = set(thing.attributes) if isinstance(thing, Phrase) else set()
        rest = [(Concept(name), has) for name, has in atom.attributes if (name, has) not in covered]
        target, attributes = self.replace(thing), [self.replace(attribute) for attribute, _ in rest]
        if target is thing and all(new is old for new, (old, _) in zip(attributes, rest, strict=True)):
            return atom
        targets = target.operands if isinstance(target, Or) else [target]
        if not all(each.is_thing for each in targets):
            raise _refusal(atom, f"{thing} stands for {shorten(target, 80)}, which is no noun or phrase")
        for new, (old, _) in zip(attributes, rest, strict=True):
            if new is not old and not (new.atoms() and all(map(_can_describe, new.atoms()))):
                raise _refusal(atom, f"{old} stands for {shorten(new, 80)}, which is no attribute")
        signs = (signed(new, has) for new, (_, has) in zip(attributes, rest, strict=True))
        try:
            return phrase([*signs, any_of(targets)])
        except LimitError:
            raise
        except QueryError as error:
            raise _refusal(atom, str(error)) from None

    def _require_absent(self, atom: Atom) -> None:
        """Refuse a key among the words of a text that is searched whole. A `hot dog` has no `dog` in it."""
        words = atom.typed[0].split()
        if is_compound(atom.name) or known_noun(atom.name) or is_attribute_word(atom.name):
            return
        runs = (" ".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1))
        for run in runs:
            if concept_key(run) in self.values:
                raise _refusal(atom, f"it is searched as one text, in which {run!r} is only a word")


def _can_describe(atom: Atom) -> bool:
    return type(atom) is Concept and (is_attribute_word(atom.name) or not known_noun(atom.name))


def _refusal(atom: Atom, cause: str) -> QueryError:
    return QueryError(f"cannot substitute inside {atom.text}: {cause}. Give {atom.text!r} a replacement of its own")
