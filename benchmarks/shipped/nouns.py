"""Learning the detectors of the 80 nouns, and the calibration of every other word."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from shipped.photos import Photos, logistic, spreads_of, where
from visualgebra.backbones.text import embed_text
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.modules.detectors import BEST
from visualgebra.scorers.modules.objects import SIDE
from visualgebra.scorers.regions.locators import covered
from visualgebra.scorers.solvers.linear import LinearProblem
from visualgebra.scorers.solvers.optimise import minimise
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.modules import NounDetector
from visualgebra.scorers.words.shipped import LEARNED, ShippedWords
from visualgebra.scorers.words.vectors import directions

# All chosen on a held-out third of the boxed photos.
_LOCATOR_PENALTY, _WORD_IN_LOCATOR, _LOCATOR_SHARE = 1000.0, 25.0, 0.6
_REGION_VARIANCE, _CONTEXT_VARIANCE, _WHOLE_VARIANCE = 4.0, 1.5, 5.0
_REMARKED_LOGIT = 1.5  # what a thing should score, on average, in a photo where somebody remarked on it
_TYPICAL_RIDGE = 0.4
_FOLDS = 3
_KINDS_OF_PICTURE = ["a photo of an everyday scene.", "a product photo on a plain background."]
# In standard deviations of the boxed photos: where half of the calibration holds, and the logits for each one.
# The labelled shoes and mosaics lie past 3.5.
_EVERYDAY_REACH, _EVERYDAY_STEEPNESS = 2.8, 4.0

Maps = Callable[[str, Tensor], Tensor]  # gives a word's logits for the regions of some rows


def fit_nouns(photos: Photos, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return each learned word's weights on regions, and those on whole images, from some of the boxed photos."""
    constants, words = photos.fingerprint.word_constants, directions(photos.fingerprint, LEARNED)
    regions, whole = photos.regions[rows], photos.whole[rows]
    truths = torch.stack([photos.truth(word)[rows] for word in LEARNED])
    starts = (constants.on_regions.region * words).lerp(_locators(photos, rows, words), _LOCATOR_SHARE)
    sample, on_regions, on_whole = regions[:256].flatten(0, 1), [], []
    spreads = spreads_of(sample, _REGION_VARIANCE), spreads_of(whole, _CONTEXT_VARIANCE)
    means, places = regions.mean(1), (regions @ starts.T).topk(len(BEST), 1).indices
    for at, (word, truth) in enumerate(zip(words, truths, strict=True)):
        best = torch.tensor(BEST) @ regions[torch.arange(len(rows))[:, None], places[:, :, at]]
        known = where(~truth.isnan())
        on_regions.append(_corrected(starts[at], best[known], means[known], whole[known], truth[known], spreads))
        prior = constants.on_whole.whole * word
        weights, bias = logistic(whole[known], truth[known], spreads_of(whole, _WHOLE_VARIANCE), prior)
        on_whole.append(pad(weights, (0, 1), value=float(bias)))
    return torch.stack(on_regions), torch.stack(on_whole)


def _locators(photos: Photos, rows: Tensor, words: Tensor) -> Tensor:
    """Return for each word the weights that say whether one region lies in a box of it."""
    boxes, vocabulary = photos.labels.boxes, photos.labels.vocabulary
    inside, targets = covered(boxes.corners, SIDE), np.zeros((len(LEARNED), len(photos.labels), SIDE**2), bool)
    for target, word in zip(targets, LEARNED, strict=True):
        chosen = photos.labels.box_truth(word, vocabulary) == 1
        np.logical_or.at(target, boxes.rows[chosen], inside[chosen])
    regions = photos.regions[rows].flatten(0, 1)
    variances, means = torch.var_mean(regions[:: len(regions) // 10_000 + 1], 0)
    deviations = (variances + 0.03 * variances.mean()).sqrt()
    prior = pad(_WORD_IN_LOCATOR * words * deviations, (0, 1), value=-2.0)
    wanted = torch.from_numpy(targets)[:, rows].flatten(1).T.half()
    problem = LinearProblem(regions.sub_(means).div_(deviations), wanted, prior=prior)
    return problem.solve(_LOCATOR_PENALTY, iterations=25)[:, :-1] / deviations


def _corrected(
    start: Tensor, best: Tensor, means: Tensor, whole: Tensor, truth: Tensor, spreads: tuple[Tensor, Tensor]
) -> Tensor:
    """Return a `NounDetector`'s row, fitted to whether each photo shows the noun, at the regions that `start` chose."""
    centres = [each.mean(0) for each in (best, means, whole)]
    best, means, whole = (each - centre for each, centre in zip((best, means, whole), centres, strict=True))
    moves, numbers = torch.zeros(2, len(start), requires_grad=True), torch.zeros(3, requires_grad=True)

    def parts() -> tuple[Tensor, Tensor, Tensor, Tensor]:
        region = (1 + 0.17 * numbers[0]) * start + spreads[0] * moves[0]
        return region, spreads[1] * moves[1], 0.1 + 0.15 * numbers[1], numbers[2]

    def loss() -> Tensor:
        region, context, share, bias = parts()
        logits = best @ region + share * (means @ region) + whole @ context + bias
        penalty = (moves.square().sum() + numbers[:2].square().sum()) / 2
        return binary_cross_entropy_with_logits(logits, truth, reduction="sum") + penalty

    minimise(loss, [moves, numbers], iterations=60)
    region, context, share, bias = (each.detach() for each in parts())
    bias = bias - (centres[0] + share * centres[1]) @ region - centres[2] @ context
    return torch.cat([region, context, share[None], bias[None]])


def unseen_maps(photos: Photos, on_regions: Tensor, on_whole: Tensor) -> Tensor:
    """Return each learned word's logits for each region of each photo, by a detector that did not train on the photo.

    The operators learn from these, because a detector is surer of its own photos than it will be of a user's.
    """
    boxed, maps = torch.arange(len(photos.labels)), torch.empty(len(LEARNED), *photos.regions.shape[:2])
    parts = [(torch.arange(len(boxed), len(photos.whole)), (on_regions, on_whole))]
    parts += [(boxed[fold::_FOLDS], fit_nouns(photos, boxed[boxed % _FOLDS != fold])) for fold in range(_FOLDS)]
    for rows, weights in parts:
        detectors = [NounDetector(*each) for each in zip(*weights, strict=True)]
        maps[:, rows] = torch.stack(photos.images(rows).run(detectors))
    return maps


def fit_other_words(photos: Photos) -> dict[str, Tensor]:
    """Return the calibration of a word that has only its text. The 80 nouns' own texts stand in for such words."""
    count, words = len(photos.labels), directions(photos.fingerprint, NOUNS)
    typical_region = photos.regions.mean((0, 1))

    def cosines(vectors: Tensor, rows: Tensor | slice) -> Tensor:
        of_regions = photos.regions[rows] @ vectors.T
        best = torch.tensor(BEST) @ of_regions.topk(len(BEST), 1).values
        usual = (vectors @ typical_region).expand_as(best)
        return torch.stack([best, of_regions.mean(1), photos.whole[rows] @ vectors.T, usual], 2)

    features, truth = cosines(words, slice(count)), torch.stack([photos.truth(noun) for noun in NOUNS], 1)
    # A rare noun counts for as much as a common one, as most words are rare.
    shares = (truth.sum(0).median() / truth.sum(0)).sqrt().clamp_max(1).expand_as(truth)
    scale, offset = logistic(features.flatten(0, 1), truth.flatten(), torch.full((4,), 30.0), None, shares.flatten())
    logits = features @ scale + offset
    own = torch.zeros(len(NOUNS), requires_grad=True)
    minimise(lambda: binary_cross_entropy_with_logits(logits + own, truth, reduction="sum"), [own], iterations=50)
    examples = [(word, float(each), 1.0) for word, each in zip(words, own.detach(), strict=True)]
    for name, remarks in photos.colours[~photos.colours.object.isin(NOUNS)].groupby("object"):
        word = directions(photos.fingerprint, [name])
        missing = _REMARKED_LOGIT - (cosines(word, torch.tensor(remarks.row.unique())) @ scale + offset).mean()
        examples.append((word[0], float(missing), len(remarks) / (len(remarks) + 6)))
    vectors, wanted, weights = (
        torch.stack([each[0] for each in examples]),
        *torch.tensor([each[1:] for each in examples]).T,
    )
    mixture = torch.linalg.solve(vectors @ vectors.T + torch.diag(_TYPICAL_RIDGE / weights), wanted)
    typical = scale[3] * typical_region + mixture @ vectors
    return {"scale": torch.cat([scale[:3], offset[None]]), "typical": typical}


def everyday_weights(photos: Photos) -> Tensor:
    """Return the weights and the bias of the logit that an image is an everyday photo, as these all are."""
    scene, product = torch.from_numpy(embed_text(photos.fingerprint, _KINDS_OF_PICTURE))
    deviation, mean = torch.std_mean(photos.whole @ (scene - product))
    slope = _EVERYDAY_STEEPNESS / deviation
    return pad(slope * (scene - product), (0, 1), value=float(slope * (_EVERYDAY_REACH * deviation - mean)))


def colour_offset(photos: Photos) -> Tensor:
    """Return what a bare colour needs added, to be likely in nine of ten photos of a thing of that colour."""
    words, logits = Words(photos.fingerprint, photos.fingerprint.word_constants), []
    for colour, remarks in photos.colours.groupby("colour"):
        maps = photos.maps(words.detector(colour), torch.tensor(remarks.row.unique()))
        logits.append(maps.topk(len(BEST), 1).values @ torch.tensor(BEST))
    return 0.5 - torch.cat(logits).quantile(0.1)


def map_reader(photos: Photos, weights: dict[str, Tensor], unseen: Tensor) -> Maps:
    """Return the function that gives any word's maps: a learned word's from `unseen`, and another's from its text."""
    words = ShippedWords(photos.fingerprint, weights)

    def maps(word: str, rows: Tensor) -> Tensor:
        return unseen[LEARNED.index(word), rows] if word in LEARNED else photos.maps(words.detector(word), rows)

    return maps
