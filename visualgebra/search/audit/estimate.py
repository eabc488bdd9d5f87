"""From a query's logits to an audit, and from the audit's answers to an `Estimate`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.common.terminal import format_table, printable
from visualgebra.errors import DataError, VisualgebraError
from visualgebra.index.contents import Contents
from visualgebra.index.index import Index
from visualgebra.labels.positions import positions
from visualgebra.search.audit import sheet as audit_sheet
from visualgebra.search.audit.sampling import UNCHECKED, Matches, draw, odds_of_draw
from visualgebra.search.audit.sheet import (
    Outdated,
    Row,
    Sheet,
    Ticket,
    answered,
    changes_since,
    photos_of,
    read_sheet,
    require_whole_rows,
    stamp,
    with_contents,
)
from visualgebra.search.informed import InformedQuery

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
        """Return the median and the central 95% of some samples."""
        if not len(samples):
            return cls(np.nan, np.nan, np.nan)
        return cls(*np.quantile(samples, [0.5, 0.025, 0.975], method="nearest").tolist())

    def __format__(self, spec: str) -> str:
        return f"{self.estimate:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


class Estimate:
    """What an audit's answers say of the whole index. `Classifier.estimate` makes one.

    `count` is the number of images that truly match. It, `precision` and `recall` are each an `Interval` with an
    `estimate`, and the `low` and `high` ends of a 95% interval. `answers` counts the answers, `images` those
    of the index, and `notes` lists what limits the figures.

    >>> classifier = algebra.compile("boots")
    >>> sample = classifier.audit(index, k=40)
    >>> estimate = classifier.estimate(index, sample.assign(match=truth.select(sample["id"]).truth("boots")))
    >>> estimate.count.low <= int(truth.truth("boots").sum()) <= estimate.count.high
    True
    """

    def __init__(self, query: str, matches: Matches, answers: int, notes: Sequence[str]) -> None:
        self.query, self.answers, self.notes = query, answers, list(notes)
        self.images = len(matches.logits)
        self._matches, self._probabilities = matches, sigmoid(matches.logits)
        self.count = Interval.of(matches.among(np.ones(len(matches.logits), bool)).astype(int))

    def _accepted(self, threshold: float) -> np.ndarray:
        if not 0 <= threshold <= 1:
            raise VisualgebraError(f"a threshold is a probability from 0 to 1, not {threshold}")
        return self._probabilities >= threshold

    def precision(self, threshold: float = 0.5) -> Interval:
        """Return the share of true matches among the images from `threshold` up, which is NaN if there are none."""
        accepted = self._accepted(threshold)
        return Interval.of(self._matches.among(accepted) / accepted.sum() if accepted.any() else np.empty(0))

    def recall(self, threshold: float = 0.5) -> Interval:
        """Return the share of all true matches that have a probability of `threshold` or more."""
        accepted = self._accepted(threshold)
        found, missed = self._matches.among(accepted), self._matches.among(~accepted)
        return Interval.of(found[found + missed > 0] / (found + missed)[found + missed > 0])

    def threshold(self, precision: float) -> float:
        """Return the least probability from which the estimate reaches a `precision`, or raise a `DataError`."""
        if not 0 < precision <= 1:
            raise VisualgebraError(f"the precision must be above 0 and at most 1, not {precision}")
        order = np.argsort(-self._probabilities)
        cuts, found = self._probabilities[order], self._matches.expected()[order].cumsum()
        ends = np.flatnonzero(np.r_[cuts[1:] < cuts[:-1], True])  # equal images are accepted together
        ends = ends[ends + 1 >= min(FEWEST_MATCHES, found[-1])]
        precisions = found[ends] / (ends + 1)
        if not (precisions >= precision).any():
            best, most = float(cuts[ends[precisions.argmax()]]), math.floor(100 * precisions.max()) / 100
            raise DataError(
                f"a precision of {precision:g} cannot be reached for {self.query}: the audit supports {most:g} "
                f"at most, at a recall of {self.recall(best).estimate:.2f}. Ask for less, or answer more"
            )
        return float(cuts[ends[precisions >= precision][-1]])

    def to_frame(self, thresholds: Sequence[float] = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """Return a row for the count, and for the precision and the recall at each of `thresholds`."""
        import pandas as pd

        rows: list[tuple[object, ...]] = [("matches", np.nan, *self.count)]
        rows += [(each.__name__, cut, *each(cut)) for cut in thresholds for each in (self.precision, self.recall)]
        return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object)

    def __repr__(self) -> str:
        found = f"{self.count:,} of {len(self._probabilities):,} images match {printable(self.query)}"
        table = format_table(COLUMNS, self.to_frame().to_numpy().tolist()[1:])
        return "\n".join([f"{found}, by {self.answers:,} answers", *self.notes, table])


def audited_logits(informed: InformedQuery, index: Index) -> np.ndarray:
    """Return the logits that `search` goes by. An image whose answer hangs on a missing fact is never a match.

    A detector may be wrong however sure it is, so only labels and facts leave a logit infinite.
    """
    if not isinstance(index, Index):
        raise VisualgebraError(f"an audit takes an Index, not {type(index).__name__}: see Index.from_embeddings")
    logits = informed.logits(index)
    if informed.boxed is not None and informed.known.detections is not None:
        logits = np.where(informed.boxed.is_settled(index), logits, logits.clip(-UNCHECKED, UNCHECKED))
    return np.where(np.isnan(logits), -np.inf, logits)


def draw_rows(
    informed: InformedQuery, index: Index, logits: np.ndarray, k: int, seed: int, earlier: Sequence[Row] = ()
) -> list[Row]:
    """Draw `k` images by their `audited_logits`. Given an audit's `earlier` rows, draw others to follow them."""
    if not hasattr(k, "__index__") or k < 1:
        raise VisualgebraError(f"k must be a whole number from 1 up, not {k!r}")
    query, left = str(informed.query), logits.copy()
    left[[photo for photo in photos_of(earlier, Contents(index)) if photo is not None]] = np.inf
    if not len(rows := draw(left, k, np.random.default_rng(seed))):
        raise DataError(f"no {'other ' if earlier else ''}image is in doubt for {query}, so there is nothing to audit")
    first = 1 + max((row.ticket.turn for row in earlier), default=0)
    odds, stamps = np.rint(1000 * odds_of_draw(logits)[rows]), (stamp(query), stamp(index.ids))
    drawn = np.c_[first : first + len(rows), rows, odds, learned_from(informed, index, rows)]
    tickets = [Ticket(turn, row, odds, seen, *stamps) for turn, row, odds, seen in drawn.astype(int).tolist()]
    return [Row("", index.ids[ticket.row], None, query, ticket) for ticket in with_contents(tickets, index)]


def draw_audit(informed: InformedQuery, index: Index, k: int, seed: int) -> pd.DataFrame:
    """Return a new audit, as a frame to fill in."""
    import pandas as pd

    rows = draw_rows(informed, index, audited_logits(informed, index), k, seed)
    lines = [(row.id, "", row.query, str(row.ticket)) for row in rows]
    return pd.DataFrame(lines, columns=audit_sheet.COLUMNS, dtype=object)


def learned_from(informed: InformedQuery, index: Index, rows: np.ndarray) -> np.ndarray:
    """Flag the rows that a query's scores were fitted on. An answer about another concept does not count."""
    model, known = informed.model, informed.known
    variables = [each for each in model.theory.variables(informed.query) if each.needs == "model"]
    atoms = [model.theory.label_of(each) for each in variables]
    if not any(each.key in model.learned or each.key in model.corrections for each in (*variables, *atoms)):
        return np.zeros(len(rows), bool)
    learned = model.trained_on.among(index, rows)
    if known.labels is None:
        return learned
    is_about = ~np.isnan([known.labelled(atom, index, rows) for atom in atoms]).all(0)
    for statement in known.about(informed.query):
        is_about |= np.isin(rows, known.answered(statement, index)[0])
    return learned & (is_about | (positions(known.labels, index)[rows] < 0))


def check_fit(rows: Sequence[Row], photos: Sequence[int | None], index: Index, informed: InformedQuery) -> list[str]:
    """Return notes on how well an audit's rows and their `photos` still fit. Raise `Outdated` if they do not."""
    notes = changes_since(rows, photos, index)
    pairs = zip(rows, photos, strict=True)
    then = {photo: row.ticket.learned for row, photo in pairs if photo is not None and row.match is not None}
    since = (
        int((learned_from(informed, index, np.array(list(then), np.int64)) > list(then.values())).sum()) if then else 0
    )
    if since > max(2, 0.1 * len(then)):
        reason = f"the model has since been fitted on {since:,} of the audit's {len(then):,} images"
        raise Outdated(f"{reason}, so they would flatter it", "draw a new audit, with another seed")
    return notes


def estimate_from(informed: InformedQuery, index: Index, logits: np.ndarray, answers: Any) -> Estimate:
    """Return what an audit says of a query's `audited_logits`. `answers` is a `Sheet`, a frame or a path."""
    query = str(informed.query)
    sheet = answers if isinstance(answers, Sheet) else read_sheet(answers)
    if not (rows := [row for row in sheet if row.ticket.query == stamp(query)]):
        raise DataError(f"the audit is of {sheet[0].query!r}, not of {query!r}" if sheet else "the audit has no rows")
    photos = photos_of(rows, Contents(index))
    notes = check_fit(rows, photos, index, informed)
    require_whole_rows(rows, index.ids)
    return estimate_on(query, logits, rows, photos, notes)


def estimate_on(
    query: str, logits: np.ndarray, rows: Sequence[Row], photos: Sequence[int | None], notes: Sequence[str] = ()
) -> Estimate:
    """Return what an audit's `rows` say of the images with these `logits`, among which its `photos` are."""
    found, skips = answered(rows, photos)
    matches, odds = np.array([(row.match, row.ticket.odds / 1000) for row in found.values()], float).T
    return Estimate(query, Matches(logits, np.array(list(found)), matches, odds), len(found), [*skips, *notes])
