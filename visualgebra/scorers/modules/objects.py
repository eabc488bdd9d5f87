"""The objects of a noun or a phrase in a batch of images. Counts, relations and boxes are all read from these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from visualgebra.common.objects import Objects, some
from visualgebra.errors import QueryError
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe
from visualgebra.scorers.modules.instances import MOST, TINY, InstanceNetwork
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.part import Part

_PAIR_VALUES = 4096  # that an image takes as its regions are compared in pairs, which keeps a scan's blocks small


class Candidates(NamedTuple):
    """A thing's `objects`, which are independent where the image shows its noun, and the mean number `missed`.

    The `weight` of each image turns a probability on that condition into one on no condition. `numbers` says how
    well "one", "two" and so on of the thing fit the whole image, as far as that is known: images × `MOST`.
    """

    objects: Objects
    missed: Tensor
    weight: Tensor
    numbers: Tensor

    @classmethod
    def certainly(cls, objects: Objects) -> Candidates:
        """Return some objects whose probabilities are on no condition, and of which none was missed."""
        nothing = torch.zeros_like(objects.probabilities[:, 0])
        return cls(objects, nothing, nothing + 1, nothing[:, None].expand(-1, MOST))

    @property
    def marginal(self) -> Tensor:
        """The probability that each region is such an object: images × regions."""
        return self.weight[:, None] * self.objects.probabilities

    def where(self, condition: Tensor) -> Candidates:
        """Return those that meet a `condition`, which has a probability for each. The missed meet it as often."""
        kept = self.objects.where(condition)
        share = kept.probabilities.sum(1) / (self.objects.probabilities.sum(1) + TINY)
        return self.changed_to(kept)._replace(missed=self.missed * share)

    def changed_to(self, objects: Objects) -> Candidates:
        """Return these with other probabilities. The `numbers` hold only as far as the objects stay the same."""
        before, after = self.objects.probabilities, objects.probabilities
        same = before.minimum(after).sum(1, keepdim=True) / (before.maximum(after).sum(1, keepdim=True) + TINY)
        return self._replace(objects=objects, numbers=self.numbers * same.square())


class ObjectModule(Part):
    """Finds the objects of one thing. `forward` takes `Images`, and returns `Candidates`."""

    def of(self, images: Images) -> Candidates:
        """Return the thing's candidates in some images, which are worked out only once."""
        return cast(Candidates, images.result(self))


class NounObjects(ObjectModule):
    """The objects that a `detector` and `by_text` see. That there are any is as likely as the noun's `leaf` says.

    `numbers` has the directions of "one dog" to "many dogs", and then that from "a dog" to "several dogs".
    """

    def __init__(
        self, leaf: Leaf, detector: Detector, by_text: Detector, network: InstanceNetwork, numbers: Tensor
    ) -> None:
        super().__init__()
        self.leaf, self.detector, self.by_text, self.network = leaf, detector, by_text, network
        self.on_regions, self.on_whole = RegionProbe(numbers[MOST:]), Probe(numbers)
        self.on_regions.values_per_vector = _PAIR_VALUES

    def forward(self, images: Images) -> Candidates:
        several, whole = images.result(self.on_regions)[0], images.result(self.on_whole)
        seen = images.result(self.detector), images.result(self.by_text)
        logits, missed = self.network(*seen, images.regions, several, whole[MOST])
        objects = Objects(images.regions.boxes, logits.sigmoid())
        return Candidates(objects, missed, images.result(self.leaf).sigmoid() / (some(objects) + TINY), whole[:MOST].T)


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
