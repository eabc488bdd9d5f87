"""Checking a rule book: which rules match nothing or everything, and which repeat, imply or exclude others.

Most pairs of rules are unrelated, and a few thousand random photos show that, all at once as the bits of an integer.
One SAT solver then decides the pairs that are left.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from visualgebra.language.conditions import Conditioned, within
from visualgebra.language.counts import Quantity
from visualgebra.language.expression import Atom, Concept, Expression, Phrase
from visualgebra.logic.book import Book
from visualgebra.logic.examples import Questions, shortest_example
from visualgebra.logic.theory import Theory, theory_of

FAULTS = ("never", "always", "same as", "unknown name")  # the other findings are no mistakes
_PHOTOS = 4096
_EVERY_PHOTO = (1 << _PHOTOS) - 1
_CASES = 64  # of the variables that constrain each other
_ANY = ""  # in place of a noun, for any object
_RARE = _PHOTOS // 32  # a rule that matches fewer photos gets some more of its own


class Finding(NamedTuple):
    rule: str
    finding: str
    other: str | None = None
    example: str | None = None


def findings(book: Book) -> list[Finding]:
    """Return the findings on the rules that can be read, in their order."""
    lines = [line for line in book.rules.values() if line.written_out is not None]
    queries = book.bound([line.written_out for line in lines if line.written_out is not None])
    related = _Relations(queries, theory_of(book.lexicon).under(book.assumptions, queries)).all()
    found: list[Finding] = []
    for line, own in zip(lines, related, strict=True):
        unknown = (Finding(line.name, "unknown name", name, word) for word, _, name in book.misspelt(line.key))
        found += dict.fromkeys(unknown)
        found += (Finding(line.name, kind, None if at is None else lines[at].name, shown) for kind, at, shown in own)
    return found


class _Photos:
    """Random cases that a theory allows. Each node of the circuit has an integer, with a bit for each case."""

    def __init__(self, questions: Questions, theory: Theory) -> None:
        self.questions, circuit, rng = questions, questions.circuit, np.random.default_rng(0)
        families: dict[Hashable, list[int]] = defaultdict(list)
        for node, atom in circuit.atoms.items():
            families[theory.family(atom)].append(node)
        self.families = list(families.values())
        cases, chances = self._cases(rng), rng.choice([0.15, 0.5, 0.5, 0.85], _PHOTOS)
        self.bits, support = [0, _EVERY_PHOTO] + [0] * (len(circuit.inputs) - 2), [0] * len(circuit.inputs)
        for number, (family, nodes) in enumerate(families.items()):
            is_free, chosen = family == (circuit.atoms[nodes[0]].key,), rng.integers(_CASES, size=_PHOTOS)
            for node in nodes:
                flags = rng.random(_PHOTOS) < chances if is_free else cases[chosen, node - 1] > 0
                self.bits[node], support[node] = int.from_bytes(np.packbits(flags).tobytes()), 1 << number
        self._gates = [(node, inputs) for node, inputs in enumerate(circuit.inputs) if inputs]
        for node, inputs in self._gates:
            for edge in inputs:
                support[node] |= support[abs(edge)]
        self.support = [support[abs(edge)] for edge in questions.edges]  # a bit for each family that a query reads

    def _cases(self, rng: np.random.Generator) -> np.ndarray:
        size, solver, found = len(self.questions.circuit.inputs), self.questions.solver, []
        for _ in range(_CASES):
            solver.set_phases((np.arange(1, size) * rng.choice([-1, 1], size - 1)).tolist())
            self.questions.can()
            found.append(solver.get_model())
        return np.array(found)

    def matches(self, like: int | None = None) -> list[int]:
        """Return the cases that each query matches. With `like`, they are changed so that this query matches all."""
        bits, questions = list(self.bits), self.questions
        if like is not None and questions.can(questions.edges[like]):
            model, own = questions.solver.get_model(), self.support[like]
            for node in (node for number, nodes in enumerate(self.families) if own >> number & 1 for node in nodes):
                bits[node] = _EVERY_PHOTO if model[node - 1] > 0 else 0
        for node, inputs in self._gates:
            value = _EVERY_PHOTO
            for edge in inputs:
                value &= bits[edge] if edge > 0 else _EVERY_PHOTO ^ bits[-edge]
            bits[node] = value
        return [bits[edge] if edge > 0 else _EVERY_PHOTO ^ bits[-edge] for edge in questions.edges]


_Row = tuple[str, int | None, str | None]  # a finding, the position of the other rule, and an example


class _Relations:
    """How some bound `queries` relate under a `theory`. Each is known by its position."""

    def __init__(self, queries: Sequence[Expression], theory: Theory) -> None:
        self.queries, self.theory = queries, theory
        self.questions = Questions(queries, theory, objects=False)
        self.edges, self.photos = self.questions.edges, _Photos(self.questions, theory)
        self.matches = self.photos.matches()
        self._atoms = cache(lambda at: queries[at].atoms())
        self._things = [_Things.of(self._atoms(at)) for at in range(len(queries))]
        self._assumed = _Things.of(theory.assumed.atoms())
        for at in (at for at, things in enumerate(self._things) if _ANY in things.conditioned):
            self.photos.support[at] = -1  # any object may be what another rule is about
        self._examples: dict[int, list[dict[str, bool]]] = defaultdict(list)
        self._only = cache(self._matches_of)
        self._needed = cache(lambda goal, values: self.questions.needed(goal, dict(values)))

    def all(self) -> list[list[_Row]]:
        """Return the findings on each query."""
        rows: list[list[_Row]] = [[] for _ in self.queries]
        for at, query in enumerate(self.queries):
            questions = (
                Questions([query], self.theory) if self._things[at].conditioned or self._assumed.conditioned else None
            )
            can, edge = (questions.can, questions.edges[0]) if questions else (self.questions.can, self.edges[at])
            if not can(edge) or not can(-edge):
                rows[at].append(("always" if can(edge) else "never", None, None))
        live = [at for at, own in enumerate(rows) if not own]
        implied, excluded = [set[int]() for _ in rows], [set[int]() for _ in rows]
        # The widest go first, and each meets its nearest first, so most of a nest follows with no question asked.
        order = sorted(live, key=lambda at: (self.matches[at].bit_count(), self.photos.support[at].bit_count()))
        for place, at in reversed(list(enumerate(order))):
            others = (other for other in (*order[place + 1 :], *order[:place][::-1]) if other not in implied[at])
            for other, excludes in self._ties(at, others):
                if excludes:
                    excluded[at].add(other)
                    excluded[other].add(at)
                else:
                    implied[at] |= {other, *implied[other]} - {at}
        for at in sorted(
            live, key=lambda at: len(implied[at])
        ):  # an example that a wide rule lacks, its parts lack too
            same = {other for other in implied[at] if at in implied[other]}
            rows[at] += [("same as", min(same), None)] if min(same, default=at) < at else []
            rows[at] += (("implies", other, self._example(other, at)) for other in sorted(implied[at] - same))
            rows[at] += (("excludes", other, None) for other in sorted(excluded[at]))
        return rows

    def _ties(self, at: int, others: Iterable[int]) -> Iterator[tuple[int, bool]]:
        """Yield the `others` that a query implies, with False, and the earlier ones that it excludes, with True."""
        own, support = self.matches[at], self.photos.support
        more = self.photos.matches(like=at) if own.bit_count() < _RARE else self.matches
        model: list[int] = []  # the last case in which this query held and another did not
        for other in (other for other in others if support[at] & support[other]):
            can, first, second = self.questions.can, self.edges[at], self.edges[other]
            both, more_both = own & self.matches[other], more[at] & more[other]
            is_seen_with, is_seen_without = both or more_both, both != own or more_both != more[at]
            is_seen_without = is_seen_without or (bool(model) and model[abs(second) - 1] != second)
            if has_own_solver := self._meet(at, other):
                pair = Questions([self.queries[at], self.queries[other]], self.theory)
                can, (first, second), is_seen_with, is_seen_without = pair.can, pair.edges, False, False
            if other < at and not is_seen_with and not can(first, second):
                yield other, True
            elif not is_seen_without:
                if not can(first, -second):
                    yield other, False
                elif not has_own_solver:
                    model = self.questions.solver.get_model()

    def _meet(self, first: int, second: int) -> bool:
        """Return whether two queries say things of the same objects. Those are compared by a solver of their own."""
        parts = self._things[first], self._things[second], self._assumed
        if not (nouns := parts[0].conditioned | parts[1].conditioned | parts[2].conditioned):
            return False
        return _ANY in nouns or any(
            len(set().union(*(part.by_noun.get(noun, ()) for part in parts))) > 1 for noun in nouns
        )

    def _matches_of(self, true: frozenset[str]) -> bytes:
        """Return whether each query matches a photo in which just these atoms are true. It is empty if none can be."""
        questions = self.questions
        if not questions.can(*questions.edges_of({key: key in true for key in questions.atoms})):
            return b""
        model = questions.solver.get_model()
        return bytes(model[abs(edge) - 1] == edge for edge in self.edges)

    def _example(self, wider: int, narrower: int) -> str:
        """Return a photo that only the `wider` query matches. One of its own short examples will mostly do."""
        questions, outside = self.questions, -self.edges[narrower]
        has_objects = self._meet(wider, narrower)
        for known in () if has_objects else self._examples[wider]:
            values = {atom.key: known.get(atom.key, False) for atom in self._atoms(narrower)}
            photo = self._only(frozenset(key for key, value in known.items() if value))
            will_do = not photo[narrower] if photo else questions.can(outside, *questions.edges_of(known | values))
            if will_do:
                return str(questions.example(known | self._needed(outside, tuple(values.items()))))
        example = shortest_example(self.queries[wider] & ~self.queries[narrower], self.theory, search=0)
        assert example is not None
        if not has_objects:
            found = {atom.key: value for atom, value in example.values}
            self._examples[wider] = sorted(
                [questions.needed(self.edges[wider], found), *self._examples[wider][:5]], key=len
            )
        return str(example)


class _Things(NamedTuple):
    """The keys of a query's phrases, counts and conditions `by_noun`, and the nouns that are `conditioned`.

    Of a condition, or a count of more than a noun, the definition alone does not say all that it implies.
    """

    by_noun: dict[str, set[str]]
    conditioned: set[str]

    @classmethod
    def of(cls, atoms: Sequence[Atom]) -> _Things:
        found = cls(defaultdict(set), set())
        for atom in (atom for atom in atoms if not isinstance(atom, Concept)):
            inner = list(within(atom))
            nouns = {each.concepts[-1].key for each in inner if isinstance(each, Concept | Phrase) and each.concepts}
            for noun in nouns:
                found.by_noun[noun].add(atom.key)
            if any(isinstance(each, Conditioned) and each.noun is None for each in inner):
                found.conditioned.add(_ANY)
            is_counted = isinstance(atom, Quantity) and not isinstance(atom.subject, Concept)
            if is_counted or any(isinstance(each, Conditioned) for each in inner):
                found.conditioned.update(nouns)
        return found
