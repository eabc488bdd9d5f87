"""Metrics, splits, and the two papers' protocols and baselines."""

from visualgebra.common.metrics import average_precision, calibration_error, pooled_metrics, precision_at
from visualgebra.evaluation.comparison import compare, complexity_study
from visualgebra.evaluation.drawn_objects import draw_objects
from visualgebra.evaluation.drawn_scenes import draw_scenes
from visualgebra.evaluation.plots import plot_complexity
from visualgebra.labels.readers.pairs import read_pair_folder
from visualgebra.papers import baselines, pair_baselines
from visualgebra.papers.pair_protocol import PairImages, PairSplit, pair_metrics, run_pair_method

__all__ = [
    "PairImages",
    "PairSplit",
    "average_precision",
    "baselines",
    "calibration_error",
    "compare",
    "complexity_study",
    "draw_objects",
    "draw_scenes",
    "pair_baselines",
    "pair_metrics",
    "plot_complexity",
    "pooled_metrics",
    "precision_at",
    "read_pair_folder",
    "run_pair_method",
]
