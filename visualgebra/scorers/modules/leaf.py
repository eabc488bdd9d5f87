"""What a compiled query reads. Scanning, caching and ranking know a leaf only by this class."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from torch import Tensor

from visualgebra.index.index import Index
from visualgebra.scorers.modules.images import Images, Probe, RegionProbe, probes_in
from visualgebra.scorers.modules.part import Part

if TYPE_CHECKING:
    from visualgebra.scorers.modules.detectors import Detector

LEAF_LIMIT = 40.0  # no leaf is surer than this logit, so that only labels and facts are certain


class Leaf(Part):
    """One true-or-false question about an image. `forward` takes `Images`, and returns a logit for each."""

    uncalibrated: str | None = None  # the name to give where too few labels have calibrated it
    note: str | None = None  # anything else that a reader of the results should know
    is_relative = False  # whether its probability says only how far an image stands out from its folder
    is_cached = True  # whether its scores on a large index are worth keeping on disk

    @cached_property
    def probes(self) -> list[Probe]:
        """The probes inside it."""
        return probes_in([self])

    @property
    def reads_regions(self) -> bool:
        """Whether it looks at an image's regions, where there are any."""
        return any(isinstance(probe, RegionProbe) for probe in self.probes)

    @property
    def detector(self) -> Detector | None:
        """The detector whose best regions give its logit, or None if it is not read from one."""
        return None

    def described_as(self, other: Leaf) -> Self:
        """Give this new leaf the notes of the leaf that it stands in for, and return it."""
        self.uncalibrated, self.note, self.is_relative = other.uncalibrated, other.note, other.is_relative
        return self

    def forward(self, images: Images) -> Tensor:
        raise NotImplementedError

    def rough(self, index: Index) -> tuple[Callable[[slice], np.ndarray], float] | None:
        """Return a quicker way to these logits for a span of an index, and a bound on its error, if there is one."""
        return None
