"""A model as a folder: one safetensors file, and a manifest that says how to rebuild it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.common.randomness import seeded
from visualgebra.errors import StoreError
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.vocabulary import Term
from visualgebra.models.detectors import RegionModel
from visualgebra.models.gates import Gates
from visualgebra.models.model import DeferredComposer, Model
from visualgebra.models.text import TextSpace
from visualgebra.modules.composition import Composition
from visualgebra.modules.encoder import Encoder
from visualgebra.modules.operators import OperatorSpace
from visualgebra.modules.reference import Reference
from visualgebra.modules.settings import Composer, Operators, to_json
from visualgebra.storage import store

_PARTS = ("encoder", "gates", "text")


def save_model(model: Model, options: dict[str, Any], path: Path) -> None:
    tensors = {"raw": model.raw, "calibration": model.calibration}
    tensors |= {name: torch.from_numpy(array) for name, array in model.trained_on.to_arrays().items()}
    for name in _PARTS:
        if (part := getattr(model, name)) is not None:
            tensors |= part.state_dict(prefix=f"{name}.")
    if model.regions is not None:
        tensors |= {f"regions.{name}": value for name, value in model.regions.to_tensors().items()}
    if model.adjustments is not None:
        tensors["adjustments"] = model.adjustments
    composer = model.composer
    if isinstance(composer, DeferredComposer):
        tensors["composer_images"] = torch.tensor(composer.embeddings)
    elif composer is not None:
        tensors |= composer.state_dict(prefix="composition.")
    weights = save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()})
    meta = {
        "fingerprint": asdict(model.fingerprint),
        "options": options,
        "composer": composer and to_json(composer.settings),
        "composer_seed": composer.seed if isinstance(composer, DeferredComposer) else None,
        "operators": model.gates and to_json(model.gates.space.settings),
        "report": model.report | {"svm": model.svm},
        "concepts": [asdict(term) for term in model.terms],
    }
    with store.writing(path, "model"):
        store.publish(path, "model", meta, {"weights.safetensors": lambda file: file.write(weights)})


def load_model(
    path: Path, device: torch.device, network: Any, train: Callable[[Model, DeferredComposer], Composition]
) -> tuple[Model, dict[str, Any]]:
    """The model and its options. Without the `network` of a user's own composer, it has no composition.

    `train` is what a deferred composer will call.
    """
    meta, tensors = store.read(path, "model", lambda meta, files: (meta, load_file(files["weights.safetensors"])))

    def state(name: str) -> dict[str, Tensor]:
        return {key.removeprefix(f"{name}."): value for key, value in tensors.items() if key.startswith(f"{name}.")}

    def restore(name: str, part: nn.Module) -> Any:
        try:
            part.load_state_dict(state(name), assign=True)
        except RuntimeError as error:
            raise StoreError(f"the weights in {path} do not fit this {name}: {error}") from None
        return part.requires_grad_(False).eval().to(device)

    gates = composition = text = None
    with seeded(0):  # building a layer draws weights, only for them to be replaced
        encoder = restore("encoder", Encoder(len(tensors["encoder.mean"]), len(tensors["encoder.bias"])))
        if meta["operators"]:
            held = state("gates")
            space = OperatorSpace(
                Operators(**meta["operators"]), encoder.width, len(held["shared"]), held["space.starts"]
            )
            gates = restore("gates", Gates(space, held["shared"], held["counts"], held["frequencies"], held["words"]))
        composer = meta["composer"]
        if "composer_images" in tensors:
            images = tensors["composer_images"].numpy()
            composition = DeferredComposer(Composer(**composer), meta["composer_seed"], images, train)
        elif composer and (network is not None or not composer["network"].startswith("custom:")):
            own = {"network": network} if composer["network"].startswith("custom:") else {}
            reference = Reference(**held) if (held := state("composition.reference")) else None
            composition = restore("composition", Composition(Composer(**composer | own), encoder.width, reference))
        if state("text"):
            text = restore("text", TextSpace(Fingerprint(**meta["fingerprint"])))
    model = Model(
        Fingerprint(**meta["fingerprint"]),
        [Term(**term) for term in meta["concepts"]],
        encoder,
        tensors["raw"].to(device),
        tensors["calibration"].to(device),
        TrainingImages.from_arrays({key: value.numpy() for key, value in tensors.items() if "trained_on" in key}),
        gates,
        composition,
        text,
        meta["report"],
        meta["report"].get("svm", False),
        regions=RegionModel.from_tensors(state("regions")) if state("regions") else None,
        adjustments=tensors["adjustments"].to(device) if "adjustments" in tensors else None,
    )
    return model, meta["options"]
