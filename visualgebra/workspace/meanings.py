"""What the name in an answer means: without the folder's own names, and beside the other answers about its photo."""

from __future__ import annotations

import copy
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from functools import cache, cached_property

import numpy as np

from visualgebra.errors import LimitError, QueryError, VisualgebraError
from visualgebra.index.file_facts import matching_paths
from visualgebra.labels.entries import is_statement, split_object
from visualgebra.labels.readers.answers import Answer
from visualgebra.labels.statements import answer_name, bound_statement
from visualgebra.labels.vocabulary import Vocabulary
from visualgebra.language.expression import Atom, Concept, Constant, Expression, all_of, replace_atoms, signed
from visualgebra.language.facts import Like
from visualgebra.language.kinds import sure_kinds
from visualgebra.language.names import normalize_name, quote
from visualgebra.language.nouns import spellings_of
from visualgebra.logic.assumptions import Assumptions
from visualgebra.logic.restriction import restrict
from visualgebra.logic.sat import can_hold
from visualgebra.scorers.fact.cases import comparisons
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.workspace.snapshot import Snapshot


class Meanings:
    """Reads the names of concepts and statements, as the answers about a `snapshot` have them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.query = cache(lambda name: bound_statement(name, self._vocabulary))
        self._families = cache(self._families_of)

    @cached_property
    def _facts(self) -> FactLookup:
        return FactLookup.of(self.snapshot.base.model_, self.snapshot.labels)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """The model's, with any other word, as an answer may be about a concept that only answers teach."""
        vocabulary = copy.copy(self._facts.vocabulary)
        vocabulary.theory, vocabulary.open_words = self._facts.vocabulary.theory, True
        return vocabulary

    def without_paths(self, name: str, image: str) -> str:
        """Return what a statement says of a photo with this id: a no to `dog AND path=trips/*` is a no to `dog`."""
        if not is_statement(name) or "path" not in name or (query := self.query(name)) is None:
            return name
        paths = {each.key: matching_paths(each.value, [image])[0] for each in comparisons(query) if each.kind == "path"}
        rest = restrict(query, {key: bool(fits) for key, fits in paths.items()})
        return name if not paths or isinstance(rest, Constant) else answer_name(rest)

    def examples(self, name: str) -> list[Like]:
        """Return the example images that a statement names."""
        query = self.query(name) if is_statement(name) and "like=" in name else None
        return [] if query is None else [atom for atom in query.atoms() if isinstance(atom, Like)]

    def with_examples(self, name: str, id_now: Callable[[str], str]) -> str:
        """Return a statement with each of its example images under the id that it has now."""

        def moved(atom: Atom) -> Atom:
            return Like(id_now(atom.image) + atom.value[len(atom.image) :]) if isinstance(atom, Like) else atom

        if all(moved(each) == each for each in self.examples(name)) or (query := self.query(name)) is None:
            return name
        return answer_name(replace_atoms(query, moved))

    def names(self, text: str, concept: str) -> bool:
        """Return whether a query's text names a concept, in any spelling."""
        return isinstance(bound := self.query(concept), Concept) and bound.key in self._concepts_in(text)

    def _concepts_in(self, text: str) -> set[str]:
        with suppress(QueryError):
            return {concept.key for atom in self._vocabulary.bind(text).atoms() for concept in atom.concepts}
        return set()

    def renamed(self, text: str, old: str, new: str, *, may_reword: bool = True) -> str:
        """Return a query's text with one concept under another name, or unchanged where that cannot be done.

        Everyday English may not take the new name, as `two dogs` does not. It is then written out, if it `may_reword`.
        """
        before, after = self.query(old), self.query(new)
        had = self._concepts_in(text)
        if not isinstance(before, Concept) or not isinstance(after, Concept) or before.key not in had:
            return text
        spellings = sorted({old, before.name, *spellings_of(before.name)}, key=len, reverse=True)
        words = "|".join(r"[\s_]+".join(map(re.escape, each.split())) for each in spellings)
        pattern = rf'(?<![^\s(),&|~^!\[])("?(?:{words})"?|{re.escape(quote(old))})(?![^\s(),&|^\[\]])|"(?:[^"\\]|\\.)*"'
        changed = re.sub(pattern, lambda found: quote(new) if found[1] else found[0], text, flags=re.I)
        if self._concepts_in(changed) == (wanted := had - {before.key} | {after.key}):
            return changed
        with suppress(QueryError):
            if may_reword and not comparisons(bound := self._vocabulary.bind(text)):  # `last week` would be fixed
                changed = str(bound.substitute({before: after}))
        return changed if self._concepts_in(changed) == wanted else text  # `bear` is no part of `teddy bear`

    def _column(self, name: str) -> str | None:
        """Return a concept's column, if an image has one value of it at most."""
        column, equals, _ = normalize_name(name).partition("=")
        return column if equals and column in self.snapshot.single_valued else None

    def _families_of(self, name: str) -> set[Hashable]:
        theory, found = self._vocabulary.theory, set[Hashable](filter(None, [self._column(split_object(name)[0])]))
        if (query := self.query(name)) is not None:
            with suppress(LimitError):
                found.update(theory.family(each) for each in theory.variables(query) if each.needs != "facts")
            words = (concept.name for atom in query.atoms() for concept in atom.concepts)
            found.update(theory.family(Concept(kind)) for word in words for kind in sure_kinds(word))
        return found

    def related(self, names: Collection[str]) -> list[str]:
        """Return those of the names whose answers could contradict the answers about another."""
        counts = Counter(family for name in names for family in self._families(name))
        return [name for name in names if any(counts[family] > 1 for family in self._families(name))]

    def overruled(self, answers: Sequence[Answer]) -> frozenset[str]:
        """Return the names of those answers about one photo that the later ones contradict."""
        related = self.related([each.concept for each in answers])
        if not related or self._can_hold(doubted := [each for each in answers if each.concept in related]):
            return frozenset()
        kept: list[Answer] = []
        for answer in sorted(doubted, key=lambda each: (each.time, each.line), reverse=True):
            if not kept or self._can_hold([*kept, answer]):
                kept.append(answer)
        return frozenset(each.concept for each in doubted if each not in kept)

    def _can_hold(self, answers: Sequence[Answer]) -> bool:
        answers = [each for each in answers if each.value or split_object(each.concept)[1] is None]
        if not answers:
            return True
        shown = {split_object(each.concept)[0] for each in answers if each.value}
        columns = list(filter(None, map(self._column, shown)))
        if len(set(columns)) < len(columns):
            return False
        queries = ((self.query(each.concept), bool(each.value)) for each in answers)
        claim = all_of([signed(query, value) for query, value in queries if query is not None])
        try:
            theory = self._vocabulary.theory.under(Assumptions(self._vocabulary), [claim])
            return can_hold(self._given_facts(claim, answers[0].image), theory)
        except VisualgebraError:  # it is too large, or names a fact that is no longer at hand
            return True

    def _given_facts(self, claim: Expression, image: str) -> Expression:
        rows = np.array([self.snapshot.contents.rows[image]])
        return self._facts.split(claim, self.snapshot.index, rows)[0].possibly
