"""The last stage of Neural Algebra of Classifiers: the backbone learns too, together with the composer."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from visualgebra.backbones.backbone import Backbone
from visualgebra.backbones.decoding import decode_all
from visualgebra.common.progress import progress_bar
from visualgebra.compiler.composer.examples import sample_expressions, training_expressions, true_targets
from visualgebra.compiler.composer.fitting import trained_composer
from visualgebra.compiler.composer.networks import Composition
from visualgebra.compiler.composer.training import batches, composition_loss, step_count
from visualgebra.errors import DataError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Expression
from visualgebra.scorers.model import Model
from visualgebra.scorers.solvers.optimise import mixed_precision

_IMAGES_AT_ONCE = {"cpu": 16, "cuda": 80}


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to fine-tune."""

    epochs: int
    batch: int
    learning_rate: float
    progress: bool


def finetune(
    backbone: Backbone,
    model: Model,
    index: Index,
    labels: Labels,
    expressions: Sequence[Expression] | None,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[nn.Module, Composition, list[float]]:
    """Return tuned copies of the backbone's network and of the composition, and the loss of each step.

    The primitives stay fixed, and so do batch-norm statistics: a batch is far from a random sample.
    """
    device, composer = model.device, trained_composer(model)
    model.fingerprint.require(index.fingerprint, ours="the model", theirs="the index")
    if composer is None or index.folder is None:
        raise VisualgebraError("fine-tuning needs a model with a composer, and an index that knows its folder")
    labels = labels.align(index.ids)[0]
    drawn = sample_expressions(model, 320, rng) if expressions is None else expressions
    examples, meanings = training_expressions(model, composer.settings, drawn)
    if not meanings:
        raise DataError("fine-tuning needs expressions that join two concepts or more")
    examples.targets = true_targets(labels, meanings, model)
    network = backbone.network().to(device).eval().requires_grad_(True)
    composition = copy.deepcopy(composer).requires_grad_(True).train()
    loss_name = "hinge" if composition.settings.loss == "hinge" else "logistic"
    settings = replace(composition.settings, loss=loss_name, epochs=schedule.epochs, batch=schedule.batch)
    parameters = [*network.parameters(), *composition.parameters()]
    optimiser = torch.optim.Adam(parameters, schedule.learning_rate, weight_decay=settings.weight_decay)
    source, history = batches(settings, examples.targets, rng), []
    leaves = composition.enter(examples.leaves)
    for _ in progress_bar("fine-tuning", step_count(settings, len(examples.plans)), schedule.progress):
        chosen, images = next(source)
        pixels = _pixels([path for row in images if (path := index.file(labels.ids[row]))], backbone)
        targets = examples.targets[chosen][:, images].float()
        vectors, signs = composition(*examples.pick(chosen), leaves)
        optimiser.zero_grad()
        history.append(0.0)
        # The batch goes through the backbone in parts, so memory does not depend on its size.
        for part in torch.arange(len(images)).split(_IMAGES_AT_ONCE[device.type]):
            with mixed_precision(device):
                embeddings = network(backbone.preprocessing(pixels[part].to(device))).flatten(1)
            inputs = composition.inputs(model.encoder(embeddings.float()))
            loss = (
                composition_loss(settings, vectors * signs[:, None], inputs, targets[:, part]) * len(part) / len(images)
            )
            loss.backward(retain_graph=True)
            history[-1] += loss.item()
            del embeddings, inputs, loss
        optimiser.step()
    return network.cpu(), composition.requires_grad_(False).eval(), history


def _pixels(paths: list[Path], backbone: Backbone) -> torch.Tensor:
    arrays = []
    for name, pixels in decode_all(Path(), map(str, paths), backbone.preprocessing.read, ahead=64):
        if isinstance(pixels, str):
            raise DataError(f"cannot fine-tune on {name}: {pixels}")
        arrays.append(pixels)
    return torch.from_numpy(np.stack(arrays))
