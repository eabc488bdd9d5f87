"""From raw embeddings to the features that every classifier is linear in."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear

from visualgebra.common.kernels import to_tensor
from visualgebra.storage.checksums import digest

_SMOOTHING = 0.01  # the share of the mean variance that is added to each


class Encoder(nn.Module):
    """The standardised embedding, followed by the adapter's hidden units where there is an adapter."""

    mean: Tensor
    scale: Tensor
    weight: Tensor
    bias: Tensor
    centre: Tensor

    def __init__(self, width: int, hidden: int = 0) -> None:
        super().__init__()
        shapes = {"mean": [width], "scale": [width], "weight": [hidden, width], "bias": [hidden], "centre": [hidden]}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    @classmethod
    def standardising(cls, sample: Tensor) -> Encoder:
        """Return an encoder with no adapter, which gives the `sample` a mean of 0 and a deviation near 1."""
        encoder = cls(sample.shape[1]).to(sample.device)
        variance, encoder.mean = torch.var_mean(sample, 0, correction=0)
        smoothed = variance + _SMOOTHING * variance.mean()
        encoder.scale = smoothed.sqrt() if variance.any() else torch.ones_like(variance)
        return encoder

    @classmethod
    def identity(cls, width: int) -> Encoder:
        """Return an encoder whose features are the embeddings themselves."""
        encoder = cls(width)
        encoder.scale.fill_(1)
        return encoder

    @property
    def is_identity(self) -> bool:
        """Whether the features are the embeddings themselves, and so have no mean of 0 or deviation of 1."""
        return not self.hidden and not self.mean.any() and bool((self.scale == 1).all())

    @property
    def hidden(self) -> int:
        """The number of the adapter's units."""
        return len(self.bias)

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.mean) + self.hidden

    @property
    def usual_length(self) -> float:
        """The root mean square of the lengths of the embeddings that it was made from."""
        variance = 0 if (self.scale == 1).all() else self.scale.square().sum() / (1 + _SMOOTHING)
        return float(self.mean.square().sum() + variance) ** 0.5

    def with_adapter(self, layer: nn.Linear, standardised: Tensor) -> Encoder:
        """Return a copy with `layer` as its adapter, whose units are centred on some `standardised` embeddings."""
        encoder = Encoder(len(self.mean)).to(self.mean.device)
        encoder.mean, encoder.scale = self.mean, self.scale
        encoder.weight, encoder.bias = layer.weight.detach().clone(), layer.bias.detach().clone()
        encoder.centre = gelu(linear(standardised[:4096], encoder.weight, encoder.bias)).mean(0)
        return encoder

    def extend(self, standardised: Tensor) -> Tensor:
        """Return standardised embeddings with the adapter's units after them."""
        if not self.hidden:
            return standardised
        weight, bias = self.weight.to(standardised.dtype), self.bias.to(standardised.dtype)
        return torch.cat([standardised, gelu(linear(standardised, weight, bias)) - self.centre], 1)

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.extend((embeddings - self.mean) / self.scale)

    def features(self, embeddings: np.ndarray) -> Tensor:
        """Return the features of stored embeddings, in single precision on the encoder's device."""
        return self(to_tensor(embeddings, self.mean.device))

    def on_embeddings(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return weights and biases that give on raw embeddings what `vectors` give on features with no adapter."""
        weights = vectors[:, :-1] / self.scale
        return weights, vectors[:, -1:] - weights @ self.mean.to(weights.dtype)[:, None]

    def on_features(self, weights: Tensor, bias: float) -> Tensor:
        """Return the vector that gives on features what `weights` and a `bias` give on raw embeddings."""
        weights = weights.to(self.mean)
        return torch.cat([weights * self.scale, weights.new_zeros(self.hidden), (bias + weights @ self.mean)[None]])

    @cached_property
    def checksum(self) -> str:
        """A checksum of the weights. An export records it, so it must not change from one release to the next."""
        return digest(*(value.cpu().numpy() for value in self.state_dict().values()))
