"""One query as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from visualgebra.algebra import Algebra
from visualgebra.errors import DataError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Query


@dataclass(eq=False, repr=False)
class QueryClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier of embeddings `X` for one query.

    It learns from a frame with a column for each concept, given as `y`, or as `labels=` beside a 0/1 `y` that
    scikit-learn's scorers can use. With a fitted `algebra`, it learns nothing and only compiles.
    """

    query: Query
    _: KW_ONLY
    method: str = "exact"
    attribute: str | None = None
    object: str | None = None
    adapter: bool | None = None
    algebra: Algebra | None = None
    seed: int = 0

    def _labels(self, frame: Any) -> Labels:
        if isinstance(frame, Labels):
            return frame.take(np.arange(len(frame)), list(map(str, range(len(frame)))))
        if not isinstance(frame, pd.DataFrame):
            raise DataError("QueryClassifier learns from a DataFrame of concepts: pass it as y or as labels=")
        rows = frame.set_axis(pd.Index(map(str, range(len(frame))), name="sample number"))
        return Labels.from_frame(rows, id_column="sample number", attribute=self.attribute, object=self.object)

    def fit(self, X: Any, y: Any = None, *, labels: Any = None) -> QueryClassifier:
        algebra = self.algebra
        if algebra is None:
            known = self._labels(y if labels is None else labels)
            composer = "gated" if self.method == "neural" else None
            algebra = Algebra(composer=composer, adapter=self.adapter, seed=self.seed)
            algebra.fit(Index.from_embeddings(X, known.ids), known)
        self.classifier_ = algebra.compile(self.query, method=self.method)
        self.classes_ = np.array([0, 1])
        self.n_features_in_ = algebra.model_.fingerprint.width
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.decision_function(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(int)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, against 0/1 values or against the query's truth in a frame of concepts, where that is known."""
        if isinstance(y, pd.DataFrame | Labels):
            truth = self._labels(y).truth_of_bound(self.classifier_.query, self.classifier_.model.vocabulary)
        else:
            truth = np.asarray(y, float)
        known = ~np.isnan(truth)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(self.predict(X)[known] == truth[known], weights=weights))
