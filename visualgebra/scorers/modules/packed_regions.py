"""The regions of a batch of images as an index stores them. Nearly all of a scan's time is spent here."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from visualgebra.common import kernels
from visualgebra.index.regions import CENTRE
from visualgebra.scorers.modules.regions import Regions

_AT_ONCE = 256  # images, which then stay in the processor's cache
_AT_ONCE_ON_A_GPU = 4096
_FEW = 4  # vectors, for which a pass each is quicker than one for all


class PackedRegions(Regions):
    """Gives the numbers that `Regions` gives for the unpacked `records`, without ever unpacking them.

    On an x86 CPU, products in single precision are taken in 8 bits.
    """

    def __init__(self, records: np.ndarray, **columns: Tensor) -> None:
        self.levels, self.scales, self.mixtures = (
            kernels.view(records[field]) for field in ("levels", "scales", "mixtures")
        )
        self.images, self.count = self.mixtures.shape[:2]
        self.like, self.columns = torch.zeros(()), columns

    def products(self, weights: Tensor) -> Tensor:
        device, on_cpu = weights.device, weights.device.type == "cpu"
        low, high = _rotate(weights).chunk(2, 1)
        in_bytes = on_cpu and weights.dtype == torch.float32 and kernels.has_byte_products()
        times = _in_bytes if in_bytes else _in_floats
        # A byte is its low level plus 16 times its high one, so only the low one has to be cut out.
        of_bytes, of_lows = times(high / 16), times(low - high / 16)
        ones = torch.ones(1, low.shape[1], dtype=torch.uint8, device=device)
        centre = CENTRE * (17 * of_bytes(ones) + of_lows(ones))  # by the same rounded weights, or errors would add up
        size, images = _AT_ONCE if on_cpu else _AT_ONCE_ON_A_GPU, len(self.levels)
        products = weights.new_empty(images, len(weights), self.count)
        bytes_buffer = ones.new_empty(self.levels[:size].shape)
        mixtures_buffer = weights.new_empty(self.mixtures[:size].shape)
        for start in range(0, images, size):
            part, count = slice(start, start + size), min(size, images - start)
            rows = bytes_buffer[:count].copy_(self.levels[part]).flatten(0, 1)
            found = of_bytes(rows).add_(of_lows(rows.bitwise_and_(15))).sub_(centre)
            found = found.unflatten(0, (count, -1)).mul_(self.scales[part, :, None].to(device))
            torch.bmm(found.mT, mixtures_buffer[:count].copy_(self.mixtures[part]).mT, out=products[part])
        return products.transpose(0, 1)

    def largest(self, values: Tensor, count: int) -> Tensor:
        if values.device.type != "cpu" or values.requires_grad:
            return super().largest(values, count)
        return torch.from_numpy(np.sort(values.numpy(), 1)[:, -count:])  # four times as quick as `topk`


def _rotate(weights: Tensor) -> Tensor:
    """Turn weights as `index.regions.rotate` turned the stored vectors."""
    spectrum = torch.fft.fft(weights.detach().double(), norm="ortho")
    return (spectrum.real - spectrum.imag).to(weights.dtype)


def _in_floats(weights: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda rows: kernels.map_rows(lambda wide: wide @ weights.T, rows, weights.dtype)


def _in_bytes(weights: Tensor) -> Callable[[Tensor], Tensor]:
    """Round the weights to 8 bits, and also what that leaves over. A cosine is then right to about 0.00001."""
    levels, scales = kernels.to_levels(weights)
    coarse = levels * scales[:, None]
    kind = kernels.ByteDots if len(weights) <= _FEW and kernels.has_byte_dots() else kernels.ByteProduct
    product = kind(torch.cat([coarse, weights - coarse]))
    return lambda rows: torch.add(*product(rows).chunk(2, 1))
