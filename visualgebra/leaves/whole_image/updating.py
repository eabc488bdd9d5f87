"""Learning one concept's whole-image classifier again, as a correction to what `fit` made of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.index import Index
from visualgebra.language.expression import Concept
from visualgebra.leaves.model import Model
from visualgebra.leaves.whole_image.layout import Layout
from visualgebra.modules.encoder import Encoder
from visualgebra.solvers.corrections import fit_correction
from visualgebra.solvers.linear import score

if TYPE_CHECKING:
    from visualgebra.leaves.whole_image.kind import OnWholeImages

_VARIANCE = 6.0  # of a logit's correction, before any label


def moved_rows(old: OnWholeImages, layout: Layout, model: Model, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return copies of the raw classifiers, their calibration and their adjustments, in the rows of a new layout.

    A new concept starts from its words if the `model` reads them, and otherwise from nothing.
    """
    sources = [old.layout.row(term.name) for term in layout.terms] + list(range(len(old.layout.terms), old.layout.size))
    kept, taken = [at for at, row in enumerate(sources) if row is not None], [row for row in sources if row is not None]
    raw, adjustments = old.raw.new_zeros(2, layout.size, width + 1)
    calibration = old.raw.new_tensor([[1.0], [0.0]]).repeat(1, layout.size)
    if kept:
        raw[kept], calibration[:, kept] = old.raw[taken], old.calibration[:, taken]
        adjustments[kept] = 0 if old.adjustments is None else old.adjustments[taken]
    for at, term in enumerate(layout.terms):
        if sources[at] is None and model.vocabulary.open_words:
            raw[at] = model.linear_leaf(Concept(term.words)).vector
    return raw, calibration, adjustments


def adjustment(encoder: Encoder, start: Tensor, index: Index, rows: np.ndarray, truth: np.ndarray) -> Tensor:
    """Return what to add to the vector `start`. The adapter's units are left alone, as they know the old labels."""
    if not (known := ~np.isnan(truth)).any():
        return torch.zeros_like(start[0])
    features, width = encoder.features(index.embeddings[rows[known]]), len(encoder.mean)
    size = (_VARIANCE / width) ** 0.5
    weights, _, bias = fit_correction(
        score(features, start)[:, 0].cpu().numpy(),
        truth[known],
        lambda chosen: size * features[chosen, :width].cpu(),
        bias_variance=1.0 if start.any() else 10.0,
        slope_variance=1e-9,
    )
    return torch.cat([size * weights, torch.zeros(encoder.hidden), torch.tensor([bias])]).to(start)
