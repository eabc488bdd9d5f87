"""The gate of a phrase: a linear classifier for an attribute, given that the image shows the object."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.modules.operators import OperatorSpace

_PRIOR_IMAGES = 4


def pair_statistics(attributes: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """From labels (NaN for unknown): how many images show each pair, and the logit of the attribute given the object.

    An unseen pair gets its attribute's overall frequency. That no image shows it may only mean that nobody
    labelled one, and it is the very thing that a user will search for. The last column is for a new object.
    """
    shows = (objects == 1).float()
    counts, known = (attributes == 1).float().T @ shows, (~attributes.isnan()).float().T @ shows
    overall = (counts.sum(1, keepdim=True) + 0.5) / (known.sum(1, keepdim=True) + 1)
    given = torch.where(counts > 0, (counts + _PRIOR_IMAGES * overall) / (known + _PRIOR_IMAGES), overall)
    return counts, torch.cat([given, overall], 1).logit()


class Gates(nn.Module):
    """An attribute's operator takes an object's vector to the gate's weights, in three parts.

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

    def vectors(self, target: Tensor, column: int, inner: Sequence[int] = ()) -> Tensor:
        """The gate of every attribute on one object, whose frequencies are in `column`.

        `target` is the object's vector, and `inner` the attributes that it already has, outermost first.
        """
        matrices = self.space.matrices()
        for attribute in reversed(inner):
            target = matrices[attribute] @ target
        moved = self.space.classifiers(matrices @ target)
        frequencies = self.frequencies[:, column]
        likely = frequencies.sigmoid()
        likely = torch.cat([likely, (1 - likely.sum(0, keepdim=True)).clamp_min(1e-3)])
        rivals = (likely @ moved - likely[:, None] * moved) / (likely.sum() - likely[:, None])
        share = self.space.settings.share
        gates = (1 - share) * self.shared + share * (moved - rivals)[:-1]
        slope, offset = self.calibration
        gates[:, -1] += frequencies
        gates *= slope
        gates[:, -1] += offset
        return gates

    def of_known(self, position: int, inner: Sequence[int] = ()) -> Tensor:
        return self.vectors(self.space.objects[position], position, inner)

    def likeness(self, word: Tensor) -> Tensor:
        """How much each trained object stands in for a new one, by their word vectors."""
        centre = self.words.mean(0) / 2
        return (10 * torch.cosine_similarity(self.words - centre, word - centre)).softmax(0)

    def of_new(self, word: Tensor, start: Tensor, inner: Sequence[int] = ()) -> Tensor:
        """A new object begins at `start`, and moves as the objects like it did in training."""
        target = start + self.likeness(word) @ (self.space.objects - self.space.starts)
        return self.vectors(target, -1, inner)
