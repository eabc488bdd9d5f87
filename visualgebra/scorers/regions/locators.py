"""Learning from boxes: for each concept, whether a single region lies on such an object."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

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
from visualgebra.scorers.modules.phrases import BestOfPhrase, PhraseDetector
from visualgebra.scorers.solvers.calibration import fit_platt
from visualgebra.scorers.solvers.linear import LinearProblem
from visualgebra.scorers.words.vectors import directions

# Chosen on the labelled scenes and mosaics. Half of the mosaics' shoes come twice, which flatters a weak penalty
# unless every copy of a held-out shoe is kept from training.
_OBJECT_PENALTY, _ATTRIBUTE_PENALTY = 1000.0, 5000.0
_WORD_IN_LOCATOR = 25.0
# A region's vector also holds a little of the other objects in its picture, and so of their attributes.
# Taking away this share of an attribute's mean logit over the picture leaves more of the region's own.
_CONTRAST = 0.25
_BOXED_IMAGES = 2000


def covered(corners: np.ndarray, side: int) -> np.ndarray:
    """Return the regions of each box (boxes × regions): those whose centre it holds, and the one that holds its own."""
    centres = (np.arange(side) + 0.5) / side
    spans = []
    for low, high in (corners.T[[1, 3]], corners.T[[0, 2]]):
        middle = np.clip((low + high) / 2 * side, 0, side - 1).astype(int)
        spans.append((centres >= low[:, None]) & (centres <= high[:, None]) | (np.arange(side) == middle[:, None]))
    return (spans[0][:, :, None] & spans[1][:, None]).reshape(len(corners), -1)


def fit_locators(
    model: Model, moments: Tensor, index: Index, labels: Labels, rows: np.ndarray
) -> tuple[dict[str, Tensor], Tensor | None]:
    """Return a classifier of single regions for each concept that boxes show, and the calibration of their phrases.

    An attribute's classifier learns only from the regions that lie in a box.
    """
    boxes = labels.boxes
    assert boxes is not None
    assert index.regions is not None
    of_boxes = {term: labels.box_truth(term.name, model.vocabulary) for term in model.learned.values()}
    terms = [term for term, truth in of_boxes.items() if (truth == 1).sum() >= MIN_EXAMPLES]
    images = np.flatnonzero(boxes.boxed)
    images = images[spread_rows(len(images), _BOXED_IMAGES)] if len(images) else images
    if not terms or len(images) < 2 * MIN_EXAMPLES:
        return {}, None
    means, deviations = moments[:, 0].to(model.device)
    inputs = torch.from_numpy(unpack(index.regions[rows[images]])).to(model.device).sub_(means).div_(deviations)
    kept = np.isin(boxes.rows, images)
    owners = np.searchsorted(images, boxes.rows[kept])
    inside = covered(boxes.corners[kept], round(inputs.shape[1] ** 0.5))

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
            region_weights(weight, float(bias - weight @ means), contrast=_CONTRAST if attribute else 0.0)
            for weight, bias, attribute in zip(weights, vectors[:, -1], is_attribute, strict=True)
        ]

    locators = {name_key(term.name): learned.cpu() for term, learned in zip(terms, solve(slice(None)), strict=True)}
    roles = [[at for at, term in enumerate(terms) if term.role == role] for role in ("attribute", "object")]
    if not all(roles):
        return locators, None
    # Phrases are calibrated on a third of the images, by locators that have not seen those.
    held, pairs = np.arange(len(images)) % 3 == 0, list(product(*roles))
    detectors = list(map(LearnedDetector, solve(torch.tensor(~held, device=model.device))))
    seen = Images.of(index, rows[images[held]], model.device)
    seen.run(detectors)
    logits = inputs.new_empty(len(pairs), int(held.sum()))
    answers = np.empty(logits.shape, np.float32)
    for at, (attribute, target) in enumerate(pairs):
        logits[at] = BestOfPhrase(PhraseDetector(detectors[target], [detectors[attribute]], [1]))(seen)
        answers[at] = regions_of((of_boxes[terms[target]] * of_boxes[terms[attribute]])[kept] == 1)[held].any(1)
    return locators, fit_platt(logits.reshape(-1, 1), torch.from_numpy(answers).reshape(-1, 1))[:, 0].cpu()


def _words(model: Model, terms: list[Term]) -> Tensor:
    """Return the direction of each concept's words, or zeros on a backbone that has no constants for words."""
    if model.fingerprint.word_constants is None:
        return torch.zeros(len(terms), model.fingerprint.width, device=model.device)
    texts = [normalize_name(term.words) or term.words for term in terms]
    return directions(model.fingerprint, texts).to(model.device)
