"""The constants with which a backbone turns a word's cosines into probabilities.

With them, a word's probability for a photo depends on that photo alone. `benchmarks/word_constants.py` fits them.
A stored model's corrections are made to the logits that they give, so to change them is to change the model format.
"""

from typing import NamedTuple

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
    """How much each cosine with a word adds to the word's logit in one region."""

    region: float  # the cosine with the region itself
    mean: float  # the cosine with the mean of the image's regions
    whole: float  # the cosine with the whole image
    generality: float  # the cosine with the mean of everyday words: a plainer word is true more often
    offset: float
    large: float = 0.0  # the cosine with the whole image times an object's size, as a large object's own is vague
    size: float = 0.0  # that size alone


class WordConstants(NamedTuple):
    """The scales for an index without regions, for one with cells and for one with objects, and for attributes."""

    on_whole: Scale
    on_cells: Scale
    on_objects: Scale
    everyday: str  # the file in `data/` with the mean vector of the everyday words, which would be slow to embed
    texts: str | None = None  # the file in `data/` with the vectors of common words, which then need no text tower
    algebra: str | None = None  # the file in `scorers/shipped/` with the algebra that was learned on this backbone
    attribute_offset: float = 1.1  # an attribute is true of more pictures than a noun is
    on_object: tuple[float, float] = (35.1, -2.87)  # the slope and offset of an attribute's cosine with its object


_SIGLIP_SCALE = Scale(0.0, 0.0, 29.86, 0.4, -4.45)
SIGLIP = WordConstants(_SIGLIP_SCALE, _SIGLIP_SCALE, _SIGLIP_SCALE, "siglip-everyday.json")
SIGLIP2 = WordConstants(
    Scale(0.0, 0.0, 32.32, 11.41, -3.91),
    Scale(27.18, 7.33, -0.38, 2.31, -6.05),
    Scale(30.83, 0.19, 1.16, 20.00, -4.96, 12.11, -1.86),
    "siglip2-everyday.json",
    "siglip2-words.safetensors",
    "siglip2.safetensors",
)
