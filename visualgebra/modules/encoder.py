"""From raw embeddings to the features that every classifier is linear in."""

from __future__ import annotations

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear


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
        encoder = cls(sample.shape[1]).to(sample.device)
        variance, encoder.mean = torch.var_mean(sample, 0, correction=0)
        encoder.scale = (variance + 0.01 * variance.mean()).sqrt() if variance.any() else torch.ones_like(variance)
        return encoder

    @property
    def hidden(self) -> int:
        return len(self.bias)

    @property
    def width(self) -> int:
        return len(self.mean) + self.hidden

    def with_adapter(self, layer: nn.Linear, standardised: Tensor) -> Encoder:
        encoder = copy.deepcopy(self)
        encoder.weight, encoder.bias = layer.weight.detach().clone(), layer.bias.detach().clone()
        encoder.centre = gelu(linear(standardised[:4096], encoder.weight, encoder.bias)).mean(0)
        return encoder

    def extend(self, standardised: Tensor) -> Tensor:
        if not self.hidden:
            return standardised
        return torch.cat([standardised, gelu(linear(standardised, self.weight, self.bias)) - self.centre], 1)

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.extend((embeddings - self.mean) / self.scale)
