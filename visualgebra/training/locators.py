"""Learning from boxes: for each concept, whether a single region lies on such an object."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.index import Index
from visualgebra.index.regions import unpack
from visualgebra.labels.labels import Labels
from visualgebra.labels.vocabulary import MIN_EXAMPLES
from visualgebra.language.expression import Concept
from visualgebra.language.names import name_key
from visualgebra.models.detectors import Correction, RegionModel, attribute_share
from visualgebra.models.linear import LinearProblem
from visualgebra.models.model import Model
from visualgebra.models.words import Word
from visualgebra.training.calibration import fit_platt

LOCATOR_PENALTIES = (1000.0, 1000.0)
_WORD_IN_LOCATOR = 15.0
_BOXED_IMAGES = 800


def covered(corners: np.ndarray, side: int) -> np.ndarray:
    """Boxes × regions: those whose centre a box holds, and always the one that holds the box's own."""
    centres = (np.arange(side) + 0.5) / side
    spans = []
    for low, high in (corners.T[[1, 3]], corners.T[[0, 2]]):
        middle = np.clip((low + high) / 2 * side, 0, side - 1).astype(int)
        spans.append((centres >= low[:, None]) & (centres <= high[:, None]) | (np.arange(side) == middle[:, None]))
    return (spans[0][:, :, None] & spans[1][:, None]).reshape(len(corners), -1)


def with_locators(model: Model, taught: RegionModel, index: Index, labels: Labels, rows: np.ndarray) -> RegionModel:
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
    owners = np.searchsorted(images, boxes.rows[kept])
    inside = covered(boxes.corners[kept], round(inputs.shape[1] ** 0.5))

    def regions_of(chosen: np.ndarray) -> np.ndarray:
        flags = np.zeros(inputs.shape[:2], bool)
        np.logical_or.at(flags, owners[chosen], inside[chosen])
        return flags

    targets = np.empty((len(terms), *inputs.shape[:2]), np.float16)
    for target, term in zip(targets, terms, strict=True):
        truth, asked = (
            of_boxes[term][kept],
            ~np.isnan(labels.truth_of_bound(Concept(term.name), model.vocabulary)[images]),
        )
        against = regions_of(truth == 0) if term.role == "attribute" else asked[:, None]
        target[:] = np.where(regions_of(truth == 1), 1, np.where(against, 0, np.nan))
    wanted = torch.from_numpy(targets).permute(1, 2, 0)
    words = torch.stack([Word.of(model.fingerprint, term.words).vectors[0] for term in terms])
    prior = torch.nn.functional.pad(_WORD_IN_LOCATOR * words * deviations, (0, 1), value=-2.0)

    def solve(part: slice | Tensor) -> Tensor:
        problem = LinearProblem(inputs[part].flatten(0, 1), wanted[part].flatten(0, 1), prior=prior)
        firm, loose = (problem.solve(penalty, iterations=12) for penalty in LOCATOR_PENALTIES)
        return torch.where(torch.tensor([[term.role == "attribute"] for term in terms]), firm, loose)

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
