"""Plots, as Matplotlib figures that need no display and touch no global state."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.common.metrics import FEW_TRUE_IMAGES
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError
from visualgebra.language.printing import shorten
from visualgebra.storage.outputs import PLOT, write_output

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
_ALONG = {"cnf": "clauses of a CNF", "dnf": "terms of a DNF", "rules": "literals of a rule"}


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
    """Draw the complexity study's metrics and times against c: a row of panels for each form.

    A band is two standard errors either way, a hollow point has an unknown error, and a dashed line is chance. Under
    each c is the number of true test images of the median query, with a star where that is too few to trust.

    Args:
        table: from `complexity_study`.
        path: where to save the plot, in the format of its suffix. Only an earlier plot is replaced.

    Returns:
        The Matplotlib figure.

    >>> from visualgebra.evaluation import complexity_study
    >>> study = complexity_study(index, labels, algebra=algebra, methods=["exact"], forms=["cnf"], count=2)
    >>> plot_complexity(study).axes[0].get_title()
    'pooled MAP'
    """
    forms = list(table.groupby("form", sort=False))
    figure = _figure(2.7 * len(_PANELS), 3 * len(forms) + 0.4)
    grid = figure.subplots(len(forms), len(_PANELS), squeeze=False)
    for row, (form, part) in zip(grid, forms, strict=True):
        for axes, (column, title) in zip(row, _PANELS.items(), strict=True):
            for at, (method, line) in enumerate(part.groupby("method", sort=False)):
                width = 1.3 if at else 3.5  # so that the first shows under another with the same values
                style = {"linewidth": width, "marker": "o", "markersize": 3 + width, "label": _literal(str(method))}
                (drawn,) = axes.plot(line["c"], line[column], **style)
                if (error := line.get(f"{column}_error")) is not None:
                    low, high = (line[column] - error).clip(0, 1), (line[column] + error).clip(0, 1)
                    unknown = line[error.isna()]
                    hollow = {"facecolors": "white", "edgecolors": drawn.get_color(), "zorder": 3, "s": 36}
                    axes.fill_between(line["c"], low, high, color=drawn.get_color(), alpha=0.15, linewidth=0)
                    axes.scatter(unknown["c"], unknown[column], **hollow)
            if column in ("pooled_map", "auc", "eer") and "chance" in part:
                chance = part.groupby("c")["chance"].mean()
                levels = chance if column == "pooled_map" else np.full(len(chance), 0.5)
                axes.plot(chance.index, levels, color="grey", linestyle="--", label=" chance")
            axes.set(title=title, xlabel=_ALONG.get(str(form), "c"), xticks=sorted(set(part["c"])))
            axes.grid(alpha=0.3)
        if "true_images" in part:
            counts = part.groupby("c")["true_images"].min()
            marks = [f"{c}\n({count}{'*' * (count < FEW_TRUE_IMAGES)})" for c, count in counts.items()]
            row[0].set_xticks(counts.index, marks, fontsize="small")
            row[0].set_xlabel(f"{row[0].get_xlabel()}\n(true images)")
    _add_legend(figure, grid[0][0], table)
    if path is not None:
        save(figure, Path(path))
    return figure


def _add_legend(figure: Figure, axes: Any, table: pd.DataFrame) -> None:
    from matplotlib.lines import Line2D

    handles, _ = axes.get_legend_handles_labels()
    if table.filter(items=[f"{column}_error" for column in _PANELS]).isna().any(axis=None):
        handles.append(Line2D([], [], linestyle="", marker="o", color="grey", mfc="white", label="error unknown"))
    if "true_images" in table and (table["true_images"] < FEW_TRUE_IMAGES).any():
        handles.append(Line2D([], [], linestyle="", label="* too few labels to trust"))
    figure.legend(handles=handles, loc="outside lower center", ncols=8, frameon=False)


def save(figure: Figure, path: Path) -> None:
    """The plot is signed, in the way that its format allows, so that a later one may replace it."""
    from PIL import ExifTags, Image

    path = path if path.suffix else path.with_name(f"{path.name}.png")
    style, mark, exif = path.suffix[1:].lower(), PLOT.marks[0].decode(), Image.Exif()
    exif[ExifTags.Base.Software] = mark
    signed: dict[str, Any] = {}
    if style in ("png", "svg", "pdf", "ps", "eps"):
        signed = {"metadata": {"Creator": mark}}
    elif style in ("jpg", "jpeg", "tif", "tiff", "webp"):
        signed = {"pil_kwargs": {"exif": exif}}
    try:
        write_output(path, PLOT, lambda file: figure.savefig(file, format=style, dpi=110, **signed))
    except ValueError as error:
        raise VisualgebraError(f"cannot write the plot {path}: {error}") from None
