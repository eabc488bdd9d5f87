"""Learning a concept from labels of whole images, through the regions where it is strongest."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from visualgebra.index.arrays import blocks, spread_rows
from visualgebra.index.index import Index
from visualgebra.index.regions import mix, unpack
from visualgebra.labels.labels import Labels
from visualgebra.scorers.modules.detectors import BEST, Detector, LearnedDetector, region_weights
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.solvers.corrections import Solver, fit_to_labels

# The prior variance of a logit's correction through the best regions, the mean region and the whole image; of its
# bias; and of the starting detector's share. Chosen on the labelled scenes.
VARIANCES = (6.0, 2.0, 1.5)
BIAS_VARIANCE, SLOPE_VARIANCE = 1.0, 0.03
_FROM_NOTHING, _ROUNDS = 2.0, 2  # for a concept with no detector to start from: a factor on the variances, and passes
_SAMPLE = 256  # images that measure the moments


def uses_regions(index: Index, labels: Labels | None) -> bool:
    """Return whether to learn on regions. A catalogue does not: its labels name the one object of each image."""
    terms = [] if labels is None or labels.boxes else labels.vocabulary.terms
    return index.regions is not None and not any(term.role == "object" and term.single_valued for term in terms)


def moments_of(index: Index, typical: np.ndarray) -> Tensor:
    """Return the mean, then the deviation, of a region, of the mean region and of the whole image: 2 × 3 × width."""
    assert index.regions is not None
    rows = typical[spread_rows(len(typical), _SAMPLE)]
    regions, whole = torch.from_numpy(unpack(index.regions[rows])), torch.tensor(index.embeddings[rows]).float()
    moments = [torch.var_mean(each, 0, correction=0) for each in (regions.flatten(0, 1), regions.mean(1), whole)]
    variances, means = map(torch.stack, zip(*moments, strict=True))
    return torch.stack([means, (variances + 0.03 * variances[0].mean()).sqrt()])


def best_regions(
    detectors: Sequence[Detector], index: Index, rows: np.ndarray, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return each detector's logit for each row, and the regions that it rests on: detectors × rows × 3."""
    best = torch.empty(len(detectors), len(rows), len(BEST))
    places = torch.empty_like(best, dtype=torch.long)
    for first, part in blocks(rows, 256) if detectors else ():
        span, logits = slice(first, first + len(part)), Images.of(index, part, device).run(detectors)
        best[:, span], places[:, span] = torch.stack(logits).topk(len(BEST), 2)
    return best @ torch.tensor(BEST), places


def pools_at(places: Tensor, index: Index) -> np.ndarray:
    """Return the weight that each region has in a detector's logit (rows × regions), from its best `places`."""
    assert index.regions is not None
    pools = np.zeros((len(places), index.regions["mixtures"].shape[1]), np.float32)
    np.put_along_axis(pools, places.numpy(), np.array(BEST), 1)
    return pools


def correction(
    moments: Tensor,
    index: Index,
    rows: np.ndarray,
    beliefs: Tensor,
    pools: np.ndarray,
    truth: np.ndarray,
    solve: Solver,
    freedom: float = 1.0,
) -> Tensor:
    """Return the `LearnedDetector` vector that brings the `beliefs` about some rows nearer to their `truth`.

    It reads three vectors of each image: its regions as weighed by `pools`, its mean region, and the whole image.
    """
    means, deviations = moments
    sizes = (freedom * torch.tensor(VARIANCES)[:, None] / means.shape[1]).sqrt() / deviations

    def features(chosen: np.ndarray) -> Tensor:
        return ((_three_vectors(index, rows[chosen], pools[chosen]) - means) * sizes).flatten(1)

    weights, slope, bias = solve(beliefs.numpy(), truth, features, BIAS_VARIANCE, SLOPE_VARIANCE)
    weights = weights * sizes.flatten()
    return torch.cat([weights, torch.tensor([slope, bias - float(weights @ means.flatten())])])


def corrected(vector: Tensor, index: Index, rows: np.ndarray, beliefs: Tensor, pools: np.ndarray) -> Tensor:
    """Return the `beliefs` about some rows once a `correction` has been added to them."""
    spans = (slice(first, first + len(part)) for first, part in blocks(rows, 256))
    change = torch.cat([_three_vectors(index, rows[span], pools[span]).flatten(1) @ vector[:-2] for span in spans])
    return vector[-2] * beliefs + change + vector[-1]


def _three_vectors(index: Index, rows: np.ndarray, pools: np.ndarray) -> Tensor:
    assert index.regions is not None
    mixed = mix(index.regions[rows], np.stack([pools, np.full_like(pools, 1 / pools.shape[1])], 1))
    return torch.from_numpy(np.concatenate([mixed, index.embeddings[rows][:, None]], 1)).float()


def from_nothing(moments: Tensor, index: Index, rows: np.ndarray, truth: np.ndarray, device: torch.device) -> Tensor:
    """Return a `LearnedDetector` vector for a concept that has no word or box to say where it is.

    Its first places are those most like the positive images. Each round then learns from them, and finds better ones.
    """
    rows, truth = rows[~np.isnan(truth)], truth[~np.isnan(truth)]
    positive, negative = (index.embeddings[rows[truth.round() == value]].mean(0, dtype=np.float32) for value in (1, 0))
    weights = region_weights(torch.from_numpy(positive - negative) / moments[1, 0] ** 2, 0.0)
    base_rate = float(np.log(float(truth.sum()) / float((1 - truth).sum())))
    beliefs = torch.full((len(rows),), base_rate)
    for _ in range(_ROUNDS):
        pools = pools_at(best_regions([LearnedDetector(weights).to(device)], index, rows, device)[1][0], index)
        weights = correction(moments, index, rows, beliefs, pools, truth, fit_to_labels, _FROM_NOTHING)
        weights[-1] += weights[-2] * base_rate
        weights[-2] = 0
    return weights
