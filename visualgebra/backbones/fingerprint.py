"""The fingerprint, which says what made a set of embeddings."""

from __future__ import annotations

from dataclasses import dataclass

from visualgebra.backbones.named import NAMED, BackboneSpec
from visualgebra.backbones.preprocessing import OWN_WITH_TEXT
from visualgebra.backbones.word_constants import WordConstants
from visualgebra.errors import BackboneError


@dataclass(frozen=True)
class Fingerprint:
    """Embeddings are comparable when their fingerprints are equal. Unnamed ones have only a width."""

    name: str | None
    width: int
    weights: str | None = None
    preprocessing: str | None = None

    def __str__(self) -> str:
        if self.name is None:
            return f"unnamed embeddings of width {self.width}"
        details = [f"width {self.width}", self.weights and f"weights {self.weights[:8]}", self.preprocessing]
        return f"{self.name} ({', '.join(filter(None, details))})"

    @property
    def _named(self) -> BackboneSpec | None:
        named = NAMED.get(self.name or "")
        return named if named and named.revision == self.weights else None

    @property
    def reads_text(self) -> bool:
        """Whether the backbone has a text tower, which puts words in the space of its images."""
        return self.preprocessing == OWN_WITH_TEXT or bool(self._named and self._named.text)

    @property
    def has_regions(self) -> bool:
        """Whether it is of a named backbone that gives each image's regions."""
        return bool(self._named and self._named.regions)

    @property
    def recipe(self) -> str:
        """How to make such an embedding with no help from this package, in words."""
        if (named := self._named) is None:
            return f"Embed the photo as the model's own images were embedded: {self}."
        mean, std = named.preprocessing.mean, named.preprocessing.std
        return (
            f"{named.preprocessing.resizing} Divide its bytes by 255, subtract {mean} from red, green and blue, and "
            f"divide by {std}. Run the model `{named.repository}` at the revision `{named.revision}`. The embedding is "
            f"{named.vector}."
        )

    @property
    def word_constants(self) -> WordConstants | None:
        """The backbone's constants for words, or None if it has none, and a word is then relative to its folder."""
        return self._named.words if self._named else None

    def matches(self, other: Fingerprint) -> bool:
        """Unnamed embeddings are told apart by width alone, and a module stored with no trace by its weights."""
        if self.width != other.width or self.name is None or other.name is None:
            return self.width == other.width
        if self.weights is None or other.weights is None:
            return self == other
        shorter, longer = sorted((self.weights, other.weights), key=len)
        return self.preprocessing == other.preprocessing and shorter in (longer, longer.partition("+")[0])

    def require(self, other: Fingerprint, *, ours: str, theirs: str) -> None:
        if not self.matches(other):
            raise BackboneError(f"{ours} comes from {self}, but {theirs} from {other}: use the same backbone for both")
