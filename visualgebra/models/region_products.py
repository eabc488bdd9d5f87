"""Dot products with packed regions, which are never spelled out. Nearly all of a scan's time is spent here."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from visualgebra import kernels
from visualgebra.index.regions import CENTRE, rotate

_AT_ONCE = 512  # images, which then stay in the processor's last cache
_WIDENED = 1024  # rows of bytes, whose floats stay in a nearer one


def region_products(records: np.ndarray, vectors: Tensor) -> Tensor:
    """Images × regions × vectors."""
    turned = torch.from_numpy(rotate(vectors.double().numpy())).to(vectors.dtype)
    low, high = turned.chunk(2, 1)
    times = _in_bytes if vectors.dtype == torch.float32 and kernels.has_byte_products() else _in_floats
    # A byte is its low level plus 16 times its high one, so only the low one has to be cut out.
    of_bytes, of_lows, centre = times(high / 16), times(low - high / 16), CENTRE * turned.sum(1)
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


def _in_floats(weights: Tensor) -> Callable[[Tensor], Tensor]:
    wide = weights.new_empty(_WIDENED, weights.shape[1])
    return lambda rows: torch.cat([wide[: len(part)].copy_(part) @ weights.T for part in rows.split(_WIDENED)])


def _in_bytes(weights: Tensor) -> Callable[[Tensor], Tensor]:
    """The weights are rounded to 8 bits, and so is what that leaves. Together they are right to a part in 10,000."""
    levels, scales = kernels.to_levels(weights)
    coarse = levels * scales[:, None]
    product = kernels.ByteProduct(torch.cat([coarse, weights - coarse]))
    return lambda rows: torch.add(*product(rows).chunk(2, 1))
