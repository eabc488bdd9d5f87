"""The logit that each object has an attribute: by its box, by the colour operator, by labels or by the word's text."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from visualgebra.common.objects import areas
from visualgebra.language.attribute_words import CLOSE_UP_SHARE, DISTANT_SHARE, FRAMING
from visualgebra.language.expression import Concept
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector, LearnedDetector, Sum
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.objects import require_regions
from visualgebra.scorers.modules.regions import Regions
from visualgebra.scorers.phrase.colours import colour_detector, is_colour
from visualgebra.scorers.words.shipped import ShippedWords
from visualgebra.scorers.words.vectors import attribute_direction

# The logic keeps a phrase below its attribute alone. Unless it starts lower, that cuts off the likeliest images.
_BELOW_ITS_WORD = -1.5
_OBJECT_ERROR, _WINDOW_ERROR = 0.2, 0.5  # of the logarithm of an area


class Size(Detector):
    """Gives the logit that each object of a `noun` is a `close-up`, or is `distant`, from the area of its box."""

    def __init__(self, word: str, noun: Detector, text: str) -> None:
        super().__init__()
        self.word, self.noun, self._text = word, noun, text

    def forward(self, images: Images) -> Tensor:
        require_regions(images, self._text)
        logs, errors = log_areas(images.regions, images.result(self.noun))
        return (logs - math.log(CLOSE_UP_SHARE) if self.word == "close-up" else math.log(DISTANT_SHARE) - logs) / errors


def log_areas(regions: Regions, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logarithm of each object's area, and its error.

    A window outlines nothing, so it takes the area of all the windows in which a noun has high `logits`.
    """
    own, is_window = areas(regions.boxes), regions.is_window
    seen = (logits - (logits.amax(1, keepdim=True) - 3).clamp_min(0)).sigmoid()
    logs = (own + is_window * ((own * is_window * seen).sum(1, keepdim=True) - own)).clamp_min(1e-4).log()
    return logs, _OBJECT_ERROR + (_WINDOW_ERROR - _OBJECT_ERROR) * is_window


def attribute_detector(model: Model, attribute: Concept, noun: Concept) -> Detector | None:
    """Return the detector of an attribute on the objects of a `noun`.

    Boxes with the attribute teach it outright. Labels of whole images add how far they moved its word.
    """
    words, regions = model.concepts.words, model.concepts.regions
    if regions and attribute.key in regions.locators and (boxed := model.locator(attribute)):
        slope, offset = regions.calibration.tolist()
        return Sum([boxed], [slope], offset)
    word, is_labelled = model.words(attribute.name), attribute.key in model.learned
    is_size = word in FRAMING and (regions or model.concepts.is_pretrained) and not is_labelled
    if is_size and (target := model.locator(noun)):
        return Size(word, target, f"{word} {noun.text}")
    if words is None:
        return model.locator(attribute)
    plain = _by_words(model, word, model.words(noun.name))
    if regions and attribute.key in regions.vectors and (taught := model.locator(attribute)):
        return Sum([plain, taught, words.detector(word)], [1, 1, -1])
    return plain


def _by_words(model: Model, word: str, noun: str) -> Detector:
    words, colours = model.concepts.words, model.concepts.colours
    assert words is not None
    if colours and is_colour(word):
        return colour_detector(model, word)
    plain = Sum([words.attribute(word, noun)], [1], _BELOW_ITS_WORD if model.has_regions else 0.0)
    if not isinstance(words, ShippedWords):
        return plain
    # An attribute that has only its text is calibrated for everyday photos, as a noun that has only its text is.
    direction, shares = attribute_direction(model.fingerprint, word, noun), colours["by_text"]
    everyday = LearnedDetector(torch.cat([shares[:3].outer(direction).flatten(), pad(shares[3:], (1, 0))]))
    return words.by_kind_of_picture(everyday, plain)
