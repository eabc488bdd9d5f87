"""What every training loop needs: a seed that disturbs no one else's, a progress bar, and L-BFGS."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch
from torch import Tensor

from visualgebra.backbones.devices import fast_precision


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[np.random.Generator]:
    """Train repeatably, with gradients on, and leave torch's random state as it was."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_precision(device) == torch.bfloat16)


def steps_with_bar(count: int, description: str, progress: bool) -> Iterable[int]:
    from tqdm import trange

    return trange(count, desc=description, leave=False) if progress else range(count)


def minimise(loss: Callable[[], Tensor], parameters: list[Tensor], *, iterations: int) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=iterations, history_size=10, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(closure)
