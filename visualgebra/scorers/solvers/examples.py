"""Learning a concept from its examples alone, and judging whether its name says any more than they do."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.metrics import sigmoid
from visualgebra.index.arrays import spread_rows
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.scorers.solvers.newton import FIXED, fit_logistic

# These were chosen on the labelled scenes, with the users that benchmarks/teaching.py simulates.
_BASE_LOGIT = -3.5  # of an image that is like none of the examples
_VARIANCE, _VARIANCE_BESIDE_WORD = 100.0, 10.0  # of the logit that the features add
_BIAS_VARIANCE = 30.0  # a concept may be in one photo of a hundred, or in most
_USUAL_LOGIT, _PRIOR_LIMIT = -3.0, 3.0  # the prior log odds of a name are how far it lifts its yeses above the usual
_NOES_PER_YES = 3
_SURE = 1.0  # log odds from which a name counts in full, or not at all
_SUREST, _STANDING = 8, 6  # a name counts in full while so many of its surest matches have not been denied
_UNSEEN_LOGIT, _UNSEEN_SHARE = -2.0, 0.8  # no search or question shows a photo that is below both
_MOST, _MOST_TO_JUDGE = 300, 60  # examples of each kind: to learn from, and to judge a name by
_REGION_SHARE, _ROUNDS = 0.8, 3  # of the variance, beside the whole image's; and fits that each find better regions


class Fit(NamedTuple):
    """A logistic regression's `weights` and `bias`, and the log of its marginal likelihood by Laplace's method."""

    weights: np.ndarray
    bias: float
    log_evidence: float


def fit_to_examples(features: Tensor, truth: np.ndarray) -> tuple[Tensor, float]:
    """Return the weights and the bias of a concept, from the standardised `features` of some examples alone."""
    fit = _fit(features, truth, np.full(len(truth), _BASE_LOGIT), _VARIANCE, _BIAS_VARIANCE)
    return torch.from_numpy(fit.weights).float(), fit.bias + _BASE_LOGIT


def fit_to_regions(regions: Tensor, whole: Tensor, truth: np.ndarray, sharpness: float) -> tuple[Tensor, Tensor, float]:
    """Do the same with each example's `regions`: return weights on a region, weights on the `whole` image, and a bias.

    This is multiple-instance learning. Each round weighs the regions by a softmax of the last round's logits.
    """
    own, bias = fit_to_examples(whole, truth)
    sizes = torch.tensor([[_REGION_SHARE], [1 - _REGION_SHARE]]).mul(2).sqrt()
    for _ in range(_ROUNDS):
        pooled = (sharpness * regions @ own).softmax(1)[:, None] @ regions
        weights, bias = fit_to_examples((sizes * torch.cat([pooled, whole[:, None]], 1)).flatten(1), truth)
        own, context = sizes * weights.view(2, -1)
    return own, context, bias


def trust_in_name(beliefs: np.ndarray, truth: np.ndarray, features: Callable[[np.ndarray], Tensor]) -> float:
    """Return how far a name helps to predict the answers, from 0 to 1, by comparing a fit with it and one without.

    `beliefs` are the name's logits for some images, and `truth` is NaN for those that have no answer. People correct
    a good word's mistakes and pass over the rest. So where they may have, a sure match with no answer counts as a yes.
    Noes count only beside yeses.
    """
    standing = [] if _were_chosen_otherwise(beliefs, truth) else [row for row in surest(beliefs) if truth[row] != 0]
    if len(standing) >= _STANDING or not (yeses := truth == 1).any():
        return 1.0
    yeses[standing] = True
    rows = np.flatnonzero(yeses | (truth == 0))
    rows = rows[some_examples(yeses[rows], min(_MOST_TO_JUDGE, _NOES_PER_YES * int(yeses.sum())))]
    inputs = features(rows)
    named = _fit(inputs, yeses[rows], beliefs[rows], _VARIANCE_BESIDE_WORD)
    flat = np.full(len(rows), _BASE_LOGIT)
    nameless = max(_fit(inputs, yeses[rows], flat, each).log_evidence for each in (_VARIANCE, _VARIANCE_BESIDE_WORD))
    prior = np.clip(beliefs[yeses].mean() - _USUAL_LOGIT, -_PRIOR_LIMIT, _PRIOR_LIMIT)
    return float(np.clip(0.5 + (prior + named.log_evidence - nameless) / (2 * _SURE), 0, 1))


def surest(beliefs: np.ndarray) -> list[int]:
    """Return the positions of a name's surest matches, whose answers decide whether it is put to the test."""
    return [row for row in np.argsort(-beliefs, kind="stable")[:_SUREST].tolist() if beliefs[row] > 0]


def passes_over_nothing(beliefs: np.ndarray, truth: np.ndarray) -> bool:
    """Return whether there are enough yeses and noes, and they are more than the corrections of a name's matches."""
    rows, fewest = surest(beliefs), min((truth == 1).sum(), (truth == 0).sum())
    is_checked = bool(rows) and not np.isnan(truth[rows]).any() and fewest >= MIN_EXAMPLES
    return is_checked or _were_chosen_otherwise(beliefs, truth)


def _were_chosen_otherwise(beliefs: np.ndarray, truth: np.ndarray) -> bool:
    """Nobody crosses out what a name does not find, so such answers were given under another name, or at random."""
    is_unseen = beliefs < min(_UNSEEN_LOGIT, np.quantile(beliefs, _UNSEEN_SHARE))
    return bool(min((truth == 1).sum(), (truth[is_unseen] == 0).sum()) >= MIN_EXAMPLES)


def some_examples(truth: np.ndarray, most: int = _MOST) -> np.ndarray:
    """Return the positions of at `most` so many yeses, and as many noes."""
    sides = np.flatnonzero(truth), np.flatnonzero(~truth)
    return np.concatenate([side[spread_rows(len(side), most)] for side in sides if len(side)])


def _fit(features: Tensor, truth: np.ndarray, offsets: np.ndarray, variance: float, bias_variance: float = 1.0) -> Fit:
    """Fit in the span of the examples, as there are fewer of them than features."""
    size = (variance / features.shape[1]) ** 0.5
    inputs = size * features.double().numpy()
    root = np.linalg.cholesky(inputs @ inputs.T + 1e-3 * np.eye(len(truth)))
    design = np.vstack([np.full(len(truth), bias_variance**0.5), offsets, root.T])
    prior, ridge = np.r_[0.0, 1.0, np.zeros(len(truth))], np.r_[1.0, FIXED, np.ones(len(truth))]
    found = fit_logistic(design, truth.astype(np.float64), prior, ridge, prior)
    logits, free, moved = found @ design, np.delete(design, 1, 0), np.delete(found, 1)
    curvature = np.eye(len(free)) + free * (sigmoid(logits) * sigmoid(-logits)) @ free.T
    loss = np.logaddexp(0, np.where(truth, -logits, logits)).sum() + moved @ moved / 2
    weights = size * np.linalg.solve(root.T, found[2:]) @ inputs
    return Fit(weights, float(found[0] * bias_variance**0.5), -float(loss + np.linalg.slogdet(curvature)[1] / 2))
