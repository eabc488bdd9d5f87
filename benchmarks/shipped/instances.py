"""Learning which regions are separate objects, and how many are missed. One network serves every noun."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, nll_loss

from shipped.photos import BACKBONE, Photos, where
from visualgebra import Backbone
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.object_head import LAYERS
from visualgebra.backbones.regions import token_weights
from visualgebra.common.objects import Objects, cell_boxes, count_distribution, ious
from visualgebra.index.loose import embed_images
from visualgebra.index.regions import unpack
from visualgebra.language.nouns import NOUNS
from visualgebra.scorers.count import MOST
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.instances import InstanceNetwork, initial_weights
from visualgebra.scorers.modules.regions import Regions
from visualgebra.scorers.words.by_text import Words
from visualgebra.scorers.words.vectors import several_direction

_BATCH = 96
_BOX_WEIGHT = 0.3  # of each object's loss, against that of the count
_COMMON = -0.4  # the power of a noun's number of photos by which each is drawn, so that `person` drowns no other


class Examples(NamedTuple):
    """One row for each noun in each photo that shows it."""

    logits: Tensor
    several: Tensor
    several_in_all: Tensor
    boxes: Tensor
    objectness: Tensor
    wanted: Tensor  # 1 for the one region that best outlines each true object
    counts: Tensor
    nouns: Tensor


def examples(photos: Photos, rows: Tensor, words: Words, images_of: Callable[[Tensor], Images]) -> Examples:
    """Return what the detectors of some `words` see in the boxed photos at some rows."""
    parts = []
    for at, noun in enumerate(NOUNS):
        if not len(shown := rows[photos.truth.counts[rows, at] > 0]):
            continue
        images, several = images_of(shown), several_direction(photos.fingerprint, noun)
        boxes, objectness = images.regions.boxes, images.regions.objectness
        overlaps = ious(boxes, photos.truth.boxes[shown]) * (photos.truth.nouns[shown] == at)[:, None]
        fits = overlaps * (objectness[..., None] + 0.1).sqrt() * (overlaps > 0.35) * (objectness[..., None] > 0)
        wanted = (((overlaps - 0.35) / 0.25).clamp(0, 1) * (fits == fits.amax(1, keepdim=True))).amax(2)
        seen = images.run([words.detector(noun)])[0], images.regions.vectors @ several, images.embeddings @ several
        parts.append((*seen, boxes, objectness, wanted, photos.truth.counts[shown, at], torch.full_like(shown, at)))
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


def fit_instances(photos: Photos, learned: Words, cells: Tensor) -> dict[str, Tensor]:
    """Return the network's weights. `learned` has nouns that did not train on the held-out photos.

    It starts on the training photos, and ends on the held-out ones, where the head and the nouns make their real
    mistakes. It also sees the nouns read from their text, and `cells` in place of objects.
    """
    training, held_out = photos.truth.training, photos.truth.held_out
    by_text = Words(photos.fingerprint, photos.fingerprint.word_constants)

    def on_cells(rows: Tensor) -> Images:
        return Images(photos.whole[rows], Regions(cells[where(torch.isin(held_out, rows))]), torch.float32)

    first, last = (
        [examples(photos, rows, each, photos.images) for each in (learned, by_text)] for rows in (training, held_out)
    )
    of_cells = [examples(photos, held_out, each, on_cells) for each in (learned, by_text)]
    torch.manual_seed(0)
    network = InstanceNetwork(initial_weights()).requires_grad_()
    train(network, [*first, first[0], of_cells[0], *first, first[0], of_cells[1]], 1200, 0.01)
    train(network, [*last, last[0], of_cells[0], *last, last[0], of_cells[1]], 200, 0.003)
    return dict(network.layers)


def predicted(network: InstanceNetwork, batch: Examples) -> tuple[Tensor, Tensor]:
    """Return each region's logit, and the distribution of the count from 1 up."""
    regions = Regions(batch.boxes, boxes=batch.boxes, objectness=batch.objectness)  # it reads no vectors
    logits, missed = network(batch.logits, regions, batch.several, batch.several_in_all)
    chances = count_distribution(Objects(batch.boxes, logits.sigmoid()), MOST, missed)[:, 1:] + 1e-7
    return logits, chances / chances.sum(1, keepdim=True)


def train(network: InstanceNetwork, sets: Sequence[Examples], steps: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    for step in range(steps):
        chosen = sets[step % len(sets)]
        rows = torch.multinomial(torch.bincount(chosen.nouns)[chosen.nouns] ** _COMMON, _BATCH, replacement=True)
        batch = Examples(*(each[rows] for each in chosen))
        logits, chances = predicted(network, batch)
        of_boxes = binary_cross_entropy_with_logits(
            logits, batch.wanted, (batch.objectness > 0).float(), reduction="sum"
        )
        (nll_loss(chances.log(), batch.counts.clamp_max(MOST) - 1) + _BOX_WEIGHT * of_boxes / _BATCH).backward()
        optimiser.param_groups[0]["lr"] = rate * min(1, 1.5 * (1 - step / steps))
        optimiser.step()
        optimiser.zero_grad()
