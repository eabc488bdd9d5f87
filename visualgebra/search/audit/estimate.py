"""From a query's logits to an audit, and from the audit's answers to an `Estimate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.common.terminal import format_table, printable
from visualgebra.errors import DataError, VisualgebraError
from visualgebra.index.index import Index
from visualgebra.index.training_images import TrainingImages
from visualgebra.search.audit import sheet as audit_sheet
from visualgebra.search.audit.sampling import Matches, draw, odds_of_draw
from visualgebra.search.audit.sheet import Ticket, stamp

if TYPE_CHECKING:
    import pandas as pd

FEWEST_MATCHES = 10  # a precision measured on fewer says little
COLUMNS = ("measure", "threshold", "estimate", "low", "high")


class Interval(NamedTuple):
    """An estimate, and the range that holds the truth 95 times in 100."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: np.ndarray) -> Interval:
        if not len(samples):
            return cls(np.nan, np.nan, np.nan)
        return cls(*np.quantile(samples, [0.5, 0.025, 0.975], method="nearest").tolist())

    def __format__(self, spec: str) -> str:
        return f"{self.estimate:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


class Estimate:
    """What an audit's answers say of the whole index. `Classifier.estimate` makes one.

    `count` is the number of images that truly match. It, `precision` and `recall` are each an `Interval` with an
    `estimate`, and the `low` and `high` ends of a 95% interval. `answers` counts the answers, and `notes` lists
    what limits them.

    >>> classifier = algebra.compile("boots")
    >>> sample = classifier.audit(index, k=40)
    >>> estimate = classifier.estimate(index, sample.assign(match=truth.select(sample["id"]).truth("boots")))
    >>> estimate.count.low <= int(truth.truth("boots").sum()) <= estimate.count.high
    True
    """

    def __init__(self, query: str, matches: Matches, answers: int, notes: Sequence[str]) -> None:
        self.query, self.answers, self.notes = query, answers, list(notes)
        self._matches, self._probabilities = matches, sigmoid(matches.logits)
        self.count = Interval.of(matches.among(np.ones(len(matches.logits), bool)).astype(int))

    def _accepted(self, threshold: float) -> np.ndarray:
        if not 0 <= threshold <= 1:
            raise VisualgebraError(f"a threshold is a probability from 0 to 1, not {threshold}")
        return self._probabilities >= threshold

    def precision(self, threshold: float = 0.5) -> Interval:
        """The share of true matches among the images with a probability of `threshold` or more; NaN with none.

        >>> classifier = algebra.compile("boots")
        >>> sample = classifier.audit(index, k=40)
        >>> estimate = classifier.estimate(index, sample.assign(match=truth.select(sample["id"]).truth("boots")))
        >>> estimate.precision(0.5).low > 0.6
        True
        """
        accepted = self._accepted(threshold)
        return Interval.of(self._matches.among(accepted) / accepted.sum() if accepted.any() else np.empty(0))

    def recall(self, threshold: float = 0.5) -> Interval:
        """The share of all true matches that have a probability of `threshold` or more.

        >>> classifier = algebra.compile("boots")
        >>> sample = classifier.audit(index, k=40)
        >>> estimate = classifier.estimate(index, sample.assign(match=truth.select(sample["id"]).truth("boots")))
        >>> estimate.recall(0.0)
        Interval(estimate=1.0, low=1.0, high=1.0)
        """
        accepted = self._accepted(threshold)
        found, missed = self._matches.among(accepted), self._matches.among(~accepted)
        return Interval.of(found[found + missed > 0] / (found + missed)[found + missed > 0])

    def threshold(self, precision: float) -> float:
        """The least probability from which the estimated precision reaches `precision`. A `DataError` if none does.

        >>> classifier = algebra.compile("boots")
        >>> sample = classifier.audit(index, k=40)
        >>> estimate = classifier.estimate(index, sample.assign(match=truth.select(sample["id"]).truth("boots")))
        >>> estimate.threshold(0.9) > estimate.threshold(0.5)
        True
        """
        if not 0 < precision <= 1:
            raise VisualgebraError(f"the precision must be above 0 and at most 1, not {precision}")
        order = np.argsort(-self._probabilities)
        cuts, found = self._probabilities[order], self._matches.expected()[order].cumsum()
        ends = np.flatnonzero(np.r_[cuts[1:] < cuts[:-1], True])  # equal images are accepted together
        ends = ends[ends + 1 >= min(FEWEST_MATCHES, found[-1])]
        precisions = found[ends] / (ends + 1)
        if not (precisions >= precision).any():
            best = float(cuts[ends[precisions.argmax()]])
            raise DataError(
                f"a precision of {precision:g} cannot be reached for {self.query}: by the audit, the best is "
                f"{self.precision(best):.2f}, at a recall of {self.recall(best):.2f}. Ask for less, or label more"
            )
        return float(cuts[ends[precisions >= precision][-1]])

    def to_frame(self, thresholds: Sequence[float] = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """A row for the count, and for the precision and the recall at each of `thresholds`.

        >>> classifier = algebra.compile("boots")
        >>> sample = classifier.audit(index, k=40)
        >>> estimate = classifier.estimate(index, sample.assign(match=truth.select(sample["id"]).truth("boots")))
        >>> estimate.to_frame([0.5])["measure"].tolist()
        ['matches', 'precision', 'recall']
        """
        import pandas as pd

        rows: list[tuple[object, ...]] = [("matches", np.nan, *self.count)]
        rows += [(each.__name__, cut, *each(cut)) for cut in thresholds for each in (self.precision, self.recall)]
        return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object)

    def __repr__(self) -> str:
        found = f"{self.count:,} of {len(self._probabilities):,} images match {printable(self.query)}"
        table = format_table(COLUMNS, self.to_frame().to_numpy().tolist()[1:])
        return "\n".join([f"{found}, by {self.answers:,} answers", *self.notes, table])


def draw_audit(
    query: str, logits: np.ndarray, index: Index, learned: TrainingImages, k: int, seed: int
) -> pd.DataFrame:
    import pandas as pd

    if not hasattr(k, "__index__") or k < 1:
        raise VisualgebraError(f"k must be a whole number from 1 up, not {k!r}")
    rows = draw(logits, k, np.random.default_rng(seed))
    if not len(rows):
        raise DataError(f"no image is in doubt for {query}, so there is nothing to audit: count what `search` finds")
    odds, stamps = np.rint(1000 * odds_of_draw(logits)[rows]), (stamp(query), stamp(index.ids))
    drawn = np.c_[1 : len(rows) + 1, rows, odds, learned.among(index, rows)].astype(int).tolist()
    lines = [
        (index.ids[row], "", query, str(Ticket(turn, row, odds, seen, *stamps))) for turn, row, odds, seen in drawn
    ]
    return pd.DataFrame(lines, columns=audit_sheet.COLUMNS, dtype=object)


def estimate_from(query: str, logits: np.ndarray, index: Index, learned: TrainingImages, answers: Any) -> Estimate:
    sheet = answers if isinstance(answers, audit_sheet.Sheet) else audit_sheet.read_sheet(answers)
    found, skipped = audit_sheet.answered(sheet, query, index.ids)
    rows, odds, learned_then = np.array([(row.ticket.row, row.ticket.odds, row.ticket.learned) for row in found]).T
    if (since := (learned.among(index, rows) > learned_then).sum()) > max(2, 0.1 * len(rows)):
        raise DataError(
            f"the model has since been fitted on {since:,} of the audit's {len(rows):,} images, so they would flatter "
            "it: draw a new audit, with another seed"
        )
    notes = [f"{skipped:,} skipped rows were left out: the estimate holds if they are like the rest"] * bool(skipped)
    matches = Matches(logits, rows, np.array([row.match for row in found], float), odds / 1000)
    return Estimate(query, matches, len(rows), notes)
