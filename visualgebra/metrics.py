"""Ranking and calibration metrics. A NaN in the truth is an unknown label, and is left out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Curve(NamedTuple):
    """Counts at each distinct score, from the highest down, for accepting that score and above."""

    thresholds: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray

    @classmethod
    def of(cls, truth: ArrayLike, scores: ArrayLike) -> Curve:
        labels, values = _known(truth, scores)
        order = np.argsort(values)[::-1]
        ends = np.flatnonzero(np.diff(values[order], append=np.nan) != 0)
        hits = np.cumsum(labels[order] == 1)[ends]
        return cls(values[order][ends], hits, ends + 1 - hits)

    @property
    def defined(self) -> bool:
        """Whether there is a positive and a negative to tell apart."""
        return bool(len(self.thresholds) and self.true_positives[-1] and self.false_positives[-1])

    @property
    def precision(self) -> np.ndarray:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.true_positives[-1]

    def _roc(self) -> tuple[np.ndarray, np.ndarray]:
        return np.r_[0, self.false_positives / self.false_positives[-1]], np.r_[0, self.recall]

    @property
    def average_precision(self) -> float:
        if not (len(self.thresholds) and self.true_positives[-1]):
            return np.nan
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def auc(self) -> float:
        return float(np.trapezoid(*self._roc()[::-1])) if self.defined else np.nan

    @property
    def equal_error(self) -> tuple[float, float]:
        """The rate at which misses equal false alarms, and the threshold nearest to it."""
        if not self.defined:
            return np.nan, np.nan
        alarms, recall = self._roc()
        gap = alarms - (1 - recall)
        return float(np.interp(0, gap, alarms)), float(self.thresholds[np.abs(gap[1:]).argmin()])


def _known(truth: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, values = np.asarray(truth, dtype=np.float32).ravel(), np.asarray(scores).ravel()
    known = ~np.isnan(labels)
    return labels[known], values[known]


def average_precision(truth: ArrayLike, scores: ArrayLike) -> float:
    return Curve.of(truth, scores).average_precision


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
    curve = Curve.of(truth, logits)
    each = [average_precision(*pair) for pair in zip(truth.T, logits.T, strict=True)]
    return {
        "pooled_map": curve.average_precision,
        "auc": curve.auc,
        "eer": curve.equal_error[0],
        "mean_ap": float(np.nanmean(each)) if not np.isnan(each).all() else np.nan,
        "ece": calibration_error(truth, sigmoid(logits.astype(np.float64))),
    }
