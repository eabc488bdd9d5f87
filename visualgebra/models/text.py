"""Classifiers from words alone, on a backbone that reads text."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.data.backbones import embed_text
from visualgebra.data.names import loose
from visualgebra.models.encoder import Encoder

_TEMPLATES = ("a photo of {}.", "{}")
_SLOPE = 1.5
_OFFSET = -1.5


class TextSpace(nn.Module):
    """Scores an image by how far above the folder's usual it lies along a text's direction.

    The model's own sigmoid is made for whole captions: it gives a single word almost 0 on any image, which
    leaves NOT with nothing to subtract.
    """

    covariance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("covariance", torch.eye(width))

    def measure(self, standardised: Tensor) -> None:
        identity = torch.eye(standardised.shape[1], device=standardised.device)
        self.covariance = (standardised.T @ standardised + identity) / (len(standardised) + 1)

    def vectors(self, texts: Sequence[str], encoder: Encoder) -> Tensor:
        prompts = [template.format(loose(text)) for text in texts for template in _TEMPLATES]
        directions = torch.from_numpy(embed_text(prompts)).to(self.covariance).unflatten(0, (len(texts), -1)).mean(1)
        weights = directions * encoder.scale
        weights *= _SLOPE / ((weights @ self.covariance) * weights).sum(1, keepdim=True).sqrt()
        return nn.functional.pad(nn.functional.pad(weights, (0, encoder.hidden)), (0, 1), value=_OFFSET)

    def priors(self, texts: Sequence[str], encoder: Encoder, base_rates: Tensor) -> Tensor:
        """What labelled concepts are shrunk towards: their words' direction, about their own base rate."""
        vectors = self.vectors(texts, encoder)
        vectors[:, -1] = base_rates[: len(texts)] - 0.5
        return vectors
