"""Seeded random numbers that never come from torch's global generator, which every thread shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

_DRAWS = {"rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial"}
_DRAWS |= {"uniform_", "kaiming_uniform_", "normal_", "bernoulli_", "random_"}
_LIKES = {"rand_like": "uniform_", "randn_like": "normal_"}  # these take no generator before torch 2.10
_RANDOM = {"dropout", *_DRAWS, *_LIKES}


class _OwnGenerators(TorchFunctionMode):
    """Hands a generator to each draw in this thread. Layers take none themselves, and nor do users' own modules."""

    def __init__(self, seed: int) -> None:
        self.generator = cache(lambda device: torch.Generator(device).manual_seed(seed))

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name not in _RANDOM:
            return function(*args, **kwargs)
        if function is torch.nn.functional.dropout and kwargs["training"] and 0 < (kept := 1 - kwargs["p"]) < 1:
            return args[0] * torch.empty_like(args[0]).bernoulli_(kept, generator=self.generator(args[0].device)) / kept
        if name in _LIKES and "generator" not in kwargs:
            blank = torch.empty_like(*args, **kwargs)
            return getattr(blank, _LIKES[name])(generator=self.generator(blank.device))
        if name in _DRAWS and kwargs.get("generator") is None:
            like = args[0] if args else kwargs.get("tensor")
            device = torch.device(kwargs.get("device") or getattr(like, "device", "cpu"))
            kwargs["generator"] = None if device.type == "meta" else self.generator(device)
        return function(*args, **kwargs)


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Build and train repeatably, with gradients on, whatever other threads draw meanwhile."""
    with _OwnGenerators(seed), torch.inference_mode(False), torch.enable_grad():
        yield np.random.default_rng(seed)
