"""The base of every module that a query is built from."""

from functools import cached_property

import torch
from torch import nn

from visualgebra.storage.checksums import digest


class Part(nn.Module):
    """A torch module that is never changed once it is made, so that a checksum can stand for what it computes."""

    @cached_property
    def checksum(self) -> str:
        """A checksum of this module's class, settings and weights, and of those of the modules inside it."""
        return checksum_of(self)


def checksum_of(module: nn.Module) -> str:
    """Return the checksum of any module. Its public numbers, texts and tuples count as its settings."""
    settings = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, int | float | str | tuple) and name[0] != "_" and name not in ("training", "checksum")
    }
    weights = [each.detach().cpu().numpy() for each in (*module.parameters(False), *module.buffers(False))]
    # `children` would list a module that is held twice only once.
    inside = [getattr(each, "checksum", None) or checksum_of(each) for each in module._modules.values() if each]
    return digest(type(module).__name__, repr(settings), *weights, inside)


def identity(module: nn.Module) -> int:
    """Return what tells a module from all others. It is also that of the stand-ins that `torch.export` makes for it."""
    return id(module.__dict__)


def frozen(weights: torch.Tensor) -> nn.Parameter:
    """Return weights as a parameter that takes no gradient unless a user asks for one."""
    return nn.Parameter(weights.detach(), requires_grad=False)
