"""The interfaces through which an atom asks a theory for its definition, and labels for its truth.

The atom makes the call, so neither the logic nor the labels need a list of the kinds of atom.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.expression import Atom, Concept, Expression, Phrase
    from visualgebra.language.facts import Comparison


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

    def boxes_of(self, thing: Concept | Phrase) -> np.ndarray:
        """Return 1, 0 or NaN for each box, which says whether it shows a concept or a phrase."""

    def numbering(self, thing: Concept | Phrase, fewest: int, most: float) -> np.ndarray:
        """Return whether each image has from `fewest` to `most` of a thing."""

    def in_order(self, first: Concept | Phrase, second: Concept | Phrase, axis: int) -> np.ndarray:
        """Return whether the centre of some `first` comes before that of some `second`: across (0) or down (1)."""

    def needing(self, atoms: Sequence[Atom]) -> np.ndarray:
        """Return 0 where any of the atoms is false, and NaN elsewhere."""

    def fact(self, comparison: Comparison) -> np.ndarray:
        """Return whether a comparison holds of each image's fact."""

    def unknown(self, atom: Atom) -> np.ndarray:
        """Deal with an atom that labels cannot speak of: refuse it, or return NaN."""
