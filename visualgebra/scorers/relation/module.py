"""Reading how two objects stand to each other from the regions where they are seen."""

import torch
from torch import Tensor

from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.objects import centres
from visualgebra.scorers.modules.part import Part, frozen

SHARPNESS = 1.0  # of the softmax that turns a detector's logits into the places of its object
STEP_FEATURES = 7


def step_features(like: Tensor) -> Tensor:
    """Describe the step from each region to each other one: features × regions × regions.

    The first two say how clearly the step goes right, and how clearly down.
    """
    across, down = (each[None] - each[:, None] for each in centres(like))
    squared = across**2 + down**2
    features = [(6 * across).tanh(), (6 * down).tanh(), 2 * across.abs(), 2 * down.abs(), (-squared / 0.02).exp()]
    return torch.stack([*features, (-squared / 0.15).exp(), (6 * down).tanh() * (-(across**2) / 0.06).exp()])


def relation_logits(first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """Return the logit of a relation, from the maps of its two sides (images × regions) and its `weights`.

    Each step from a region of the first to one of the second has odds, and the relation has their mean. So one pair of
    objects that fits is enough, among several that do not.
    """
    odds = torch.tensordot(weights[:-1], step_features(first), 1).exp()
    return (((SHARPNESS * first).softmax(1) @ odds) * (SHARPNESS * second).softmax(1)).sum(1).log() + weights[-1]


class RelationModule(Part):
    """Gives the logit that the objects of two detectors stand in a relation, where the image shows both."""

    def __init__(self, first: Detector, second: Detector, weights: Tensor) -> None:
        super().__init__()
        self.first, self.second, self.weights = first, second, frozen(weights)

    def forward(self, images: Images) -> Tensor:
        return relation_logits(images.result(self.first), images.result(self.second), self.weights.to(images.dtype))
