"""Learning one concept's whole-image classifier again, as a correction to what `fit` made of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.index import Index
from visualgebra.labels.vocabulary import Term
from visualgebra.language.expression import Concept
from visualgebra.scorers.concept.whole_image.layout import Layout
from visualgebra.scorers.lesson import Lesson, with_sample
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.linear import LinearClassifiers
from visualgebra.scorers.solvers.corrections import Solver, fit_to_answers, fit_to_labels

if TYPE_CHECKING:
    from visualgebra.scorers.concept.whole_image.classifiers import OnWholeImages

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


def adjustment(encoder: Encoder, start: Tensor, lesson: Lesson, term: Term) -> Tensor:
    """Return what to add to a concept's vector `start`: first for labels that `fit` did not see, then for answers."""
    labelled, answered = lesson.parts(term)
    total, index = torch.zeros_like(start[0]), lesson.index
    if not lesson.adds_answers_only(term) and (known := ~np.isnan(labelled)).any():
        total += _corrected(encoder, start, index, lesson.rows[known], labelled[known], fit_to_labels)
    if not np.isnan(answered).all():
        total += _corrected(encoder, start + total, index, *with_sample(index, lesson.rows, answered), fit_to_answers)
    return total


def _corrected(
    encoder: Encoder, start: Tensor, index: Index, rows: np.ndarray, truth: np.ndarray, solve: Solver
) -> Tensor:
    beliefs = Images.of(index, rows, start.device).result(LinearClassifiers(encoder, start))[0].cpu().numpy()
    return linear_correction(encoder, index, rows, beliefs, truth, solve)


def linear_correction(
    encoder: Encoder, index: Index, rows: np.ndarray, beliefs: np.ndarray, truth: np.ndarray, solve: Solver
) -> Tensor:
    """Return a vector whose logits, added to the `beliefs` about some rows, bring those nearer to the `truth`.

    The adapter's units are left alone, as they know the old labels by heart.
    """
    width = len(encoder.mean)
    size = (_VARIANCE / width) ** 0.5

    def features(chosen: np.ndarray) -> Tensor:
        return size * encoder.features(index.embeddings[rows[chosen]])[:, :width].cpu()

    weights, _, bias = solve(beliefs, truth, features, 1.0 if beliefs.any() else 10.0, 1e-9)
    return torch.cat([size * weights, torch.zeros(encoder.hidden), torch.tensor([bias])]).to(encoder.mean)
