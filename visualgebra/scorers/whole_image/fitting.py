"""From labelled embeddings to whole-image classifiers, with their settings and calibration from held-out images."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import to_tensor
from visualgebra.common.randomness import seeded
from visualgebra.labels.labels import Labels
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.regions.fitting import uses_regions
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.chance import at_chance
from visualgebra.scorers.solvers.folds import make_folds
from visualgebra.scorers.solvers.linear import base_rate_logits
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.whole_image import primitives
from visualgebra.scorers.whole_image.layout import Layout, targets_of
from visualgebra.scorers.whole_image.pair_classifiers import PairClassifiers
from visualgebra.scorers.whole_image.pair_fitting import fit_pairs, with_attribute_targets
from visualgebra.scorers.whole_image.primitives import Choice, Fold, Task
from visualgebra.scorers.words.text_space import TextSpace

FOLDS = 4
_CROSS_VALIDATE_BELOW = 5000


class Fitted(NamedTuple):
    """What `fit_classifiers` learned. The encoder has an adapter where held-out images favoured one."""

    encoder: Encoder
    raw: Tensor
    calibration: Tensor
    pairs: PairClassifiers | None
    report: dict[str, Any]


def fit_classifiers(model: Model, data: TrainingData, layout: Layout) -> Fitted:
    """Fit a classifier for each row of the layout. With no held-out images, folds choose, and every image is used."""
    with seeded(data.settings.seed) as rng:
        return _fit(model, data, layout, rng)


def _fit(model: Model, data: TrainingData, layout: Layout, rng: np.random.Generator) -> Fitted:
    labels, settings = data.labels, data.settings
    assert labels is not None
    task = _task(model, data, labels, layout)
    # Beside regions, only `neural` and `export` read whole images, so an adapter must be asked for.
    adapter = bool(settings.adapter) if uses_regions(data.index, labels) else settings.adapter
    folds = _folds(task.targets[:, : layout.size], data.held_out, rng)
    choice = primitives.choose(task, folds, adapter=adapter, tick=settings.tick) if folds else Choice()
    everything = torch.arange(len(task.inputs), device=model.device)
    final = primitives.fit(task, everything, choice) if data.held_out is None else choice.folds[0]
    settings.tick()

    report: dict[str, Any] = {"images": len(labels), "penalty": choice.penalty, "adapter_share": choice.blend}
    held = [(each, part) for each, (_, part) in zip(choice.folds, folds, strict=True)]
    calibration = task.inputs.new_tensor([[1.0], [0.0]]).repeat(1, layout.size)
    if held:
        logits = torch.cat([each.logits(task, part)[:, : layout.size] for each, part in held])
        answers = torch.cat([task.targets[part, : layout.size] for _, part in held])
        calibration = fit_platt(logits, answers)
        report["chance"] = layout.names(at_chance(logits, answers, len(layout.terms)))

    pairs = fit_pairs(model, data, layout, task, final, held) if layout.has_phrases else None
    settings.tick()
    return Fitted(final.encoder, final.vectors[: layout.size].clone(), calibration, pairs, report)


def _task(model: Model, data: TrainingData, labels: Labels, layout: Layout) -> Task:
    """Set up the fit. A classifier starts from its base rate, and from its words on a backbone that reads them."""
    targets = targets_of(labels, model.terms, layout).to(model.device)
    inputs = to_tensor(data.index.embeddings[data.rows], model.device)
    inputs.sub_(model.encoder.mean).div_(model.encoder.scale)
    start = base_rate_logits(targets)
    prior = inputs.new_zeros(layout.size, inputs.shape[1] + 1)
    if not data.settings.svm:
        prior[:, -1] = start
    if model.fingerprint.reads_text:
        words = [model.words(term.name) for term in layout.terms]
        prior[: len(words)] = TextSpace.of(data, model.encoder).priors(words, model.encoder, start)
    task = Task(model.encoder, inputs, targets, inputs.new_zeros(len(inputs), 1), prior, start, data.settings.svm)
    return with_attribute_targets(task, layout) if layout.has_phrases else task


def _folds(targets: Tensor, held_out: np.ndarray | None, rng: np.random.Generator) -> list[Fold]:
    size = len(targets)
    if held_out is not None:
        parts = [held_out]
    elif size < _CROSS_VALIDATE_BELOW:
        parts = make_folds(targets.cpu().numpy(), FOLDS, rng) if size >= 2 * FOLDS else []
    else:
        parts = make_folds(targets.cpu().numpy(), 7, rng)[:1]
    splits = ((np.setdiff1d(np.arange(size), part), part) for part in parts)
    return [(torch.from_numpy(a).to(targets.device), torch.from_numpy(b).to(targets.device)) for a, b in splits]
