"""Arithmetic on stored numbers as they are: tensors with no copy, and oneDNN's 8-bit matrix products on x86."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

_POINTWISE = ([1, 1], [0, 0], [1, 1], 1)  # stride, padding, dilation, groups
_WIDENED = 1 << 18  # values at a time, which stay in the processor's cache as floats


def view(block: np.ndarray) -> Tensor:
    """Return a block as a tensor with no copy. It is only ever read, so a read-only map may pass for writable."""
    block = np.asarray(block, block.dtype.newbyteorder("="))
    if any(stride < 0 or stride % block.itemsize for stride in block.strides):  # torch has no such strides
        block = block.copy()
    interface = block.__array_interface__ | {"data": (block.ctypes.data, False)}
    return torch.from_numpy(np.asarray(SimpleNamespace(owner=block, __array_interface__=interface)))


def to_tensor(block: np.ndarray, device: torch.device) -> Tensor:
    """Return a copy of stored embeddings in single precision, on a device."""
    return view(block).to(device, torch.float32, copy=True)


def has_values(tensor: Tensor) -> bool:
    """Return whether a tensor's numbers can be looked at. They cannot while a module is traced, or under `vmap`."""
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return not (is_traced or tensor.is_meta or torch._C._functorch.is_functorch_wrapped_tensor(tensor))


def fill(whole: Tensor, parts: Iterable[Tensor]) -> Tensor:
    """Do what `torch.cat(parts, out=whole)` does, but let go of each part as soon as it is made.

    Small results that are kept in a list stop glibc from reusing the large temporaries that were freed between them.
    A loop over blocks then takes as much memory as if it had no blocks.
    """
    start = 0
    for part in parts:
        whole[start : start + len(part)] = part
        start += len(part)
    return whole


def map_rows(function: Callable[[Tensor], Tensor], rows: Tensor, dtype: torch.dtype, dim: int = 0) -> Tensor:
    """Apply `function` to `rows` in the precision `dtype`. The rows lie along `dim` of its result.

    Stored rows are narrower than that. They are widened a few at a time, so that the copy stays in the processor's
    cache.
    """
    if rows.dtype == dtype or rows.device.type != "cpu":
        return function(rows.to(dtype))
    size = max(1, _WIDENED // max(1, rows.shape[1]))
    wide = rows.new_empty(min(size, len(rows)), rows.shape[1], dtype=dtype)
    return torch.cat([function(wide[: len(part)].copy_(part)) for part in rows.split(size)], dim)


def to_levels(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the nearest weights that a `ByteProduct` can hold: whole numbers, and a scale for each row of them."""
    # AVX2 adds the products of two neighbouring bytes in 16 bits, which two weights of 128 in all cannot overflow.
    pairs = weight.unflatten(1, (-1, 2)).sum(2)
    scales = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp_min(1e-12) / 127
    return (weight / scales[:, None]).round_(), scales


class ByteProduct:
    """Rows of bytes times a weight matrix. A 1 × 1 convolution is the quicker, but only the linear map has a GELU.

    A byte stands for `step * (byte - zero)`, and `shifted` says whether `zero` will be other than 0.
    """

    def __init__(self, weight: Tensor, *, shifted: bool = False, gelu: str | None = None) -> None:
        levels, self.scales = to_levels(weight)
        self.sums, self.gelu = levels.sum(1) * self.scales, gelu
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        if gelu:
            self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        else:
            kernel, shape = levels.to(torch.int8)[:, :, None, None], [1, weight.shape[1], 1, 256]
            self.packed = torch.ops.onednn.qconv_prepack(kernel, self.scales, 1.0, int(shifted), *_POINTWISE, shape)

    def __call__(self, levels: Tensor, step: float = 1.0, zero: int = 0, bias: Tensor | None = None) -> Tensor:
        levels, given = levels.to(torch.uint8), (step, zero, self.packed, self.scales, self.zeros, bias)
        if self.gelu:
            return torch.ops.onednn.qlinear_pointwise(levels, *given, 1.0, 0, torch.float32, "gelu", [], self.gelu)
        image = levels[None, None].permute(0, 3, 1, 2)
        found = torch.ops.onednn.qconv2d_pointwise(image, *given, *_POINTWISE, 1.0, 0, torch.float32, "none", [], "")
        return found[0, :, 0].T


class ByteDots:
    """The same with a pass for each row of weights. Where the CPU has VNNI, a pass takes a fifth of the time."""

    def __init__(self, weight: Tensor) -> None:
        levels, self.scales = to_levels(weight)
        self.columns = [row.T for row in levels.to(torch.int8).split(1)]

    def __call__(self, levels: Tensor) -> Tensor:
        sums = torch.empty(len(self.columns), len(levels), 1, dtype=torch.int32)
        for column, out in zip(self.columns, sums, strict=True):
            torch._int_mm(levels, column, out=out)
        return (sums[:, :, 0] * self.scales[:, None]).T


@cache
def has_byte_products() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and _is_right(ByteProduct)


def has_vnni() -> bool:
    """Return whether the CPU multiplies and adds bytes in one AVX-512 instruction."""
    return getattr(torch.cpu, "_is_vnni_supported", lambda: False)()


@cache
def has_byte_dots() -> bool:
    return has_vnni() and torch.backends.cpu.get_cpu_capability() == "AVX512" and _is_right(ByteDots)


def _is_right(kind: type[ByteProduct | ByteDots]) -> bool:
    """On the largest bytes. Not every build of torch has the operators."""
    weight = torch.tensor([[127.0, 0, 64, 63], [-127, 127, -63, -64]]).repeat(1, 16)
    rows = torch.full((8, 64), 255, dtype=torch.uint8)
    with suppress(RuntimeError, AttributeError):
        return torch.allclose(kind(weight)(rows), rows.float() @ weight.T)
    return False
