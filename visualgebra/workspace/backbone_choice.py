"""Choosing the backbone for a folder of photos. It depends on the options alone, never on an earlier command."""

from pathlib import Path

from visualgebra.backbones.backbone import DEFAULT, Backbone, Fingerprint, find, resolve
from visualgebra.errors import BackboneError
from visualgebra.storage import store
from visualgebra.workspace.options import Options


def choose_backbone(options: Options) -> tuple[Backbone, str]:
    """Return the backbone that is named, else the model's, else the named index's, else the default; and why."""
    model, index = options.model, options.index
    if options.backbone:
        backbone = resolve(options.backbone)
        if model is not None:
            _fingerprint(model, "model").require(backbone.fingerprint, ours="the model", theirs="the index would come")
        return backbone, ""
    if model is not None:
        if known := find(wanted := _fingerprint(model, "model")):
            return known, " (the model's)"
        if store.holds(model, "backbone"):
            tuned = resolve(model)
            wanted.require(tuned.fingerprint, ours="the model", theirs="the index would come")
            return tuned, " (tuned with the model)"
        raise BackboneError(
            f"the model was fitted on {wanted.name or 'unnamed'} embeddings: give such embeddings in place of the "
            "folder, or the --backbone that made them"
        )
    if index and store.holds(index, "index") and (known := find(_fingerprint(index, "index"))):
        return known, " (the index's)"
    return resolve(DEFAULT), " (the default)"


def _fingerprint(path: Path, kind: str) -> Fingerprint:
    return Fingerprint(**store.read_manifest(path, kind)["fingerprint"])
