"""The shipped colour operator, which reads each object's vector and the colours of its pixels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from visualgebra.common.objects import areas
from visualgebra.language.attribute_words import CLOSE_UP_SHARE, COLOURS
from visualgebra.language.nouns import concept_key
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf
from visualgebra.scorers.modules.part import Part, frozen
from visualgebra.scorers.words.vectors import directions

BASIC_COLOURS = ("black", "white", "gray", "brown", "red", "orange", "yellow", "green", "blue", "purple", "pink")
# What the operator chooses among. An object that is black and white looks like neither, and counts for both.
COLOUR_CHOICES = (*BASIC_COLOURS, "black and white")
_MANY_COLOURS = {"colorful", "colourful", "multicolored", "multicoloured"}
_SMALLNESS = 0.6  # logits lost for each factor of e by which an object is smaller than a close-up


def is_colour(word: str) -> bool:
    """Return whether an attribute is one colour, or a shade of one."""
    return word.rpartition(" ")[2] in COLOURS - _MANY_COLOURS


def choices_with(colour: str) -> list[int]:
    """Return the positions of the `COLOUR_CHOICES` that count for a basic colour."""
    return [at for at, choice in enumerate(COLOUR_CHOICES) if colour in choice.split()]


class ScoresInContext(Part):
    """Gives linear scores of each region, less what it owes to the rest of the image: scores × images × regions.

    `context` holds the shares of the scores of the mean region and of the whole image. Each row of `on_pixels` has
    weights on a region's histogram, and then what they add on average, which a cell with no histogram gets.
    """

    def __init__(self, vectors: Tensor, context: Tensor, biases: Tensor, on_pixels: Tensor | None = None) -> None:
        super().__init__()
        self.on_regions, self.on_whole, self.biases = RegionProbe(vectors), Probe(vectors), frozen(biases)
        self.mean_share, self.whole_share = context.tolist()
        self.on_pixels = None if on_pixels is None else frozen(on_pixels)

    def forward(self, images: Images) -> Tensor:
        own = images.result(self.on_regions)
        context = self.mean_share * own.mean(2) + self.whole_share * images.result(self.on_whole) + self.biases[:, None]
        if self.on_pixels is None:
            return own + context[..., None]
        if "colours" not in images.regions.columns:
            return own + (context + self.on_pixels[:, -1:])[..., None]
        of_pixels = images.regions.colours @ self.on_pixels[:, :-1].T.to(images.dtype)
        return own + context[..., None] + of_pixels.permute(2, 0, 1)


class Colour(Detector):
    """Gives the logit that each object has a colour: how far the `scores` that count for it stand above the others.

    `positions` says which count, with the plain colour first. A `shade` of it, such as navy, takes their place, and
    must also do nearly as well as the plain colour. The `offset` leaves room for an object to have two colours.
    """

    def __init__(
        self, scores: ScoresInContext, positions: Sequence[int], offset: float, shade: ScoresInContext | None = None
    ) -> None:
        super().__init__()
        self.scores, self.positions, self.offset, self.shade = scores, tuple(positions), offset, shade

    def forward(self, images: Images) -> Tensor:
        scores, regions = images.result(self.scores).unbind(), images.regions
        smallness = (areas(regions.boxes) / CLOSE_UP_SHARE).clamp(0.02, 1.0).log() * (1 - regions.is_window)
        offset = self.offset + _SMALLNESS * smallness
        others = torch.stack([each for at, each in enumerate(scores) if at not in self.positions]).logsumexp(0)
        if self.shade is None:
            return torch.stack([scores[at] for at in self.positions]).logsumexp(0) - others + offset
        return images.result(self.shade)[0] - torch.maximum(others, scores[self.positions[0]]) + offset


class AnywhereColoured(Leaf):
    """A colour alone holds where its `word` says so, or where any region has the `colour`.

    The logic keeps `red car` below `red`, so with the word alone a small red car would be lost.
    """

    def __init__(self, word: Leaf, colour: Colour) -> None:
        super().__init__()
        self.word, self.colour = word, colour

    def forward(self, images: Images) -> Tensor:
        return images.result(self.word).maximum(images.result(self.colour).amax(1).clamp_max(LEAF_LIMIT))


def colour_detector(model: Model, word: str) -> Colour:
    """Return the detector of a colour or a shade."""
    return model.shared("colour", word, lambda: _colour(model, word, model.concepts.colours))


def _colour(model: Model, word: str, weights: Mapping[str, Tensor]) -> Colour:
    vectors, context, biases, on_pixels = (weights[name] for name in ("vectors", "context", "biases", "on_pixels"))
    scores = model.shared("colours", "", lambda: ScoresInContext(vectors, context, biases, on_pixels))
    if word in BASIC_COLOURS:
        return Colour(scores, choices_with(word), float(weights["offset"]))
    # A shade is its basic colour, moved by the difference between their words.
    own, basic = directions(model.fingerprint, [word])[0], directions(model.fingerprint, BASIC_COLOURS)
    last, nearest = concept_key(word.rpartition(" ")[2]), int((normalize(basic - basic.mean(0)) @ own).argmax())
    at = BASIC_COLOURS.index(last) if last in BASIC_COLOURS else nearest
    move = float(weights["slope"]) * (own - basic[at])
    bias = biases[at] - move @ weights["centre"]
    shade = ScoresInContext((vectors[at] + move)[None], context, bias[None], on_pixels[at, None])
    return Colour(scores, choices_with(BASIC_COLOURS[at]), float(weights["offset"]), shade)
