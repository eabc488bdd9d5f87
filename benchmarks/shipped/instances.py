"""Learning which regions are separate objects, and how many are missed. One network serves every noun."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, nll_loss, normalize, pad

from shipped.photos import BACKBONE, Photos, logistic, where
from visualgebra import Backbone
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.object_head import LAYERS
from visualgebra.backbones.regions import token_weights
from visualgebra.common.objects import Objects, cell_boxes, ious
from visualgebra.index.loose import embed_images
from visualgebra.index.regions import unpack
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.instances import MOST, InstanceNetwork, initial_weights
from visualgebra.scorers.modules.regions import Regions
from visualgebra.scorers.scorer import prefixed
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.vectors import number_directions

_BATCH = 96
_BOX_WEIGHT = 0.3  # of each object's loss, against that of the count
_COMMON = -0.4  # the power of a noun's number of photos by which each is drawn, so that `person` drowns no other
_FADED = 0.15  # the share of examples whose numbers are turned down, as they are for a phrase
_NUMBER_PENALTY = 0.0005


class Examples(NamedTuple):
    """One row for each noun in each photo that shows it."""

    logits: Tensor
    by_text: Tensor
    several: Tensor
    numbers: Tensor  # the whole photo's products with the noun's `number_directions`
    boxes: Tensor
    objectness: Tensor
    wanted: Tensor  # 1 for the one region that best outlines each true object
    counts: Tensor
    nouns: Tensor
    rows: Tensor


def _outlines(boxes: Tensor, objectness: Tensor, true: Tensor, real: Tensor) -> Tensor:
    """Return 1 for the one region that best outlines each real box, and less if it does so badly."""
    overlaps = ious(boxes, true) * real[:, None]
    fits = overlaps * (objectness[..., None] + 0.1).sqrt() * (overlaps > 0.35) * (objectness[..., None] > 0)
    return (((overlaps - 0.35) / 0.25).clamp(0, 1) * (fits == fits.amax(1, keepdim=True))).amax(2)


def examples(photos: Photos, rows: Tensor, words: Sequence[Words], images_of: Callable[[Tensor], Images]) -> Examples:
    """Return what nouns see in the boxed photos at some rows. Each photo is read by the `words` of its fold."""
    parts, truth, nothing = [], photos.truth, torch.zeros(MOST + 1, photos.fingerprint.width)
    for (at, noun), (fold, own) in product(enumerate(NOUNS), enumerate(words)):
        if not len(shown := rows[(truth.counts[rows, at] > 0) & (truth.sources[rows] % len(words) == fold)]):
            continue
        images, numbers = images_of(shown), number_directions(photos.fingerprint, noun, nothing)
        boxes, objectness = images.regions.boxes, images.regions.objectness
        wanted = _outlines(boxes, objectness, truth.boxes[shown], truth.nouns[shown] == at)
        seen = images.run([own.detector(noun), own.plain(noun) if own.is_learned(noun) else own.detector(noun)])
        seen += [images.regions.vectors @ numbers[MOST], images.embeddings @ numbers.T]
        parts.append((*seen, boxes, objectness, wanted, truth.counts[shown, at], torch.full_like(shown, at), shown))
    return Examples(*map(torch.cat, zip(*parts, strict=True)))


class _Cells(nn.Module):
    """Pools the cells of a grid, as an index from before objects has them."""

    def __init__(self) -> None:
        super().__init__()
        self.network, self.weights = resolve(BACKBONE).network(), token_weights(torch.from_numpy(cell_boxes(49)))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels)

    def with_regions(self, pixels: Tensor) -> Tensor:
        return self.network.pool(self.network.tokens(pixels, LAYERS)[:, :, -1], self.weights)


def held_out_cells(photos: Photos) -> Tensor:
    """Return the vectors of the held-out photos' cells."""
    backbone = Backbone(_Cells(), mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
    return torch.from_numpy(
        unpack(embed_images([photos.truth.paths[at] for at in photos.truth.held_out], backbone).regions)
    )


def fit_instances(photos: Photos, folds: Sequence[Words], cells: Tensor) -> dict[str, Tensor]:
    """Return what `instance_weights` holds. The nouns of each of the `folds` did not train on that fold's photos.

    It starts on all the photos, and ends mostly on the held-out ones, where the head makes its real mistakes. It also
    sees the nouns read from their text, and the first held-out photos' `cells` in place of objects.
    """
    truth, by_text = photos.truth, [Words(photos.fingerprint, photos.fingerprint.word_constants)]
    held_out, usual = truth.held_out, normalize(photos.whole.mean(0), dim=0)

    def on_cells(rows: Tensor) -> Images:
        return Images(photos.whole[rows], Regions(cells[where(torch.isin(held_out, rows))]), torch.float32)

    first, last, of_cells = (
        [examples(photos, rows, each, images_of) for each in (folds, by_text)]
        for rows, images_of in (
            (torch.arange(len(truth.paths)), photos.images),
            (held_out, photos.images),
            (held_out[: len(cells)], on_cells),
        )
    )
    torch.manual_seed(0)
    network, learned = InstanceNetwork(initial_weights()).requires_grad_(), torch.zeros(MOST, len(usual))
    whole = photos.whole - (photos.whole @ usual).outer(usual)  # so that what is learned is no bias
    for own, steps, rate in ((first, 2500, 0.01), (last, 400, 0.002)):
        sets = [each for of_grid in of_cells for each in (*own, own[0], first[0], of_grid)]
        train(network, learned.requires_grad_(), whole, sets, steps, rate)
    boxes, objectness = (photos.columns[name][held_out].float() for name in ("boxes", "objectness"))
    wanted = _outlines(boxes, objectness, truth.boxes[held_out], truth.nouns[held_out] >= 0)
    slope, offset = logistic(objectness[objectness > 0, None], wanted[objectness > 0], torch.tensor([30.0]))
    return prefixed(dict(network.layers), "layers") | {
        "numbers": pad(learned - (learned @ usual).outer(usual), (0, 0, 0, 1)),
        "objectness": torch.cat([slope, offset[None]]),
    }


def train(
    network: InstanceNetwork, learned: Tensor, whole: Tensor, sets: Sequence[Examples], steps: int, rate: float
) -> None:
    """Train the network, and what is `learned` of numbers from the `whole` photos' vectors, on the `sets` in turn."""
    groups = [{"params": network.parameters()}, {"params": [learned]}]
    optimiser = torch.optim.AdamW(groups, rate, weight_decay=0.02, fused=True)
    for step in range(steps):
        chosen = sets[step % len(sets)]
        rows = torch.multinomial(torch.bincount(chosen.nouns)[chosen.nouns] ** _COMMON, _BATCH, replacement=True)
        batch = Examples(*(each[rows] for each in chosen))
        columns = {"boxes": batch.boxes, "objectness": batch.objectness} if batch.objectness.any() else {}
        regions = Regions(batch.boxes, **columns)  # it reads no vectors
        logits, missed = network(batch.logits, batch.by_text, regions, batch.several, batch.numbers[:, MOST])
        kept = (2 * torch.rand(_BATCH, 1) / _FADED - 1).clamp(0, 1)
        numbers = kept * (batch.numbers[:, :MOST] + whole[batch.rows] @ learned.T)
        logs = network.count(Objects(batch.boxes, logits.sigmoid()), missed, numbers)
        of_boxes = binary_cross_entropy_with_logits(logits, batch.wanted, 1 - regions.is_window, reduction="sum")
        of_count, penalty = nll_loss(logs, batch.counts.clamp_max(MOST) - 1), _NUMBER_PENALTY * learned.square().sum()
        (of_count + _BOX_WEIGHT * of_boxes / _BATCH + penalty).backward()
        for group, factor in zip(optimiser.param_groups, (1, 2), strict=True):
            group["lr"] = factor * rate * min(1, 1.5 * (1 - step / steps))
        optimiser.step()
        optimiser.zero_grad()
