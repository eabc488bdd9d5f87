"""Phrases on whole images: a linear classifier for an attribute, given that the image shows the object."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from visualgebra.scorers.phrase.operators import OperatorSpace, starting_vectors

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


class PairClassifiers(nn.Module):
    """Takes an object's vector to a classifier for each attribute on that object. Its weights have three parts.

    One part is the attribute's alone, learned only from objects that it was seen with. One is the pair's
    frequency. The last is where the attribute's matrix moves the object, against where the others do.
    """

    shared: Tensor
    counts: Tensor
    frequencies: Tensor
    calibration: Tensor
    words: Tensor

    def __init__(
        self, space: OperatorSpace, shared: Tensor, counts: Tensor, frequencies: Tensor, words: Tensor
    ) -> None:
        super().__init__()
        self.space = space
        buffers = {"shared": shared, "counts": counts, "frequencies": frequencies, "words": words}
        for name, value in {**buffers, "calibration": shared.new_tensor([1.0, 0.0])}.items():
            self.register_buffer(name, value)

    def vectors(self, target: Tensor, column: int) -> Tensor:
        """Return a classifier for each attribute on the object with the vector `target` and that `column`."""
        moved = self.space.classifiers(self.space.matrices() @ target)
        frequencies = self.frequencies[:, column]
        likely = frequencies.sigmoid()
        likely = torch.cat([likely, (1 - likely.sum(0, keepdim=True)).clamp_min(1e-3)])
        rivals = (likely @ moved - likely[:, None] * moved) / (likely.sum() - likely[:, None])
        share = self.space.settings.share or 0.0
        vectors = (1 - share) * self.shared + share * (moved - rivals)[:-1]
        slope, offset = self.calibration
        vectors[:, -1] += frequencies
        vectors *= slope
        vectors[:, -1] += offset
        return vectors

    def of_known(self, position: int) -> Tensor:
        """Return the classifiers for the trained object at `position`."""
        return self.vectors(self.space.objects[position], position)

    def likeness(self, word: Tensor) -> Tensor:
        """Return how much each trained object stands in for a new one, by their word vectors."""
        centre = self.words.mean(0) / 2
        return (10 * torch.cosine_similarity(self.words - centre, word - centre)).softmax(0)

    def new_object(self, word: Tensor) -> Tensor:
        """Return a new object's vector. It begins at its `word` vector, and moves as those like it did in training."""
        start = starting_vectors(self.space.settings, word, 1)[0].to(word)
        return start + self.likeness(word) @ (self.space.objects - self.space.starts)
