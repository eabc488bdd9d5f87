"""The interfaces through which an atom asks a theory for its definition, and labels for its truth.

The atom makes the call, so neither the logic nor the labels need a list of the kinds of atom.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.conditions import Conditioned
    from visualgebra.language.expression import Atom, Concept, Expression, Phrase, Thing
    from visualgebra.language.facts import Comparison
    from visualgebra.language.relations import Placement


class Definitions(Protocol):
    """Writes concepts and phrases in terms of the logic's variables."""

    def concept(self, concept: Concept) -> Expression:
        """Return a concept in terms of variables."""

    def phrase(self, phrase: Phrase) -> Expression:
        """Return a phrase in terms of variables."""


class Evidence(Protocol):
    """Reads truth from labels. Each method returns 1, 0 or NaN for each of their images, unless it says otherwise."""

    def concept(self, concept: Concept) -> np.ndarray:
        """Return whether each image shows a concept."""

    def phrase(self, phrase: Phrase) -> np.ndarray:
        """Return whether each image has one object that is all that a phrase says."""

    def conditioned(self, thing: Conditioned) -> np.ndarray:
        """Return whether each image has an object that meets a condition."""

    def any_of(self, atoms: Sequence[Atom]) -> np.ndarray:
        """Return whether any of some atoms is true of each image."""

    def numbering(self, thing: Thing, fewest: int, most: float) -> np.ndarray:
        """Return whether each image has from `fewest` to `most` of a thing."""

    def placement(self, placement: Placement) -> np.ndarray:
        """Return whether each image has two objects that stand in a relation."""

    def needing(self, atoms: Sequence[Atom]) -> np.ndarray:
        """Return 0 where any of the atoms is false, and NaN elsewhere."""

    def fact(self, comparison: Comparison) -> np.ndarray:
        """Return whether a comparison holds of each image's fact."""

    def unknown(self, atom: Atom) -> np.ndarray:
        """Deal with an atom that labels cannot speak of: refuse it, or return NaN."""
