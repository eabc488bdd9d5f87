"""A vision transformer's layers with 8-bit matrix products, for x86 CPUs that have no bfloat16.

Scales are taken from one image at a time, so a vector never depends on the other images of its batch.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from visualgebra.common.kernels import ByteProduct, has_byte_products, has_vnni

_MOST_THREADS = 8  # one image's matrices are too small to share among more
_GELU_FLOOR = -0.171
_LEAST_COSINE = 0.97
_IN_FLOAT = 1  # the first layer, where rounding would move the vector of a drawing or a page of text to a cosine of 0.8


class Layer(NamedTuple):
    """The parts of a transformer layer that normalises before its attention and before its MLP."""

    norm1: nn.LayerNorm
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    out: nn.Linear
    norm2: nn.LayerNorm
    up: nn.Linear
    down: nn.Linear
    heads: int
    gelu: str  # "none" or "tanh", as torch names the approximation
    gains: tuple[Tensor | float, Tensor | float] = (1.0, 1.0)  # on the attention's output, and on the MLP's


class _AfterNorm:
    """A layer norm and the linear maps that read it, with one scale for the whole image.

    A few channels are always far larger than the rest. They are shrunk in the norm, and their weights grown to match.
    """

    def __init__(self, norm: nn.LayerNorm, linears: list[nn.Linear], sample: Tensor, gelu: str | None = None) -> None:
        weight, self.bias = (torch.cat([getattr(each, name) for each in linears]) for name in ("weight", "bias"))
        peaks = sample.flatten(0, 1).abs().amax(0)
        shrink = (peaks.clamp_min(peaks.median()) / weight.square().mean(0).sqrt().clamp_min(1e-5)).sqrt()
        self.norm = (norm.normalized_shape, norm.weight / shrink, norm.bias / shrink, norm.eps)
        self.product = ByteProduct(weight * shrink, shifted=True, gelu=gelu)

    def __call__(self, x: Tensor) -> Tensor:
        x = functional.layer_norm(x, *self.norm)
        low, high = min(float(x.amin()), 0.0), max(float(x.amax()), 1e-6)
        step = (high - low) / 254
        zero = int(np.ceil(-low / step))
        return self.product(torch.add(torch.tensor(zero + 0.5), x, alpha=1 / step, out=x), step, zero, self.bias)


class _IntoResidual:
    """A linear map that adds to the tokens, with a scale for each token: a few of them are a hundred times the rest."""

    def __init__(self, linear: nn.Linear, gain: Tensor | float, floor: float | None = None) -> None:
        self.product = ByteProduct((linear.weight.T * gain).T.contiguous())
        self.bias, self.floor = linear.bias * gain, floor

    def __call__(self, x: Tensor, tokens: Tensor) -> Tensor:
        low = x.amin(1, keepdim=True) if self.floor is None else x.new_full((len(x), 1), self.floor)
        step = (x.amax(1, keepdim=True) - low).clamp_min_(1e-9) / 254
        zero = (-low / step).round_()  # most values are near 0, so it must be a level, or their errors would add up
        added = self.product(x.mul_(1 / step).add_(zero + 0.5))
        return added.addr_(zero[:, 0], self.product.sums, alpha=-1).mul_(step).add_(self.bias).add_(tokens)


class _Int8Layer(nn.Module):
    def __init__(self, layer: Layer, samples: dict[nn.Module, Tensor]) -> None:
        super().__init__()
        self.heads = layer.heads
        self.attend = _AfterNorm(layer.norm1, [layer.query, layer.key, layer.value], samples[layer.norm1])
        self.out = _IntoResidual(layer.out, layer.gains[0])
        self.up = _AfterNorm(layer.norm2, [layer.up], samples[layer.norm2], layer.gelu)
        self.down = _IntoResidual(layer.down, layer.gains[1], _GELU_FLOOR)

    def forward(self, batch: Tensor, *_: Any, **__: Any) -> Tensor:
        return torch.stack([self._image(tokens) for tokens in batch])

    def _image(self, tokens: Tensor) -> Tensor:
        query, keys, values = self.attend(tokens).view(1, len(tokens), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, keys, values)[0].transpose(0, 1).flatten(1)
        tokens = self.out(attended, tokens)
        return self.down(self.up(tokens), tokens)


def wanted(by_default: bool) -> bool:
    return {"0": False, "1": True}.get(os.environ.get("VISUALGEBRA_INT8", ""), by_default)


def suits(device: torch.device, precision: torch.dtype) -> bool:
    """Return whether 8 bits are quicker here than `precision`. With AVX-512 but no VNNI, floats are as quick."""
    quick_floats = torch.backends.cpu.get_cpu_capability() == "AVX512" and not has_vnni()
    slow = device.type == "cpu" and precision == torch.float32 and not quick_floats
    return slow and torch.get_num_threads() <= _MOST_THREADS and has_byte_products()


@torch.inference_mode()
def quantise(network: Any, preprocess: Callable[[Tensor], Tensor]) -> bool:
    """Put 8-bit layers in place of the network's `layers()`, unless they fail to give its vectors on this machine."""
    try:
        stack, parts = network.layers()
    except AttributeError:  # no transformer, or a release of transformers that names the parts otherwise
        return False
    originals, pixels, samples = list(stack), preprocess(torch.from_numpy(_discs())[None]), dict[nn.Module, Tensor]()
    hooks = [
        norm.register_forward_hook(lambda norm, _, output: samples.update({norm: output}))
        for layer in parts
        for norm in (layer.norm1, layer.norm2)
    ]
    expected = network(pixels)
    for hook in hooks:
        hook.remove()
    try:
        for number, layer in enumerate(parts[_IN_FLOAT:], _IN_FLOAT):
            stack[number] = _Int8Layer(layer, samples)
        if torch.cosine_similarity(network(pixels), expected) > _LEAST_COSINE:
            return True
    except (RuntimeError, AttributeError):  # oneDNN's operators are not in every build of torch
        pass
    for number, original in enumerate(originals):
        stack[number] = original
    return False


def _discs(side: int = 224) -> np.ndarray:
    """Overlapping discs of all sizes under a plain sky: a picture with the edges and flat parts of a photo."""
    rng, picture = np.random.default_rng(0), np.full((side, side, 3), (200, 210, 220), np.uint8)
    rows, columns = np.ogrid[:side, :side]
    for radius in 40 / np.sqrt(np.arange(1, 400)):
        y, x = rng.uniform((side / 3, 0), side)
        picture[(rows - y) ** 2 + (columns - x) ** 2 < radius**2] = rng.normal(rng.uniform(0, 255), 35, 3).clip(0, 255)
    return picture
