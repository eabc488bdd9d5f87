"""The metrics and the papers' protocols, under their public path."""

from visualgebra.common.metrics import average_precision, calibration_error, pooled_metrics, precision_at
from visualgebra.labels.readers.pairs import read_pair_folder
from visualgebra.papers.comparison import compare, complexity_study
from visualgebra.papers.pair_protocol import PairImages, PairSplit, pair_metrics, run_pair_method

__all__ = [
    "PairImages",
    "PairSplit",
    "average_precision",
    "calibration_error",
    "compare",
    "complexity_study",
    "pair_metrics",
    "pooled_metrics",
    "precision_at",
    "read_pair_folder",
    "run_pair_method",
]
