"""A stand-in for a CUDA card, which computes on the CPU and refuses what CUDA refuses.

It finds a tensor on the wrong device. It says nothing of a real card's kernels, rounding, memory or speed.
"""

from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from visualgebra.backbones import devices
from visualgebra.export.tape import flattened

CARD, CPU = torch.device("cuda:0"), torch.device("cpu")
_MAY_MIX = {"copy_", "expand_as", "view_as", "__set__", "_has_compatible_shallow_copy_type"}


def _is_on_card(tensor):
    return not tensor.is_mkldnn and getattr(tensor.untyped_storage(), "is_on_card", False)


def _placed(result, on_card):
    for each in flattened(result):
        if isinstance(each, Tensor):
            each.untyped_storage().is_on_card = on_card
    return result


def _moved(tensor, *args, copy=False, **kwargs):
    if args and isinstance(args[0], Tensor):
        args = CARD if _is_on_card(args[0]) else args[0].device, args[0].dtype
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    on_card = _is_on_card(tensor) if device is None else device.type == "cuda"
    options = {"copy": copy or on_card != _is_on_card(tensor), "memory_format": layout or torch.preserve_format}
    return _placed(tensor.to(CPU if on_card else device, dtype, **options), on_card)


class _Generator(torch.Generator):
    def __new__(cls, device=CPU):
        generator = super().__new__(cls)
        generator.is_on_card = torch.device(device).type == "cuda"
        return generator


class _Card(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name in ("to", "cpu"):
            return _moved(*args, **kwargs) if name == "to" else _moved(args[0], CPU)
        tensors = [each for each in flattened((args, kwargs)) if isinstance(each, Tensor)]
        on_card = any(map(_is_on_card, tensors))
        if on_card and func == Tensor.device.__get__:
            return CARD
        if on_card and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__") and _is_on_card(args[0]):  # indices may be on the CPU
            is_scattered = any(isinstance(each, Tensor) for each in flattened(args[1]))
            tensors = [each for each in args[2:] if isinstance(each, Tensor) and is_scattered]
        elif name == "__setitem__":
            on_card = any(_is_on_card(each) for each in flattened(args[1]) if isinstance(each, Tensor))
        if kwargs.get("device") is not None and name != "_parse_to":
            on_card, tensors = torch.device(kwargs["device"]).type == "cuda", []
            kwargs = kwargs | {"device": CPU} if on_card else kwargs
            args = [each.clone() if isinstance(each, Tensor) else each for each in args]
        strays = [each for each in tensors if on_card and each.ndim and not _is_on_card(each) and name not in _MAY_MIX]
        if strays or (kwargs.get("generator") and on_card != kwargs["generator"].is_on_card):
            raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")
        result = func(*args, **kwargs)
        return _placed(result, on_card) if name != "copy_" and (on_card or "device" in kwargs) else result


@contextmanager
def pretend_card():
    """Have `cuda` name the stand-in. The CPU stays the default device."""
    with pytest.MonkeyPatch.context() as patch, _Card():
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        patch.setattr(torch.cuda, "get_device_name", lambda device: "a stand-in")
        patch.setattr(torch, "Generator", _Generator)
        patch.setattr(devices, "_why_unusable", lambda device: None)
        yield
