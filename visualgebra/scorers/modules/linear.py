"""Leaves that are linear in the features of the whole image."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import map_rows, view
from visualgebra.index.index import Index
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.exclusive import normalise_exclusive
from visualgebra.scorers.modules.images import Images, Probe
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf
from visualgebra.scorers.modules.part import Part, identity


class Features(Images):
    """Images that have been through the encoder already. Only linear classifiers can read them."""

    def __init__(self, features: Tensor) -> None:
        super().__init__(features, None, features.dtype)


class LinearClassifiers(Probe):
    """Classifiers on an encoder's features: a row of `vectors` for each, which ends in its bias."""

    def __init__(self, encoder: Encoder, vectors: Tensor) -> None:
        super().__init__(vectors)
        self.encoder = encoder

    @property
    def reads(self) -> Hashable:
        return identity(self.encoder)

    def multiply(self, vectors: Tensor, images: Images) -> Tensor:
        if isinstance(images, Features):
            return torch.addmm(vectors[:, -1:], vectors[:, :-1], images.embeddings.T)
        if self.encoder.hidden:
            weights, bias = vectors[:, :-1], vectors[:, -1:]
            return map_rows(lambda rows: weights @ self.encoder(rows).T, images.embeddings, images.dtype, 1) + bias
        weights, bias = self.encoder.on_embeddings(vectors)
        return super().multiply(weights, images) + bias


class LinearClasses(Part):
    """Linear classifiers of which only one can hold, so that their probabilities are scaled to sum to 1.

    Unless they are `exhaustive`, an image may show none of them, and they are scaled only where they would pass 1.
    """

    def __init__(self, encoder: Encoder, vectors: Tensor, *, exhaustive: bool = True) -> None:
        super().__init__()
        self.classifiers, self.exhaustive = LinearClassifiers(encoder, vectors), exhaustive

    @property
    def vectors(self) -> Tensor:
        """A row for each class."""
        return self.classifiers.vectors

    def forward(self, images: Images) -> Tensor:
        logits = images.result(self.classifiers)
        return normalise_exclusive(logits, exhaustive=self.exhaustive) if len(logits) > 1 else logits


class LinearLeaf(Leaf):
    """The classifier at `position` among some `classifiers`."""

    svm: Tensor | None = None  # for an SVM, its weights before they were calibrated

    def __init__(self, classifiers: LinearClassifiers | LinearClasses, position: int = 0) -> None:
        super().__init__()
        self.classifiers, self.position = classifiers, position

    @classmethod
    def of(cls, encoder: Encoder, vector: Tensor) -> LinearLeaf:
        """Return a leaf that excludes no other."""
        return cls(LinearClassifiers(encoder, vector[None]))

    @property
    def vector(self) -> Tensor:
        """Its weights, and then its bias."""
        return self.classifiers.vectors[self.position]

    @property
    def operand(self) -> Tensor:
        """The vector that the composer is given for it. For an SVM that is the SVM's own, as in the paper."""
        return self.vector if self.svm is None else self.svm

    def forward(self, images: Images) -> Tensor:
        return images.result(self.classifiers)[self.position].clamp(-LEAF_LIMIT, LEAF_LIMIT)


class HyperplaneLeaf(Leaf):
    """A whole query as one vector. Its logits have no limit, and are not cached, as it is seldom asked for again."""

    is_cached = False

    def __init__(self, encoder: Encoder, vector: Tensor) -> None:
        super().__init__()
        self.classifier = LinearClassifiers(encoder, vector[None])

    def forward(self, images: Images) -> Tensor:
        return images.result(self.classifier)[0]

    def rough(self, index: Index) -> tuple[Callable[[slice], np.ndarray], float] | None:
        """Multiply the half-precision vectors as they are stored, which is twice as fast as widening them."""
        encoder, vectors = self.classifier.encoder, self.classifier.vectors
        if encoder.hidden or vectors.device.type != "cpu" or not len(index):
            return None
        weights, bias = encoder.on_embeddings(vectors)
        scale = float(weights.norm()) or 1.0
        direction = (weights[0] / scale).half()

        def exact(rows: slice) -> np.ndarray:
            return self(Images.of(index, rows, vectors.device)).numpy()

        def score(rows: slice) -> np.ndarray:
            logits = torch.mv(view(index.embeddings[rows]), direction).float().numpy() * scale + float(bias)
            return logits if np.isfinite(logits).all() else exact(rows)

        sample = slice(None, None, max(1, len(index) // 1024))
        error = 4 * float(np.abs(score(sample) - exact(sample)).max())
        return (score, error) if error < 0.25 else None
