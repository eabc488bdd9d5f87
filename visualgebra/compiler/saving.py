"""A model as a folder: one safetensors file, and a manifest that says how to rebuild it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.randomness import seeded
from visualgebra.compiler.composer.fitting import deferred_composer, drawn_images
from visualgebra.compiler.composer.imitations import imitations
from visualgebra.compiler.composer.networks import Composition, DeferredComposer
from visualgebra.compiler.composer.reference import Reference
from visualgebra.index.training_images import TrainingImages
from visualgebra.labels.vocabulary import Term
from visualgebra.scorers.concept import ConceptScorer
from visualgebra.scorers.corrections import stacked, unstacked
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.manifest import upgraded
from visualgebra.scorers.migration import upgraded_tensors
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.registry import SCORERS
from visualgebra.scorers.scorer import Stored, prefixed, under
from visualgebra.scorers.settings import Composer, Operators, to_json
from visualgebra.scorers.training_data import TrainingData
from visualgebra.storage import store


def save_model(model: Model, options: dict[str, Any], path: Path, *, for_cache: bool = False) -> None:
    """Store a model in the folder `path`, with the `options` of the `Algebra` that fitted it.

    It holds no vector, name or path of any photo. One that is `for_cache` keeps its whole report, and is spared the
    training of what was deferred.
    """
    if model.concepts.whole and not for_cache:
        model.concepts.whole.complete()
    composer = model.composer
    tensors = model.encoder.state_dict(prefix="encoder.") | _composer_tensors(model, for_cache)
    tensors |= {name: torch.from_numpy(array) for name, array in model.trained_on.to_arrays().items()}
    manifest: dict[str, Any] = {
        "fingerprint": asdict(model.fingerprint),
        "options": options,
        "composer": composer and to_json(composer.settings),
        "composer_seed": composer.seed if isinstance(composer, DeferredComposer) else None,
        "has_photos": for_cache and composer is not None and composer.has_photos,
        "report": model.report if for_cache else model.anonymous_report,
        "has_regions": model.has_regions,
        "has_objects": model.has_objects,
        "length": model.length,
        "label_checksums": model.label_checksums,
        "concepts": [asdict(term) for term in model.terms],
        "corrections": list(model.corrections),
        "first_names": model.first_names,
    }
    if isinstance(composer, DeferredComposer) and composer.terms is not None:
        manifest["composer_concepts"] = [asdict(term) for term in composer.terms]
    tensors |= prefixed(stacked(list(model.corrections.values())), "corrections")
    for scorer in model.scorers.values():
        tensors |= scorer.tensors()
        manifest |= scorer.settings()
    weights = save({name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()})
    with store.writing(path, "model"):
        store.publish(path, "model", manifest, {"weights.safetensors": lambda file: file.write(weights)})


def _composer_tensors(model: Model, for_cache: bool) -> dict[str, Tensor]:
    if isinstance(composer := model.composer, DeferredComposer):
        if for_cache:
            return {}
        features = composer.features.get()
        return {"composer_features": imitations(features, model, 0) if composer.has_photos else features}
    tensors = {} if composer is None else composer.state_dict(prefix="composition.")
    if composer is not None and composer.reference is not None and composer.has_photos and not for_cache:
        tensors["composition.reference.features"] = imitations(composer.reference.features, model, 0).float()
    return tensors


def load_model(
    path: Path, device: torch.device, network: Any, data: Deferred[TrainingData] | None = None
) -> tuple[Model, dict[str, Any]]:
    """Return a stored model, and the options of its `Algebra`.

    A user's own composer needs its `network` again, and a cached model the `data` of its fit.
    """
    manifest, tensors = store.read(path, "model", lambda meta, files: (meta, load_file(files["weights.safetensors"])))
    manifest, tensors = upgraded(manifest), upgraded_tensors(manifest, tensors)
    stored, fingerprint = Stored(manifest, tensors, device, str(path), data), Fingerprint(**manifest["fingerprint"])
    images = {name: value.numpy() for name, value in tensors.items() if name.startswith("trained_on")}
    with seeded(0):  # building a layer draws weights, only for them to be replaced
        model = Model(
            fingerprint,
            [Term(**term) for term in manifest["concepts"]],
            stored.restore("encoder", Encoder(len(tensors["encoder.mean"]), len(tensors["encoder.bias"]))),
            corrections=dict(zip(manifest["corrections"], unstacked(under(tensors, "corrections")), strict=True)),
            first_names=manifest.get("first_names", {}),
            trained_on=TrainingImages.from_arrays(images),
            label_checksums=manifest.get("label_checksums", {}),
            report=manifest["report"],
            has_regions=manifest.get("has_regions", fingerprint.has_regions or bool(stored.under("regions"))),
            has_objects=manifest.get("has_objects", fingerprint.has_regions),
            length=manifest.get("length"),
        )
        model = model.plus(ConceptScorer.load(model, stored))
        model = model.plus(*(scorer.load(model, stored) for scorer in SCORERS))
        model.composer = _load_composer(stored, model, network)
    operators = Operators(**manifest["operators"]) if manifest["operators"] else "residual"
    return model, manifest["options"] | {"operators": operators}


def _load_composer(stored: Stored, model: Model, network: Any) -> Composition | DeferredComposer | None:
    if not (settings := stored.manifest["composer"]):
        return None
    has_photos, seed = stored.manifest.get("has_photos", True), stored.manifest.get("composer_seed")
    if seed is not None and (data := stored.data) is not None:
        composer = Composer(**settings)
        return deferred_composer(model, composer, lambda: drawn_images(model, composer, data.get(), seed)[0], seed)
    if seed is not None:
        real = stored.tensors.get("composer_images")
        features = stored.tensors["composer_features"] if real is None else model.encoder.features(real.numpy())
        listed = stored.manifest.get("composer_concepts")
        terms = None if listed is None else [Term(**term) for term in listed]
        return DeferredComposer(Composer(**settings), seed, Deferred(features), has_photos=has_photos, terms=terms)
    if settings["network"].startswith("custom:"):
        if network is None:
            return None
        settings = settings | {"network": network}
    reference = Reference(**held) if (held := stored.under("composition.reference")) else None
    composition = Composition(
        Composer(**settings), model.encoder.width, reference, stored.tensors.get("composition.centre")
    )
    composition.has_photos = has_photos
    return stored.restore("composition", composition)
