"""Finding the images whose labels break an assumption of a rule book."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from visualgebra.errors import QueryError
from visualgebra.labels.labels import Labels
from visualgebra.labels.partial import PartialEvidence
from visualgebra.language.expression import Atom, Concept
from visualgebra.language.printing import shorten
from visualgebra.language.semantics import interpret
from visualgebra.logic.rules import Rules


def broken_assumptions(labels: Labels, rules: Rules) -> Iterator[tuple[str, list[Concept], np.ndarray]]:
    """Yield each assumption's text, its concepts, and the positions of the images whose labels say that it is false."""
    evidence, assumptions = PartialEvidence(labels, labels.vocabulary), rules.against(labels.vocabulary).assumptions
    statements = {shorten(query): query for query in assumptions.holding}
    broad_words = [Concept(key) for key in assumptions.kinds]
    for key, kinds in assumptions.kinds_among(broad_words).items():
        statements |= {f"{kind} IS A {Concept(key)}": kind >> Concept(key) for kind in kinds}

    def could_be(atom: Atom, value: bool) -> np.ndarray:
        try:
            return evidence.truth(atom) != (not value)
        except QueryError:  # the labels know nothing of it
            return np.ones(len(labels), bool)

    def joined(join: np.ufunc, parts: list[np.ndarray]) -> np.ndarray:
        return reduce(join, parts, np.full(len(labels), join.identity, bool))

    for text, query in statements.items():
        could_hold = interpret(query, could_be, partial(joined, np.logical_and), partial(joined, np.logical_or))
        yield text, [concept for atom in query.atoms() for concept in atom.concepts], np.flatnonzero(~could_hold)
