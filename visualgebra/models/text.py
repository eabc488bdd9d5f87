"""Words relative to a folder: for a backbone with no absolute constants, and as the start of a labelled concept."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.backbones.text import embed_text
from visualgebra.language.names import normalize_name
from visualgebra.models.words import EVERYDAY_WORDS
from visualgebra.modules.encoder import Encoder

_SLOPE = 1.5
_OFFSET = -2.0
_ENOUGH_SIBLINGS = 8


class TextSpace(nn.Module):
    """Scores an image by how far above the folder's usual it lies along a text's direction.

    The model's own sigmoid is made for whole captions: it gives a single word almost 0 on any image, which
    leaves NOT with nothing to subtract.
    """

    covariance: Tensor

    def __init__(self, fingerprint: Fingerprint) -> None:
        super().__init__()
        self.fingerprint = fingerprint
        self.register_buffer("covariance", torch.eye(fingerprint.width))

    def measure(self, standardised: Tensor) -> None:
        identity = torch.eye(standardised.shape[1], device=standardised.device)
        self.covariance = (standardised.T @ standardised + identity) / (len(standardised) + 1)

    def vectors(self, texts: Sequence[str], encoder: Encoder, contrast: Sequence[str] = EVERYDAY_WORDS) -> Tensor:
        names = [normalize_name(text) for text in (*texts, *contrast)]
        embedded = torch.from_numpy(embed_text(self.fingerprint, names)).to(self.covariance)
        weights = (embedded[: len(texts)] - embedded[len(texts) :].mean(0)) * encoder.scale
        weights *= _SLOPE / ((weights @ self.covariance) * weights).sum(1, keepdim=True).sqrt().clamp_min(1e-12)
        return nn.functional.pad(nn.functional.pad(weights, (0, encoder.hidden)), (0, 1), value=_OFFSET)

    def priors(self, texts: Sequence[str], encoder: Encoder, base_rates: Tensor) -> Tensor:
        """What labelled concepts are shrunk towards: their words' direction, about their own base rate.

        The labels' own words are a closer contrast than everyday ones, once there are enough of them.
        """
        vectors = self.vectors(texts, encoder, texts if len(texts) >= _ENOUGH_SIBLINGS else EVERYDAY_WORDS)
        vectors[:, -1] = 1.2 * base_rates[: len(texts)]  # spread-out scores need a bias further from 0
        return vectors
