"""Every image in a query's order. The newest rankings are kept, so that a page can scroll one while answers come."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visualgebra.errors import VisualgebraError

STEPS = 1000  # of the threshold
_KEPT = 16


class Expired(VisualgebraError):
    """A request about a ranking that is no longer kept."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Some rows of an index in their `order`. With no query there are no probabilities, and the order is the index's.

    It keeps only the small parts of the index, which may be replaced while a page still shows the ranking.
    """

    title: str
    ids: list[str]
    rows: dict[str, int]
    digests: np.ndarray | None
    folder: Path | None
    order: np.ndarray
    probabilities: np.ndarray | None  # by row
    notes: list[str]
    why_empty: str | None = None

    def probability(self, image: str) -> float | None:
        """Return an image's probability."""
        if self.probabilities is None:
            return None
        return float(self.probabilities[self.rows[image]]) if image in self.rows else 0.0

    def counts(self) -> list[int] | None:
        """Return how many images match at each step of the threshold."""
        if self.probabilities is None:
            return None
        return np.searchsorted(-self.probabilities[self.order], -np.arange(STEPS + 1) / STEPS, side="right").tolist()

    def matches(self, threshold: float) -> tuple[list[str], np.ndarray]:
        """Return the ids and the probabilities of the images from a threshold up."""
        probabilities = np.ones(len(self.order)) if self.probabilities is None else self.probabilities[self.order]
        count = int((probabilities >= threshold).sum())
        return [self.ids[row] for row in self.order[:count].tolist()], probabilities[:count]


class Rankings:
    """The rankings that were used last, by key."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Ranking] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> Ranking | None:
        """Return a ranking if it is still kept, and keep it longer."""
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def __getitem__(self, key: str) -> Ranking:
        if (ranking := self.get(key)) is None:
            raise Expired("These results are no longer kept: run the query again.")
        return ranking

    def __setitem__(self, key: str, ranking: Ranking) -> None:
        with self._lock:
            self._kept[key] = ranking
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
