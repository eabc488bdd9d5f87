"""Finding a backbone: by its name, its folder, a module, or the fingerprint of what it made."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from visualgebra.backbones.base import Backbone, is_transformers
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.backbones.named import DEFAULT, NAMED
from visualgebra.backbones.preprocessing import OWN, OWN_WITH_TEXT, load_processor
from visualgebra.backbones.pretrained import HubBackbone, Pretrained
from visualgebra.errors import BackboneError
from visualgebra.storage import store
from visualgebra.storage.checksums import digest

if TYPE_CHECKING:
    import torch

__all__ = ["DEFAULT", "NAMED", "Backbone", "BackboneLike", "Fingerprint", "find", "resolve"]

BackboneLike: TypeAlias = "str | Path | Backbone | torch.nn.Module"


def resolve(backbone: BackboneLike) -> Backbone:
    """A backbone from its name, its `owner/model[@revision]` on the hub, its folder, or a torch module."""
    if not isinstance(backbone, str | Path):
        return backbone if isinstance(backbone, Backbone) else _wrap(backbone)
    if backbone in NAMED:
        return Pretrained(str(backbone))
    folder = Path(backbone).resolve()
    if store.holds(folder, "backbone"):
        manifest = store.read_manifest(folder, "backbone")
        tuned = resolve(manifest["base"])
        tuned.folder, tuned.fingerprint = folder, Fingerprint(**manifest["fingerprint"])
        tuned.has_regions = False
        return tuned
    if (folder / "config.json").is_file():
        return HubBackbone(str(folder), None)
    if (
        isinstance(backbone, str)
        and not folder.exists()
        and (hub := re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?:@(.+))?", backbone))
    ):
        return HubBackbone(hub[1], hub[2])
    raise BackboneError(
        f"unknown backbone {str(backbone)!r}: use {', '.join(NAMED)}, a hub's owner/model, or a model's folder"
    )


def _wrap(module: Any) -> Backbone:
    """A transformers model takes the processor that was saved with it, or else the size that it was made for."""
    if not is_transformers(module):
        return Backbone(module)
    own = None
    with suppress(BackboneError):
        own = load_processor(module.name_or_path) if module.name_or_path else None
    if own is None:
        side = getattr(getattr(module.config, "vision_config", module.config), "image_size", 224)
        return Backbone(module, size=(side, side) if isinstance(side, int) else (side[1], side[0]))
    wrapped = Backbone(module, size=own.size)
    wrapped.preprocessing = own
    wrapped.fingerprint = replace(wrapped.fingerprint, preprocessing=f"processor {digest(repr(own.processor))[:8]}")
    return wrapped


def find(fingerprint: Fingerprint) -> Backbone | None:
    """The backbone that made these embeddings, or None where its fingerprint does not say where it is."""
    name = fingerprint.name or ""
    if name in NAMED or (Path(name).is_absolute() and Path(name, "config.json").is_file()):
        return found if (found := resolve(name)).fingerprint == fingerprint else None
    on_hub = fingerprint.preprocessing in (OWN, OWN_WITH_TEXT) and len(fingerprint.weights or "") == 40
    return HubBackbone(name, fingerprint.weights) if on_hub else None


def fingerprint_of(backbone: BackboneLike | Fingerprint | None, width: int) -> Fingerprint:
    """The fingerprint of embeddings made elsewhere. A name that is not ours is kept as a label."""
    if isinstance(backbone, Fingerprint):
        return backbone
    if backbone is None or (
        isinstance(backbone, str) and backbone not in NAMED and not store.holds(Path(backbone), "backbone")
    ):
        return Fingerprint(backbone, width)
    known = resolve(backbone).fingerprint
    if known.width != width:
        raise BackboneError(f"wrong width: these embeddings have {width} values, {known.name}'s {known.width}")
    return known
