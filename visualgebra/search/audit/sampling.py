"""The statistics of an audit: which images to check, and what their answers say of all the others.

The draw depends on the logits alone, so the answers show fairly how the rate of matches varies with the logit.
That curve starts as the model's own, with much doubt, and the answers bend it. Each of its posterior samples
fills in the unchecked images once, and any count or ratio is then read off those samples.
"""

import numpy as np

from visualgebra.common.metrics import sigmoid

UNCHECKED = 500.0  # the logit that stands for a certainty with no label behind it, as where a detector has no box
_UNCHECKED_DOUBT = 4.0  # and the logit that it is taken for: wrong once in 50
_UNIFORM = 0.05  # the part of a sample that ignores the logits
_SQUEEZE = 10.0  # a logit beyond this is seldom as sure as it says
_STEP = 0.25  # images whose squeezed logits are this close share a rate
_RANGE = 14.0
# The model is roughly calibrated, or else far off. The chance of each, and then the standard deviations, in
# logits, of the whole curve's height, of its slope, and of its local bends.
_PRIORS = {0.85: (1.0, 0.35, 0.5), 0.15: (2.5, 1.2, 1.2)}
_DOUBT = 0.4  # this share of the samples supposes it far off regardless: few answers come from its extremes
_BEND_WIDTH = 1.5
_PROPOSALS, _SAMPLES = 1500, 1000


def _squeezed(logits: np.ndarray) -> np.ndarray:
    squeezed = np.clip(_SQUEEZE * np.arcsinh(logits / _SQUEEZE), -_RANGE, _RANGE)
    return np.where(np.abs(logits) == UNCHECKED, np.sign(logits) * _UNCHECKED_DOUBT, squeezed)


def odds_of_draw(logits: np.ndarray) -> np.ndarray:
    """Return how much likelier each image is to be drawn than in a uniform sample. An infinite logit is never drawn."""
    probabilities, in_doubt = sigmoid(_squeezed(logits)), np.isfinite(logits)
    doubt = np.where(in_doubt, np.sqrt(probabilities * (1 - probabilities)), 0)
    return (1 - _UNIFORM) * doubt / doubt[in_doubt].mean() + _UNIFORM * in_doubt if in_doubt.any() else doubt


def draw(logits: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return `k` rows spread evenly over the logits. Their order is random, so the first few are a fair sample too."""
    odds = odds_of_draw(logits)
    rows = rng.permutation(np.flatnonzero(odds))
    if k >= len(rows):
        return rows
    rows, taken = rows[np.argsort(logits[rows], kind="stable")], np.empty(0, np.int64)
    while (sure := odds[rows] * (k - len(taken)) >= odds[rows].sum()).any():
        rows, taken = rows[~sure], np.r_[taken, rows[sure]]
    ends, left = odds[rows].cumsum(), k - len(taken)
    picks = np.searchsorted(ends, (rng.random() + np.arange(left)) * ends[-1] / max(1, left))
    return rng.permutation(np.r_[taken, rows[picks]])


def _basis(x: np.ndarray, height: float, slope: float, bend: float) -> np.ndarray:
    """Return the ways in which the true curve may differ from the model's, each with a standard normal weight."""
    bends = np.exp(-(((x[:, None] - np.arange(-_RANGE, _RANGE + 1, _BEND_WIDTH)) / _BEND_WIDTH) ** 2) / 2)
    return np.c_[np.full(len(x), height), slope * x, bend * bends / np.linalg.norm(bends, axis=1, keepdims=True)]


def _propose(
    x: np.ndarray, yes: np.ndarray, asked: np.ndarray, basis: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return curves from a Gaussian around the posterior's mode, and the logarithm of each one's importance weight."""
    from scipy import optimize

    def cost(weights: np.ndarray) -> np.ndarray:
        logits = x[asked > 0] + weights @ basis[asked > 0].T
        return np.logaddexp(0, logits) @ asked[asked > 0] - logits @ yes[asked > 0] + (weights**2).sum(-1) / 2

    def gradient(weights: np.ndarray) -> np.ndarray:
        return (sigmoid(x + basis @ weights) * asked - yes) @ basis + weights

    mode = optimize.minimize(cost, np.zeros(basis.shape[1]), jac=gradient, method="L-BFGS-B").x
    rates = sigmoid(x + basis @ mode)
    curvature = (basis.T * asked * rates * (1 - rates)) @ basis + np.eye(len(mode))
    noise = rng.standard_normal((_PROPOSALS, len(mode)))
    factor = np.linalg.cholesky(curvature) / 1.05
    proposals = mode + noise @ np.linalg.inv(factor)
    return x + proposals @ basis.T, (noise**2).sum(1) / 2 - cost(proposals) - np.log(factor.diagonal()).sum()


def _curves(x: np.ndarray, yes: np.ndarray, asked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return samples of the rate of matches at each x, given that `yes` of those `asked` there were matches."""
    curves, merits = zip(*(_propose(x, yes, asked, _basis(x, *each), rng) for each in _PRIORS.values()), strict=True)
    chances = np.exp(merits - np.max(merits)) * np.array(list(_PRIORS))[:, None]
    far_off = np.exp(merits[1] - merits[1].max())
    chances *= (1 - _DOUBT) / chances.sum()
    chances[1] += _DOUBT * far_off / far_off.sum()
    return sigmoid(rng.choice(np.concatenate(curves), _SAMPLES, p=chances.ravel()))


class Matches:
    """Samples of how many images match, given the `answers` for some `rows`, drawn with the `odds` of their day."""

    def __init__(self, logits: np.ndarray, rows: np.ndarray, answers: np.ndarray, odds: np.ndarray) -> None:
        self.logits, self.known = logits, np.where(np.isinf(logits), logits > 0, np.nan)
        steps, self.groups = np.unique(np.round(_squeezed(logits) / _STEP), return_inverse=True)
        self.known[rows] = answers
        # Under a model that has changed since the draw, answers are weighted to fit it, and count as fewer.
        weights = odds_of_draw(logits)[rows] / odds
        weights *= weights.sum() / max((weights**2).sum(), 1e-12)
        yes, asked = (np.bincount(self.groups[rows], each, len(steps)) for each in (weights * answers, weights))
        self.rates = _curves(steps * _STEP, yes, asked, np.random.default_rng(0))

    def among(self, members: np.ndarray) -> np.ndarray:
        """Return samples of the number of matches among the images flagged in `members`."""
        unchecked = np.bincount(self.groups[members & np.isnan(self.known)], minlength=self.rates.shape[1])
        rng, filled = np.random.default_rng(int(unchecked.sum())), unchecked > 0
        return np.nansum(self.known[members]) + rng.binomial(unchecked[filled], self.rates[:, filled]).sum(1)

    def expected(self) -> np.ndarray:
        """Return each image's chance of being a match."""
        return np.where(np.isnan(self.known), self.rates.mean(0)[self.groups], self.known)
