"""Words as vectors in a backbone's space."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import normalize

from visualgebra.backbones import text
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.word_constants import TEMPLATES
from visualgebra.language.nouns import NOUNS, concept_key

_DATA = Path(text.__file__).with_name("data")


@lru_cache(maxsize=4)
def stored_vectors(fingerprint: Fingerprint) -> dict[str, Tensor]:
    """Return the vectors that the package stores for common words, so that they need no text tower."""
    constants = fingerprint.word_constants
    if constants is None or constants.texts is None:
        return {}
    with safe_open(_DATA / constants.texts, "pt") as file:
        return dict(zip(json.loads(file.metadata()["names"]), file.get_tensor("vectors"), strict=True))


def prompted(fingerprint: Fingerprint, words: Sequence[str]) -> Tensor:
    """Return the mean vector of a few prompts for each word."""
    stored = stored_vectors(fingerprint)
    new = [word for word in words if word not in stored]
    texts = [template.format(word) for word in new for template in TEMPLATES]
    embedded = dict(zip(new, embed(fingerprint, texts).split(len(TEMPLATES)), strict=True)) if new else {}
    return torch.stack([stored[word] if word in stored else embedded[word].mean(0) for word in words])


@lru_cache(maxsize=4)
def _stored_numbers(texts: str) -> dict[str, Tensor]:
    with safe_open(_DATA / texts, "pt") as file:
        return dict(zip(NOUNS, file.get_tensor("numbers").float(), strict=True))


def number_directions(fingerprint: Fingerprint, noun: str, learned: Tensor) -> Tensor:
    """Return the directions of "one dog" to "many dogs", and last that from "a dog" to "several dogs".

    They are a shipped noun's own, or else the mean of those, with what was `learned` for all nouns added.
    """
    if (constants := fingerprint.word_constants) is None or constants.texts is None:
        return torch.zeros(len(learned), fingerprint.width)
    stored = _stored_numbers(constants.texts)
    return learned + (stored[key] if (key := concept_key(noun)) in stored else torch.stack([*stored.values()]).mean(0))


def embed(fingerprint: Fingerprint, texts: Sequence[str]) -> Tensor:
    """Return a unit vector for each text, just as it stands."""
    return torch.from_numpy(np.asarray(text.embed_text(fingerprint, texts)))


@lru_cache(maxsize=4)
def everyday(fingerprint: Fingerprint) -> Tensor:
    """Return the mean of the everyday words' prompts, which is what all words have in common."""
    assert fingerprint.word_constants is not None
    return torch.tensor(json.loads((_DATA / fingerprint.word_constants.everyday).read_bytes()))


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
