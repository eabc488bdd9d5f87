"""Many regularised linear classifiers at once, each ignoring the images that it has no label for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from visualgebra.common.kernels import fill

PENALTIES = (10_000.0, 3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)
_HISTORY = 6
_BLOCK_VALUES = 1 << 21
_SURE = 30.0  # the margin given to an unknown label, which leaves it no loss and no gradient

_Point = tuple[Tensor, Tensor, Tensor]  # each classifier's loss, its gradient and its mean curvature


def score(features: Tensor, vectors: Tensor) -> Tensor:
    """Images × classifiers, for vectors that end in their bias."""
    return torch.addmm(vectors[:, -1], features, vectors[:, :-1].T)


def column_blocks(matrix: Tensor) -> list[slice]:
    """The columns of images × classifiers, in blocks small enough to work on in single precision."""
    size = max(64, _BLOCK_VALUES // max(1, len(matrix)))
    return [slice(start, start + size) for start in range(0, matrix.shape[1], size)]


def log_loss(logits: Tensor, targets: Tensor) -> float:
    known = ~targets.isnan()
    return float(binary_cross_entropy_with_logits(logits, targets.nan_to_num().float(), known.float(), reduction="sum"))


def count_of(targets: Tensor, value: int) -> Tensor:
    """For each column, how many of its targets are `value`, which is 0 or 1, or are shares nearer to it."""
    counts = targets.new_empty(targets.shape[1], dtype=torch.long)
    return fill(counts, (((targets[:, block] - value).abs() < 0.5).sum(0) for block in column_blocks(targets)))


def base_rate_logits(targets: Tensor) -> Tensor:
    return ((count_of(targets, 1) + 0.5) / (count_of(targets, 0) + 0.5)).log()


class LinearProblem:
    """Minimises Σ loss + penalty / 2 · |w − prior|² for each column of `targets`.

    The loss is logistic, or the squared hinge of an SVM; `penalty` is scikit-learn's 1 / C. Each classifier runs
    its own L-BFGS in the features' principal axes, where the curvature is nearly diagonal, so a few dozen
    matrix products solve a block of them. Memory grows with the block, and not with their number.
    """

    def __init__(
        self,
        features: Tensor,
        targets: Tensor,
        *,
        svm: bool = False,
        prior: Tensor | None = None,
        offsets: Tensor | None = None,
    ) -> None:
        """`offsets` are added to the scores in training only, so that the weights need not explain them."""
        self.svm = svm
        self.mean = features.mean(0)
        variances, axes = _principal_axes(features - self.mean)
        self.axes = axes
        self.inputs = torch.nn.functional.pad(features @ axes - self.mean @ axes, (0, 1), value=1.0)
        self.spread = torch.cat([variances, variances.new_tensor([len(features)])])
        self.targets = targets
        self.prior = features.new_zeros(targets.shape[1], features.shape[1] + 1) if prior is None else prior
        self.features = features if self.prior[:, :-1].any() else None  # only a prior's weights need them
        self.offsets = (features.new_zeros(1, 1) if offsets is None else offsets).expand(targets.shape)
        self.solution = features.new_zeros(targets.shape[1], axes.shape[1] + 1)

    def solve(self, penalty: float, *, iterations: int = 40, tolerance: float = 2e-3) -> Tensor:
        """The classifiers, as vectors that end in their bias. Each call starts from the last one's answer."""
        penalties = torch.full_like(self.spread, penalty)
        penalties[-1] = 0.3  # the bias is all but free, yet finite for a concept with no positives
        for block in column_blocks(self.targets):
            signs, prior = (2 * self.targets[:, block].float() - 1).nan_to_num(), self.prior[block]
            doubts = None
            if signs.frac().any() or (self.targets[:, block] == 0.5).any():  # soft labels, which are shares
                shares = self.targets[:, block].float()
                doubts = torch.minimum(shares, 1 - shares).nan_to_num()
                signs = signs.sign() if self.svm else signs.sign() + (shares == 0.5)
            scores = self.offsets[:, block] + (prior[:, -1] if self.features is None else score(self.features, prior))
            margins = torch.where(signs == 0, _SURE, signs * scores)
            evaluate = partial(self._evaluate, penalties=penalties, signs=signs, start=margins, doubts=doubts)
            self.solution[block] = self._descend(evaluate, self.solution[block], penalties, iterations, tolerance)
        weights = self.solution[:, :-1] @ self.axes.T
        return self.prior + torch.cat([weights, self.solution[:, -1:] - weights @ self.mean[:, None]], 1)

    def _evaluate(
        self, solution: Tensor, penalties: Tensor, signs: Tensor, start: Tensor, doubts: Tensor | None
    ) -> _Point:
        """`start` holds the margins that a solution of zeros has, and `doubts` each soft label's lesser share."""
        shortfalls = (self.inputs @ -solution.T).mul_(signs).sub_(start)
        if self.svm:
            slack = shortfalls.add_(1).clamp_min_(0)
            losses, curvature, slopes = slack.square().sum(0), 2 * slack.sign().mean(0), slack.mul_(2)
        else:
            losses = softplus(shortfalls).sum(0) - (0 if doubts is None else (doubts * shortfalls).sum(0))
            slopes = shortfalls.clamp_min_(-_SURE).sigmoid_()
            curvature = torch.addcmul(slopes, slopes, slopes, value=-1).mean(0)
            slopes = slopes if doubts is None else slopes.sub_(doubts)
        gradient = penalties * solution - slopes.mul_(signs).T @ self.inputs
        return losses + (penalties * solution.square()).sum(1) / 2, gradient, curvature

    def _descend(
        self, evaluate: Callable[[Tensor], _Point], x: Tensor, penalties: Tensor, iterations: int, tolerance: float
    ) -> Tensor:
        loss, gradient, curvature = evaluate(x)
        history: list[tuple[Tensor, Tensor, Tensor]] = []
        length = torch.ones_like(loss)
        for _ in range(iterations):
            direction = _direction(gradient, history, 1 / (curvature[:, None] * self.spread + penalties))
            if ((direction * gradient).sum(1) <= tolerance * 0.05 * loss).all():
                break
            trial = x - length[:, None] * direction
            new_loss, new_gradient, new_curvature = evaluate(trial)
            better = new_loss <= loss  # a classifier that overshoots stays, and tries a shorter step next
            moved, turned = (trial - x) * better[:, None], (new_gradient - gradient) * better[:, None]
            overlap = (moved * turned).sum(1, keepdim=True)
            history = [*history[1 - _HISTORY :], (moved, turned, torch.where(overlap > 1e-12, 1 / overlap, 0))]
            x, gradient = x + moved, gradient + turned
            loss, curvature = (torch.where(better, new_loss, loss), torch.where(better, new_curvature, curvature))
            length = torch.where(better, (3 * length).clamp_max(1), 0.3 * length)
        return x


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    if len(centred) < centred.shape[1]:
        _, singular, axes = torch.linalg.svd(centred, full_matrices=False)
        return singular.square(), axes.T
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    return variances.clamp_min(0), axes


def _direction(gradient: Tensor, history: Sequence[tuple[Tensor, Tensor, Tensor]], diagonal: Tensor) -> Tensor:
    """L-BFGS's two loops, for each row at once."""
    weights = []
    for moved, turned, inverse in reversed(history):
        weights.append(inverse * (moved * gradient).sum(1, keepdim=True))
        gradient = gradient - weights[-1] * turned
    direction = diagonal * gradient
    for (moved, turned, inverse), weight in zip(history, reversed(weights), strict=True):
        direction = direction + (weight - inverse * (turned * direction).sum(1, keepdim=True)) * moved
    return direction


def apply_platt(vectors: Tensor, calibration: Tensor) -> Tensor:
    """Fold a slope and an offset into vectors that end in their bias."""
    scaled = vectors * calibration[0, :, None]
    scaled[:, -1] += calibration[1]
    return scaled
