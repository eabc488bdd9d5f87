"""How well concepts and queries do on labelled images that the fit did not see."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from visualgebra.common.metrics import Curve, calibration_error, sigmoid
from visualgebra.common.terminal import format_table
from visualgebra.compiler.methods import CompileMethod
from visualgebra.errors import DataError, QueryError, VisualgebraError, warn
from visualgebra.evaluation import plots
from visualgebra.index.files import image_file
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Concept, Expression
from visualgebra.scorers.model import Model
from visualgebra.scorers.training_data import FOLDS, held_out_folds
from visualgebra.search.audit.estimate import FEWEST_MATCHES
from visualgebra.search.gallery import Card, Section, write_gallery
from visualgebra.search.informed import InformedQuery, predictions
from visualgebra.search.known import Known
from visualgebra.search.scanning import as_index

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("name", "kind", "images", "positives", "ap", "auc", "eer", "ece")
_FEWEST_FAIR = 50


class Threshold(NamedTuple):
    probability: float
    precision: float
    recall: float


@dataclass(repr=False)
class Evaluation:
    """How well queries and concepts did on images that the fit did not see. `Algebra.evaluate` makes one.

    `logits` (NaN where there is none) and `truth` are images × (the first `queries` of `names`, then the concepts).
    `basis` says which images were measured on.
    """

    names: list[str]
    queries: int
    ids: list[str]
    truth: np.ndarray
    logits: np.ndarray
    basis: str
    folder: Path | None

    def _curve(self, column: int) -> Curve:
        return Curve(self.truth[:, column], sigmoid(self.logits[:, column]))

    def rows(self) -> list[tuple[object, ...]]:
        """Return the rows of `to_frame`, as tuples."""
        rows: list[tuple[object, ...]] = []
        for at, name in enumerate(self.names):
            curve, truth = self._curve(at), self.truth[:, at]
            error = calibration_error(truth, sigmoid(self.logits[:, at]))
            counts = int((~np.isnan(truth)).sum()), int((truth == 1).sum())
            kind = "query" if at < self.queries else "concept"
            rows.append((name, kind, *counts, curve.average_precision, curve.auc, curve.equal_error[0], error))
        return rows

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each query and concept: its images and positives, AP, AUC, EER and calibration error."""
        import pandas as pd

        return pd.DataFrame(self.rows(), columns=list(COLUMNS))

    def __repr__(self) -> str:
        return f"{self.basis}\n{format_table(COLUMNS, self.rows())}"

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(index=False, float_format="%.3f"))

    def threshold(self, precision: float, query: int = 0) -> Threshold:
        """Return the least probability at which a query reached a precision. Raise `DataError` if none did.

        Args:
            precision: above 0, and at most 1.
            query: its position among the queries that were evaluated.

        Returns:
            That `probability`, with the `precision` and the `recall` that it gave.

        >>> measured = algebra.evaluate(index, truth, "boots AND zipper")
        >>> measured.threshold(0.8).precision >= 0.8
        True
        """
        if not 0 < precision <= 1:
            raise VisualgebraError(f"the precision must be above 0 and at most 1, not {precision}")
        curve, name = self._curve(query), self.names[query]
        if not curve.defined:
            raise DataError(f"no precision can be measured for {name}: the labels need a match and a non-match")
        enough = curve.true_positives + curve.false_positives >= min(FEWEST_MATCHES, curve.true_positives[-1])
        reached = np.flatnonzero(enough & (curve.precision >= precision))
        at = reached[curve.recall[reached].argmax()] if len(reached) else np.where(enough, curve.precision, -1).argmax()
        if not len(reached):
            raise DataError(
                f"a precision of {precision:g} cannot be reached for {name}: the best on held-out images is "
                f"{curve.precision[at]:.2f}, at a recall of {curve.recall[at]:.2f}. Ask for less, or label more images"
            )
        return Threshold(float(curve.thresholds[at]), float(curve.precision[at]), float(curve.recall[at]))

    def plot(self, path: str | Path) -> None:
        """Save precision against recall in `path`: of the queries or, with none, of the commonest concepts."""
        commonest = np.argsort(-(self.truth == 1).sum(0), kind="stable")[:10].tolist()
        curves = {self.names[at]: self._curve(at) for at in range(self.queries) or commonest}
        points = {name: (c.recall, c.precision, c.average_precision) for name, c in curves.items() if c.defined}
        plots.save(plots.precision_recall(points), Path(path))

    def to_html(self, path: str | Path, *, k: int = 12) -> None:
        """Write to `path` the `k` surest true and false positives and negatives, at each equal-error threshold."""
        if not self.queries:
            raise VisualgebraError("galleries of errors need a query")
        sections = []
        for at in range(self.queries):
            probabilities, (rate, threshold) = sigmoid(self.logits[:, at]), self._curve(at).equal_error
            for accepted in (True, False):
                for right in (True, False):
                    members = np.flatnonzero(
                        ((probabilities >= threshold) == accepted) & (self.truth[:, at] == (accepted == right))
                    )
                    surest = members[np.argsort(probabilities[members] * (-1 if accepted else 1))][:k]
                    cards = [
                        Card(self.ids[r], image_file(self.folder, self.ids[r]), probabilities[r], {}) for r in surest
                    ]
                    title = (
                        f"{self.names[at]}: {'true' if right else 'false'} {'positives' if accepted else 'negatives'}"
                    )
                    note = f"{len(members):,} images at the threshold {threshold:.3f} (equal error rate {rate:.1%})."
                    sections.append(Section(title, cards, [note]))
        write_gallery(Path(path), sections)


def _logits(
    model: Model,
    expressions: Sequence[Expression],
    method: CompileMethod,
    index: Index,
    rows: np.ndarray,
    facts: Labels,
) -> np.ndarray:
    """Return the model's logits for some rows. They are NaN for a query about a concept too rare in this fold."""
    queries: dict[int, InformedQuery] = {}
    known = Known.of(model, facts).without_labels()
    for at, expression in enumerate(expressions):
        with suppress(QueryError):
            queries[at] = InformedQuery.of(expression, model, method, known)
    logits = np.full((len(rows), len(expressions)), np.nan)
    logits[:, list(queries)] = predictions(list(queries.values()), model, index, rows)
    return logits


def assess(
    model: Model,
    index: Index,
    labels: Labels,
    queries: Sequence[Expression],
    method: CompileMethod,
    refit: Callable[[Labels], Model],
    seed: int,
) -> Evaluation:
    """Measure on the labelled images that the model has not seen. Where those are few, `refit` it fold by fold."""
    labels, rows, _ = labels.take(labels.answered()).align(index.ids)
    expressions = list(queries)
    try:
        columns = [Known.of(model, labels).truth_of_query(query, index, rows) for query in queries]
    except QueryError as error:
        raise QueryError(f"measuring a query needs labels for all of its concepts, but {error}") from None
    for name in [term.name for term in model.learned.values()] or labels.concepts:
        with suppress(QueryError):
            columns.append(labels.truth_of_bound(Concept(name), model.vocabulary))
            expressions.append(Concept(name))
    if not expressions:
        raise DataError("the labels name none of the model's concepts")
    truth = np.stack(columns, 1)
    learned = model.trained_on
    fresh = ~learned.among(as_index(index, model.fingerprint), rows)
    # The images that a model asks about are its hard ones, so they are measured on only for want of others.
    fair = ~labels.chosen if (~labels.chosen).sum() >= min(_FEWEST_FAIR, len(rows) / 2) else np.ones(len(rows), bool)
    logits = np.full(truth.shape, np.nan)
    if fresh[fair].mean() >= 0.1 and learned.can_tell(index):
        logits[fresh] = _logits(model, expressions, method, index, rows[fresh], labels)
        basis = f"measured on {fresh[fair].sum():,} labelled images that the fit did not see"
    else:
        concepts = truth[:, len(queries) :]  # they alone shape the folds, so that no query moves another's figures
        for held in held_out_folds(index, rows, concepts if concepts.size else truth, seed):
            refitted = refit(labels.take(np.flatnonzero(~held)))
            logits[held] = _logits(refitted, expressions, method, index, rows[held], labels)
        basis = f"measured out of fold, on {fair.sum():,} labelled images in {FOLDS} folds"
    logits[~fair] = np.nan
    truth[np.isnan(logits)] = np.nan
    if not fair.all():
        basis += f", without the {(~fair).sum():,} that `suggest` chose"
    elif labels.chosen.any():
        basis += ", which are no fair sample if `suggest` chose them"
        warn("the labels have the columns of `suggest`. If it chose them, they are no fair sample: see `audit`")
    names = [*map(str, queries), *(each.name for each in expressions[len(queries) :] if isinstance(each, Concept))]
    return Evaluation(names, len(queries), labels.ids, truth, logits, basis, index.folder)
