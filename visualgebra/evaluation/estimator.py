"""One query as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from visualgebra.algebra import Algebra
from visualgebra.errors import DataError
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Query


def _classes(y: Any) -> np.ndarray:
    """The values for false and for true, as `y` spells them."""
    if y is None or isinstance(y, pd.DataFrame | Labels):
        return np.array([0, 1])
    found = pd.Series(np.ravel(y)).dropna().infer_objects()
    for pair in ([0, 1], [-1, 1]):
        if set(found) <= set(pair) and np.size(y) == len(y):
            return np.array(pair, bool if found.dtype == bool else int)
    raise DataError(
        f"y must be one column of 0 and 1, -1 and 1, or Booleans, but it holds {found.unique()[:5].tolist()}"
    )


@dataclass(eq=False, repr=False)
class QueryClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier of embeddings for one `query`, as a scikit-learn estimator.

    It learns from a frame with a column for each concept, in which `attribute` and `object` name the columns that
    form phrases. `method`, `adapter` and `seed` are those of `Algebra`. With a fitted `algebra`, it learns nothing
    and only compiles.

    >>> x, y = index.embeddings, truth.truth("red OR zipper")
    >>> QueryClassifier("red OR zipper", algebra=algebra).fit(x, y).score(x, y) > 0.8
    True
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
            raise DataError(
                "QueryClassifier learns from a DataFrame of concepts: pass it as y or as labels=. In "
                "cross_val_predict, give the query's truth as y, and params={'labels': frame}"
            )
        rows = frame.set_axis(pd.Index(map(str, range(len(frame))), name="sample number"))
        return Labels.from_frame(rows, id_column="sample number", attribute=self.attribute, object=self.object)

    def fit(self, X: Any, y: Any = None, *, labels: Any = None) -> QueryClassifier:
        """Learn from the embeddings `X` and a frame of concepts, and return this estimator.

        The frame is `y`, or it is `labels` beside a `y` that holds the query's truth for scikit-learn's scorers.
        That truth is never learned from: it only says whether the classes are 0 and 1, -1 and 1, or Booleans.

        >>> QueryClassifier("red", algebra=algebra).fit(index.embeddings, 2 * truth.truth("red") - 1).classes_
        array([-1,  1])
        """
        algebra = self.algebra
        known = self._labels(y if labels is None else labels) if algebra is None else None
        self.classes_ = _classes(y)
        validate_data(self, X if isinstance(X, pd.DataFrame) else np.empty((1, 1)), skip_check_array=True)
        if algebra is None:
            assert known is not None
            algebra = Algebra(method=self.method, adapter=self.adapter, seed=self.seed)
            algebra.fit(Index.from_embeddings(X, known.ids), known)
        self.classifier_ = algebra.compile(self.query, method=self.method)
        self.n_features_in_ = algebra.model_.fingerprint.width
        return self

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") and not isinstance(X, Index):
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the query's logit for each row of `X`. A frame must have the columns that `fit` saw, in that order."""
        checked = self._checked(X)
        return self.classifier_.decision_function(checked)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return for each row of `X` the probabilities that the query is false, and true."""
        checked = self._checked(X)
        return self.classifier_.predict_proba(checked)

    def predict(self, X: Any) -> np.ndarray:
        """Return one of `classes_` for each row of `X`."""
        return np.where(self.decision_function(X) > 0, self.classes_[1], self.classes_[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on `X`, weighted by `sample_weight`. `y` is the query's truth, or a frame of concepts.

        A row whose truth is unknown is left out.
        """
        predicted = self.decision_function(X) > 0
        if isinstance(y, pd.DataFrame | Labels):
            truth = self._labels(y).truth_of_bound(self.classifier_.query, self.classifier_.model.vocabulary)
        else:
            _classes(y)
            truth = pd.Series(np.ravel(y)).to_numpy(float, na_value=np.nan)
        known = ~np.isnan(truth)
        if len(truth) != len(predicted) or not known.any():
            raise DataError(f"y has {len(truth):,} rows, {known.sum():,} of them known, and X has {len(predicted):,}")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == (truth[known] > 0), weights=weights))
