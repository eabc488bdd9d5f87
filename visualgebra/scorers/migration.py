"""Bringing the weights of a model from an earlier release up to the present format. Its nouns keep their scores."""

from typing import Any

import torch
from torch import Tensor

from visualgebra.labels.vocabulary import Term
from visualgebra.scorers.scorer import prefixed, under
from visualgebra.scorers.shipped import with_current_operators
from visualgebra.scorers.whole_image.layout import Layout


def upgraded_tensors(manifest: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return a model's tensors as version 4 has them. Before that, what answers taught was kept in three places.

    What they taught about a concept becomes a part of its classifiers, and the rest becomes the corrections. The
    operators that read a grid give way to those on objects.
    """
    if manifest["version"] >= 4:
        return tensors
    tensors = with_current_operators(tensors) | prefixed(under(tensors, "regions.answered"), "regions.corrections")
    if tensors.pop("regions.phrases", None) is not None:  # it calibrated a whole phrase, and not its attribute
        tensors["regions.calibration"] = torch.tensor([1.0, 0.0])
    if operators := manifest["operators"]:
        tensors["gates.shared"] = (1 - (operators["share"] or 0.0)) * tensors["gates.shared"]
    if (adjustments := tensors.get("adjustments")) is not None:
        tensors["raw"] = tensors["raw"] + adjustments / tensors["calibration"][0, :, None]
        if operators:
            attributes = Layout([Term(**term) for term in manifest["concepts"]]).attributes
            tensors["gates.shared"] += adjustments[attributes] / tensors["gates.calibration"][0]
    if (answered := tensors.get("answered")) is not None:
        nothing = torch.zeros(len(answered), len(tensors["encoder.mean"]) + len(tensors["encoder.bias"]) + 1)
        fields = {"weights": answered, "linear": nothing, "trust": torch.ones(len(answered)), "nameless": nothing}
        tensors |= prefixed(fields, "corrections")
    return tensors
