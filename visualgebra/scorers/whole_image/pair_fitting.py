"""Fitting the classifiers of phrases: one for each attribute, the operators, and their calibration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.common.randomness import seeded
from visualgebra.errors import DataError
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.operators.space import OperatorSpace, starting_vectors
from visualgebra.scorers.operators.training import train_operators
from visualgebra.scorers.settings import Operators
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.linear import log_loss, score
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.whole_image.layout import Layout, targets_of
from visualgebra.scorers.whole_image.pair_classifiers import PairClassifiers, pair_statistics
from visualgebra.scorers.whole_image.primitives import Primitives, Task

_SHARES = (0.5, 0.85)
_CLEARLY, _NOISE = 0.15, 5.0  # a larger share harms unseen pairs, so it must cut the loss by this part, and these nats
_MOST_IMAGES = 1000  # of one object, that show whether its attributes have a look of their own

Trial = tuple[Primitives, PairClassifiers, Tensor]  # what was trained without some rows, and those rows


def with_attribute_targets(task: Task, layout: Layout) -> Task:
    """Add a classifier for each attribute that sees only the objects it occurs with, and is told how often.

    A plain classifier learns "never on sandals" from a pair that is missing, and then cannot find that pair.
    """
    attributes, objects = task.targets[:, layout.attributes].round(), task.targets[:, layout.objects].round()
    counts, frequencies = pair_statistics(attributes, objects)
    shows = (objects == 1).float()
    seen = shows @ (counts > 0).float().T > 0
    seen |= (seen & (attributes == 0)).sum(0) < MIN_EXAMPLES
    present = shows.sum(1, keepdim=True)
    offsets = torch.where(present > 0, shows @ frequencies[:, :-1].T / present.clamp_min(1), frequencies[:, -1])
    prior = task.prior[layout.attributes]
    prior[:, -1] -= task.start[layout.attributes]
    return replace(
        task,
        targets=torch.cat([task.targets, torch.where(seen, attributes, torch.nan)], 1),
        offsets=torch.cat([task.offsets.expand(task.targets.shape), offsets], 1),
        prior=torch.cat([task.prior, prior]),
        start=torch.cat([task.start, torch.zeros_like(prior[:, -1])]),
    )


def fit_pairs(
    model: Model,
    data: TrainingData,
    layout: Layout,
    task: Task,
    final: Primitives,
    folds: Sequence[tuple[Primitives, Tensor]],
) -> PairClassifiers:
    """Return the calibrated classifiers of phrases. Each of the `folds` was trained without some rows, given beside it.

    The operators get a larger share than was asked for where an attribute clearly looks different on each object.
    """
    settings = data.settings.operators
    statistics = pair_statistics(task.targets[:, layout.attributes].round(), task.targets[:, layout.objects].round())
    words, unscaled = _object_words(settings, layout), task.inputs.new_tensor([1.0, 0.0])
    words = torch.zeros(len(layout.objects), 0) if words is None else words

    def untuned(fitted: Primitives) -> PairClassifiers:
        space = Deferred(train=partial(fit_operators, model, data, layout, fitted.encoder, fitted.rows.cpu().numpy()))
        return PairClassifiers(space, fitted.vectors[layout.size :].clone(), *statistics, words.to(unscaled), unscaled)

    pairs, least = untuned(final), settings.share or 0.0
    if not folds:
        return pairs.with_share(least)
    trials, shares = [(each, pairs if each is final else untuned(each), held) for each, held in folds[:2]], [least]
    if least or (settings.share is None and _looks_differ(task, layout, *folds[0])):
        shares += [share for share in _SHARES if share > least]
    tried = {share: _held_out_loss(task, layout, trials, share) for share in shares}
    share = min(tried, key=lambda each: tried[each][0] + (each != least) * (_CLEARLY * tried[least][0] + _NOISE))
    return replace(pairs.with_share(share), calibration=tried[share][1])


def _looks_differ(task: Task, layout: Layout, fitted: Primitives, held: Tensor) -> bool:
    """Return whether each object's own classifiers of the attributes clearly beat the shared ones on held-out rows.

    One Newton step from the shared ones tells that, at a small part of the cost of training the operators.
    """
    before, after = 0.0, 0.0
    for row in layout.objects:
        train, test = (rows[task.targets[rows, row] > 0.5][:_MOST_IMAGES] for rows in (fitted.rows, held))
        if not len(train) or not len(test):
            continue
        logits, inputs = fitted.logits(task, test)[:, layout.size :], task.inputs[train]
        errors = (
            task.targets[train, layout.size :] - fitted.logits(task, train)[:, layout.size :].sigmoid()
        ).nan_to_num()
        curvature = inputs @ inputs.T / 4 + inputs.shape[1] * torch.eye(len(train), device=inputs.device)
        step = task.inputs[test] @ inputs.T @ torch.linalg.solve(curvature, errors)
        wanted = task.targets[test, layout.size :]
        before, after = before + log_loss(logits, wanted), after + log_loss(logits + step, wanted)
    return after < (1 - _CLEARLY) * before


def _held_out_loss(task: Task, layout: Layout, trials: Sequence[Trial], share: float) -> tuple[float, Tensor]:
    """Return the loss at this share on the seen pairs of held-out images, and one slope and offset for all phrases."""
    logits, targets = [], []
    for fitted, pairs, held in trials:
        for position, row in enumerate(layout.objects):
            rows, vectors = held[task.targets[held, row] > 0.5], pairs.with_share(share).of_known(position)
            logits.append(score(fitted.encoder.extend(task.inputs[rows]), vectors).flatten())
            targets.append(task.targets[rows, layout.size :].flatten())
    scores, wanted = torch.cat(logits)[:, None], torch.cat(targets)[:, None]
    calibration = fit_platt(scores, wanted)[:, 0]
    return log_loss(scores * calibration[0] + calibration[1], wanted), calibration


def fit_operators(
    model: Model, data: TrainingData, layout: Layout, encoder: Encoder, rows: np.ndarray | None = None
) -> OperatorSpace:
    """Return the operators that some `rows` of the labels teach on an encoder's features. By default, all do."""
    assert data.labels is not None
    settings, rows = data.settings.operators, data.training if rows is None else rows
    targets = targets_of(data.labels, data.terms, layout)[rows].round()
    attributes, objects = targets[:, layout.attributes], targets[:, layout.objects]
    described = (objects == 1).any(1) & ((attributes == 1).any(1) | ~attributes.isnan().any(1))
    with seeded(data.settings.seed):
        starts = starting_vectors(settings, _object_words(settings, layout), len(layout.objects))
        space = OperatorSpace(settings, encoder.width, len(layout.attributes), starts).to(model.device)
        torch.nn.init.zeros_(space.image.bias)
        if settings.model != "paper":  # so that with few labels the operator's term starts silent
            space.image.weight.data *= 0.1
        if described.any():
            features = encoder.features(data.index.embeddings[data.rows[rows[described.numpy()]]])
            has, kinds = attributes[described] == 1, objects[described].nan_to_num().argmax(1)
            train_operators(space, features, has.to(model.device), kinds.to(model.device), antonyms_of(data, layout))
    return space.requires_grad_(False)


def antonyms_of(data: TrainingData, layout: Layout) -> list[tuple[int, int]]:
    """Return each pair of antonyms as positions among the attributes."""

    def position(name: str) -> int:
        assert data.labels is not None
        if (found := layout.find_attribute(name, data.labels.vocabulary)) is None:
            raise DataError(f"the antonym {name!r} is not an attribute with enough examples")
        return found

    return [(position(first), position(second)) for first, second in data.settings.operators.antonyms]


def _object_words(settings: Operators, layout: Layout) -> Tensor | None:
    if settings.word_vectors is None:
        return None
    return torch.from_numpy(WordVectors(settings.word_vectors)([layout.terms[row].words for row in layout.objects]))
