"""The leaf that makes a phrase, a count or a relation agree with the logic."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from visualgebra.scorers.modules.formula import Formula
from visualgebra.scorers.modules.images import Images
from visualgebra.scorers.modules.leaf import LEAF_LIMIT, Leaf
from visualgebra.scorers.modules.part import Part

_LIMIT = 12.0
_TINY = 1e-35


class RemainderLeaf(Leaf):
    """An atom's remainder. It takes the value that gives the atom the logit that the module `whole` gives it.

    The result is clipped, so that `red car` is never likelier than `red` or `car`, and every law of `exact` holds.
    `formula` gives the atom's logit from those of the leaves of its `parts`, with the remainder's at `position`.
    """

    def __init__(self, whole: nn.Module, formula: Formula, parts: Sequence[Leaf], position: int) -> None:
        super().__init__()
        self.whole, self.formula, self.parts, self.position = whole, formula, nn.ModuleList(parts), position

    def forward(self, images: Images) -> Tensor:
        parts = [images.result(part) for part in self.parts]
        return remainder_logits(images.result(self.whole), self.formula, parts, self.position)


def remainder_logits(wanted: Tensor, formula: Formula, parts: Sequence[Tensor], position: int) -> Tensor:
    """Return the logits that, put at `position` among those of the `parts`, bring a formula nearest to the `wanted`."""

    def chance_with(logit: float) -> Tensor:
        columns = [*parts[:position], torch.full_like(wanted, logit), *parts[position:]]
        return formula(torch.stack(columns))[0].sigmoid()

    least, most, chance = chance_with(-2 * LEAF_LIMIT), chance_with(2 * LEAF_LIMIT), wanted.sigmoid()
    logits = (chance - least).clamp_min(_TINY).log() - (most - chance).clamp_min(_TINY).log()
    return logits.clamp(-_LIMIT, _LIMIT)


class FormulaOfLeaves(Part):
    """Gives the logit of a formula on some leaves. It is how a module reads a part of its atom, such as a phrase."""

    def __init__(self, formula: Formula, leaves: Sequence[Leaf]) -> None:
        super().__init__()
        self.formula, self.leaves = formula, nn.ModuleList(leaves)

    def forward(self, images: Images) -> Tensor:
        logits = self.formula(torch.stack([images.result(leaf) for leaf in self.leaves]))[0]
        return logits.clamp(-2 * LEAF_LIMIT, 2 * LEAF_LIMIT)
