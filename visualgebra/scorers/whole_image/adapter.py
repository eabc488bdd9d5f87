"""Training the adapter: one hidden layer that all the concepts share."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, gelu

from visualgebra.scorers.solvers.linear import log_loss
from visualgebra.scorers.solvers.optimise import mixed_precision

ADAPTER_WIDTH = 512
_BATCH = 128
_MASKS = 16
_MAX_ROUNDS = 40
_MAX_IMAGES_SHOWN = 360_000  # fewer rounds for a large set
_INPUT_DROPOUT = 0.4
_DROPOUT = 0.5
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.5
_AVERAGED_ROUNDS = 3


def _drop(values: Tensor, share: float) -> Tensor:
    """Dropout. On a CPU, drawing a mask costs more than the layer, so rows reuse a few masks."""
    masks = (torch.rand(_MASKS, values.shape[1], device=values.device) >= share) / (1 - share)
    return (values.unflatten(0, (-1, _MASKS)) * masks.to(values.dtype)).flatten(0, 1)


def train_adapter(
    inputs: Tensor,
    targets: Tensor,
    offsets: Tensor,
    start: Tensor,
    rows: Tensor,
    *,
    rounds: int | None = None,
    held_out: Tensor | None = None,
) -> tuple[nn.Linear, nn.Linear, int]:
    """A hidden layer and its heads, as a running average of the weights, with the heads' biases begun at `start`.

    Trains on `rows` for `rounds` passes, or for as long as the loss on the rows `held_out` falls.
    Returns the passes that were used, too.
    """
    device = inputs.device
    hidden, heads = nn.Linear(inputs.shape[1], ADAPTER_WIDTH), nn.Linear(ADAPTER_WIDTH, targets.shape[1])
    layers: Any = nn.ModuleList([hidden, heads]).to(device)
    with torch.no_grad():
        heads.bias.copy_(start)
    groups: list[dict[str, Any]] = [
        {"params": [hidden.weight, heads.weight]},
        {"params": [hidden.bias, heads.bias], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    average, best, best_loss, best_round = copy.deepcopy(layers).requires_grad_(False), layers, math.inf, 0
    size = _BATCH * (1 + len(rows) // 12_000)
    step, steps_per_round = 0, math.ceil(len(rows) / size)
    for number in range(1, (rounds or min(_MAX_ROUNDS, 3 + _MAX_IMAGES_SHOWN // len(rows))) + 1):
        order = torch.randperm(steps_per_round * size, device=device) % len(rows)  # whole batches
        for batch in rows[order].split(size):
            with mixed_precision(device):
                logits = heads(_drop(gelu(hidden(_drop(inputs[batch], _INPUT_DROPOUT))), _DROPOUT))
            wanted = targets[batch].float()
            loss = binary_cross_entropy_with_logits(
                logits.float() + offsets[batch], wanted.nan_to_num(), weight=(~wanted.isnan()).float()
            )
            optimiser.zero_grad()
            (loss * targets.shape[1]).backward()
            optimiser.step()
            step += 1
            pace = max(1 / (_AVERAGED_ROUNDS * steps_per_round), min(1, 3 / step))
            for mean, current in zip(average.parameters(), layers.parameters(), strict=True):
                mean.lerp_(current.detach(), pace)
        if held_out is None:
            best, best_round = average, number
            continue
        held_loss = log_loss(average[1](gelu(average[0](inputs[held_out]))) + offsets[held_out], targets[held_out])
        if held_loss < best_loss:
            best, best_loss, best_round = copy.deepcopy(average), held_loss, number
        elif number >= best_round + 2 + best_round // 5:
            break
    hidden, heads = best
    return hidden, heads, best_round
