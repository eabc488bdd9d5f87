"""A model as a folder: one safetensors file, and a manifest that says how to rebuild it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.randomness import seeded
from visualgebra.compiler.composer.networks import Composition, DeferredComposer
from visualgebra.compiler.composer.reference import Reference
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.vocabulary import Term
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.registry import KINDS
from visualgebra.scorers.scorer import Stored
from visualgebra.scorers.settings import Composer, Operators, to_json
from visualgebra.storage import store
from visualgebra.storage.model_manifest import upgraded


def save_model(model: Model, options: dict[str, Any], path: Path) -> None:
    """Store a model in the folder `path`, with the `options` of the `Algebra` that fitted it."""
    composer = model.composer
    tensors = model.encoder.state_dict(prefix="encoder.")
    tensors |= {name: torch.from_numpy(array) for name, array in model.trained_on.to_arrays().items()}
    manifest: dict[str, Any] = {
        "fingerprint": asdict(model.fingerprint),
        "options": options,
        "composer": composer and to_json(composer.settings),
        "report": model.report,
        "has_regions": model.has_regions,
        "length": model.length,
        "label_checksums": model.label_checksums,
        "concepts": [asdict(term) for term in model.terms],
    }
    if isinstance(composer, DeferredComposer):
        tensors["composer_images"], manifest["composer_seed"] = torch.tensor(composer.embeddings), composer.seed
    elif composer is not None:
        tensors |= composer.state_dict(prefix="composition.")
    for kind in model.kinds:
        tensors |= kind.tensors()
        manifest |= kind.settings()
    weights = save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()})
    with store.writing(path, "model"):
        store.publish(path, "model", manifest, {"weights.safetensors": lambda file: file.write(weights)})


def load_model(path: Path, device: torch.device, network: Any) -> tuple[Model, dict[str, Any]]:
    """Return a stored model, and the options of its `Algebra`. A user's own composer needs its `network` again."""
    manifest, tensors = store.read(path, "model", lambda meta, files: (meta, load_file(files["weights.safetensors"])))
    stored = Stored(upgraded(manifest), tensors, device, str(path))
    images = {name: value.numpy() for name, value in tensors.items() if name.startswith("trained_on")}
    fingerprint = Fingerprint(**manifest["fingerprint"])
    with seeded(0):  # building a layer draws weights, only for them to be replaced
        model = Model(
            fingerprint,
            [Term(**term) for term in manifest["concepts"]],
            stored.restore("encoder", Encoder(len(tensors["encoder.mean"]), len(tensors["encoder.bias"]))),
            trained_on=TrainingImages.from_arrays(images),
            label_checksums=manifest.get("label_checksums", {}),
            report=stored.manifest["report"],
            has_regions=manifest.get("has_regions", fingerprint.has_regions or bool(stored.under("regions"))),
            length=manifest.get("length"),
        )
        for kind in KINDS:
            if (loaded := kind.load(model, stored)) is not None:
                model = model.plus(loaded)
        model = replace(model, composer=_load_composer(stored, model.encoder.width, network))
    operators = Operators(**manifest["operators"]) if manifest["operators"] else "residual"
    return model, manifest["options"] | {"operators": operators}


def _load_composer(stored: Stored, width: int, network: Any) -> Composition | DeferredComposer | None:
    if not (settings := stored.manifest["composer"]):
        return None
    if "composer_images" in stored.tensors:
        images = stored.tensors["composer_images"].numpy()
        return DeferredComposer(Composer(**settings), stored.manifest["composer_seed"], images)
    if settings["network"].startswith("custom:"):
        if network is None:
            return None
        settings = settings | {"network": network}
    reference = Reference(**held) if (held := stored.under("composition.reference")) else None
    centre = stored.tensors.get("composition.centre")
    return stored.restore("composition", Composition(Composer(**settings), width, reference, centre))
