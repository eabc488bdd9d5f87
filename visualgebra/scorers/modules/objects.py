"""The objects of a noun or a phrase in a batch of images. Counts, relations and boxes are all read from these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from visualgebra.common.objects import Objects, some
from visualgebra.errors import QueryError
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe
from visualgebra.scorers.modules.instances import InstanceNetwork
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.part import Part

TINY = 1e-30
_PAIR_VALUES = 8192  # that an image takes as its regions are compared in pairs, which keeps a scan's blocks small


class Candidates(NamedTuple):
    """A thing's `objects`, which are independent where the image shows its noun, and the mean number `missed`.

    The `weight` of each image turns a probability on that condition into one on no condition.
    """

    objects: Objects
    missed: Tensor
    weight: Tensor

    @property
    def marginal(self) -> Tensor:
        """The probability that each region is such an object: images × regions."""
        return self.weight[:, None] * self.objects.probabilities

    def where(self, condition: Tensor) -> Candidates:
        """Return those that meet a `condition`, which has a probability for each. The missed meet it as often."""
        kept = self.objects.where(condition)
        share = kept.probabilities.sum(1) / (self.objects.probabilities.sum(1) + TINY)
        return Candidates(kept, self.missed * share, self.weight)


class ObjectModule(Part):
    """Finds the objects of one thing. `forward` takes `Images`, and returns `Candidates`."""

    def of(self, images: Images) -> Candidates:
        """Return the thing's candidates in some images, which are worked out only once."""
        return cast(Candidates, images.result(self))


class NounObjects(ObjectModule):
    """The objects that a `detector` sees. That there are any is as likely as the noun's own `leaf` says.

    `several` is the direction from "a dog" to "several dogs".
    """

    def __init__(self, leaf: Leaf, detector: Detector, weights: Mapping[str, Tensor], several: Tensor) -> None:
        super().__init__()
        self.leaf, self.detector, self.network = leaf, detector, InstanceNetwork(weights)
        self.on_regions, self.on_whole = RegionProbe(several[None]), Probe(several[None])
        self.on_regions.values_per_vector = _PAIR_VALUES

    def forward(self, images: Images) -> Candidates:
        several = images.result(self.on_regions)[0], images.result(self.on_whole)[0]
        logits, missed = self.network(images.result(self.detector), images.regions, *several)
        objects = Objects(images.regions.boxes, logits.sigmoid())
        return Candidates(objects, missed, images.result(self.leaf).sigmoid() / (some(objects) + TINY))


class Having(ObjectModule):
    """The objects of a `base` that have all of some `attributes`, and lack those whose sign is -1."""

    def __init__(self, base: ObjectModule, attributes: Sequence[Detector], signs: Sequence[int]) -> None:
        super().__init__()
        self.base, self.attributes, self.signs = base, nn.ModuleList(attributes), tuple(signs)

    def forward(self, images: Images) -> Candidates:
        found = self.base.of(images)
        for attribute, sign in zip(self.attributes, self.signs, strict=True):
            found = found.where((sign * images.result(attribute)).sigmoid())
        return found


class Exists(Leaf):
    """Gives the logit that an image has some object of a `thing`."""

    def __init__(self, thing: ObjectModule) -> None:
        super().__init__()
        self.thing = thing

    def forward(self, images: Images) -> Tensor:
        found = self.thing.of(images)
        return to_logits(found.weight * some(found.objects))


class Located(Detector):
    """Gives the logit that each region is an object of a `thing`."""

    def __init__(self, thing: ObjectModule) -> None:
        super().__init__()
        self.thing = thing

    def forward(self, images: Images) -> Tensor:
        return to_logits(self.thing.of(images).marginal)


class Together(Leaf):
    """Gives the logit that all of some `modules` hold, if they are independent."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.factors = nn.ModuleList(modules)

    def forward(self, images: Images) -> Tensor:
        true = torch.stack([logsigmoid(images.result(each)) for each in self.factors]).sum(0).clamp_max(-1e-7)
        return true - (-true.expm1()).log()


def to_logits(chances: Tensor) -> Tensor:
    """Return the logits of probabilities, kept finite in single precision."""
    chances = chances.clamp(TINY, 1 - 1e-7)
    return chances.log() - torch.log1p(-chances)


def require_regions(images: Images, text: str) -> None:
    """Refuse images that have no regions, by the `text` of the atom that needs them."""
    if not images.has_regions:
        raise QueryError(
            f"{text} needs each image's regions, which these embeddings lack: index the photos with siglip2, "
            "and without --no-regions"
        )
