"""Other shapes for the attributes' matrices, tried on the validation pairs beside the one that `fit` uses."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from visualgebra import Algebra
from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.common.randomness import seeded
from visualgebra.evaluation import PairImages
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.operators.space import OperatorSpace, starting_vectors
from visualgebra.scorers.operators.training import train_operators


class Factored(OperatorSpace):
    """Each matrix is the identity plus the product of `left` and `right`."""

    left: Tensor
    right: Tensor

    def matrices(self) -> Tensor:
        identity = torch.eye(self.settings.width)
        return torch.cat([(self.left @ self.right).view_as(self.changes) + identity, identity[None]])


def with_space(algebra: Algebra, space: OperatorSpace | None, share: float) -> Algebra:
    """The same primitives and calibration, with other operators or another share for them. At 0 they are off."""
    concepts = algebra.model_.concepts
    fitted = concepts.whole.fitted.get()
    without = replace(fitted.pairs, shared=fitted.pairs.shared / (1 - fitted.pairs.share))
    pairs = replace(without, space=Deferred(space) if space else without.space).with_share(share)
    whole = replace(concepts.whole, fitted=Deferred(fitted._replace(pairs=pairs)))
    return copy.copy(algebra)._adopt(algebra.model_.plus(replace(concepts, whole=whole)))


def variants(algebra: Algebra, images: PairImages, glove: Path) -> Iterator[tuple[str, OperatorSpace | None]]:
    settings = algebra.model_.concepts.whole.operators
    count, width = len(images.attributes), settings.width
    attributes, objects = (torch.from_numpy(WordVectors(glove)(names)) for names in (images.attributes, images.objects))
    mixtures, sizes, _ = torch.linalg.svd(attributes - attributes.mean(0), full_matrices=False)
    words = mixtures * sizes / (mixtures * sizes).norm(dim=1).mean()
    features, pairs = algebra.model_.encoder.features(images.embeddings), torch.from_numpy(images.pairs)
    yield "full matrices, objects from GloVe (as `fit`)", None
    for name in ("objects from random vectors", "matrices of rank 2", "matrices from the attributes' GloVe vectors"):
        with seeded(0):
            starts = starting_vectors(settings, None if "random" in name else objects, len(objects))
            space = (OperatorSpace if "random" in name else Factored)(settings, features.shape[1], count, starts)
            nn.init.zeros_(space.image.bias)
            space.image.weight.data *= 0.1
            if "rank" in name:
                space.left = nn.Parameter(torch.zeros(count, width, 2))
                space.right = nn.Parameter(0.1 * torch.randn(count, 2, width) + width**-0.5)
            elif "attributes" in name:
                space.left, space.right = words, nn.Parameter(torch.zeros(count, width * width))
            train_operators(space, features, one_hot(pairs // len(objects), count).bool(), pairs % len(objects))
        yield name, space
