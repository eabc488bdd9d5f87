"""What answers teach: one correction, which is added to the logits of any scorer's module."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid
from torch.nn.utils.rnn import pad_sequence

from visualgebra.common.objects import Objects, ious, some
from visualgebra.scorers.deferred import Deferred, DeferredLeaf
from visualgebra.scorers.modules.detectors import Detector, LearnedDetector, Sum
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.images import Images, RegionProbe
from visualgebra.scorers.modules.instances import TINY
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf
from visualgebra.scorers.modules.linear import LinearLeaf
from visualgebra.scorers.modules.objects import Candidates, ObjectModule, to_logits
from visualgebra.scorers.modules.part import Part
from visualgebra.storage.checksums import digest

SHARPNESS = 1.5  # on a detector's logits, before the softmax that weighs the regions
MARGIN = 5.0  # of an object's correction, which does not count. So an answer moves only the objects most like its own
NOTHING = torch.zeros(0)
_LEAST_LOGIT = -9.0  # of an object, as a correction reads it, so that an answer can raise any
_REPEATED = 2.5  # an IoU times this is how surely two regions are one object


class Correction(NamedTuple):
    """The `weights` of a linear classifier, and its nearest `linear` stand-in on the whole image's features.

    In a model that reads regions, the weights are laid out as a `LearnedDetector`'s, and images with no regions get the
    stand-in. In any other, they are on those features too. `neural` composes the stand-in, so few queries need it.

    A concept's name may say little of it. The corrected logit then counts only by the `trust` in that name. The rest
    is what its `examples` alone taught a `LearnedDetector` or, on whole images, their `nameless` stand-in, which has
    been multiplied by that rest.

    `objects` is what answers for single objects taught: weights on a region, and a bias.
    """

    weights: Tensor
    linear: Deferred[Tensor]
    trust: Tensor
    nameless: Tensor
    examples: Tensor = NOTHING
    objects: Tensor = NOTHING


def stacked(corrections: Sequence[Correction]) -> dict[str, Tensor]:
    """Return each field of some corrections as one tensor, in which zeros stand for what one lacks."""
    rows = ((weights, linear.get(), *rest) for weights, linear, *rest in corrections)
    fields = zip(Correction._fields, zip(*rows, strict=True), strict=False)
    return {name: pad_sequence(list(each), True) if each[0].ndim else torch.stack(each) for name, each in fields}


def unstacked(tensors: Mapping[str, Tensor]) -> list[Correction]:
    """Undo `stacked`."""
    rows = zip(*(tensors[name] for name in Correction._fields if name in tensors), strict=True)
    return [Correction(weights, Deferred(linear), *rest) for weights, linear, *rest in rows]


class Pooling(Part):
    """Weighs each image's regions by where some `locators` see their things: images × regions, in shares."""

    def __init__(self, locators: Sequence[Detector]) -> None:
        super().__init__()
        self.locators = nn.ModuleList(locators)

    def forward(self, images: Images) -> Tensor:
        if not len(self.locators):
            count = images.regions.count
            return images.embeddings.new_full((images.embeddings.shape[0], count), 1 / count, dtype=images.dtype)
        return torch.stack([(SHARPNESS * images.result(each)).softmax(1) for each in self.locators]).mean(0)


class Corrected(Leaf):
    """The logits of a `base` with a correction, which reads the regions that a `pooling` picks, or the whole image."""

    def __init__(self, base: Leaf, correction: Correction, encoder: Encoder, pooling: Pooling | None) -> None:
        super().__init__()
        self.base, self.pooling, linear = base, pooling, correction.linear
        self.on_regions = None if pooling is None else LearnedDetector(correction.weights)
        self.on_whole: Leaf
        if pooling is None or linear.value is not None:
            self.on_whole = LinearLeaf.of(encoder, correction.weights if pooling is None else linear.get())
        else:
            key, device = digest(correction.weights.numpy()), encoder.mean.device
            self.on_whole = DeferredLeaf(lambda: LinearLeaf.of(encoder, linear.get().to(device)), key)
        self.trust = float(correction.trust)
        self.nameless = LinearLeaf.of(encoder, correction.nameless) if self.trust < 1 else None
        self.examples = Pooling([LearnedDetector(correction.examples)]) if correction.examples.any() else None

    @property
    def detector(self) -> Detector | None:
        if self.examples is None or self.base.detector is None:
            return self.base.detector
        return Sum([self.base.detector, self.examples.locators[0]], [self.trust, 1 - self.trust])

    def forward(self, images: Images) -> Tensor:
        logits = self._named(images)
        if self.examples is not None and images.has_regions:
            own = (images.result(self.examples) * images.result(self.examples.locators[0])).sum(1)
            logits = self.trust * logits + (1 - self.trust) * own
        elif self.nameless is not None:
            logits = self.trust * logits + images.result(self.nameless)
        return logits.clamp(-LEAF_LIMIT, LEAF_LIMIT)

    def _named(self, images: Images) -> Tensor:
        logits = images.result(self.base)
        if self.pooling is None or self.on_regions is None or not images.has_regions:
            return logits + images.result(self.on_whole)
        change = (images.result(self.pooling) * images.result(self.on_regions)).sum(1)
        return self.on_regions.share * logits + change


class CorrectedObjects(ObjectModule):
    """The objects of a `base`, each with a linear classifier of its region added to its logit.

    Regions that overlap look alike, so only the likeliest of them may gain. No more is found than the noun allows.
    """

    def __init__(self, base: ObjectModule, weights: Tensor) -> None:
        super().__init__()
        self.base, self.on_regions, self.bias = base, RegionProbe(weights[None, :-1]), float(weights[-1])

    def forward(self, images: Images) -> Candidates:
        found = self.base.of(images)
        if not images.has_regions:
            return found
        change = images.result(self.on_regions)[0] + self.bias
        logits = object_logits(found) + change - change.clamp(-MARGIN, MARGIN)
        before, after = found.objects.probabilities, logits.sigmoid()
        likelier = (4 * (logits[:, None] - logits[:, :, None])).sigmoid() * after[:, None]
        boxes, positions = found.objects.boxes, torch.arange(before.shape[1], device=before.device)
        repeats = (_REPEATED * ious(boxes, boxes) * (positions[:, None] != positions) * likelier).amax(2).clamp(0, 1)
        objects = Objects(boxes, after - (after - before).relu() * repeats)
        share = some(found.objects) / (some(objects) + TINY)
        return found.changed_to(objects)._replace(weight=found.weight * share.clamp_max(1))


class LessDenied(Leaf):
    """The logits of a noun's `base`, whose probability falls by the share that its denied `objects` had in it."""

    def __init__(self, base: Leaf, objects: CorrectedObjects) -> None:
        super().__init__()
        self.base, self.objects = base, objects

    def forward(self, images: Images) -> Tensor:
        logits = images.result(self.base)
        if not images.has_regions:
            return logits
        before, after = (some(each.of(images).objects) + TINY for each in (self.objects.base, self.objects))
        lost = (1 - after / before).relu()
        return logsigmoid(logits) + (1 - lost).log() - ((-logits).sigmoid() + lost * logits.sigmoid()).log()


def object_logits(found: Candidates) -> Tensor:
    """Return the logit of each object, given its noun, as `CorrectedObjects` starts from it."""
    return to_logits(found.objects.probabilities).clamp_min(_LEAST_LOGIT)
