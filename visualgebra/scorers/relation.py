"""The scorer of relations, such as `cup left of laptop`. A relation reads pairs of boxes, and learns nothing."""

from __future__ import annotations

from torch import Tensor

from visualgebra.common.objects import centres, gaps, some, some_pair
from visualgebra.errors import QueryError
from visualgebra.language.relations import Placement
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.instances import TINY
from visualgebra.scorers.modules.leaf import Leaf
from visualgebra.scorers.modules.objects import ObjectModule, require_regions, to_logits
from visualgebra.scorers.modules.regions import Regions
from visualgebra.scorers.scorer import Scorer

SIDES = ("left of", "above")  # the relations that boxes settle
# How far a box's centre may be from its object's, as a share of the box's side. A window's object is anywhere in it.
_OBJECT_ERROR, _WINDOW_ERROR = 0.04, 0.2
_TOUCHING, _NEAR = 0.05, 0.15  # the gaps, as shares of the picture, at which `on` and `next to` become unlikely


def centre_errors(regions: Regions) -> Tensor:
    """Return how far each region's centre may be from its object's, across and down."""
    sizes = regions.boxes[..., 2:] - regions.boxes[..., :2]
    return 0.005 + sizes * (_OBJECT_ERROR + (_WINDOW_ERROR - _OBJECT_ERROR) * regions.is_window[..., None])


def pair_probabilities(relation: str, regions: Regions) -> Tensor:
    """Return the probability that each region's object stands in a `relation` to each other's: images × from × to."""
    boxes, axis = regions.boxes, int(relation != "left of")
    places, sizes = centres(boxes)[..., axis], boxes[..., axis + 2] - boxes[..., axis]
    variances = (0.005 + sizes * (_OBJECT_ERROR + (_WINDOW_ERROR - _OBJECT_ERROR) * regions.is_window)).square()
    steps = places[:, None] - places[:, :, None]
    onwards = steps * (variances[:, None] + variances[:, :, None]).rsqrt()
    if relation in SIDES:
        return onwards.sigmoid()
    gap = gaps(boxes, boxes).amax(3)
    if relation == "next to":  # level with each other: the step down is shorter than the taller box
        is_level = 8 * (0.7 - steps.abs() / sizes[:, None].maximum(sizes[:, :, None]).clamp_min(0.01))
        return (4 * (1 - gap / _NEAR)).sigmoid() * is_level.sigmoid()
    # What rests on a bed or a table may have its centre a little below that of the bed's box.
    return (3 * (1 - gap / _TOUCHING)).sigmoid() * ((onwards if relation == "on" else -onwards) / 2 + 1).sigmoid()


class Related(Leaf):
    """Gives the logit that some `first` stands in a `relation` to some `second`, where the image shows both."""

    def __init__(self, relation: str, first: ObjectModule, second: ObjectModule, text: str) -> None:
        super().__init__()
        self.relation, self.first, self.second, self._text = relation, first, second, text
        self.is_one_thing = first is second

    def forward(self, images: Images) -> Tensor:
        require_regions(images, self._text)
        first, second = self.first.of(images).objects, self.second.of(images).objects
        both = some(first) if self.is_one_thing else some(first) * some(second)
        return to_logits(some_pair(first, second, pair_probabilities(self.relation, images.regions)) / (both + TINY))


class RelationScorer(Scorer[Placement]):
    """Scores a relation on the objects of its two sides."""

    atom = Placement
    is_conditional = True

    def module(self, model: Model, placement: Placement) -> Leaf:
        first, second = model.objects(placement.first), model.objects(placement.second)
        if first is None or second is None:
            raise QueryError(f"{placement} needs regions, and a backbone that can find both sides in them: use siglip2")
        leaf = Related(placement.relation, first, second, placement.text)
        if placement.relation not in SIDES or not model.concepts.is_pretrained:
            leaf.uncalibrated = placement.relation
        return leaf
