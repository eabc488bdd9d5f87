"""The scorers of conditions on the backbone's objects, such as `dog[area > 0.2]`, and of `count(dog OR cat)`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from visualgebra.common.objects import Objects, centres, partnered
from visualgebra.errors import QueryError
from visualgebra.labels.scene import Scene, nouns_of
from visualgebra.language.conditions import CONTACTS, Conditioned, Either, Measure, Partner, without_true
from visualgebra.language.expression import Concept
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import Detector
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import Candidates, Exists, Located, ObjectModule, require_regions, to_logits
from visualgebra.scorers.phrase.attributes import attribute_detector, log_areas
from visualgebra.scorers.relation import centre_errors, pair_probabilities
from visualgebra.scorers.scorer import Scorer

_MIRRORED = {"right of": "left of", "below": "above"}


class AnyObjects(ObjectModule):
    """The objects that the backbone outlined, whatever they are. A `slope` and an `offset` calibrate its scores."""

    def __init__(self, slope: float, offset: float) -> None:
        super().__init__()
        self.slope, self.offset = slope, offset

    def forward(self, images: Images) -> Candidates:
        require_regions(images, "object")
        regions = images.regions
        if "objectness" not in regions.columns:
            raise QueryError("'object' needs the boxes of objects, which this index lacks: index the photos again")
        chances = (self.slope * regions.objectness + self.offset).sigmoid() * (1 - regions.is_window)
        return Candidates.certainly(Objects(regions.boxes, chances))


class EitherObjects(ObjectModule):
    """The objects that are any of some `things`."""

    def __init__(self, things: Sequence[ObjectModule]) -> None:
        super().__init__()
        self.things = nn.ModuleList(things)

    def forward(self, images: Images) -> Candidates:
        found = [cast(ObjectModule, thing).of(images) for thing in self.things]
        chances = 1 - torch.stack([1 - each.marginal for each in found]).clamp_min(0).prod(0)
        missed = torch.stack([each.weight.clamp_max(1) * each.missed for each in found]).sum(0)
        either = Candidates.certainly(Objects(images.regions.boxes, chances))
        alone = (each._replace(objects=Objects(each.objects.boxes, each.marginal)) for each in found)
        numbers = torch.stack([each.changed_to(either.objects).numbers for each in alone]).sum(0)
        return either._replace(missed=missed, numbers=numbers)


class Meeting(ObjectModule):
    """The objects of a `base` that meet the condition of a `thing`. `modules` has its attributes and partners."""

    def __init__(self, base: ObjectModule, thing: Conditioned, modules: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.base, self.inner, self.keys = base, nn.ModuleList(modules.values()), tuple(modules)
        self._thing, self.key = thing, thing.key  # the key counts in the checksum

    def forward(self, images: Images) -> Candidates:
        require_regions(images, self._thing.text)
        found, modules = self.base.of(images), dict(zip(self.keys, self.inner, strict=True))
        return found.where(_RegionScene(images, self._thing, found, modules).holds(self._thing.condition))


class _RegionScene(Scene):
    """The `found` objects of a `thing`'s noun. Their boxes are estimates, so a measure holds with some probability."""

    def __init__(self, images: Images, thing: Conditioned, found: Candidates, modules: Mapping[str, nn.Module]) -> None:
        self.images, self.thing, self.found, self.modules = images, thing, found, modules
        self.boxes = images.regions.boxes

    def is_a(self, noun: Concept | None) -> Tensor:
        return self.found.marginal

    def has(self, attribute: Concept, positive: bool) -> Tensor:
        logits = self.images.result(self.modules[attribute.key])
        return (logits if positive else -logits).sigmoid()

    def has_partner(self, partner: Partner) -> Tensor:
        others = cast(ObjectModule, self.modules[partner.key]).of(self.images)
        chances = partnered(others.objects, self.pairs(partner.relation))
        is_given = self.thing.noun is not None and nouns_of(self.thing.noun) == nouns_of(partner.other)[:1]
        return chances if is_given else (others.weight[:, None] * chances).clamp_max(1)

    def meets(self, measure: Measure) -> Tensor:
        regions, (low, high) = self.images.regions, measure.span(0)
        if measure.field == "area":
            values, errors = log_areas(regions, to_logits(self.found.objects.probabilities))
            low, high = (math.log(end) if end > 0 else -math.inf for end in (low, high))
        else:
            axis = "xy".index(measure.field)
            values, errors = centres(self.boxes)[..., axis], centre_errors(regions)[..., axis]
        above_low, above_high = (
            ((values - end) / errors).sigmoid() if math.isfinite(end) else torch.full_like(values, end < 0)
            for end in (low, high)
        )
        return above_low - above_high

    def pairs(self, relation: str) -> Tensor:
        if relation in CONTACTS:
            return super().pairs(relation)
        pairs = pair_probabilities(_MIRRORED.get(relation, relation), self.images.regions)
        return pairs.mT if relation in _MIRRORED else pairs


class ConditionScorer(Scorer[Conditioned]):
    """Scores a thing with a condition on its noun's objects. It learns nothing."""

    atom = Conditioned

    def objects(self, model: Model, atom: Conditioned) -> ObjectModule | None:
        has_objects = model.theory.regions and model.fingerprint.reads_text
        anything = AnyObjects(*model.concepts.instances["objectness"].tolist()) if has_objects else None
        base = anything if atom.noun is None else model.objects(atom.noun)
        if base is None:
            return None
        modules: dict[str, nn.Module | None] = {}
        for each in atom.condition.atoms():
            if isinstance(each, Partner):
                modules[each.key] = model.objects(each.other)
            elif isinstance(each, Concept):
                modules[each.key] = _attribute(model, each, atom)
            elif isinstance(each, Measure) and each.field == "score":
                raise QueryError(f"{atom}: only a detector's boxes have a score, so --detections must answer all of it")
        found = {key: module for key, module in modules.items() if module is not None}
        return Meeting(base, atom, found) if len(found) == len(modules) else None

    def module(self, model: Model, atom: Conditioned) -> Leaf:
        text = without_true(atom.text)
        if (thing := model.objects(atom)) is None:
            raise QueryError(f"{text} needs boxes: give detections, or use siglip2, which finds objects in regions")
        leaf = Exists(thing)
        leaf.uncalibrated = text
        return leaf

    def locator(self, model: Model, atom: Conditioned) -> Detector | None:
        return None if (thing := model.objects(atom)) is None else Located(thing)


def _attribute(model: Model, word: Concept, thing: Conditioned) -> Detector | None:
    """Return the detector of a word in a thing's brackets. After `object`, the word may be a noun."""
    if thing.noun is None and not model.vocabulary.is_attribute(word.name):
        return None if (objects := model.objects(word)) is None else Located(objects)
    noun = Concept("object") if thing.noun is None else thing.noun.concepts[-1]
    return attribute_detector(model, word, noun)


class EitherScorer(Scorer[Either]):
    """Finds the objects that a count of several things counts. Whether there is any is the OR of those things."""

    atom = Either

    def objects(self, model: Model, atom: Either) -> ObjectModule | None:
        found = [objects for thing in atom.things if (objects := model.objects(thing)) is not None]
        return EitherObjects(found) if len(found) == len(atom.things) else None

    def module(self, model: Model, atom: Either) -> None:
        return None
