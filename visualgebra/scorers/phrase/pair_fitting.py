"""Fitting the classifiers of phrases: one for each attribute, the operators, and their calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from visualgebra.backbones.word_vectors import WordVectors
from visualgebra.errors import DataError
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.scorers.concept.whole_image.layout import Layout
from visualgebra.scorers.concept.whole_image.primitives import Primitives, Task
from visualgebra.scorers.phrase.operator_training import train_operators
from visualgebra.scorers.phrase.operators import OperatorSpace, starting_vectors
from visualgebra.scorers.phrase.pair_classifiers import PairClassifiers, pair_statistics
from visualgebra.scorers.settings import Operators
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.linear import log_loss, score

_SHARES = (0.5, 0.85)
_CLEARLY, _NOISE = 0.15, 5.0  # a larger share harms unseen pairs, so it must cut the loss by this part, and these nats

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


def _antonyms(settings: Operators, labels: Labels, layout: Layout) -> list[tuple[int, int]]:
    def position(name: str) -> int:
        if (found := layout.find_attribute(name, labels.vocabulary)) is None:
            raise DataError(f"the antonym {name!r} is not an attribute with enough examples")
        return found

    return [(position(first), position(second)) for first, second in settings.antonyms]


def operator_trainer(
    task: Task, labels: Labels, layout: Layout, settings: Operators
) -> Callable[[Primitives], PairClassifiers]:
    """Return a function that trains the operators on the features and the rows of some fitted primitives."""
    antonyms, device = _antonyms(settings, labels, layout), task.inputs.device
    words = None
    if settings.word_vectors is not None:
        names = [layout.terms[row].words for row in layout.objects]
        words = torch.from_numpy(WordVectors(settings.word_vectors)(names)).to(device)
    attributes, objects = task.targets[:, layout.attributes].round(), task.targets[:, layout.objects].round()
    statistics = pair_statistics(attributes, objects)
    described = (objects == 1).any(1) & ((attributes == 1).any(1) | ~attributes.isnan().any(1))

    def train(fitted: Primitives) -> PairClassifiers:
        starts = starting_vectors(settings, words, len(layout.objects))
        space = OperatorSpace(settings, fitted.encoder.width, len(layout.attributes), starts).to(device)
        torch.nn.init.zeros_(space.image.bias)
        if settings.model != "paper":  # so that with few labels the operator's term starts silent
            space.image.weight.data *= 0.1
        if len(rows := fitted.rows[described[fitted.rows]]):
            features = fitted.encoder.extend(task.inputs[rows])
            train_operators(space, features, attributes[rows] == 1, objects[rows].nan_to_num().argmax(1), antonyms)
        known = starts.new_zeros(len(starts), 0).to(device) if words is None else words
        return PairClassifiers(space.requires_grad_(False), fitted.vectors[layout.size :].clone(), *statistics, known)

    return train


def _held_out_loss(task: Task, layout: Layout, fitted: Sequence[Trial], share: float) -> tuple[float, Tensor]:
    """Return the loss at this share on the seen pairs of held-out images, and one slope and offset for all phrases."""
    logits, targets = [], []
    for each, operators, held in fitted:
        operators.space.settings = replace(operators.space.settings, share=share)
        for position, row in enumerate(layout.objects):
            rows = held[task.targets[held, row] > 0.5]
            logits.append(score(each.encoder.extend(task.inputs[rows]), operators.of_known(position)).flatten())
            targets.append(task.targets[rows, layout.size :].flatten())
    scores, wanted = torch.cat(logits)[:, None], torch.cat(targets)[:, None]
    calibration = fit_platt(scores, wanted)[:, 0]
    return log_loss(scores * calibration[0] + calibration[1], wanted), calibration


def tune_operators(operators: PairClassifiers, task: Task, layout: Layout, fitted: Sequence[Trial]) -> None:
    """Calibrate, and give the operator a larger share where an attribute clearly looks different on each object."""
    asked = operators.space.settings.share
    least = asked or 0.0
    shares = [least, *(share for share in _SHARES if share > least and asked != 0)]
    tried = {share: _held_out_loss(task, layout, fitted, share) for share in shares}
    share = min(tried, key=lambda each: tried[each][0] + (each != least) * (_CLEARLY * tried[least][0] + _NOISE))
    operators.space.settings, operators.calibration = replace(operators.space.settings, share=share), tried[share][1]
