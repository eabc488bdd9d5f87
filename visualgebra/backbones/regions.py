"""Networks that give an image's regions: the objects that a head finds, or the cells of a grid.

Each returns tensors by the names of the arguments that a compiled query takes.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from visualgebra.backbones.colours import ColourHistogram, gaussian_weights
from visualgebra.backbones.object_head import LAYERS, SIDE, ObjectHead
from visualgebra.common.objects import cell_boxes, ious

HEAD_FILE = Path(__file__).with_name("data") / "siglip2-objects.safetensors"
# Chosen on held-out scenes. More of either add nothing, and with no windows the nouns lose most of a point of AP.
OBJECTS, WINDOWS = 22, 9
_SPREAD = 0.28  # of the Gaussian that weighs a box's tokens, as a share of its sides
_SUPPRESSED = (0.35, 0.75)  # the overlaps with a better box between which a box's score falls to 0
_LEAST_SCORE = 1e-3  # only a window has 0


class Cells(nn.Module):
    """Gives the 7 × 7 cells of a `network` that has a method `with_regions`."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        vectors = self.network.with_regions(pixels)
        return {"embeddings": vectors[:, 0], "regions": vectors[:, 1:]}


class ObjectFinder(nn.Module):
    """Gives the objects in the tokens of a SigLIP 2 `network`, and after them a few plain windows.

    Each region has a vector in the space of words, a box, an objectness and the colours of its pixels.
    """

    def __init__(self, network: Any) -> None:
        super().__init__()
        with torch.device("meta"):  # so that no random weights are drawn
            self.head = ObjectHead(network.model.config.hidden_size)
        self.head.load_state_dict({name: each.float() for name, each in load_file(HEAD_FILE).items()}, assign=True)
        self.network, self.histogram = network, ColourHistogram()
        self.windows = nn.Buffer(torch.from_numpy(cell_boxes(WINDOWS)))

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return self.from_tokens(self.network.tokens(pixels, LAYERS), pixels)

    def from_tokens(self, layers: Tensor, pixels: Tensor) -> dict[str, Tensor]:
        """Return the same from the tokens of the head's layers, and the `pixels` from -1 to 1 that gave them."""
        dtype = self.windows.dtype  # boxes need more digits than the network may have
        candidates, logits = self.head(self.head.standardise(layers.to(dtype)))
        boxes, scores = best_boxes(candidates, logits, OBJECTS + 1)
        # The last objects fade into the whole picture, so that it hardly matters which of them rounding lets in.
        scores, cut = scores[:, :-1], scores[:, -1:]
        clarity = functional.pad((2 * (scores - cut) / cut).clamp_max(1.0), (0, WINDOWS), value=1.0)[..., None]
        boxes = torch.cat([boxes[:, :-1], self.windows.expand(boxes.shape[0], -1, -1)], 1)
        vectors = self.network.pool(layers[:, :, -1], clarity * token_weights(boxes) + (1 - clarity) / SIDE**2)
        return {
            "embeddings": vectors[:, 0],
            "regions": vectors[:, 1:],
            "boxes": boxes,
            "objectness": functional.pad(scores, (0, WINDOWS)),
            "colours": self.histogram(pixels.to(dtype) / 2 + 0.5, boxes),
        }


def token_weights(boxes: Tensor) -> Tensor:
    """Return each token's share in each box's vector: … × tokens."""
    across, down = gaussian_weights(boxes, SIDE, _SPREAD).unbind(-2)
    return (down[..., None] * across[..., None, :]).flatten(-2)


def best_boxes(boxes: Tensor, logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the best of each image's candidate boxes, and their scores, after box voting and soft suppression.

    Voting draws the candidates for one object together, so it hardly matters which of them wins.
    """
    boxes, scores = boxes.clamp(0.0, 1.0), logits.sigmoid()
    votes = (ious(boxes, boxes) + 0.01).square().square().square() * scores[:, None].square()
    boxes = votes @ boxes / votes.sum(2, keepdim=True)
    low, high = _SUPPRESSED
    overlaps = (ious(boxes, boxes) * (scores[:, None] > scores[:, :, None])).amax(2)
    scores, best = (scores * ((high - overlaps) / (high - low)).clamp(0.0, 1.0)).topk(count, 1)
    return boxes.gather(1, best[..., None].expand(-1, -1, 4)), scores.clamp_min(_LEAST_SCORE)
