"""From a noun's logit in each region to separate objects. Nothing here belongs to one noun, so it applies to any."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu, softplus

from visualgebra.common.objects import areas
from visualgebra.scorers.modules.part import frozen
from visualgebra.scorers.modules.regions import Regions

_FEATURES, _NEIGHBOURS, _HIDDEN = 9, 6, 24
_LIMIT = 12.0  # of an object's logit, so that no object is certain


def initial_weights() -> dict[str, Tensor]:
    """Return random weights for an `InstanceNetwork` to start from."""
    sizes = {"alone": (_FEATURES, 1), "together": (_FEATURES + _NEIGHBOURS, 2)}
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

    def _mlp(self, name: str, features: list[Tensor]) -> Tensor:
        hidden, output = (self.layers[f"{name}_{layer}"].to(features[0].dtype) for layer in ("hidden", "output"))
        return linear(
            silu(linear(torch.stack(features, 2), hidden[:, :-1], hidden[:, -1])), output[:, :-1], output[:, -1]
        )

    def forward(
        self, logits: Tensor, regions: Regions, several: Tensor, several_in_all: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each region's logit of being an object, and each image's expected number of missed ones.

        `several` is each region's cosine with the direction from "a dog" to "several dogs", and `several_in_all` the
        whole image's.
        """
        best, objectness = logits.amax(1, keepdim=True), regions.objectness
        features = [
            2 * (logits / 6).tanh(),
            2 * ((logits - best) / 5).tanh() + 1,
            2 * (best / 6).tanh().expand_as(logits),
            3 * ((logits - logits.mean(1, keepdim=True)) / 12).tanh(),
            3 * objectness - 1,
            regions.is_window,
            areas(regions.boxes).clamp_min(1e-4).log() / 2 + 1.5,
            2 * (5 * several).tanh(),
            2 * (5 * several_in_all).tanh()[:, None].expand_as(logits),
        ]
        alone = self._mlp("alone", features)[..., 0] + (logits - best) / 2 + 4 * objectness - 2
        chances = alone.sigmoid()
        likelier = (2 * (alone[:, None] - alone[:, :, None])).sigmoid() * chances[:, None]
        repeats, is_part, is_group = (regions.overlaps * likelier[:, None]).sum(3).unbind(1)
        held = (regions.overlaps[:, 2] @ chances[..., None])[..., 0]
        total = chances.sum(1, keepdim=True).expand_as(logits)
        features += [(alone / 3).clamp_min(-3), repeats, is_part, is_group, held.log1p(), total.log1p()]
        change, hidden = self._mlp("together", features).unbind(2)
        objects = (alone + change - 2 * repeats - is_part).clamp(-4 * _LIMIT, _LIMIT)
        return objects, (chances * softplus(hidden - 2)).sum(1) + 1e-4
