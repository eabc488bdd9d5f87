"""Refitting a few concepts of a model, and leaving the scores of all the others as they are."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from visualgebra.compiler.leaves import Leaves
from visualgebra.errors import QueryError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Term
from visualgebra.language.expression import Concept
from visualgebra.language.names import quote
from visualgebra.models.model import Layout, Model
from visualgebra.modules.encoder import Encoder
from visualgebra.solvers.corrections import fit_correction
from visualgebra.solvers.linear import apply_platt, score
from visualgebra.training.fitting import spread_sample, to_tensor
from visualgebra.training.regions import teach_regions
from visualgebra.training.training_set import usable_vocabulary

_VARIANCE = 6.0  # of a logit's correction, before any label
_SAMPLE = 4096


def update_model(model: Model, index: Index, labels: Labels | None, names: Sequence[str]) -> Model:
    """Each named concept starts again from what `fit` made of it, or from its words, and learns from all its labels."""
    if not model.fingerprint.width:  # a blank model has seen no embeddings yet
        encoder = Encoder.standardising(to_tensor(spread_sample(index, _SAMPLE), model.device))
        model = replace(model, fingerprint=index.fingerprint, encoder=encoder, raw=torch.zeros(0, encoder.width + 1))
    model.fingerprint.require(index.fingerprint, ours="the model", theirs="the index")
    labels, rows = (Labels([], []), np.empty(0, np.int64)) if not labels else labels.align(index.ids)[:2]
    terms = [_term(model, labels, name) for name in names]
    model = _with_terms(model, terms)
    terms = [term for term in terms if not term.problem]
    truths = [truth_of(term, labels, model) for term in terms]
    adjustments = torch.zeros_like(model.raw) if model.adjustments is None else model.adjustments.clone()
    for term, truth in zip(terms, truths, strict=True):
        row, known = model.row(term.name), ~np.isnan(truth)
        start = apply_platt(model.raw[row][None], model.calibration[:, row, None])
        adjustments[row] = _adjustment(model, start, index, rows[known], truth[known]) if known.any() else 0
    regions = model.regions
    if regions is not None and index.regions is not None and terms:
        regions = teach_regions(model, index, rows, terms, np.stack(truths))
    answered = np.logical_or.reduce([np.zeros(len(rows), bool), *(~np.isnan(truth) for truth in truths)])
    seen = model.trained_on.plus(index, rows[answered]) if answered.any() else model.trained_on
    return replace(model, adjustments=adjustments, regions=regions, trained_on=seen)


def truth_of(term: Term, labels: Labels, model: Model) -> np.ndarray:
    with suppress(QueryError):
        return labels.truth_of_bound(Concept(term.name), model.vocabulary)
    return np.full(len(labels), np.nan, np.float32)


def _term(model: Model, labels: Labels, name: str) -> Term:
    """The concept with its labels counted. One that the model has not learned joins no column's rivals, and no role."""
    known = model.vocabulary.lookup(name)
    counted = usable_vocabulary(labels, reads_text=model.text is not None).lookup(known[0].qualified if known else name)
    if len(known) > 1 or len(counted) > 1:
        raise QueryError(f"{name!r} is ambiguous: write {' or '.join(quote(term.name) for term in known or counted)}")
    new = counted[0] if counted else Term(name, name, problem=None if model.text else f"{quote(name)} has no labels")
    if not known or known[0].problem:
        return replace(new, name=(known or [new])[0].name, role=None, single_valued=False)
    if known[0].role:  # its counts also describe its column
        return known[0]
    return replace(known[0], positives=new.positives, negatives=new.negatives)


def _with_terms(model: Model, terms: Sequence[Term]) -> Model:
    """The model with these terms in place of those of the same name, and a row for each that it lacked."""
    merged = list(({term.name: term for term in model.terms} | {term.name: term for term in terms}).values())
    layout, leaves = Layout(merged), Leaves(model)
    old = [model.row(term.name) for term in layout.terms] + list(range(len(model.layout.terms), model.layout.size))
    kept, sources = [at for at, row in enumerate(old) if row is not None], [row for row in old if row is not None]
    raw, adjustments = model.raw.new_zeros(2, layout.size, model.raw.shape[1])
    calibration = model.raw.new_tensor([[1.0], [0.0]]).repeat(1, layout.size)
    raw[kept], calibration[:, kept] = model.raw[sources], model.calibration[:, sources]
    if model.adjustments is not None:
        adjustments[kept] = model.adjustments[sources]
    for at, term in enumerate(layout.terms):
        if old[at] is None and model.text is not None:
            raw[at] = leaves.linear(Concept(term.words)).vector
    return replace(model, terms=merged, raw=raw, calibration=calibration, adjustments=adjustments)


def _adjustment(model: Model, start: torch.Tensor, index: Index, rows: np.ndarray, truth: np.ndarray) -> torch.Tensor:
    """What to add to the vector `start`. It leaves the adapter's units alone, as they know the old labels by heart."""
    features, width = model.encoder(to_tensor(index.embeddings[rows], model.device)), model.fingerprint.width
    size = (_VARIANCE / width) ** 0.5
    weights, _, bias = fit_correction(
        score(features, start)[:, 0].cpu().numpy(),
        truth,
        lambda chosen: size * features[chosen, :width].cpu(),
        bias_variance=1.0 if start.any() else 10.0,
        slope_variance=1e-9,
    )
    return torch.cat([size * weights, torch.zeros(model.encoder.hidden), torch.tensor([bias])]).to(start)
