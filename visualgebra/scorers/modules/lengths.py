"""The length of an embedding. Vectors of another length than a model knows would all score 0 or 1."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.kernels import has_values
from visualgebra.errors import BackboneError, warn

_NEAR = 0.1  # a stored region loses a few hundredths of its length, so within this much of 1 it counts as a unit vector
_FAR = 3.0  # times longer or shorter


@dataclass(frozen=True)
class Lengths:
    """The `usual` length of a model's embeddings. With `is_unit`, they all have the length 1."""

    usual: float
    is_unit: bool

    @classmethod
    def of(cls, fingerprint: Fingerprint, fitted: float) -> Lengths:
        """Return those of a model that was `fitted` on one length. Its words are made for unit vectors anyway."""
        if not fingerprint.reads_text:
            return cls(fitted, False)
        return cls(1.0, abs(fitted - 1) < _NEAR)

    def divisors(self, vectors: Tensor) -> Tensor:
        """Return what each of some vectors (… × width) must be divided by. It is 1 for those that are right already."""
        lengths = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
        return torch.where(((lengths - 1).abs() < _NEAR) | (lengths == 0), 1, lengths)

    def normalised(self, vectors: Tensor) -> Tensor:
        """Return vectors at the length 1 if the model's all have it, and otherwise as they came."""
        return vectors / self.divisors(vectors) if self.is_unit else vectors

    def check(self, vectors: Tensor) -> None:
        """Refuse vectors that are plainly not of unit length where they must be, and warn of other odd lengths."""
        if not has_values(vectors) or not vectors.numel():
            return
        length = float(torch.linalg.vector_norm(vectors.detach().float(), dim=-1).median())
        if not length or not self.usual or self.usual / _FAR < length < self.usual * _FAR:
            return
        advice = "divide each by its length" if self.usual == 1 else "scale them as the embeddings of the fit were"
        message = f"these embeddings have a length of about {length:.3g}, but the model is made for {self.usual:.3g}"
        if self.is_unit:
            raise BackboneError(f"{message}: {advice}")
        warn(f"{message}, so its scores may mean little: {advice}")
