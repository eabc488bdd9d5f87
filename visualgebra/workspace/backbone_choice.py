"""Choosing the backbone for a folder of photos."""

from pathlib import Path

from visualgebra.backbones.backbone import DEFAULT, TEXT_BACKBONE, Backbone, Fingerprint, find, resolve
from visualgebra.errors import BackboneError
from visualgebra.index.building import recent_backbones
from visualgebra.storage import store
from visualgebra.workspace.options import Options


def stored_fingerprint(path: Path, kind: str) -> Fingerprint:
    """Return the fingerprint of a stored "model" or "index"."""
    return Fingerprint(**store.read_manifest(path, kind)["fingerprint"])


def choose_backbone(options: Options, *, needs_text: str | None, prefers_text: str | None) -> tuple[Backbone, str]:
    """Return the backbone asked for, the model's, the last suitable index's or a default, and the reason in brackets.

    `needs_text` and `prefers_text` each say why, or are None. An earlier index of the folder outweighs the second.
    """
    model, index = options.model, options.index
    if options.backbone:
        return resolve(options.backbone), ""
    if model is not None:
        if known := find(wanted := stored_fingerprint(model, "model")):
            return known, " (the model's)"
        if store.holds(model, "backbone"):
            return resolve(model), " (tuned with the model)"
        raise BackboneError(
            f"the model was fitted on {wanted.name or 'unnamed'} embeddings: give such embeddings in place of the "
            "folder, or the --backbone that made them"
        )
    if index and store.holds(index, "index") and (known := find(stored_fingerprint(index, "index"))):
        return known, " (the index's)"
    suitable = [each for each in recent_backbones(options.folder) if each.reads_text or not needs_text]
    for recent in suitable:
        if known := find(recent):
            others = ", ".join(sorted({each.name for each in suitable if each.name and each.name != recent.name}))
            advice = f"; it also has {others}, so pass --backbone to keep to one" if others else ""
            return known, f" (of this folder's last index{advice})"
    if reason := needs_text or prefers_text:
        return resolve(TEXT_BACKBONE), f" ({reason})"
    return resolve(DEFAULT), " (the default)"
