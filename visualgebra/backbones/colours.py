"""The colours of the pixels in a box, as a soft histogram in Oklab."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# Ottosson's matrices: from linear sRGB to the eye's cones, and from their cube roots to lightness, a and b.
_CONES = (
    (0.41222147, 0.53633254, 0.05144599),
    (0.2119035, 0.68069955, 0.10739696),
    (0.08830246, 0.28171884, 0.6299787),
)
_LAB = (
    (0.21045426, 0.79361779, -0.00407205),
    (1.9779985, -2.42859221, 0.45059371),
    (0.02590404, 0.78277177, -0.80867577),
)
_GREYS = [(lightness, 0.0, 0.0) for lightness in (0.12, 0.26, 0.4, 0.54, 0.68, 0.82, 0.96)]
BINS = _GREYS + [
    (lightness, chroma * math.cos(hue * math.pi / 6), chroma * math.sin(hue * math.pi / 6))
    for lightness in (0.35, 0.58, 0.81)
    for chroma in (0.055, 0.14)
    for hue in range(12)
]
_BIN_WIDTHS = (0.07, 0.02, 0.02)
_SPREAD = 0.2  # of the Gaussian that weighs a box's pixels, as a share of its sides


def gaussian_weights(boxes: Tensor, side: int, spread: float) -> Tensor:
    """Return how much each column and each row of a square grid counts for each box: … × 2 × side, in shares."""
    places = (torch.arange(side, dtype=boxes.dtype, device=boxes.device) + 0.5) / side
    starts, ends = boxes[..., :2, None], boxes[..., 2:, None]
    variances = (spread * (ends - starts)).square() + (0.35 / side) ** 2
    return ((places - (starts + ends) / 2).square() / (-2 * variances)).softmax(-1)


class ColourHistogram(nn.Module):
    """Gives the square root of each of the `BINS`' share of a box's pixels, weighted to the box's middle."""

    def __init__(self) -> None:
        super().__init__()
        widths = torch.tensor(_BIN_WIDTHS)
        self.cones = nn.Buffer(torch.tensor(_CONES))
        self.lab = nn.Buffer(torch.tensor(_LAB) / widths[:, None])
        self.bins = nn.Buffer(torch.tensor(BINS) / widths)

    def forward(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """Return images × boxes × bins, from square `pixels` (images × 3 × side × side) from 0 to 1."""
        rgb = functional.avg_pool2d(pixels, 2, 3).permute(0, 2, 3, 1).clamp_min(1e-4)
        lab = (rgb**2.2 @ self.cones.T) ** (1 / 3) @ self.lab.T
        shares = functional.linear(lab, self.bins, -self.bins.square().sum(1) / 2).softmax(3)
        across, down = gaussian_weights(boxes, shares.shape[1], _SPREAD).unbind(2)
        by_column = (down @ shares.flatten(2)).unflatten(2, shares.shape[2:])
        return ((across[:, :, None] @ by_column)[:, :, 0] + 1e-8).sqrt()
