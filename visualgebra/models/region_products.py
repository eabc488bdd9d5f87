"""Dot products with packed regions, which are never spelled out. Nearly all of a scan's time is spent here."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from visualgebra.common import kernels
from visualgebra.index.regions import CENTRE, rotate

_AT_ONCE = 256  # images, which then stay in the processor's cache
_FEW = 4  # vectors, for which a pass each is quicker than one for all


def region_products(records: np.ndarray, vectors: Tensor) -> Tensor:
    """Images × regions × vectors."""
    turned = torch.from_numpy(rotate(vectors.double().numpy())).to(vectors.dtype)
    low, high = turned.chunk(2, 1)
    times = _in_bytes if vectors.dtype == torch.float32 and kernels.has_byte_products() else kernels.widening_product
    # A byte is its low level plus 16 times its high one, so only the low one has to be cut out.
    of_bytes, of_lows = times(high / 16), times(low - high / 16)
    ones = torch.ones(1, low.shape[1], dtype=torch.uint8)
    centre = CENTRE * (17 * of_bytes(ones) + of_lows(ones))  # by the same rounded weights, or their errors would add up
    levels, scales, mixtures = (kernels.view(records[field]) for field in ("levels", "scales", "mixtures"))
    products = turned.new_empty(len(records), len(vectors), mixtures.shape[1])
    bytes_buffer = levels.new_empty(levels[:_AT_ONCE].shape)
    mixtures_buffer = turned.new_empty(mixtures[:_AT_ONCE].shape)
    for start in range(0, len(records), _AT_ONCE):
        part, count = slice(start, start + _AT_ONCE), min(_AT_ONCE, len(records) - start)
        rows = bytes_buffer[:count].copy_(levels[part]).flatten(0, 1)
        found = of_bytes(rows).add_(of_lows(rows.bitwise_and_(15))).sub_(centre)
        found = found.unflatten(0, (count, -1)).mul_(scales[part, :, None])
        torch.bmm(found.mT, mixtures_buffer[:count].copy_(mixtures[part]).mT, out=products[part])
    return products.mT


def _in_bytes(weights: Tensor) -> Callable[[Tensor], Tensor]:
    """The weights are rounded to 8 bits, and so is what that leaves. A cosine is then right to about 0.00001."""
    levels, scales = kernels.to_levels(weights)
    coarse = levels * scales[:, None]
    kind = kernels.ByteDots if len(weights) <= _FEW and kernels.has_byte_dots() else kernels.ByteProduct
    product = kind(torch.cat([coarse, weights - coarse]))
    return lambda rows: torch.add(*product(rows).chunk(2, 1))
