"""Ranking and calibration metrics. A NaN in the truth is an unknown label, and is left out."""

import numpy as np
from numpy.typing import ArrayLike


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
    from sklearn.metrics import average_precision_score

    labels, values = _known(truth, scores)
    return float(average_precision_score(labels == 1, values)) if (labels == 1).any() else np.nan


def calibration_error(truth: ArrayLike, probabilities: ArrayLike, *, bins: int = 15) -> float:
    """Expected calibration error: the mean gap between probability and frequency, over equal-width bins."""
    labels, values = _known(truth, probabilities)
    gaps = np.bincount(np.minimum((values * bins).astype(int), bins - 1), weights=labels - values)
    return float(np.abs(gaps).sum() / len(labels)) if len(labels) else np.nan


def precision_at(k: int, truth: ArrayLike, scores: ArrayLike) -> float:
    labels, values = _known(truth, scores)
    return float(labels[np.argsort(-values, kind="stable")[:k]].mean())


def sigmoid(logits: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def pooled_metrics(truth: np.ndarray, logits: np.ndarray) -> dict[str, float]:
    """For images × expressions: the papers' pooled MAP, AUC and EER, the mean AP of the expressions, and ECE."""
    curve = Curve(truth, logits)
    each = [average_precision(*pair) for pair in zip(truth.T, logits.T, strict=True)]
    return {
        "pooled_map": curve.average_precision,
        "auc": curve.auc,
        "eer": curve.equal_error[0],
        "mean_ap": float(np.nanmean(each)) if not np.isnan(each).all() else np.nan,
        "ece": calibration_error(truth, sigmoid(logits.astype(np.float64))),
    }
