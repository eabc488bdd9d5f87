"""Ranking and calibration metrics. A NaN in the truth is an unknown label, and is left out."""

import numpy as np
from numpy.typing import ArrayLike

FEW_TRUE_IMAGES = 10  # with fewer, one image moves a query's average precision by a tenth or more


class Curve:
    """Precision and recall at each distinct score, from the highest down, for accepting that score and above.

    It is `defined` where there are a positive and a negative to tell apart. `equal_error` is the rate at which
    misses equal false alarms, with the threshold nearest to it.
    """

    def __init__(self, truth: ArrayLike, scores: ArrayLike) -> None:
        from sklearn.metrics import auc, roc_curve

        labels, values = _known(truth, scores)
        positives, self.average_precision = (labels == 1).sum(), average_precision(labels, values)
        self.defined, self.auc, self.equal_error = bool(0 < positives < len(labels)), np.nan, (np.nan, np.nan)
        if self.defined:
            alarms, hits, thresholds = roc_curve(labels == 1, values, drop_intermediate=False)
            self.thresholds, self.recall, self.auc = thresholds[1:], hits[1:], float(auc(alarms, hits))
            self.true_positives = np.rint(self.recall * positives)
            self.false_positives = np.rint(alarms[1:] * (len(labels) - positives))
            self.precision = self.true_positives / (self.true_positives + self.false_positives)
            gap = alarms - (1 - hits)
            self.equal_error = float(np.interp(0, gap, alarms)), float(self.thresholds[np.abs(gap[1:]).argmin()])


def _known(truth: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, values = np.asarray(truth, dtype=np.float32).ravel(), np.asarray(scores).ravel()
    known = ~np.isnan(labels)
    return labels[known], np.nan_to_num(values[known], nan=np.nan)  # scikit-learn takes no infinite score


def average_precision(truth: ArrayLike, scores: ArrayLike) -> float:
    """The mean of the precisions at each positive, when ranked by score.

    Args:
        truth: 1, 0 or NaN (left out) for each item. An array of any shape is pooled.
        scores: the same shape; higher is likelier.

    Returns:
        From 0 to 1, or NaN where there is no positive.

    >>> average_precision([1, 0, 0, 1], [0.9, 0.8, 0.7, 0.6])
    0.75
    """
    from sklearn.metrics import average_precision_score

    labels, values = _known(truth, scores)
    return float(average_precision_score(labels == 1, values)) if (labels == 1).any() else np.nan


def calibration_error(truth: ArrayLike, probabilities: ArrayLike, *, bins: int = 15) -> float:
    """Expected calibration error: the mean gap between probability and frequency.

    Args:
        truth: 1, 0 or NaN (left out) for each item.
        probabilities: of each item being 1.
        bins: how many bins of equal width the probabilities are grouped in.

    Returns:
        From 0 (calibrated) to 1.

    >>> calibration_error([1, 0], [0.75, 0.75])
    0.25
    """
    labels, values = _known(truth, probabilities)
    gaps = np.bincount(np.minimum((values * bins).astype(int), bins - 1), weights=labels - values)
    return float(np.abs(gaps).sum() / len(labels)) if len(labels) else np.nan


def precision_at(k: int, truth: ArrayLike, scores: ArrayLike) -> float:
    """The share of positives among the best items.

    Args:
        k: how many of the best.
        truth: 1, 0 or NaN (left out) for each item.
        scores: higher is better; ties go by position.

    >>> precision_at(2, [1, 0, 1], [0.9, 0.8, 0.1])
    0.5
    """
    labels, values = _known(truth, scores)
    return float(labels[np.argsort(-values, kind="stable")[:k]].mean())


def sigmoid(logits: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def pooled_metrics(truth: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """The metrics of Neural Algebra of Classifiers, which ranks all pairs of image and expression together.

    Args:
        truth: images × expressions of 1, 0 or NaN (left out).
        logits: the same shape.

    Returns:
        `pooled_map`, `auc` and `eer` (equal error rate) of that one ranking; `mean_ap` over the expressions; and
        `ece`, the calibration error.

    >>> pooled_metrics(np.array([[1.0], [0.0]]), np.array([[2.0], [-2.0]]))["auc"]
    1.0
    """
    curve = Curve(truth, logits)
    each = [average_precision(*pair) for pair in zip(truth.T, logits.T, strict=True)]
    return {
        "pooled_map": curve.average_precision,
        "auc": curve.auc,
        "eer": curve.equal_error[0],
        "mean_ap": float(np.nanmean(each)) if not np.isnan(each).all() else np.nan,
        "ece": calibration_error(truth, sigmoid(logits.astype(np.float64))),
    }
