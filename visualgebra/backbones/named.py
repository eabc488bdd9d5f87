"""The backbones that have a short name."""

from __future__ import annotations

from typing import NamedTuple

from visualgebra.backbones.preprocessing import Preprocessing

DEFAULT = "dinov2-small"
TEXT_BACKBONE = "siglip"


class Named(NamedTuple):
    repository: str
    revision: str
    network: str  # a class in networks.py
    width: int
    preprocessing: Preprocessing = Preprocessing()
    text: bool = False


_CENTRED = Preprocessing(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
NAMED = {
    "dinov2-small": Named("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "Dinov2", 768),
    "resnet18": Named("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "Resnet18", 512),
    "siglip": Named(
        "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", "Siglip", 768, _CENTRED, True
    ),
}
