"""The detectors of the shipped nouns, of a broad word that stands for several, and of any other word."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe


class NounDetector(Detector):
    """A noun that was learned once. It needs one product with each region, just as a word does.

    `on_regions` has the weights on a region, then those on the whole image, the share of the mean region and a bias.
    `on_whole` has the weights and the bias of a classifier for images that have no regions. `on_objects` has the
    weights on a region's objectness, on its being an object, on its size, and on its size times that classifier's
    logit: a large object's own vector is vague, and the whole image's says what it is.
    """

    def __init__(self, on_regions: Tensor, on_whole: Tensor, on_objects: Tensor) -> None:
        super().__init__()
        self.on_objectness, self.on_outline, self.on_size, self.on_large = on_objects.tolist()
        region, context = on_regions[:-2].chunk(2)
        self.on_regions, self.on_whole = RegionProbe(region[None]), Probe(torch.stack([context, on_whole[:-1]]))
        self.mean_share, self.bias, self.whole_bias = float(on_regions[-2]), float(on_regions[-1]), float(on_whole[-1])

    def forward(self, images: Images) -> Tensor:
        (context, alone), regions = images.result(self.on_whole), images.regions
        alone = (alone + self.whole_bias)[:, None]
        if not images.has_regions:
            return alone
        logits = images.result(self.on_regions)[0]
        context = self.mean_share * logits.mean(1) + context + self.bias
        outlined = self.on_objectness * regions.objectness + self.on_outline * (1 - regions.is_window)
        return logits + context[:, None] + outlined + regions.sizes * (self.on_size + self.on_large * alone)


class AnyOf(Detector):
    """Finds whichever of several things is likeliest in each region, as `animal` finds a dog or a cat."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        super().__init__()
        self.detectors = nn.ModuleList(detectors)

    def forward(self, images: Images) -> Tensor:
        return torch.stack([images.result(each) for each in self.detectors]).amax(0)


class ByKindOfPicture(Detector):
    """Gives the logits of one module on `everyday` photos, and of another on `plain` ones, such as a catalogue's.

    `weights` ends in a bias, and gives the logit that an image is an everyday photo. In between, the two are blended.
    The modules may give a logit for each region or one for each image.
    """

    def __init__(self, weights: Tensor, everyday: nn.Module, plain: nn.Module) -> None:
        super().__init__()
        self.on_whole, self.bias = Probe(weights[None, :-1]), float(weights[-1])
        self.everyday, self.plain = everyday, plain

    def forward(self, images: Images) -> Tensor:
        share = (images.result(self.on_whole)[0] + self.bias).sigmoid()
        everyday, plain = images.result(self.everyday), images.result(self.plain)
        return plain + (share if plain.ndim == 1 else share[:, None]) * (everyday - plain)
