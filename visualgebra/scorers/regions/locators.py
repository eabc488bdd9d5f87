"""Learning from boxes: for each concept, whether a single region lies on such an object."""

import numpy as np
import torch
from torch import Tensor

from visualgebra.common.objects import centres, ious
from visualgebra.index.arrays import spread_rows
from visualgebra.index.index import Index
from visualgebra.index.regions import unpack
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.language.expression import Concept
from visualgebra.language.names import name_key, normalize_name
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.detectors import LearnedDetector, region_weights
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.linear import LinearProblem
from visualgebra.scorers.words.vectors import directions

# Chosen on the labelled scenes and mosaics. Half of the mosaics' shoes come twice, which flatters a weak penalty
# unless every copy of a held-out shoe is kept from training.
_OBJECT_PENALTY, _ATTRIBUTE_PENALTY = 1000.0, 5000.0
_WORD_IN_LOCATOR = 25.0
_OVERLAP = 0.35  # the IoU past which an object lies on a box
_BOXED_IMAGES = 2000


def covered(corners: np.ndarray, index: Index, rows: np.ndarray) -> np.ndarray:
    """Return the regions that lie on each box, which is in the image at its row: boxes × regions.

    An object does if it overlaps the box well. A window does if either holds the centre of the other.
    """
    assert index.boxes is not None
    boxes, regions = corners[:, None], np.asarray(index.boxes[rows], np.float32)

    def holds_centre(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
        return ((outer[..., :2] <= centres(inner)) & (centres(inner) < outer[..., 2:])).all(2)

    is_object = index.columns["objectness"][rows] > 0 if "objectness" in index.columns else False
    on_window = holds_centre(boxes, regions) | holds_centre(regions, boxes)
    return np.where(is_object, ious(boxes, regions)[:, 0] > _OVERLAP, on_window)


def fit_locators(
    model: Model, moments: Tensor, index: Index, labels: Labels, rows: np.ndarray
) -> tuple[dict[str, Tensor], Tensor | None]:
    """Return a classifier of single regions for each concept that boxes show, and the calibration of the attributes.

    An attribute's classifier learns only from the regions that lie in a box.
    """
    boxes = labels.boxes
    assert boxes is not None
    assert index.regions is not None
    of_boxes = {term: labels.box_truth(term.name, model.vocabulary) for term in model.learned.values()}
    terms = [term for term, truth in of_boxes.items() if (truth == 1).sum() >= MIN_EXAMPLES]
    images = np.setdiff1d(np.flatnonzero(boxes.boxed), boxes.rows[~boxes.measured])  # a crowd's objects are anywhere
    images = images[spread_rows(len(images), _BOXED_IMAGES)] if len(images) else images
    if not terms or len(images) < 2 * MIN_EXAMPLES:
        return {}, None
    means, deviations = moments[:, 0].to(model.device)
    inputs = torch.from_numpy(unpack(index.regions[rows[images]])).to(model.device).sub_(means).div_(deviations)
    kept = np.isin(boxes.rows, images)
    owners = np.searchsorted(images, boxes.rows[kept])
    inside = covered(boxes.corners[kept], index, rows[boxes.rows[kept]])

    def regions_of(chosen: np.ndarray) -> np.ndarray:
        flags = np.zeros(inputs.shape[:2], bool)
        np.logical_or.at(flags, owners[chosen], inside[chosen])
        return flags

    targets = np.empty((len(terms), *inputs.shape[:2]), np.float16)
    for target, term in zip(targets, terms, strict=True):
        truth = of_boxes[term][kept]
        asked = ~np.isnan(labels.truth_of_bound(Concept(term.name), model.vocabulary)[images])
        against = regions_of(truth == 0) if term.role == "attribute" else asked[:, None]
        target[:] = np.where(regions_of(truth == 1), 1, np.where(against, 0, np.nan))
    wanted = torch.from_numpy(targets).permute(1, 2, 0).to(model.device)
    prior = torch.nn.functional.pad(_WORD_IN_LOCATOR * _words(model, terms) * deviations, (0, 1), value=-2.0)
    is_attribute = torch.tensor([term.role == "attribute" for term in terms], device=model.device)

    def solve(part: slice | Tensor) -> list[Tensor]:
        vectors = torch.empty_like(prior)
        for chosen, penalty in ((~is_attribute, _OBJECT_PENALTY), (is_attribute, _ATTRIBUTE_PENALTY)):
            if chosen.any():
                x, y = inputs[part].flatten(0, 1), wanted[part].flatten(0, 1)[:, chosen]
                known = slice(None) if (asked := ~y.isnan().all(1)).all() else asked
                vectors[chosen] = LinearProblem(x[known], y[known], prior=prior[chosen]).solve(penalty, iterations=25)
        weights = vectors[:, :-1] / deviations
        return [
            region_weights(weight, float(bias - weight @ means))
            for weight, bias in zip(weights, vectors[:, -1], strict=True)
        ]

    locators = {name_key(term.name): learned.cpu() for term, learned in zip(terms, solve(slice(None)), strict=True)}
    if not is_attribute.any():
        return locators, None
    # Attributes are calibrated on a third of the images, by locators that have not seen those.
    held = np.arange(len(images)) % 3 == 0
    detectors = list(map(LearnedDetector, solve(torch.tensor(~held, device=model.device))))
    logits = torch.stack(Images.of(index, rows[images[held]], model.device).run(detectors))[is_attribute].cpu()
    answers = torch.from_numpy(targets[:, held]).float()[is_attribute.cpu()]
    known = ~answers.isnan()
    if not 0 < answers[known].mean() < 1:
        return locators, None
    return locators, fit_platt(logits[known][:, None], answers[known][:, None])[:, 0]


def _words(model: Model, terms: list[Term]) -> Tensor:
    """Return the direction of each concept's words, or zeros on a backbone that has no constants for words."""
    if model.fingerprint.word_constants is None:
        return torch.zeros(len(terms), model.fingerprint.width, device=model.device)
    texts = [normalize_name(words := model.words(term.name)) or words for term in terms]
    return directions(model.fingerprint, texts).to(model.device)
