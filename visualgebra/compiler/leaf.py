"""What a program reads. Scanning, caching and ranking know a leaf only by this class."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Self

import numpy as np

from visualgebra.index.index import Index

Rows = slice | np.ndarray
Scorer = Callable[[Index, Rows], np.ndarray]  # float logits, leaves × rows


class Leaf:
    """One true-or-false question about an image. A kind overrides `logits`, or `together` if leaves share work."""

    caveat: str | None = None  # why its probabilities are uncalibrated

    @property
    def key(self) -> str | None:
        """A checksum of all that decides the logits, apart from the index. None where they are not worth caching."""
        return None

    @property
    def family(self) -> Hashable:
        """Leaves of one family are scored in one pass."""
        return id(type(self))

    def logits(self, index: Index, rows: Rows) -> np.ndarray:
        return self.together([self], precise=False)(index, rows)[0]

    @classmethod
    def together(cls, leaves: Sequence[Self], *, precise: bool) -> Scorer:
        """With `precise`, an image's logits do not depend on the rows beside it, even by rounding."""
        return lambda index, rows: np.stack([leaf.logits(index, rows) for leaf in leaves])

    def companions(self) -> Sequence["Leaf"]:
        """Other leaves that a pass for this one yields at almost no cost."""
        return ()

    def rough(self, index: Index) -> tuple[Scorer, float] | None:
        """A quicker way to these logits, if there is one, and a bound on its error."""
        return None


def scorer_of(leaves: Sequence[Leaf], *, precise: bool = False) -> Scorer:
    """Scores leaves of any kinds, with one pass for each family."""
    families = defaultdict(list)
    for position, leaf in enumerate(leaves):
        families[leaf.family].append(position)
    scorers = [leaves[at[0]].together([leaves[each] for each in at], precise=precise) for at in families.values()]
    if len(scorers) <= 1:
        return scorers[0] if scorers else lambda index, rows: np.empty((0, 0))
    order = np.argsort(np.concatenate(list(families.values())))
    return lambda index, rows: np.concatenate([scorer(index, rows) for scorer in scorers])[order]
