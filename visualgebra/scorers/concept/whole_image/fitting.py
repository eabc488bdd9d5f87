"""From labelled embeddings to whole-image classifiers, with their settings and calibration from held-out images."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import to_tensor
from visualgebra.errors import DataError
from visualgebra.labels.labels import Labels
from visualgebra.scorers.concept.regions.fitting import uses_regions
from visualgebra.scorers.concept.whole_image import primitives
from visualgebra.scorers.concept.whole_image.layout import Layout
from visualgebra.scorers.concept.whole_image.primitives import Choice, Fold, Task
from visualgebra.scorers.concept.words.text_space import TextSpace
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.phrase.pair_classifiers import PairClassifiers
from visualgebra.scorers.phrase.pair_fitting import operator_trainer, tune_operators, with_attribute_targets
from visualgebra.scorers.scorer import FitJob
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.chance import at_chance
from visualgebra.scorers.solvers.folds import make_folds
from visualgebra.scorers.solvers.linear import base_rate_logits

FOLDS = 4
_CROSS_VALIDATE_BELOW = 5000
MAX_LABELS = 500_000_000  # concepts × images; a quarter of that with phrases, which need more memory


class Fitted(NamedTuple):
    """What `fit_classifiers` learned. The encoder has an adapter where held-out images favoured one."""

    encoder: Encoder
    raw: Tensor
    calibration: Tensor
    operators: PairClassifiers | None
    report: dict[str, Any]


def fit_classifiers(model: Model, job: FitJob, labels: Labels, layout: Layout) -> Fitted:
    """Fit a classifier for each row of the layout. With no held-out images, folds choose, and every image is used."""
    if not layout.terms:
        raise DataError(f"no concept can be learned from {len(labels):,} labelled images: {model.terms[0].problem}")
    task = _task(model, job, labels, layout)
    train_operators = operator_trainer(task, labels, layout, job.operators) if layout.has_phrases else None
    # Beside regions, only `neural` and `export` read whole images, so an adapter must be asked for.
    adapter = bool(job.adapter) if uses_regions(job.index, labels) else job.adapter
    folds = _folds(task.targets[:, : layout.size], job.held_out, job.rng)
    choice = primitives.choose(task, folds, adapter=adapter, tick=job.tick) if folds else Choice()
    everything = torch.arange(len(task.inputs), device=model.device)
    final = primitives.fit(task, everything, choice) if job.held_out is None else choice.folds[0]
    job.tick()

    report: dict[str, Any] = {"images": len(labels), "penalty": choice.penalty, "adapter_share": choice.blend}
    held = [(each, part) for each, (_, part) in zip(choice.folds, folds, strict=True)]
    calibration = task.inputs.new_tensor([[1.0], [0.0]]).repeat(1, layout.size)
    if held:
        logits = torch.cat([each.logits(task, part)[:, : layout.size] for each, part in held])
        answers = torch.cat([task.targets[part, : layout.size] for _, part in held])
        calibration = fit_platt(logits, answers)
        report["chance"] = layout.names(at_chance(logits, answers, len(layout.terms)))

    operators = None
    if train_operators is not None:
        operators = train_operators(final)
        if held:
            tried = [(each, operators if each is final else train_operators(each), part) for each, part in held[:2]]
            tune_operators(operators, task, layout, tried)
    job.tick()
    return Fitted(final.encoder, final.vectors[: layout.size].clone(), calibration, operators, report)


def _task(model: Model, job: FitJob, labels: Labels, layout: Layout) -> Task:
    """Set up the fit. A classifier starts from its base rate, and from its words on a backbone that reads them."""
    targets = _targets(labels, model, layout).to(model.device)
    inputs = to_tensor(job.index.embeddings[job.rows], model.device)
    inputs.sub_(model.encoder.mean).div_(model.encoder.scale)
    start = base_rate_logits(targets)
    prior = inputs.new_zeros(layout.size, inputs.shape[1] + 1)
    if not job.svm:
        prior[:, -1] = start
    if model.fingerprint.reads_text:
        words = [term.words for term in layout.terms]
        prior[: len(words)] = TextSpace.of(job.index, model.encoder).priors(words, model.encoder, start)
    task = Task(model.encoder, inputs, targets, inputs.new_zeros(len(inputs), 1), prior, start, job.svm)
    return with_attribute_targets(task, layout) if layout.has_phrases else task


def _targets(labels: Labels, model: Model, layout: Layout) -> Tensor:
    """Return what each classifier should say of each image: images × the layout's rows, in half precision."""
    cells = len(labels) * layout.size
    if cells > (limit := MAX_LABELS // (4 if layout.has_phrases else 1)):
        raise DataError(
            f"{len(layout.terms):,} concepts on {len(labels):,} images is past the limit of {limit:,} concepts × "
            "images in one fit: read fewer columns (--columns), or label fewer images"
        )
    targets = np.empty((layout.size, len(labels)), np.float16)
    for row, entry in enumerate(
        entry for entry, term in zip(labels.entries, model.terms, strict=True) if not term.problem
    ):
        targets[row] = entry.targets()
    columns = torch.from_numpy(targets)
    for *rows, other in layout.groups.values():
        shown, unknown = torch.zeros(2, len(labels), dtype=torch.bool)
        for row in rows:
            shown |= columns[row] == 1
            unknown |= columns[row].isnan()
        columns[other] = torch.where(shown, 0, torch.where(unknown, torch.nan, 1))
    return columns.T.contiguous()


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
