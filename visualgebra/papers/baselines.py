"""The baselines of Neural Algebra of Classifiers. Each is fitted and scored as an `Algebra` is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from visualgebra.algebra import Algebra
from visualgebra.common.kernels import to_tensor
from visualgebra.common.metrics import average_precision
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Query
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.settings import Composer
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.linear import LinearProblem, apply_platt, score
from visualgebra.scorers.whole_image.primitives import Task, choose

_CPU = torch.device("cpu")
_TUNING_EXPRESSIONS = 200


class Method(Protocol):
    """What `compare` needs of a method: the `fit` and `decision_function` of an `Algebra`, as `Chance` has them."""

    def fit(self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]) -> Any: ...

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray: ...


def truth_table(labels: Labels, queries: Iterable[Query]) -> np.ndarray:
    """The truth of each of `queries` for each image of `labels`: images × queries of 1, 0 or NaN.

    >>> truth_table(labels, ["red", "NOT red"]).sum(1).max().item()
    1.0
    """
    return np.stack([labels.truth(query) for query in queries], 1)


def _some(expressions: Sequence[Query]) -> Sequence[Query]:
    return expressions[:: max(1, len(expressions) // _TUNING_EXPRESSIONS)]


def calibrated_svms(x: Tensor, targets: Tensor, held: Tensor, penalty: float) -> Tensor:
    """An SVM with this `penalty` from the features `x` to each column of `targets`, as rows of weights and a bias.

    Each is Platt-scaled on the rows flagged in `held`, and trained on the others.
    """
    vectors = LinearProblem(x[~held], targets[~held], svm=True).solve(penalty)
    with torch.enable_grad():
        return apply_platt(vectors, fit_platt(score(x[held], vectors), targets[held]))


@dataclass(kw_only=True, eq=False)
class Chance:
    """Random logits, fixed by `seed`.

    >>> fitted = Chance(seed=1).fit(index, labels, expressions=["red AND zipper"], validation=labels.ids[:60])
    >>> fitted.decision_function(index, ["red OR boots"]).shape
    (400, 1)
    """

    seed: int = 0

    def fit(self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]) -> Chance:
        """Learn nothing.

        Args:
            index: the images.
            labels: of the training and the validation images.
            expressions: the queries that may be trained on.
            validation: the ids of the images that only choose settings and calibrate.

        Returns:
            Itself.
        """
        return self

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray:
        """Logits for the images of the index `x` × `queries`."""
        return np.random.default_rng(self.seed).logistic(size=(len(x), len(queries)))


class Supervised:
    """An SVM trained for each query that it is asked about, with C and Platt scaling from the validation images.

    It reads each query's own labels, so on an unknown expression it is a reference and not a baseline.

    >>> fitted = Supervised().fit(index, labels, expressions=["red AND zipper"], validation=labels.ids[:60])
    >>> fitted.decision_function(index, ["red OR boots"]).shape
    (400, 1)
    """

    def fit(
        self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]
    ) -> Supervised:
        """Keep the labelled images, and choose C on the known expressions.

        Args:
            index: the images.
            labels: of the training and the validation images.
            expressions: the queries that may be trained on.
            validation: the ids of the images that only choose settings and calibrate.

        Returns:
            Itself.
        """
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
        """Logits for the images of the index `x` × `queries`."""
        targets = torch.from_numpy(truth_table(self.labels_, queries))
        vectors = calibrated_svms(self.inputs_, targets, self.held_, self.penalty_)
        return score(self.encoder_(to_tensor(x.embeddings, _CPU)), vectors).numpy()


def independent(*, seed: int = 0) -> Algebra:
    """The product rule on Platt-scaled SVMs, as an `Algebra` with this `seed` that is still to be fitted."""
    return Algebra(method="independent", primitives="svm", adapter=False, composer=None, seed=seed)


class RedWineNetwork(nn.Module):
    """The network of Misra, Gupta and Hebert: 2d → 3d → 1.5d → `outputs` (d by default), where d is `length`."""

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
        """Compose two batches of vectors, `u` and `v`, into one.

        >>> RedWineNetwork(4)(torch.ones(2, 4), torch.ones(2, 4)).shape
        torch.Size([2, 4])
        """
        return self.layers(torch.cat([u, v], 1))


class TunedComposer:
    """The paper's SVM primitives, under whichever of the `candidates` ranks the validation images best.

    `seed` fixes the training of each.

    >>> method = TunedComposer([redwine_composer(steps=2)])
    >>> fitted = method.fit(index, labels, expressions=["red AND zipper"], validation=labels.ids[:60])
    >>> fitted.decision_function(index, ["red OR boots"]).shape
    (400, 1)
    """

    def __init__(self, candidates: Sequence[Composer], *, seed: int = 0) -> None:
        self.candidates, self.seed = candidates, seed

    def fit(
        self, index: Index, labels: Labels, *, expressions: Sequence[Query], validation: Sequence[str]
    ) -> TunedComposer:
        """Fit the primitives and each candidate, and keep the best.

        Args:
            index: the images.
            labels: of the training and the validation images.
            expressions: the queries that may be trained on.
            validation: the ids of the images that only choose settings and calibrate.

        Returns:
            Itself.
        """
        base = independent(seed=self.seed).fit(index, labels, validation=validation)
        self.algebra_ = best_composer(base, self.candidates, index, labels, expressions, validation)
        return self

    def decision_function(self, x: Index, queries: Sequence[Query]) -> np.ndarray:
        """Logits for the images of the index `x` × `queries`."""
        return self.algebra_.decision_function(x, queries, method="neural")


def best_composer(
    base: Algebra,
    candidates: Sequence[Composer],
    index: Index,
    labels: Labels,
    expressions: Sequence[Query],
    validation: Sequence[str],
) -> Algebra:
    """Train several composers on one algebra's primitives, and keep the best.

    Args:
        base: a fitted algebra.
        candidates: the composers' settings.
        index: the images.
        labels: of the training and the validation images.
        expressions: the queries to train on, whose pooled MAP decides.
        validation: the ids of the images on which it is measured.

    Returns:
        A copy of `base` with the best of them.
    """
    images, some = index.select(validation), _some(expressions)
    truth = truth_table(labels.select(validation), some)
    fitted = (
        base.fit_composer(index, labels, composer=each, expressions=expressions, validation=validation)
        for each in candidates
    )
    return max(fitted, key=lambda each: average_precision(truth, each.decision_function(images, some, method="neural")))


def redwine_composer(**changes: Any) -> Composer:
    """RedWine's network as the composition function, with its cross-entropy, and `changes` to any setting."""
    defaults = {"network": RedWineNetwork, "loss": "logistic", "norm_weight": 0.0, "epochs": None, "steps": 600}
    return Composer.paper(**defaults | changes)


def redwine(*, seed: int = 0, steps: int = 600) -> TunedComposer:
    """The RedWine baseline, still to be fitted: two learning rates, each trained for `steps` from this `seed`.

    >>> [each.learning_rate for each in redwine(steps=50).candidates]
    [0.0003, 0.001]
    """
    return TunedComposer([redwine_composer(learning_rate=rate, steps=steps) for rate in (3e-4, 1e-3)], seed=seed)


def standard(seed: int = 0) -> dict[str, Callable[[], Method]]:
    """A function that makes each of the four baselines with this `seed`, by name.

    >>> list(standard())
    ['chance', 'supervised', 'independent (SVM)', 'redwine']
    """
    return {
        "chance": lambda: Chance(seed=seed),
        "supervised": Supervised,
        "independent (SVM)": lambda: independent(seed=seed),
        "redwine": lambda: redwine(seed=seed),
    }
