"""From a noun's logit in each region to separate objects, and to their number. Nothing here belongs to one noun."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu, softplus

from visualgebra.common.objects import Objects, areas, count_distribution, intersections
from visualgebra.scorers.modules.part import frozen
from visualgebra.scorers.modules.regions import Regions

MOST = 5  # a count is 0, 1, 2, 3, 4, or this many or more
TINY = 1e-30
_FEATURES, _NEIGHBOURS, _HIDDEN = 13, 6, 24
_LIMIT = 12.0  # of an object's logit, so that no object is certain
_TEXT_SHARE = 0.4
_COMPARED = 12  # the likeliest regions, which are compared in pairs. Comparing all is no more accurate
_PASSED_OVER = -4.0  # is added to the logits of the others


def initial_weights() -> dict[str, Tensor]:
    """Return random weights for an `InstanceNetwork` to start from."""
    sizes = {"alone": (_FEATURES, 1), "together": (_FEATURES + _NEIGHBOURS, 2), "count": (2 * MOST + 2, MOST + 2)}
    layers = {f"{name}_hidden": nn.Linear(inputs, _HIDDEN) for name, (inputs, _) in sizes.items()}
    layers |= {f"{name}_output": nn.Linear(_HIDDEN, outputs) for name, (_, outputs) in sizes.items()}
    return {name: torch.cat([each.weight, each.bias[:, None]], 1).detach() for name, each in layers.items()}


class InstanceNetwork(nn.Module):
    """Tells which regions are separate objects of a noun that the image shows, and how many more were missed.

    It first judges each region alone. It then lowers those that repeat a likelier one, are a part of it, or go round
    several. A window stands for an object that the backbone did not outline.
    """

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.layers = nn.ParameterDict({name: frozen(each) for name, each in sorted(weights.items())})

    def _mlp(self, name: str, features: Tensor) -> Tensor:
        hidden, output = (self.layers[f"{name}_{layer}"].to(features.dtype) for layer in ("hidden", "output"))
        return linear(silu(linear(features, hidden[:, :-1], hidden[:, -1])), output[:, :-1], output[:, -1])

    def forward(
        self, logits: Tensor, by_text: Tensor, regions: Regions, several: Tensor, several_in_all: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each region's logit of being an object, and each image's expected number of missed ones.

        `by_text` has the logits of the noun's text alone, which knows such objects as its labelled photos lacked.
        `several` is each region's cosine with the direction from "a dog" to "several dogs", and `several_in_all` the
        whole image's.
        """
        best, objectness, boxes = logits.amax(1, keepdim=True), regions.objectness, regions.boxes
        columns = [
            2 * (logits / 6).tanh(),
            2 * ((logits - best) / 5).tanh() + 1,
            2 * (best / 6).tanh().expand_as(logits),
            3 * ((logits - logits.mean(1, keepdim=True)) / 12).tanh(),
            2 * (by_text / 6).tanh(),
            2 * ((by_text - by_text.amax(1, keepdim=True)) / 5).tanh() + 1,
            3 * objectness - 1,
            regions.is_window,
            areas(boxes).clamp_min(1e-4).log() / 2 + 1.5,
            2 * regions.sizes,
            (1 - 25 * boxes[..., :2].minimum(1 - boxes[..., 2:])).relu().sum(2),  # the sides that the picture cuts off
            2 * (5 * several).tanh(),
            2 * (5 * several_in_all).tanh()[:, None].expand_as(logits),
        ]
        features = torch.stack(columns, 2)
        both = logits.lerp(by_text, _TEXT_SHARE)
        alone = self._mlp("alone", features)[..., 0] + (both - both.amax(1, keepdim=True)) / 2 + 4 * objectness - 2
        if "boxes" not in regions.columns:  # an object may cover any number of cells
            change, missed = self._together(features, boxes, alone, alone.sigmoid())
            return (alone + change).clamp(-4 * _LIMIT, _LIMIT), missed
        likeliest, places = alone.topk(_COMPARED + 1, 1)
        features, boxes = (
            each.gather(1, places[..., None].expand(-1, -1, each.shape[2])) for each in (features, boxes)
        )
        # The last of them fade into the others, so that it hardly matters which of them rounding lets in.
        clarity = (2 * (likeliest - likeliest[:, -1:])).clamp_max(1)
        change, missed = self._together(features, boxes, likeliest, clarity * likeliest.sigmoid())
        changes = torch.zeros_like(alone).scatter(1, places, clarity * (change - _PASSED_OVER))
        return (alone + _PASSED_OVER + changes).clamp(-4 * _LIMIT, _LIMIT), missed

    def _together(self, features: Tensor, boxes: Tensor, logits: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
        """Return what the other regions do to each one's logit, and the number of missed objects."""
        positions, sizes = torch.arange(boxes.shape[1], device=boxes.device), areas(boxes).clamp_min(1e-6)
        shared = intersections(boxes, boxes) * (positions[:, None] != positions)
        overlaps, inside = shared / (sizes[:, :, None] + sizes[:, None] - shared), (shared / sizes[:, :, None]).square()
        likelier = (2 * (logits[:, None] - logits[:, :, None])).sigmoid() * chances[:, None]
        repeats, is_part, is_group = ((each * likelier).sum(2) for each in (overlaps, inside, inside.mT))
        held, total = (inside * chances[..., None]).sum(1), chances.sum(1, keepdim=True).expand_as(logits)
        neighbours = [(logits / 3).clamp_min(-3), repeats, is_part, is_group, held.log1p(), total.log1p()]
        change, hidden = self._mlp("together", torch.cat([features, torch.stack(neighbours, 2)], 2)).unbind(2)
        return change - 2 * repeats - is_part, (chances * softplus(hidden - 2)).sum(1) + 1e-4

    def count(self, objects: Objects, missed: Tensor, numbers: Tensor) -> Tensor:
        """Return the logarithm of the probability of each number from 1 to `MOST`, given that there is any.

        `numbers` says how well "one dog", "two dogs" and so on fit the whole image. It often tells two from three
        where boxes that may or may not be the same object cannot.
        """
        logs = (count_distribution(objects, MOST, missed)[:, 1:] + TINY).log().log_softmax(1)
        largest = (objects.probabilities * areas(objects.boxes).clamp_min(1e-4).sqrt()).amax(1, keepdim=True)
        features = torch.cat([2 * logs.exp(), numbers / 2, 3 * largest, missed[:, None].log1p()], 1)
        changes, on_logs, on_numbers = self._mlp("count", features).split([MOST, 1, 1], 1)
        return (logs * (1 + on_logs.tanh() / 4) + on_numbers * numbers + changes).log_softmax(1)
