"""Learning the detectors of the 80 nouns, and the calibration of every other word."""

from __future__ import annotations

import string

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from shipped.photos import Photos, logistic, where
from visualgebra.backbones.text import embed_text
from visualgebra.common.objects import areas, intersections, ious
from visualgebra.language.attribute_words import CLOSE_UP_SHARE, DISTANT_SHARE
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.modules.detectors import BEST
from visualgebra.scorers.solvers.optimise import minimise
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.shipped import LEARNED
from visualgebra.scorers.words.vectors import directions, stored_vectors

# All chosen on the held-out photos.
_REGION_VARIANCE, _CONTEXT_VARIANCE, _WHOLE_VARIANCE = 3.0, 1.0, 5.0  # of a logit's correction, before any label
_BOX_WEIGHT = 0.05  # of each region's loss, against its photo's
_VIEW_WEIGHT = 0.5  # of a view's loss, against a whole photo's
_EPOCHS, _BATCH = 6, 200
_REMARKED_LOGIT = 1.5  # what a thing should score, on average, in a photo where somebody remarked on it
_TYPICAL_RIDGE = 0.4
_MEANINGLESS, _MEANINGLESS_LOGIT = (
    24,
    -2.0,
)  # made-up names, and what they may score in the best hundredth of the photos
# Words that are near every photo because they are often true, and nouns whose close-ups nearly always show one of them.
_OFTEN_TRUE = {
    ("man", "woman", "boy", "girl"): ("person",),
    ("indoors",): ("bed", "couch", "oven", "refrigerator", "toilet"),
    ("outdoors",): ("boat", "bus", "cow", "fire hydrant", "giraffe", "sheep", "train"),
}
_KINDS_OF_PICTURE = ["a photo of an everyday scene.", "a product photo on a plain background."]
# In standard deviations of the boxed photos: where half of the calibration holds, and the logits for each one.
# The labelled shoes and mosaics lie past 3.5.
_EVERYDAY_REACH, _EVERYDAY_STEEPNESS = 2.8, 4.0


def best_of(logits: Tensor) -> Tensor:
    """Return each photo's logits from those of its regions: photos × regions × words."""
    return torch.tensor(BEST) @ logits.topk(len(BEST), 1).values


def _targets(photos: Photos, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return how far each region shows each learned word, and whether each photo does."""
    true, nouns, boxes = photos.truth.boxes[rows], photos.truth.nouns[rows], photos.columns["boxes"][rows].float()
    flags = [nouns == at for at in range(len(NOUNS))]
    flags = torch.stack([*flags, areas(true) > CLOSE_UP_SHARE, (areas(true) < DISTANT_SHARE) & (nouns >= 0)], 2)
    within = intersections(boxes, true) / areas(boxes)[:, :, None].minimum(areas(true)[:, None]).clamp_min(1e-6)
    of_objects, of_windows = ((ious(boxes, true) - 0.2) / 0.35).clamp(0, 1), ((within - 0.3) / 0.4).clamp(0, 1) / 2
    shown = torch.where(photos.columns["objectness"][rows, :, None] > 0, of_objects, of_windows)
    best = torch.zeros(*boxes.shape[:2], len(LEARNED))
    for at in where((nouns >= 0).any(0)):
        best = best.maximum(shown[:, :, at, None] * flags[:, None, at])
    return best, flags.any(1).float()


def _prior_root(vectors: Tensor, variance: float) -> Tensor:
    """Return the matrix that takes standard normal weights to ones that add about `variance` to a logit."""
    sizes, axes = torch.linalg.eigh(vectors.T.cov())
    gains = (sizes + 0.3 * sizes.mean()) ** -0.25
    return (axes * gains * (variance / (gains**2 * sizes).sum()).sqrt()).T


def fit_nouns(photos: Photos, rows: Tensor) -> dict[str, Tensor]:
    """Return the learned words' weights from some boxed photos. Each starts as its text vector."""
    words, sample = directions(photos.fingerprint, LEARNED), photos.regions[rows[:300]].flatten(0, 1)
    centre, whole_centre = sample.mean(0), photos.whole[rows].mean(0)
    regions = torch.cat([(photos.regions[part] - centre).bfloat16() for part in rows.split(50)])
    whole, objectness = photos.whole[rows] - whole_centre, photos.columns["objectness"][rows].float()
    sizes = areas(photos.columns["boxes"][rows].float()).sqrt() * (objectness > 0)
    outlines = torch.stack([objectness, (objectness > 0).float(), sizes], 2)
    weights = torch.where(photos.truth.sources[rows] == rows, 1.0, _VIEW_WEIGHT)[:, None]
    of_regions, of_photos = map(torch.cat, zip(*(_targets(photos, part) for part in rows.split(50)), strict=True))
    roots = [
        _prior_root(*each)
        for each in ((sample, _REGION_VARIANCE), (whole, _CONTEXT_VARIANCE), (whole, _WHOLE_VARIANCE))
    ]
    moves, shared, own = (torch.zeros(shape, requires_grad=True) for shape in ((3, *words.shape), 10, (6, len(words))))

    def parts() -> tuple[Tensor, ...]:
        region = 35 * (1 + 0.3 * shared[0] + 0.1 * own[0])[:, None] * words + moves[0] @ roots[0]
        context = 10 * shared[1] * words + moves[1] @ roots[1]
        alone = (32 + 10 * shared[2]) * words + moves[2] @ roots[2]
        on_objects = torch.broadcast_tensors(2 + shared[5], shared[7], 2 * shared[8] + own[2] / 2, shared[9] / 2)
        share, bias = 0.3 * shared[3] + 0.1 * own[1], shared[4] + own[3] - 6
        return region, context, share, bias, torch.stack(on_objects), alone, own[4] - 4

    torch.manual_seed(0)
    optimiser = torch.optim.Adam([moves, shared, own], 0.06, betas=(0.9, 0.99), fused=True)
    batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(rows)).split(_BATCH)]
    for step, batch in enumerate(batches):
        region, context, share, bias, on_objects, alone, alone_bias = parts()
        logits, of_whole = (regions[batch] @ region.T.bfloat16()).float(), whole[batch] @ alone.T + alone_bias
        logits = logits + (share * logits.mean(1) + whole[batch] @ context.T + bias)[:, None]
        large = sizes[batch, :, None] * (on_objects[3] * of_whole.detach())[:, None]
        logits = logits + outlines[batch] @ on_objects[:3] + large
        losses = [
            binary_cross_entropy_with_logits(found, true[batch], weight, reduction="sum")
            for found, true, weight in (
                (best_of(logits), of_photos, weights[batch]),
                (of_whole, of_photos, weights[batch]),
                (logits + shared[6] + own[5], of_regions, _BOX_WEIGHT * weights[batch, None]),
            )
        ]
        penalty = (moves.square().sum() + own[:3].square().sum()) / 2
        (sum(losses) / len(batch) + penalty / len(rows)).backward()
        optimiser.param_groups[0]["lr"] = 0.06 * min(1, 1.5 * (1 - step / len(batches)))
        optimiser.step()
        optimiser.zero_grad()
    region, context, share, bias, on_objects, alone, alone_bias = (each.detach() for each in parts())
    bias = bias - (1 + share) * (region @ centre) - context @ whole_centre
    return {
        "on_regions": torch.cat([region, context, share[:, None], bias[:, None]], 1),
        "on_whole": torch.cat([alone, (alone_bias - alone @ whole_centre)[:, None]], 1),
        "on_objects": on_objects.T,
    }


def _meaningless_words() -> list[str]:
    """Return made-up names, which no photo shows."""
    rng, names = np.random.default_rng(0), []
    for at in range(_MEANINGLESS):
        letters = "".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 8)))
        names.append(f"{letters[:3]} {rng.integers(100, 99_999)}" if at % 3 else letters)
    return names


def fit_other_words(photos: Photos) -> dict[str, Tensor]:
    """Return the calibration of a word that has only its text. The 80 nouns' own texts stand in for such words.

    A word's mean cosine with all photos is taken off, as a vague word is near them all without being true of any.
    Among the nouns only `person` is that near, and it is also the commonest, so a fit would learn the opposite. A ridge
    regression on the word's vector then gives back what boxes and remarks show to be missing.
    """
    boxed, words = slice(len(photos.truth.paths)), directions(photos.fingerprint, NOUNS)
    usual_region, usual_whole = photos.regions.mean((0, 1)), photos.whole.mean(0)

    def cosines(vectors: Tensor, rows: Tensor | slice) -> Tensor:
        of_regions = photos.regions[rows] @ vectors.T - vectors @ usual_region
        return torch.stack([best_of(of_regions), of_regions.mean(1), (photos.whole[rows] - usual_whole) @ vectors.T], 2)

    features, truth = cosines(words, boxed), (photos.truth.counts > 0).float()
    # A rare noun counts for as much as a common one, as most words are rare.
    shares = (truth.sum(0).median() / truth.sum(0)).sqrt().clamp_max(1).expand_as(truth)
    scale, offset = logistic(features.flatten(0, 1), truth.flatten(), torch.full((3,), 30.0), None, shares.flatten())
    logits, own = features @ scale + offset, torch.zeros(len(NOUNS), requires_grad=True)
    minimise(lambda: binary_cross_entropy_with_logits(logits + own, truth, reduction="sum"), [own], iterations=20)
    examples = [(word, float(each), 1.0) for word, each in zip(words, own.detach(), strict=True)]
    for names, signs in _OFTEN_TRUE.items():
        is_sign = torch.isin(photos.truth.nouns, torch.tensor([NOUNS.index(each) for each in signs]))
        rows, often = (
            where((is_sign & (areas(photos.truth.boxes) > CLOSE_UP_SHARE)).any(1)),
            directions(photos.fingerprint, names),
        )
        examples += [
            (word, -float((cosines(often, rows) @ scale + offset).amax(1).quantile(0.1)), 2.0) for word in often
        ]
    for name, remarks in photos.colours[~photos.colours.object.isin(NOUNS)].groupby("object"):
        if len(remarks) > 2 or name in stored_vectors(photos.fingerprint):
            word = directions(photos.fingerprint, [name])
            missing = _REMARKED_LOGIT - (cosines(word, torch.tensor(remarks.row.unique())) @ scale + offset).mean()
            examples.append((word[0], float(missing), len(remarks) / (len(remarks) + 6)))
    made_up = directions(photos.fingerprint, _meaningless_words())
    excess = (cosines(made_up, boxed) @ scale + offset).quantile(0.99, 0) - _MEANINGLESS_LOGIT
    examples += [(word, -max(0.0, float(each)), 1.0) for word, each in zip(made_up, excess, strict=True)]
    vectors, (wanted, weights) = torch.stack([each[0] for each in examples]), torch.tensor([e[1:] for e in examples]).T
    mixture = torch.linalg.solve(vectors @ vectors.T + torch.diag(_TYPICAL_RIDGE / weights), wanted)
    typical = mixture @ vectors - (scale[0] + scale[1]) * usual_region - scale[2] * usual_whole
    return {"scale": torch.cat([scale, offset[None]]), "typical": typical}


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
        (maps,) = photos.images(torch.tensor(remarks.row.unique())).run([words.detector(colour)])
        logits.append(best_of(maps[..., None])[:, 0])
    return 0.5 - torch.cat(logits).quantile(0.1)
