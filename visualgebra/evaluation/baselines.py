"""The baselines of Neural Algebra of Classifiers. Each is fitted and scored as an `Algebra` is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.algebra import Algebra
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Query
from visualgebra.metrics import average_precision
from visualgebra.models.encoder import Encoder
from visualgebra.models.linear import LinearProblem, apply_platt, score
from visualgebra.models.settings import Composer
from visualgebra.training.calibration import fit_platt
from visualgebra.training.fitting import to_tensor
from visualgebra.training.primitives import Task, choose

_CPU = torch.device("cpu")
_TUNING_EXPRESSIONS = 200


class Method(Protocol):
    def fit(self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]) -> Any: ...

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray: ...


def truth_table(labels: Labels, queries: Iterable[Query]) -> np.ndarray:
    """Images × queries."""
    return np.stack([labels.truth(query) for query in queries], 1)


def _some(expressions: Sequence[Query]) -> Sequence[Query]:
    return expressions[:: max(1, len(expressions) // _TUNING_EXPRESSIONS)]


def calibrated_svms(x: Tensor, targets: Tensor, held: Tensor, penalty: float) -> Tensor:
    """An SVM for each column of `targets`, Platt-scaled on the `held` rows and trained on the others."""
    vectors = LinearProblem(x[~held], targets[~held], svm=True).solve(penalty)
    with torch.enable_grad():
        return apply_platt(vectors, fit_platt(score(x[held], vectors), targets[held]))


@dataclass(kw_only=True, eq=False)
class Chance:
    seed: int = 0

    def fit(self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]) -> Chance:
        return self

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray:
        return np.random.default_rng(self.seed).logistic(size=(len(x), len(queries)))


class Supervised:
    """An SVM trained for each query that it is asked about, with C and Platt scaling from the validation images.

    It reads each query's own labels, so on an unknown expression it is a reference and not a rival.
    """

    def fit(
        self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]
    ) -> Supervised:
        self.labels_, rows, _ = labels.align(index.ids)
        embeddings = to_tensor(index.embeddings[rows], _CPU)
        self.encoder_ = Encoder.standardising(embeddings)
        self.inputs_ = self.encoder_(embeddings)
        self.held_ = torch.from_numpy(np.isin(self.labels_.ids, list(validation)))
        fold = (~self.held_).nonzero()[:, 0], self.held_.nonzero()[:, 0]
        targets = torch.from_numpy(truth_table(self.labels_, _some(expressions)))
        nothing = torch.zeros(targets.shape[1], self.encoder_.width + 1)
        task = Task(self.encoder_, self.inputs_, targets, torch.zeros_like(targets), nothing, nothing[:, 0], svm=True)
        self.penalty_ = choose(task, [fold], adapter=False, tick=lambda: None).penalty
        return self

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray:
        targets = torch.from_numpy(truth_table(self.labels_, queries))
        vectors = calibrated_svms(self.inputs_, targets, self.held_, self.penalty_)
        return score(self.encoder_(to_tensor(x.embeddings, _CPU)), vectors).numpy()


def independent(*, seed: int = 0) -> Algebra:
    """The product rule on Platt-scaled SVMs."""
    return Algebra(method="independent", primitives="svm", adapter=False, composer=None, seed=seed)


class RedWineNetwork(nn.Module):
    """2d → 3d → 1.5d → `outputs`, from two vectors of length d."""

    def __init__(self, length: int, outputs: int | None = None) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * length, 3 * length),
            nn.LeakyReLU(0.1),
            nn.Linear(3 * length, 3 * length // 2),
            nn.LeakyReLU(0.1),
            nn.Linear(3 * length // 2, outputs or length),
        )

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        return self.layers(torch.cat([u, v], 1))


class TunedComposer:
    """The paper's SVM primitives under whichever of some composers ranks the validation images best."""

    def __init__(self, candidates: Sequence[Composer], *, seed: int = 0) -> None:
        self.candidates, self.seed = candidates, seed

    def fit(
        self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]
    ) -> TunedComposer:
        base = independent(seed=self.seed).fit(index, labels, validation=validation)
        self.algebra_ = best_composer(base, self.candidates, index, labels, expressions, validation)
        return self

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray:
        return self.algebra_.decision_function(x, queries, method="neural")


def best_composer(
    base: Algebra,
    candidates: Sequence[Composer],
    index: Index,
    labels: Labels,
    expressions: Sequence[Query],
    validation: Sequence[str],
) -> Algebra:
    """`base` with the candidate that has the best pooled MAP for known expressions on validation images."""
    images, some = index.select(validation), _some(expressions)
    truth = truth_table(labels.select(validation), some)
    fitted = (
        base.fit_composer(index, labels, composer=each, expressions=expressions, validation=validation)
        for each in candidates
    )
    return max(fitted, key=lambda each: average_precision(truth, each.decision_function(images, some, method="neural")))


def redwine_composer(**changes: Any) -> Composer:
    """RedWine's network as the composition function, with its cross-entropy."""
    defaults = {"network": RedWineNetwork, "loss": "logistic", "norm_weight": 0.0, "epochs": None, "steps": 600}
    return Composer.paper(**defaults | changes)


def redwine(*, seed: int = 0, steps: int = 600) -> TunedComposer:
    return TunedComposer([redwine_composer(learning_rate=rate, steps=steps) for rate in (3e-4, 1e-3)], seed=seed)


def standard(seed: int = 0) -> dict[str, Callable[[], Method]]:
    """The four baselines, by name."""
    return {
        "chance": lambda: Chance(seed=seed),
        "supervised": Supervised,
        "independent (SVM)": lambda: independent(seed=seed),
        "redwine": lambda: redwine(seed=seed),
    }
