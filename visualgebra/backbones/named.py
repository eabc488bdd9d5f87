"""The backbones that have a short name."""

from __future__ import annotations

from typing import NamedTuple

from visualgebra.backbones.preprocessing import Preprocessing
from visualgebra.backbones.word_constants import SIGLIP, SIGLIP2, WordConstants

DEFAULT = "siglip2"


class BackboneSpec(NamedTuple):
    """All that is particular to one named backbone. No other code looks at its name."""

    repository: str
    revision: str
    network: str  # a class of this folder, which is imported when an image needs it
    width: int
    vector: str  # which of the model's outputs is the embedding, in words
    preprocessing: Preprocessing = Preprocessing()
    text: str | None = None  # the text tower's class
    words: WordConstants | None = None
    regions: bool = False
    int8: bool = False  # whether its accuracy in 8 bits has been measured, so that they are its default


_CENTRED = Preprocessing(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
_POOLED = "the `pooler_output` of the vision model, divided by its length"
NAMED = {
    "dinov2-small": BackboneSpec(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "networks.Dinov2",
        768,
        "the first token of `last_hidden_state`, followed by the mean of the other tokens",
        int8=True,
    ),
    "resnet18": BackboneSpec(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "networks.Resnet18",
        512,
        "the mean of the last map of features, which the classifier reads",
    ),
    "siglip": BackboneSpec(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "siglip.Siglip",
        768,
        _POOLED,
        _CENTRED,
        "siglip.SiglipText",
        SIGLIP,
    ),
    "siglip2": BackboneSpec(
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "siglip.Siglip",
        768,
        _POOLED,
        _CENTRED,
        "siglip.Siglip2Text",
        SIGLIP2,
        regions=True,
        int8=True,
    ),
}
