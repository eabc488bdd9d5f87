"""Words as vectors in a backbone's space."""

import json
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from visualgebra.backbones import text
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.word_constants import TEMPLATES


def prompted(fingerprint: Fingerprint, words: Sequence[str]) -> Tensor:
    """Return the mean vector of a few prompts for each word."""
    texts = [template.format(word) for word in words for template in TEMPLATES]
    vectors = torch.from_numpy(np.asarray(text.embed_text(fingerprint, texts)))
    return vectors.unflatten(0, (-1, len(TEMPLATES))).mean(1)


@lru_cache(maxsize=4)
def everyday(fingerprint: Fingerprint) -> Tensor:
    """Return the mean of the everyday words' prompts, which is what all words have in common."""
    assert fingerprint.word_constants is not None
    file = files("visualgebra.backbones").joinpath("data", fingerprint.word_constants.everyday)
    return torch.tensor(json.loads(file.read_bytes()))


def directions(fingerprint: Fingerprint, words: Sequence[str]) -> Tensor:
    """Return a unit vector for each word, with what all words have in common taken away."""
    return normalize(prompted(fingerprint, words) - everyday(fingerprint))


def generality(fingerprint: Fingerprint, vectors: Tensor) -> Tensor:
    """Return how plain the word of each direction is. A plainer word is true of more pictures."""
    return vectors @ everyday(fingerprint)


def attribute_direction(fingerprint: Fingerprint, attribute: str, target: str) -> Tensor:
    """Return an attribute as a unit vector: the way that it moves its object's words, together with its own words."""
    pair, alone = prompted(fingerprint, [f"{attribute} {target}", target])
    return normalize(normalize(pair - alone, dim=0) + directions(fingerprint, [attribute])[0], dim=0)
