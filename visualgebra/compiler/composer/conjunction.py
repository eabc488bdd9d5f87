"""The learned AND of two classifiers, as a module to call by hand."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from visualgebra.compiler.composer.networks import Composition
from visualgebra.errors import VisualgebraError


class Conjunction(nn.Module):
    """Takes the vectors of two classifiers to that of their AND. `Algebra.composition_module` gives one.

    A vector is a `neural` classifier's `coef_` followed by its `intercept_`. NOT negates a vector, so the OR of `u`
    and `v` is `-module(-u, -v)`. The module is a frozen copy on the CPU, and `network` is its learned part.
    """

    def __init__(self, composition: Composition) -> None:
        super().__init__()
        self.composition = copy.deepcopy(composition).cpu()
        self.composition.reference = None

    @property
    def network(self) -> nn.Module:
        """The learned network. It sees vectors in whitened coordinates, unless the composer had `whiten=False`."""
        return self.composition.conjunction

    def forward(self, u: Any, v: Any) -> Tensor:
        """Return the vector of `u` AND `v`. Each is one vector or a batch of them, as a tensor or an array."""
        axes, composition = self.composition.axes, self.composition
        pair = [torch.as_tensor(each).to(axes) for each in (u, v)]
        if any(each.shape[-1:] != (len(axes) + 1,) for each in pair):
            shapes = " and ".join(str(tuple(each.shape)) for each in pair)
            raise VisualgebraError(f"a vector has {len(axes)} weights and then a bias, but the shapes are {shapes}")
        u, v = torch.broadcast_tensors(*pair)
        entered = (composition.enter(each.reshape(-1, len(axes) + 1)) for each in (u, v))
        return composition.leave(self.network(*entered)).reshape(u.shape)
