"""One attribute's learned operator, as a module to call by hand."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from visualgebra.errors import VisualgebraError
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.operators.space import OperatorSpace


class AttributeOperator(nn.Module):
    """Multiplies an object's vector by an attribute's `matrix`. `Algebra.operator` gives one.

    Objects, their pairs with attributes, and images are all vectors of one space. The module is a frozen copy on the
    CPU. Its methods take one vector or a batch, as a tensor or an array.
    """

    def __init__(self, space: OperatorSpace, position: int, encoder: Encoder, find: Callable[[str], Tensor]) -> None:
        super().__init__()
        self.matrix = nn.Parameter(space.matrices()[position].cpu().clone(), requires_grad=False)
        self.space, self.encoder, self._find = copy.deepcopy(space).cpu(), copy.deepcopy(encoder).cpu(), find

    def _vectors(self, given: Any, width: int) -> Tensor:
        vectors = given.to(self.matrix) if isinstance(given, Tensor) else self.matrix.new_tensor(given)
        if vectors.shape[-1:] != (width,):
            raise VisualgebraError(f"each vector must have {width} values, but the shape is {tuple(vectors.shape)}")
        return vectors

    def forward(self, vectors: Any) -> Tensor:
        """Return the `vectors` of objects or images with the attribute put on."""
        return self._vectors(vectors, len(self.matrix)) @ self.matrix.T

    def inverse(self, vectors: Any) -> Tensor:
        """Return the `vectors` of pairs or images with the attribute taken off."""
        return self._vectors(vectors, len(self.matrix)) @ torch.linalg.inv(self.matrix).T

    def object(self, name: str) -> Tensor:
        """Return the vector of the object `name`. With word vectors, no label need name it."""
        return self._find(name).to(self.matrix).clone()

    def embed(self, embeddings: Any) -> Tensor:
        """Return the vectors of the images that have these `embeddings`."""
        return self.space.embed(self.encoder(self._vectors(embeddings, len(self.encoder.mean))))

    def affinity(self, images: Any, pairs: Any) -> Tensor:
        """Return how near each vector of `images` is to each of `pairs`. It ranks, and is no probability."""
        images, pairs = (self._vectors(each, len(self.matrix)) for each in (images, pairs))
        nearness = self.space.affinity(images, pairs.reshape(-1, len(self.matrix)))
        return nearness.reshape((*images.shape[:-1], *pairs.shape[:-1]))
