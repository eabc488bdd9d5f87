"""Fitting the primitives: linear classifiers, blended with an adapter's heads where held-out images favour it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from visualgebra.common.metrics import average_precision
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.solvers.linear import PENALTIES, LinearProblem, log_loss, score
from visualgebra.scorers.whole_image.adapter import train_adapter

MIN_ADAPTER_IMAGES = 300
_BLENDS = (0.35, 0.5, 0.65, 0.8, 0.9)
_DEFAULT_PENALTY = 300.0
_MANY, _SAMPLE = 512, 128  # of more than so many classifiers, such a sample chooses the penalty and the adapter

Fold = tuple[Tensor, Tensor]  # rows to train on, and rows held out


@dataclass
class Task:
    encoder: Encoder  # with no adapter
    inputs: Tensor  # standardised embeddings
    targets: Tensor  # images × classifiers, NaN where unknown; half precision will do
    offsets: Tensor  # known parts of the logits, of the same shape; one column of zeros where there are none
    prior: Tensor  # where each classifier starts, and what it is shrunk towards
    start: Tensor  # the bias of a classifier that has seen nothing but the base rate
    svm: bool = False

    def columns(self, which: Tensor) -> Task:
        offsets = self.offsets.expand(self.targets.shape)[:, which]
        return replace(
            self, targets=self.targets[:, which], offsets=offsets, prior=self.prior[which], start=self.start[which]
        )

    def problem(self, rows: Tensor) -> LinearProblem:
        return LinearProblem(
            self.inputs[rows], self.targets[rows], svm=self.svm, prior=self.prior, offsets=self.offsets[rows]
        )


@dataclass
class Primitives:
    encoder: Encoder
    vectors: Tensor  # not yet calibrated
    rows: Tensor  # that they were trained on

    def logits(self, task: Task, rows: Tensor) -> Tensor:
        return score(self.encoder.extend(task.inputs[rows]), self.vectors).add_(task.offsets[rows])


@dataclass
class Choice:
    """What held-out images chose, and each fold's primitives under that choice."""

    penalty: float = _DEFAULT_PENALTY
    rounds: int = 0
    blend: float = 0.0  # the adapter's share of each logit
    folds: list[Primitives] = field(default_factory=list)


def _blend(task: Task, base: Primitives, layers: Sequence[torch.nn.Linear], share: float) -> Primitives:
    hidden, heads = layers
    encoder = task.encoder.with_adapter(hidden, task.inputs[base.rows[:4096]])
    bias = (1 - share) * base.vectors[:, -1] + share * (heads.bias + heads.weight @ encoder.centre)
    weights = [(1 - share) * base.vectors[:, :-1], share * heads.weight, bias[:, None]]
    return Primitives(encoder, torch.cat(weights, 1).detach(), base.rows)


def _held_out_loss(task: Task, fitted: Sequence[Primitives], folds: Sequence[Fold]) -> float:
    logits = torch.cat([each.logits(task, held) for each, (_, held) in zip(fitted, folds, strict=True)])
    targets = torch.cat([task.targets[held] for _, held in folds])
    if not task.svm:
        return log_loss(logits, targets)
    pairs = zip(targets.T.round().cpu().numpy(), logits.T.cpu().numpy(), strict=True)  # a margin is no probability
    return -float(torch.tensor([average_precision(*pair) for pair in pairs]).nan_to_num().mean())


def choose(task: Task, folds: Sequence[Fold], *, adapter: bool | None, tick: Callable[[], object]) -> Choice:
    """`adapter` forbids (False) or demands (True) one; None leaves it to the held-out loss."""
    if len(task.prior) > _MANY:
        some = torch.linspace(0, len(task.prior) - 1, _SAMPLE).long()
        choice = choose(task.columns(some), folds, adapter=adapter, tick=tick)
        return replace(choice, folds=[fit(task, rows, choice) for rows, _ in folds])
    choice, best = Choice(), float("inf")
    problems = [task.problem(rows) for rows, _ in folds]
    for penalty in (10 * value if task.svm else value for value in PENALTIES):
        fitted = [
            Primitives(task.encoder, p.solve(penalty, iterations=15), rows)
            for p, (rows, _) in zip(problems, folds, strict=True)
        ]
        loss = _held_out_loss(task, fitted, folds)
        if loss > best:
            break
        choice, best = Choice(penalty, folds=fitted), loss
    del problems
    tick()
    if adapter is False or (adapter is None and (task.svm or len(task.inputs) < MIN_ADAPTER_IMAGES)):
        return choice
    linear, adapters, rounds = choice.folds, [], None
    for rows, held in folds:  # the first fold finds how long to train
        *layers, rounds = train_adapter(
            task.inputs, task.targets, task.offsets, task.start, rows, rounds=rounds, held_out=None if rounds else held
        )
        adapters.append(layers)
        tick()
        if not adapter and len(adapters) == 1:  # if none helps on the rows that chose its rounds, none will
            first = [linear[0], *(_blend(task, linear[0], layers, share) for share in _BLENDS)]
            if min(first, key=lambda each: _held_out_loss(task, [each], folds[:1])) is linear[0]:
                return choice
    best = float("inf") if adapter else best - 0.003 * abs(best)  # a scan is far slower with one, so it must earn it
    for share in _BLENDS:
        fitted = [_blend(task, base, layers, share) for base, layers in zip(linear, adapters, strict=True)]
        if (loss := _held_out_loss(task, fitted, folds)) < best:
            choice, best = Choice(choice.penalty, rounds or 1, share, fitted), loss
    return choice


def fit(task: Task, rows: Tensor, choice: Choice) -> Primitives:
    base = Primitives(task.encoder, task.problem(rows).solve(choice.penalty, iterations=50), rows)
    if not choice.blend:
        return base
    *layers, _ = train_adapter(task.inputs, task.targets, task.offsets, task.start, rows, rounds=choice.rounds)
    return _blend(task, base, layers, choice.blend)
