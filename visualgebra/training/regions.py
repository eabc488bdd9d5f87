"""Learning on regions: from labels of whole images through their best regions, and from boxes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.arrays import blocks
from visualgebra.index.index import Index
from visualgebra.index.regions import mix, unpack
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.language.expression import Concept
from visualgebra.language.names import name_key
from visualgebra.models.detectors import BEST, Correction, RegionModel, attribute_share, region_logits
from visualgebra.models.linear import LinearProblem
from visualgebra.models.model import Model
from visualgebra.models.words import Word, scale_of
from visualgebra.training.calibration import fit_platt
from visualgebra.training.corrections import fit_correction

# The prior variance of a logit's correction through the best regions, the mean region and the whole image; of its
# bias; and of the word's share. Chosen on the labelled scenes, as are the two settings for boxes below.
VARIANCES = (3.0, 1.5, 1.0)
BIAS_VARIANCE, SLOPE_VARIANCE = 1.0, 0.03
LOCATOR_PENALTY = 3000.0
_WORD_IN_LOCATOR = 15.0
_SAMPLE = 256  # images that measure the moments
_BOXED_IMAGES = 800
_CONCEPTS = 96  # at a time


def uses_regions(index: Index, labels: Labels | None) -> bool:
    """Not for a catalogue, whose labels name the one object of each image and its attributes."""
    if index.regions is None or scale_of(index.fingerprint, regions=True) is None:
        return False
    terms = [] if labels is None or labels.boxes else labels.vocabulary.terms
    return not any(term.role == "object" and term.single_valued for term in terms)


def untaught(index: Index) -> RegionModel:
    assert index.regions is not None
    rows = np.unique(np.linspace(0, len(index) - 1, _SAMPLE).astype(np.int64))
    regions, whole = torch.from_numpy(unpack(index.regions[rows])), torch.tensor(index.embeddings[rows]).float()
    moments = [torch.var_mean(each, 0, correction=0) for each in (regions.flatten(0, 1), regions.mean(1), whole)]
    variances, means = map(torch.stack, zip(*moments, strict=True))
    return RegionModel(torch.stack([means, (variances + 0.03 * variances[0].mean()).sqrt()]))


def fit_regions(model: Model, index: Index, labels: Labels | None, rows: np.ndarray) -> Model:
    """`rows` places each image of `labels` in the index."""
    model = replace(model, regions=untaught(index))
    if labels is None:
        return model
    for start in range(0, len(model.layout.terms), _CONCEPTS):
        terms = model.layout.terms[start : start + _CONCEPTS]
        truths = np.stack([_truth(term, labels, model) for term in terms])
        model.regions = teach_regions(model, index, rows, terms, truths)
    if labels.boxes and model.regions:
        model.regions = _with_locators(model, model.regions, index, labels, rows)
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
    words = [model.detector(term.name) for term in terms]
    best = [
        torch.stack(region_logits(words, index, part)).topk(len(BEST), 2) for _, part in blocks(rows[answered], 256)
    ]
    for at, (term, truth) in enumerate(zip(terms, truths[:, answered], strict=True)):
        corrections.pop(name_key(term.name), None)
        if (known := ~np.isnan(truth)).any():
            logits, places = (torch.cat([each[side][at] for each in best])[known] for side in (0, 1))
            corrections[name_key(term.name)] = _correction(
                model.regions.moments, index, rows[answered][known], logits, places, truth[known]
            )
    return replace(model.regions, corrections=corrections)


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


def _covered(corners: np.ndarray, side: int) -> np.ndarray:
    """Boxes × regions: those whose centre a box holds, and always the one that holds the box's own."""
    centres = (np.arange(side) + 0.5) / side
    spans = []
    for low, high in (corners.T[[1, 3]], corners.T[[0, 2]]):
        middle = np.clip((low + high) / 2 * side, 0, side - 1).astype(int)
        spans.append((centres >= low[:, None]) & (centres <= high[:, None]) | (np.arange(side) == middle[:, None]))
    return (spans[0][:, :, None] & spans[1][:, None]).reshape(len(corners), -1)


def _with_locators(model: Model, taught: RegionModel, index: Index, labels: Labels, rows: np.ndarray) -> RegionModel:
    """A classifier of single regions for each concept that boxes show. An attribute's sees only regions in a box."""
    boxes = labels.boxes
    assert boxes is not None
    assert index.regions is not None
    of_boxes = {term: labels.box_truth(term.name, model.vocabulary) for term in model.layout.terms}
    terms = [term for term, truth in of_boxes.items() if (truth == 1).sum() >= MIN_EXAMPLES]
    images = np.flatnonzero(boxes.boxed)
    images = images[np.unique(np.linspace(0, len(images) - 1, _BOXED_IMAGES).astype(int))] if len(images) else images
    if not terms or len(images) < 2 * MIN_EXAMPLES:
        return taught
    means, deviations = taught.moments[:, 0]
    inputs = torch.from_numpy(unpack(index.regions[rows[images]])).sub_(means).div_(deviations)
    kept = np.isin(boxes.rows, images)
    owners, covered = (
        np.searchsorted(images, boxes.rows[kept]),
        _covered(boxes.corners[kept], round(inputs.shape[1] ** 0.5)),
    )

    def regions_of(chosen: np.ndarray) -> np.ndarray:
        flags = np.zeros(inputs.shape[:2], bool)
        np.logical_or.at(flags, owners[chosen], covered[chosen])
        return flags

    targets = np.empty((len(terms), *inputs.shape[:2]), np.float16)
    for target, term in zip(targets, terms, strict=True):
        truth, asked = of_boxes[term][kept], ~np.isnan(_truth(term, labels, model)[images])
        against = regions_of(truth == 0) if term.role == "attribute" else asked[:, None]
        target[:] = np.where(regions_of(truth == 1), 1, np.where(against, 0, np.nan))
    wanted = torch.from_numpy(targets).permute(1, 2, 0)
    words = torch.stack([Word.of(model.fingerprint, term.words).vectors[0] for term in terms])
    prior = torch.nn.functional.pad(_WORD_IN_LOCATOR * words * deviations, (0, 1), value=-2.0)

    def solve(part: slice | Tensor) -> Tensor:
        problem = LinearProblem(inputs[part].flatten(0, 1), wanted[part].flatten(0, 1), prior=prior)
        return problem.solve(LOCATOR_PENALTY, iterations=15)

    vectors = solve(slice(None))
    weights = vectors[:, :-1] / deviations
    locators = {
        name_key(term.name): Correction.on_region(weight, float(bias - weight @ means))
        for term, weight, bias in zip(terms, weights, vectors[:, -1], strict=True)
    }
    attributes, objects = (
        [at for at, term in enumerate(terms) if term.role == role] for role in ("attribute", "object")
    )
    if not attributes or not objects:
        return replace(taught, locators=locators)
    # Phrases are calibrated on a third of the images, by locators that have not seen those.
    held = torch.arange(len(images)) % 3 == 0
    vectors = solve(~held)
    logits, shares, answers = inputs[held] @ vectors[:, :-1].T + vectors[:, -1], [], []
    for target in objects:
        on_object = of_boxes[terms[target]][kept] == 1
        shown = regions_of(on_object).any(1)[held]
        for attribute in attributes:
            shares.append(attribute_share(logits[shown, :, target], [logits[shown, :, attribute]])[1])
            answers.append(regions_of(on_object & (of_boxes[terms[attribute]][kept] == 1)).any(1)[held][shown])
    phrases = fit_platt(torch.cat(shares)[:, None], torch.from_numpy(np.concatenate(answers)).float()[:, None])[:, 0]
    return replace(taught, locators=locators, phrases=phrases)
