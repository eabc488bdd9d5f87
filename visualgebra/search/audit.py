"""The statistics of an audit: which images to check, and what their answers say of all the others.

The draw depends on the logits alone, so the answers show fairly how the rate of matches varies with the logit.
That curve starts as the model's own, with much doubt, and the answers bend it. Each of its posterior samples
fills in the unchecked images once, and any count or ratio is then read off those samples.
"""

import numpy as np

from visualgebra.metrics import sigmoid

_UNIFORM = 0.1  # the part of a sample that ignores the logits
_SQUEEZE = 5.0  # a logit beyond this is seldom as sure as it says
_STEP = 0.125  # images whose squeezed logits are this close share a rate
_RANGE = 10.0
# The prior's standard deviations, in logits: of the whole curve's height, of its slope, and of its local bends.
_HEIGHT, _SLOPE, _BEND = 1.5, 1.0, 1.0
_BEND_WIDTH = 1.5
_PROPOSALS, _SAMPLES = 4000, 2000


def _squeezed(logits: np.ndarray) -> np.ndarray:
    return np.clip(_SQUEEZE * np.arcsinh(logits / _SQUEEZE), -_RANGE, _RANGE)


def odds_of_draw(logits: np.ndarray) -> np.ndarray:
    """How much likelier each image is to be drawn than in a uniform sample. An infinite logit is not in doubt."""
    probabilities, in_doubt = sigmoid(_squeezed(logits)), np.isfinite(logits)
    doubt = np.where(in_doubt, np.sqrt(probabilities * (1 - probabilities)), 0)
    return (1 - _UNIFORM) * doubt / doubt[in_doubt].mean() + _UNIFORM * in_doubt if in_doubt.any() else doubt


def draw(logits: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """`k` rows spread evenly over the logits, in a random order, so that the first few are a fair sample too."""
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


def _basis(x: np.ndarray) -> np.ndarray:
    """The ways in which the true curve may differ from the model's, each with a standard normal weight."""
    bends = np.exp(-(((x[:, None] - np.arange(-_RANGE, _RANGE + 1, _BEND_WIDTH)) / _BEND_WIDTH) ** 2) / 2)
    return np.c_[np.full(len(x), _HEIGHT), _SLOPE * x, _BEND * bends / np.linalg.norm(bends, axis=1, keepdims=True)]


def _curves(x: np.ndarray, yes: np.ndarray, asked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Samples × x: rates of matches, given `yes` of `asked` at each x. Importance sampling around the mode."""
    from scipy import optimize

    basis = _basis(x)

    def cost(weights: np.ndarray) -> np.ndarray:
        logits = x + weights @ basis.T
        return np.logaddexp(0, logits) @ asked - logits @ yes + (weights**2).sum(-1) / 2

    def gradient(weights: np.ndarray) -> np.ndarray:
        return (sigmoid(x + basis @ weights) * asked - yes) @ basis + weights

    mode = optimize.minimize(cost, np.zeros(basis.shape[1]), jac=gradient).x
    rates = sigmoid(x + basis @ mode)
    curvature = (basis.T * asked * rates * (1 - rates)) @ basis + np.eye(len(mode))
    noise = rng.standard_normal((_PROPOSALS, len(mode)))
    proposals = mode + 1.1 * noise @ np.linalg.inv(np.linalg.cholesky(curvature))
    merit = (noise**2).sum(1) / 2 - cost(proposals)
    chances = np.exp(merit - merit.max())
    return sigmoid(x + rng.choice(proposals, _SAMPLES, p=chances / chances.sum()) @ basis.T)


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
        """Samples of the number of matches among the images flagged in `members`."""
        unchecked = np.bincount(self.groups[members & np.isnan(self.known)], minlength=self.rates.shape[1])
        rng, filled = np.random.default_rng(int(unchecked.sum())), unchecked > 0
        return np.nansum(self.known[members]) + rng.binomial(unchecked[filled], self.rates[:, filled]).sum(1)

    def expected(self) -> np.ndarray:
        """Each image's chance of being a match."""
        return np.where(np.isnan(self.known), self.rates.mean(0)[self.groups], self.known)
