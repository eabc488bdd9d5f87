"""The text vectors that the package stores, so that a query of common words needs no text tower."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from visualgebra.backbones import word_constants
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.language.attribute_words import COLOURS, FRAMING, listed
from visualgebra.language.kinds import BROAD_WORDS, with_kinds
from visualgebra.language.nouns import NOUNS, concept_key, plural_of
from visualgebra.scorers.words import vectors

COMMON = listed(
    """baby, ball, balloon, bathroom, beach, bedroom, box, boy, bridge, candle, city, cloud, crowd, door, face, fence,
    field, fire, flag, floor, forest, garden, girl, glass, glasses, grass, hair, hand, hat, helmet, indoors, kitchen,
    lamp, landscape, leaf, map, mirror, moon, mountain, night, ocean, outdoors, painting, pants, park, party, pillow,
    portrait, rain, road, rock, room, sand, screenshot, selfie, shoe, shorts, sign, sky, smile, snow, stairs, statue,
    street, sun, sunglasses, sunset, text, towel, wall, waterfall, wave, wedding, window"""
)


_NUMBERS, _NUMBER_SLOPE = ("two", "three", "four", "many"), 60.0
# Pairs of texts whose difference points from one of a thing to several.
_SEVERAL = (
    ("multiple {plural}", "a single {noun}"),
    ("a photo with {plural} in it.", "a photo with a {noun} in it."),
    ("a photo of a group of {plural}.", "a photo of a {noun}."),
)


def _several(fingerprint: Fingerprint, noun: str) -> torch.Tensor:
    texts = [each.format(noun=noun, plural=plural_of(noun)) for pair in _SEVERAL for each in pair]
    embedded = vectors.embed(fingerprint, texts)
    return torch.nn.functional.normalize(embedded[::2] - embedded[1::2]).mean(0)


def _numbers(fingerprint: Fingerprint, noun: str) -> torch.Tensor:
    """Return the directions of each number of a noun against the others, and then that from one to several."""
    texts = [f"a photo of one {noun}.", *(f"a photo of {number} {plural_of(noun)}." for number in _NUMBERS)]
    embedded = vectors.embed(fingerprint, texts)
    return torch.cat([_NUMBER_SLOPE * (embedded - embedded.mean(0)), _several(fingerprint, noun)[None]])


def write_texts(fingerprint: Fingerprint) -> None:
    """Embed the common words, and each shipped noun's numbers, into the package's file."""
    assert fingerprint.word_constants is not None
    path = Path(word_constants.__file__).with_name("data") / str(fingerprint.word_constants.texts)
    save_file({"vectors": torch.empty(0, fingerprint.width)}, path, {"names": "[]"})  # so that each is embedded anew
    vectors.stored_vectors.cache_clear()
    kinds = {kind for word in BROAD_WORDS if concept_key(word) == word for kind in with_kinds(word)}
    words = sorted({*NOUNS, *COLOURS, *FRAMING, *COMMON, *kinds})
    numbers = torch.stack([_numbers(fingerprint, noun) for noun in NOUNS]).half()
    save_file({"vectors": vectors.prompted(fingerprint, words), "numbers": numbers}, path, {"names": json.dumps(words)})
    vectors.stored_vectors.cache_clear()
