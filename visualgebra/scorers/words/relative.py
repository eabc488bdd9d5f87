"""Words on a backbone that has no constants for them. A word then says how far an image stands out from its folder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.scorer import Stored
from visualgebra.scorers.words.text_space import TextSpace


@dataclass(frozen=True, eq=False)
class RelativeWords:
    """Makes any word or phrase a linear classifier, on the scale of the folder that the model was fitted on."""

    space: TextSpace

    def tensors(self) -> dict[str, Tensor]:
        """Return what to store in a saved model's weights."""
        return self.space.state_dict(prefix="text.")

    @classmethod
    def load(cls, model: Model, stored: Stored) -> Self | None:
        """Return the words as they were saved, or None if the model has none."""
        return cls(stored.restore("text", TextSpace(model.fingerprint))) if stored.under("text") else None

    def linear(self, word: str, encoder: Encoder) -> LinearLeaf:
        """Return a word as one vector on the whole image."""
        leaf = LinearLeaf.of(encoder, self.space.vectors([word], encoder)[0])
        leaf.is_relative = True
        return leaf

    def linear_on_object(self, attribute: str, target: str, encoder: Encoder) -> LinearLeaf:
        """Return the two words of a phrase as one vector on the whole image."""
        return self.linear(f"{attribute} {target}", encoder)
