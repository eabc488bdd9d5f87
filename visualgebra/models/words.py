"""Words as absolute evidence: a word's logit for an image does not depend on any other image."""

import json
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.text import embed_text
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.kinds import with_kinds

# What all words have in common also varies from image to image, and would make every concept rank alike.
# The mean of these words measures it, so that it can be taken away.
EVERYDAY_WORDS = (
    *("person", "child", "dog", "bird", "fish", "flower", "tree", "mountain", "beach", "sky", "street", "house"),
    *("kitchen", "car", "boat", "fruit", "bread", "drink", "clothing", "hat", "bag", "chair", "tool", "toy"),
    *("book", "machine", "painting", "sign", "sport", "red", "blue", "green", "black", "white", "wooden", "metal"),
    *("plastic", "fabric", "stone", "shiny", "striped", "plain", "round", "long", "small", "old", "open", "dark"),
)
TEMPLATES = ("{}", "a photo of a {}.", "a photo with a {} in it.", "a {} in the background")


class Scale(NamedTuple):
    """What each cosine with a word adds to its logit."""

    region: float  # of the region itself
    mean: float  # of the mean of the image's regions
    whole: float  # of the whole image
    generality: float  # of the everyday words' mean: a plainer word is true more often
    offset: float


# By backbone, and by whether the index has regions. `benchmarks/word_constants.py` fits all of these.
# A stored model's corrections are made to these logits, so a change to them or to the prompts is a new model format.
SCALES = {
    ("siglip2", True): Scale(27.18, 7.33, -0.38, 2.31, -6.05),
    ("siglip2", False): Scale(0.0, 0.0, 32.32, 11.41, -3.91),
    ("siglip", False): Scale(0.0, 0.0, 29.86, 0.4, -4.45),
}
ATTRIBUTE_OFFSET = 1.1  # an attribute is true of more pictures than a noun is
GATE = (35.1, -2.87)  # the slope and offset of an attribute's cosine with a region that shows the object


def scale_of(fingerprint: Fingerprint, *, regions: bool) -> Scale | None:
    """None for a backbone that no constants were fitted for."""
    return SCALES.get((str(fingerprint.name), regions)) if fingerprint.reads_text else None


def prompted(fingerprint: Fingerprint, words: Sequence[str]) -> Tensor:
    texts = [template.format(word) for word in words for template in TEMPLATES]
    return torch.from_numpy(np.asarray(embed_text(fingerprint, texts))).unflatten(0, (-1, len(TEMPLATES))).mean(1)


@lru_cache(maxsize=4)
def _everyday(fingerprint: Fingerprint) -> Tensor:
    """The mean of the everyday words' prompts. It is stored, as embedding them would delay a first search."""
    return torch.tensor(json.loads(files(__package__).joinpath("everyday_words.json").read_bytes())[fingerprint.name])


class Word(NamedTuple):
    """A unit vector for a word and for each of its kinds, and each one's `Scale.generality` cosine."""

    vectors: Tensor
    generality: Tensor
    is_attribute: Tensor

    @classmethod
    def of(cls, fingerprint: Fingerprint, text: str, *, kinds: bool = True) -> "Word":
        everyday = _everyday(fingerprint)
        vectors = normalize(prompted(fingerprint, with_kinds(text)[: None if kinds else 1]) - everyday)
        return cls(vectors, vectors @ everyday, torch.tensor(is_attribute_word(text)))

    def offsets(self, scale: Scale) -> Tensor:
        return scale.generality * self.generality + scale.offset + ATTRIBUTE_OFFSET * self.is_attribute

    def hyperplane(self, scale: Scale) -> Tensor:
        """Weights on a whole image's raw embedding, and a bias. One vector has no room for the kinds."""
        return torch.cat([scale.whole * self.vectors[0], self.offsets(scale)[:1]])


def attribute_vector(fingerprint: Fingerprint, attribute: str, target: str) -> Tensor:
    """The attribute as an operator: the way that it moves the object's words, and its own words."""
    (attribute, *_), (target, *_) = with_kinds(attribute), with_kinds(target)
    pair, alone, bare = prompted(fingerprint, [f"{attribute} {target}", target, attribute])
    return normalize(normalize(pair - alone, dim=0) + normalize(bare - _everyday(fingerprint), dim=0), dim=0)
