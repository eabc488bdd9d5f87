"""Training an operator space, by the paper's recipe or by ours."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from visualgebra.scorers.operators.space import Losses, OperatorSpace, opposites_table

_RESIDUAL_BATCH = 256
_RESIDUAL_RATE = 3e-3
_REGULARISE_EVERY = 4  # the residual model's steps; an inverse costs more than the rest of a step


def train_operators(
    space: OperatorSpace,
    features: Tensor,
    attributes: Tensor,
    objects: Tensor,
    antonyms: Sequence[tuple[int, int]] = (),
    *,
    after_epoch: Callable[[int], bool] | None = None,
) -> None:
    """`attributes` is images × attributes, true where an image has one; an image with several shows each in turn.

    Training stops early once `after_epoch` returns False.
    """
    settings, device = space.settings, features.device
    paper = settings.model == "paper"
    has = torch.cat([attributes, ~attributes.any(1, keepdim=True)], 1).float()
    kinds = len(space.objects)
    counts = has.new_zeros(kinds, has.shape[1]).index_add_(0, objects, has / has.sum(1, keepdim=True)).T.flatten()
    seen = counts.nonzero()[:, 0]
    places = (counts > 0).cumsum(0) - 1
    used = has.any(0).nonzero()[:, 0]
    opposites = opposites_table(antonyms, has.shape[1]).to(device)

    rest = [parameter for name, parameter in space.named_parameters() if name != "changes"]
    groups: list[dict[str, Any]]
    if paper:
        groups = [{"params": rest}, {"params": [space.changes], "lr": settings.operator_learning_rate}]
        optimiser = torch.optim.Adam(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    else:
        groups = [{"params": rest}, {"params": [space.changes]}]
        optimiser = torch.optim.AdamW(groups, _RESIDUAL_RATE, weight_decay=0.1, fused=True)
    per_epoch = math.ceil(len(features) / (settings.batch if paper else _RESIDUAL_BATCH))
    total, step = settings.epochs * per_epoch if paper else min(settings.steps, 25 * per_epoch + 50), 0

    def other_than(own: Tensor, options: int) -> Tensor:
        return (own + torch.randint(1, max(2, options), own.shape, device=device)) % options

    for epoch in range(math.ceil(total / per_epoch)):
        for batch in torch.randperm(len(features), device=device).tensor_split(per_epoch)[: total - step]:
            shown = (has[batch] * (1 + torch.rand_like(has[batch]))).argmax(1)
            others = used[other_than(torch.searchsorted(used, shown), len(used))]
            losses = Losses(space, features[batch], shown, objects[batch], others)
            own = places[shown * kinds + objects[batch]]
            terms: list[tuple[float, Callable[[], Tensor]]] = []
            if paper:
                wrong = seen[other_than(own, len(seen))]
                loss = settings.triplet * losses.triplet(wrong // kinds, wrong % kinds)
                terms.append((settings.auxiliary, losses.auxiliary))
            else:
                optimiser.param_groups[0]["lr"] = optimiser.param_groups[1]["lr"] = _RESIDUAL_RATE * (1 - step / total)
                loss = losses.softmax(seen, counts[seen].log(), own)
            if paper or step % _REGULARISE_EVERY == 0:
                terms += [(settings.inverse, losses.inverse), (settings.commutative, losses.commutative)]
                if antonyms and settings.antonym:
                    chance, opposite = (opposites[shown] * (1 + torch.rand_like(has[batch]))).max(1)
                    loss = loss + settings.antonym * losses.antonym(torch.where(chance > 0, opposite, -1))
            optimiser.zero_grad()
            sum((weight * term() for weight, term in terms if weight), loss).backward()
            optimiser.step()
            step += 1
        if after_epoch is not None and not after_epoch(epoch + 1):
            break
    space.requires_grad_(False)
