"""A phrase on regions: the object and its attributes must show in the same place."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf

BEST_OF_PHRASE = (0.4, 0.3, 0.2, 0.1)  # one region says less of an attribute than of an object
_TINY = 1e-12


class PhraseDetector(Detector):
    """Finds the regions that show the `target` object with all its `attributes`, or without those whose sign is -1.

    An attribute is read from a region together with those of its neighbours that show the object too.
    """

    def __init__(self, target: Detector, attributes: Sequence[Detector], signs: Sequence[int]) -> None:
        super().__init__()
        self.target, self.attributes, self.signs = target, nn.ModuleList(attributes), tuple(signs)

    def chances(self, images: Images) -> Tensor:
        """Return the probability that each region shows the phrase: images × regions."""
        joint = shows = images.result(self.target).sigmoid() + _TINY
        for attribute, sign in zip(self.attributes, self.signs, strict=True):
            joint = joint * (sign * _around(shows * images.result(attribute)) / _around(shows)).sigmoid()
        return joint

    def forward(self, images: Images) -> Tensor:
        return to_logits(self.chances(images))


class BestOfPhrase(Leaf):
    """Gives a phrase's logit for each image, from its best regions, with the slope and offset of a `calibration`.

    Where the object was learned on whole images, `target` is its leaf. The detector then only says where it is.
    """

    def __init__(
        self, detector: PhraseDetector, calibration: Sequence[float] = (1.0, 0.0), target: Leaf | None = None
    ) -> None:
        super().__init__()
        self.phrase, self.calibration, self.target = detector, tuple(calibration), target

    def forward(self, images: Images) -> Tensor:
        chance = images.best(self.phrase.chances(images), BEST_OF_PHRASE)
        if self.target is not None:
            shown = images.best(images.result(self.phrase.target).sigmoid() + _TINY, BEST_OF_PHRASE)
            chance = chance / shown * images.result(self.target).sigmoid()
        slope, offset = self.calibration
        return slope * to_logits(chance) + offset


def to_logits(chances: Tensor) -> Tensor:
    """Return the logits of probabilities, kept finite in single precision."""
    chances = chances.clamp(_TINY, 1 - 1e-7)
    return chances.log() - torch.log1p(-chances)


def _around(values: Tensor) -> Tensor:
    """Return the mean of each region's value and those of its eight neighbours."""
    side = round(values.shape[1] ** 0.5)
    return nn.functional.avg_pool2d(values.reshape(-1, 1, side, side), 3, 1, 1).flatten(1)
