"""Plots, as Matplotlib figures that need no display and touch no global state."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visualgebra.display.text import printable
from visualgebra.errors import VisualgebraError
from visualgebra.language.printing import shorten

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PANELS = {
    "pooled_map": "pooled MAP",
    "auc": "AUC",
    "eer": "equal error rate",
    "ece": "calibration error",
    "compile_ms": "compile time (ms a query)",
    "score_ms": "scoring time (ms a query)",
}


def _literal(text: str) -> str:
    """Matplotlib reads $…$ as mathematics, and hides a label that starts with an underscore."""
    return " " + printable(shorten(text, 70)).replace("$", r"\$")


def _figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def precision_recall(curves: Mapping[str, tuple[np.ndarray, np.ndarray, float]]) -> Figure:
    """From each name's recall, precision and average precision."""
    figure = _figure(7, 4.5 + 0.2 * len(curves))
    axes = figure.subplots()
    for name, (recall, precision, average) in curves.items():
        axes.step(recall, precision, where="pre", label=f"{_literal(name)} (AP {average:.2f})")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    if curves:
        figure.legend(loc="outside lower center", fontsize="small", frameon=False)
    return figure


def plot_complexity(table: pd.DataFrame, path: str | Path | None = None) -> Figure:
    """The complexity study's metrics and times against c, saved if a path is given."""
    forms = list(table.groupby("form", sort=False))
    figure = _figure(2.7 * len(_PANELS), 2.8 * len(forms) + 0.4)
    grid = figure.subplots(len(forms), len(_PANELS), squeeze=False)
    for row, (form, part) in zip(grid, forms, strict=True):
        for axes, (column, title) in zip(row, _PANELS.items(), strict=True):
            for method, line in part.groupby("method", sort=False):
                axes.plot(line["c"], line[column], marker="o", markersize=4, label=_literal(str(method)))
            axes.set(title=title, xlabel=f"c ({str(form).upper()})", xticks=sorted(set(part["c"])))
            axes.grid(alpha=0.3)
    figure.legend(*grid[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    if path is not None:
        save(figure, Path(path))
    return figure


def save(figure: Figure, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110)
    except (OSError, ValueError) as error:
        raise VisualgebraError(f"cannot write the plot {path}: {getattr(error, 'strerror', None) or error}") from None
