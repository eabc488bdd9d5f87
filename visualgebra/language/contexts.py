"""What an atom may ask of a vocabulary, of a theory and of labels.

Those live in later folders. They hand themselves to the atom, which knows what to ask, so they need not know its kind.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

    from visualgebra.language.expression import Atom, Concept, Expression, Phrase
    from visualgebra.language.facts import Comparison


class Binder(Protocol):
    """A vocabulary, while it binds one query."""

    def words(self, atom: Atom) -> Expression:
        """Return the labels, facts and unlabelled words that an atom's words name."""

    def comparison(self, comparison: Comparison) -> Expression:
        """Return a comparison that was bound before, checked against this vocabulary's facts."""


class Rules(Protocol):
    """A theory, while it writes atoms in terms of variables."""

    def concept(self, concept: Concept) -> Expression:
        """Return a concept in terms of variables."""

    def phrase(self, phrase: Phrase) -> Expression:
        """Return a phrase in terms of variables."""


class Evidence(Protocol):
    """Some labels. Each method returns 1, 0 or NaN for each of their images."""

    def concept(self, concept: Concept) -> np.ndarray:
        """Return whether each image shows a concept."""

    def phrase(self, phrase: Phrase) -> np.ndarray:
        """Return whether each image has one object that is all that a phrase says."""

    def fact(self, comparison: Comparison) -> np.ndarray:
        """Return whether a comparison holds of each image's fact."""

    def unknown(self, atom: Atom) -> np.ndarray:
        """Deal with an atom that labels cannot speak of: refuse it, or return NaN."""
