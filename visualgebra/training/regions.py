"""Learning from labels of whole images, through their best regions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.kernels import fill
from visualgebra.index.arrays import blocks, spread_rows
from visualgebra.index.index import Index
from visualgebra.index.regions import mix, unpack
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import Term
from visualgebra.language.expression import Concept
from visualgebra.language.names import name_key
from visualgebra.models.detectors import BEST, Correction, RegionModel, of_best, region_logits
from visualgebra.models.model import Model
from visualgebra.models.words import scale_of
from visualgebra.solvers.chance import at_chance
from visualgebra.solvers.corrections import fit_correction
from visualgebra.training.locators import with_locators

# The prior variance of a logit's correction through the best regions, the mean region and the whole image; of its
# bias; and of the word's share. Chosen on the labelled scenes.
VARIANCES = (6.0, 2.0, 1.5)
BIAS_VARIANCE, SLOPE_VARIANCE = 1.0, 0.03
LOCATOR_SHARE = 0.5  # of a concept's starting point, where boxes have taught one; the rest is its word
_SAMPLE = 256  # images that measure the moments
_CONCEPTS = 96  # at a time


def uses_regions(index: Index, labels: Labels | None) -> bool:
    """Not for a catalogue, whose labels name the one object of each image and its attributes."""
    if index.regions is None or scale_of(index.fingerprint, regions=True) is None:
        return False
    terms = [] if labels is None or labels.boxes else labels.vocabulary.terms
    return not any(term.role == "object" and term.single_valued for term in terms)


def untaught(index: Index) -> RegionModel:
    assert index.regions is not None
    rows = spread_rows(len(index), _SAMPLE)
    regions, whole = torch.from_numpy(unpack(index.regions[rows])), torch.tensor(index.embeddings[rows]).float()
    moments = [torch.var_mean(each, 0, correction=0) for each in (regions.flatten(0, 1), regions.mean(1), whole)]
    variances, means = map(torch.stack, zip(*moments, strict=True))
    return RegionModel(torch.stack([means, (variances + 0.03 * variances[0].mean()).sqrt()]))


def fit_regions(model: Model, index: Index, labels: Labels | None, rows: np.ndarray) -> Model:
    """`rows` places each image of `labels` in the index."""
    model = replace(model, regions=untaught(index))
    if labels is None:
        return model
    if labels.boxes and model.regions:
        model.regions = with_locators(model, model.regions, index, labels, rows)
    for start in range(0, len(model.layout.terms), _CONCEPTS):
        terms = model.layout.terms[start : start + _CONCEPTS]
        truths = np.stack([_truth(term, labels, model) for term in terms])
        model.regions = teach_regions(model, index, rows, terms, truths)
    if doubted := model.report.get("chance"):  # whole images did not show these, but their words may, in a region
        words = [model.detector(name) for name in doubted]
        parts = (torch.stack(list(map(of_best, region_logits(words, index, part))), 1) for _, part in blocks(rows, 256))
        found = fill(torch.empty(len(rows), len(words)), parts)
        truths = np.stack([labels.truth_of_bound(Concept(name), model.vocabulary) for name in doubted], 1)
        model.report["chance"] = [doubted[at] for at in at_chance(found, torch.tensor(truths), len(doubted))]
    return model


def _truth(term: Term, labels: Labels, model: Model) -> np.ndarray:
    return labels.truth_of_bound(Concept(term.name), model.vocabulary)


def teach_regions(
    model: Model, index: Index, rows: np.ndarray, terms: Sequence[Term], truths: np.ndarray
) -> RegionModel:
    """The model's regions with these concepts fitted anew, each from its word. `truths` is concepts × rows."""
    assert model.regions is not None
    corrections = dict(model.regions.corrections)
    answered = ~np.isnan(truths).all(0)
    starts = [_start(model.regions, term, model.fingerprint.width) for term in terms]
    words = [model.detector(term.name, start) for term, start in zip(terms, starts, strict=True)]
    best = torch.empty(len(words), int(answered.sum()), len(BEST))
    where = torch.empty_like(best, dtype=torch.long)
    for first, part in blocks(rows[answered], 256):
        span = slice(first, first + len(part))
        best[:, span], where[:, span] = torch.stack(region_logits(words, index, part)).topk(len(BEST), 2)
    for at, (term, truth) in enumerate(zip(terms, truths[:, answered], strict=True)):
        corrections.pop(name_key(term.name), None)
        if (known := ~np.isnan(truth)).any():
            logits, places = best[at][known], where[at][known]
            step = _correction(model.regions.moments, index, rows[answered][known], logits, places, truth[known])
            corrections[name_key(term.name)] = Correction.after(starts[at], step)
    return replace(model.regions, corrections=corrections)


def _start(regions: RegionModel, term: Term, width: int) -> Tensor | None:
    """An attribute's locator has seen objects only, so it says nothing of the rest of a picture."""
    if term.role == "attribute" or (locator := regions.locators.get(name_key(term.name))) is None:
        return None
    return Correction.on_region(torch.zeros(width), 0.0, slope=1.0).lerp(locator, LOCATOR_SHARE)


def _correction(
    moments: Tensor, index: Index, rows: np.ndarray, logits: Tensor, places: Tensor, truth: np.ndarray
) -> Tensor:
    """`places` are the regions where the word is strongest in each image, and `logits` the word's there."""
    means, deviations = moments
    sizes = (torch.tensor(VARIANCES)[:, None] / means.shape[1]).sqrt() / deviations

    def features(chosen: np.ndarray) -> Tensor:
        assert index.regions is not None
        records = index.regions[rows[chosen]]
        count = records["mixtures"].shape[1]
        weights = np.stack([np.zeros((len(chosen), count)), np.full((len(chosen), count), 1 / count)], 1)
        np.put_along_axis(weights[:, 0], places[chosen].numpy(), np.array(BEST), 1)
        parts = np.concatenate([mix(records, weights), index.embeddings[rows[chosen]][:, None]], 1)
        return ((torch.from_numpy(parts).float() - means) * sizes).flatten(1)

    beliefs = (logits @ torch.tensor(BEST)).numpy()
    weights, slope, bias = fit_correction(
        beliefs, truth, features, bias_variance=BIAS_VARIANCE, slope_variance=SLOPE_VARIANCE
    )
    weights *= sizes.flatten()
    return torch.cat([weights, torch.tensor([slope, bias - float(weights @ means.flatten())])])
