"""The colour operator, which reads each object's vector and the colours of its pixels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from visualgebra.backbones.colours import BINS
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.objects import areas
from visualgebra.language.attribute_words import COLOURS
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
TWO_COLOURS = -1.5  # the bias of "black and white"
_BY_TEXT = ((50.0, -15.0, 0.0, 0.0), (63.0, -51.0, 24.0, 0.0))  # `mixtures`, chosen on model-labelled vehicles
_MANY_COLOURS = {"colorful", "colourful", "multicolored", "multicoloured"}
_MIDDLING = 0.1  # the share of a picture at which an object is halfway from tiny to large
# An object of this share and this objectness has a plain colour half of the time. A clearer one does so more often.
_FAINT, _FAINT_OBJECTNESS, _CLARITY = 0.01, 0.6, 4.0


def is_colour(word: str) -> bool:
    """Return whether an attribute is one colour, or a shade of one."""
    return word.rpartition(" ")[2] in COLOURS - _MANY_COLOURS


def choices_with(colour: str) -> list[int]:
    """Return the positions of the `COLOUR_CHOICES` that count for a basic colour."""
    return [at for at, choice in enumerate(COLOUR_CHOICES) if colour in choice.split()]


class ColourScores(Part):
    """Gives the score of each region for each of some colours' `vectors`: colours × images × regions.

    `mixtures` has the weights on a colour's cosines with the region, the mean region and the whole image, and on the
    score that `on_pixels` gives its histogram. Its first row, and that of `biases`, is for a tiny object, whose vector
    holds mostly its surroundings. The second is for one that fills the picture, and for a cell, which has no histogram.
    """

    def __init__(self, vectors: Tensor, on_pixels: Tensor, mixtures: Tensor, biases: Tensor) -> None:
        super().__init__()
        self.on_regions, self.on_whole = RegionProbe(vectors), Probe(vectors)
        self.on_pixels, self.mixtures, self.biases = frozen(on_pixels), frozen(mixtures), frozen(biases)

    def forward(self, images: Images) -> Tensor:
        own, whole, regions = images.result(self.on_regions), images.result(self.on_whole), images.regions
        pixels = (regions.colours @ self.on_pixels.T.to(images.dtype)).permute(2, 0, 1)
        tiny, large = (
            on_own * own + on_pixels * pixels + (on_mean * own.mean(2) + on_whole * whole + biases[:, None])[..., None]
            for (on_own, on_mean, on_whole, on_pixels), biases in zip(self.mixtures, self.biases, strict=True)
        )
        return tiny + largeness(regions.boxes) * (large - tiny) if "colours" in regions.columns else large


def largeness(boxes: Tensor) -> Tensor:
    """Return how far each box's colour is read as a large object's, from 0 to 1."""
    return areas(boxes) / (areas(boxes) + _MIDDLING)


class Colour(Detector):
    """Gives the logit that each object has a colour: how far the `scores` that count for it stand above the others.

    `positions` says which count, with the plain colour first. A `shade` of it, such as navy, takes their place, and
    must also do nearly as well as the plain colour. The `offset` leaves room for an object to have two colours.
    """

    def __init__(
        self, scores: ColourScores, positions: Sequence[int], offset: float, shade: ColourScores | None = None
    ) -> None:
        super().__init__()
        self.scores, self.positions, self.offset, self.shade = scores, tuple(positions), offset, shade

    def forward(self, images: Images) -> Tensor:
        scores, regions = images.result(self.scores).unbind(), images.regions
        others = torch.stack([each for at, each in enumerate(scores) if at not in self.positions]).logsumexp(0)
        if self.shade is None:
            logits = torch.stack([scores[at] for at in self.positions]).logsumexp(0) - others
        else:
            logits = images.result(self.shade)[0] - torch.maximum(others, scores[self.positions[0]])
        # The odds against are those of either of two faults: that it has another colour, or too few pixels to have any.
        blur = (_CLARITY * (_FAINT_OBJECTNESS - regions.objectness)).exp() * (1 - regions.is_window)
        faint = blur * _FAINT / areas(regions.boxes).clamp_min(1e-5)
        return -((-self.offset - logits).clamp(-30, 60).exp() * (1 + faint) + faint).log()


class AnywhereColoured(Leaf):
    """A colour alone holds where its `word` says so, or where any region has the `colour`.

    The logic keeps `red car` below `red`, so with the word alone a small red car would be lost.
    """

    def __init__(self, word: Leaf, colour: Colour) -> None:
        super().__init__()
        self.word, self.colour = word, colour

    def forward(self, images: Images) -> Tensor:
        return images.result(self.word).maximum(images.result(self.colour).amax(1).clamp_max(LEAF_LIMIT))


def colours_by_text(fingerprint: Fingerprint) -> dict[str, Tensor]:
    """Return the weights of an operator that has only the colours' words, and so reads no pixels."""
    basic = directions(fingerprint, BASIC_COLOURS)
    basic = basic - basic.mean(0)
    return {
        "vectors": normalize(torch.cat([basic, basic[:2].sum(0, keepdim=True)])),
        "on_pixels": torch.zeros(len(COLOUR_CHOICES), len(BINS)),
        "mixtures": torch.tensor(_BY_TEXT),
        "biases": pad(torch.zeros(2, len(BASIC_COLOURS)), (0, 1), value=TWO_COLOURS),
        "centres": torch.zeros(2, fingerprint.width),
        "offset": torch.zeros(()),
    }


def colour_detector(model: Model, word: str) -> Colour:
    """Return the detector of a colour or a shade."""
    return model.shared("colour", word, lambda: _colour(model, word, model.concepts.colours))


def _colour(model: Model, word: str, weights: Mapping[str, Tensor]) -> Colour:
    vectors, on_pixels, mixtures, biases = (weights[name] for name in ("vectors", "on_pixels", "mixtures", "biases"))
    scores = model.shared("colours", "", lambda: ColourScores(vectors, on_pixels, mixtures, biases))
    if word in BASIC_COLOURS:
        return Colour(scores, choices_with(word), float(weights["offset"]))
    # A shade is its basic colour, moved by the difference between their words.
    own, basic = directions(model.fingerprint, [word])[0], directions(model.fingerprint, BASIC_COLOURS)
    last, nearest = concept_key(word.rpartition(" ")[2]), int((normalize(basic - basic.mean(0)) @ own).argmax())
    at = BASIC_COLOURS.index(last) if last in BASIC_COLOURS else nearest
    move = own - basic[at]
    shifted = biases[:, at] - weights["centres"] @ move
    shade = ColourScores((vectors[at] + move)[None], on_pixels[at, None], mixtures, shifted[:, None])
    return Colour(scores, choices_with(BASIC_COLOURS[at]), float(weights["offset"]), shade)
