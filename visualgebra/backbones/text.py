"""Text as vectors in a backbone's space."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from visualgebra.backbones import backbone
from visualgebra.backbones.backbone import Fingerprint


def embed_text(fingerprint: Fingerprint, texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text."""
    return backbone.embed_text(texts)
