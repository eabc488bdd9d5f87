"""The leaf that makes a phrase, a count or a relation agree with the logic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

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

    def __init__(self, whole: nn.Module, formula: Formula, parts: Iterable[nn.Module], position: int) -> None:
        super().__init__()
        self.whole, self.formula, self.parts, self.position = whole, formula, nn.ModuleList(parts), position

    def forward(self, images: Images) -> Tensor:
        parts = [images.result(part) for part in self.parts]
        return remainder_logits(images.result(self.whole), self.formula, parts, self.position)


class ReachableLeaf(RemainderLeaf):
    """The logit of `whole`, clipped as its remainder will clip it. A correction starts here, or it might not show."""

    def forward(self, images: Images) -> Tensor:
        wanted, parts = images.result(self.whole), [images.result(part) for part in self.parts]
        least, most = _ends(wanted, self.formula, parts, self.position)
        return wanted.maximum(least).minimum(most)


def _ends(like: Tensor, formula: Formula, parts: Sequence[Tensor], position: int) -> list[Tensor]:
    """Return a formula's logits where the variable at `position` is false, and where it is true."""
    ends = (torch.full_like(like, sign * 2 * LEAF_LIMIT) for sign in (-1, 1))
    return [formula(torch.stack([*parts[:position], end, *parts[position:]]))[0] for end in ends]


def remainder_logits(wanted: Tensor, formula: Formula, parts: Sequence[Tensor], position: int) -> Tensor:
    """Return the logits that, put at `position` among those of the `parts`, bring a formula nearest to the `wanted`."""
    least, most, chance = (each.sigmoid() for each in (*_ends(wanted, formula, parts, position), wanted))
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
