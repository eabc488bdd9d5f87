"""What training loops share: mixed precision, and L-BFGS."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from visualgebra.backbones.devices import fast_precision


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_precision(device) == torch.bfloat16)


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], *, iterations: int) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=iterations, history_size=10, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(closure)
