"""Words relative to a folder: for a backbone with no absolute constants, and as the start of a labelled concept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from visualgebra.backbones import text
from visualgebra.backbones.backbone import Fingerprint
from visualgebra.backbones.word_constants import EVERYDAY_WORDS
from visualgebra.language.names import normalize_name
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.training_data import TrainingData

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

    @classmethod
    def of(cls, data: TrainingData, encoder: Encoder) -> Self:
        """Return the space of a fit's index, from how its typical images vary."""
        index = data.index
        sample = encoder.features(index.embeddings[data.typical])[:, : index.fingerprint.width]
        space = cls(index.fingerprint).to(sample.device)
        space.covariance = (sample.T @ sample + space.covariance) / (len(sample) + 1)
        return space

    def vectors(self, texts: Sequence[str], encoder: Encoder, contrast: Sequence[str] = EVERYDAY_WORDS) -> Tensor:
        """Return a classifier on the encoder's features for each text, against the mean of the `contrast` words."""
        names = [normalize_name(each) for each in (*texts, *contrast)]
        embedded = torch.from_numpy(text.embed_text(self.fingerprint, names)).to(self.covariance)
        weights = (embedded[: len(texts)] - embedded[len(texts) :].mean(0)) * encoder.scale
        weights *= _SLOPE / ((weights @ self.covariance) * weights).sum(1, keepdim=True).sqrt().clamp_min(1e-12)
        return nn.functional.pad(nn.functional.pad(weights, (0, encoder.hidden)), (0, 1), value=_OFFSET)

    def priors(self, texts: Sequence[str], encoder: Encoder, base_rates: Tensor) -> Tensor:
        """Return what labelled concepts are shrunk towards: their words' direction, about their own base rate.

        The labels' own words are a closer contrast than everyday ones, once there are enough of them.
        """
        vectors = self.vectors(texts, encoder, texts if len(texts) >= _ENOUGH_SIBLINGS else EVERYDAY_WORDS)
        vectors[:, -1] = 1.2 * base_rates[: len(texts)]  # spread-out scores need a bias further from 0
        return vectors
