"""Phrases on whole images: a linear classifier for an attribute, given that the image shows the object."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.operators.space import OperatorSpace, starting_vectors

_PRIOR_IMAGES = 4


def pair_statistics(attributes: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """Return how many images show each pair, and the logit of the attribute given the object. NaN is unknown.

    An unseen pair gets its attribute's overall frequency. That no image shows it may only mean that nobody
    labelled one, and it is the very thing that a user will search for. The last column is for a new object.
    """
    shows = (objects == 1).float()
    counts, known = (attributes == 1).float().T @ shows, (~attributes.isnan()).float().T @ shows
    overall = (counts.sum(1, keepdim=True) + 0.5) / (known.sum(1, keepdim=True) + 1)
    given = torch.where(counts > 0, (counts + _PRIOR_IMAGES * overall) / (known + _PRIOR_IMAGES), overall)
    return counts, torch.cat([given, overall], 1).logit()


@dataclass(frozen=True, eq=False)
class PairClassifiers:
    """Gives a classifier for each attribute on an object. Its weights have three parts.

    One is `shared` by all objects, and learned only from those that the attribute was seen with. One is the pair's
    frequency. The last is where the attribute's matrix moves the object, against where the others do. That has a
    `share` in the whole, and the operators' `space` is not trained while that is 0.
    """

    space: Deferred[OperatorSpace]
    shared: Tensor
    counts: Tensor
    frequencies: Tensor
    words: Tensor
    calibration: Tensor
    share: float = 0.0

    def with_share(self, share: float) -> PairClassifiers:
        """Return these classifiers, in which the operators had no share, with one taken from the shared part."""
        return replace(self, shared=(1 - share) * self.shared, share=share)

    def of_known(self, position: int) -> Tensor:
        """Return the classifiers for the trained object at `position`."""
        return self._vectors(position, self.space.get().objects[position] if self.share else None)

    def of_new(self, word: Tensor) -> Tensor:
        """Return the classifiers for a new object with this `word` vector."""
        return self._vectors(-1, self.new_object(word) if self.share else None)

    def _vectors(self, column: int, target: Tensor | None) -> Tensor:
        vectors, frequencies = self.shared.clone(), self.frequencies[:, column]
        if target is not None:
            moved = (space := self.space.get()).classifiers(space.matrices() @ target)
            likely = frequencies.sigmoid()
            likely = torch.cat([likely, (1 - likely.sum(0, keepdim=True)).clamp_min(1e-3)])
            others = (likely @ moved - likely[:, None] * moved) / (likely.sum() - likely[:, None])
            vectors += self.share * (moved - others)[:-1]
        slope, offset = self.calibration
        vectors[:, -1] += frequencies
        vectors *= slope
        vectors[:, -1] += offset
        return vectors

    def likeness(self, word: Tensor) -> Tensor:
        """Return how much each trained object stands in for a new one, by their word vectors."""
        centre = self.words.mean(0) / 2
        return (10 * torch.cosine_similarity(self.words - centre, word - centre)).softmax(0)

    def new_object(self, word: Tensor) -> Tensor:
        """Return a new object's vector. It begins at its `word` vector, and moves as those like it did in training."""
        space = self.space.get()
        start = starting_vectors(space.settings, word, 1)[0].to(word)
        return start + self.likeness(word) @ (space.objects - space.starts)
