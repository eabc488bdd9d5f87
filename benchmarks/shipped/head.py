"""Training the object head on the frozen backbone's tokens. It takes about 22 minutes on one core, and 7 GB."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from common import say
from PIL import Image
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, layer_norm, one_hot

from shipped.photos import BACKBONE, Truth
from shipped.views import seen_in
from visualgebra.backbones.backbone import resolve
from visualgebra.backbones.object_head import LAYERS, SIDE, ObjectHead, token_centres
from visualgebra.common.objects import areas, centres, ious

_EPOCHS, _BATCH = (12, 4), 16  # on the photos as they are, and then with crops and more noise
_CROPS = 2400
_SMALLEST_CROP = 0.6  # of a photo's sides
_DROPPED_TOKENS = 0.1


def train_head(truth: Truth, *, quick: bool) -> ObjectHead:
    """Return a head that has seen each training photo as it is, and most of them as a mirrored crop too."""
    rows, rng = truth.training, np.random.default_rng(0)
    sides = rng.uniform(_SMALLEST_CROP, 1, (len(rows), 1))
    starts = rng.uniform(0, 1 - sides, (len(rows), 2))
    sides, starts = sides[:_CROPS], starts[:_CROPS]
    crops, paths = np.hstack([starts, starts + sides]), [truth.paths[row] for row in rows]
    torch.manual_seed(0)
    head = ObjectHead(resolve(BACKBONE).fingerprint.width)
    sample = torch.cat(list(_tokens(paths[:: max(1, len(paths) // 100)], None))).float()
    head.deviation, head.mean = torch.std_mean(layer_norm(sample, sample.shape[-1:]).flatten(2).flatten(0, 1), 0)
    inputs = torch.empty(len(rows) + _CROPS, SIDE**2, len(head.mean), dtype=torch.bfloat16)
    for view, cropped in zip(inputs.split(len(rows)), (None, crops), strict=True):
        for part, layers in zip(view.split(4), _tokens(paths[: len(view)], cropped), strict=True):
            part.copy_(head.standardise(layers.float()))
    boxes, real = truth.boxes[rows], truth.nouns[rows] >= 0
    mirrored, shown = seen_in(torch.tensor(crops).float(), boxes[:_CROPS], truth.nouns[rows[:_CROPS]])
    head.outputs.weight.data *= 0.1
    first, second = (1, 1) if quick else _EPOCHS
    _fit(head, inputs[: len(rows)], boxes, real, first, dropped=0.3, noise=0.0)
    _fit(head, inputs, torch.cat([boxes, mirrored]), torch.cat([real, shown >= 0]), second, dropped=0.35, noise=0.3)
    return head


def _tokens(paths: Sequence[Path], crops: np.ndarray | None) -> Iterator[Tensor]:
    """Yield the tokens of four photos at a time. With `crops`, each is cut and mirrored first."""
    backbone = resolve(BACKBONE)
    network = backbone.network().bfloat16().requires_grad_(False)

    def read(at: int) -> np.ndarray:
        if crops is None:
            return backbone.preprocessing.read(paths[at])
        photo = Image.open(paths[at]).convert("RGB")
        box = tuple(crops[at] * np.tile(photo.size, 2))
        return np.asarray(photo.resize(backbone.preprocessing.size, Image.Resampling.BICUBIC, box))[:, ::-1]

    for chosen in torch.arange(len(paths)).split(4):
        pixels = torch.from_numpy(np.stack([read(at) for at in chosen.tolist()]))
        yield network.tokens(backbone.preprocessing(pixels).bfloat16(), LAYERS)


def _fit(
    head: ObjectHead, inputs: Tensor, boxes: Tensor, real: Tensor, epochs: int, *, dropped: float, noise: float
) -> None:
    """Train with a share of the channels `dropped`, and with another photo's tokens added as `noise`."""
    matrices = [each for name, each in head.named_parameters() if each.ndim == 2 and name.startswith(("pr", "bl"))]
    others = [each for each in head.parameters() if all(each is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, 2e-3, weight_decay=0.2, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 3e-3, weight_decay=0.01, fused=True),
    ]
    batches = len(inputs) // _BATCH

    def rate(step: int) -> float:
        return min((step + 1) / 40, 1, (1 - step / (epochs * batches)) / 0.7)

    def dropout(share: float, *shape: int) -> Tensor:
        return ((torch.rand(shape) > share) / (1 - share)).bfloat16()

    schedules = [torch.optim.lr_scheduler.LambdaLR(each, rate) for each in optimisers]
    for epoch in range(epochs):
        for rows in torch.randperm(len(inputs))[: batches * _BATCH].view(batches, _BATCH):
            batch = inputs.index_select(0, rows)
            batch.addcmul_(batch.roll(1, 0), noise * torch.randn(_BATCH, 1, 1).bfloat16())
            batch.mul_(dropout(dropped, _BATCH, 1, batch.shape[2]))
            with torch.autocast("cpu", torch.bfloat16):
                found = head(batch.mul_(dropout(_DROPPED_TOKENS, _BATCH, SIDE**2, 1)))
            used = real[rows].any(0) | (torch.arange(real.shape[1]) == 0)
            _loss(*found, boxes[rows][:, used], real[rows][:, used]).backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 2.0)
            for optimiser, schedule in zip(optimisers, schedules, strict=True):
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
        say("epoch", epoch + 1, "of", epochs)


def _loss(found: Tensor, logits: Tensor, boxes: Tensor, real: Tensor) -> Tensor:
    """Each token in the middle of an object learns its box by the GIoU loss, and its score learns the overlap.

    A token in two objects goes to the one that it fits better, against that object's best token. A token in none
    scores most of its best overlap.
    """
    with torch.no_grad():
        reach = (0.4 * (boxes[..., 2:] - boxes[..., :2])).clamp_min(0.75 / SIDE)[:, None]
        distances = ((token_centres(found)[:, None] - centres(boxes)[:, None]).abs() / reach).amax(3)
        overlaps = ious(found, boxes) * real[:, None]
        fits = (overlaps + 0.05) * (1 - distances**2 / 2) * ((distances < 1) & real[:, None])
        fits /= fits.amax(1, keepdim=True).clamp_min(1e-6)
        best, owners = (fits * (1 + 0.1 * overlaps) * areas(boxes)[:, None].clamp_min(1e-4) ** -0.1).max(2)
        weights = one_hot(owners, boxes.shape[1]) * (best > 0)[..., None] * fits**2
        weights = (weights / weights.sum(1, keepdim=True).clamp_min(1) ** 0.6).sum(2)  # large objects have many tokens
        wanted = boxes.gather(1, owners[..., None].expand(-1, -1, 4))
    overlap = ious(found[:, :, None], wanted[:, :, None])[..., 0, 0]
    union = (areas(found) + areas(wanted)) / (1 + overlap)
    hull = areas(torch.cat([found.minimum(wanted)[..., :2], found.maximum(wanted)[..., 2:]], 2))
    quality = torch.where(best > 0, overlap.detach(), 0.8 * overlaps.amax(2))
    of_scores = binary_cross_entropy_with_logits(logits, quality, 0.3 + weights, reduction="sum")
    return (2 * ((2 - overlap - union / hull) * weights).sum() + of_scores) / weights.sum().clamp_min(1)
