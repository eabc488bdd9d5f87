import numpy as np
import pandas as pd
import pytest
import worlds
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from visualgebra import QueryClassifier, VisualgebraError

QUERY = "red AND NOT boots"
INDEX, FRAME = worlds.shoes(150, seed=3)
X, CONCEPTS = np.asarray(INDEX.embeddings, np.float32), FRAME[["kind", "red"]]
TRUTH = ((FRAME["red"] == 1) & (FRAME["kind"] != "boots")).to_numpy()
SPELLINGS = {"Booleans": TRUTH, "0 and 1": TRUTH * 1, "signs": TRUTH * 2 - 1}


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_cross_val_predict_with_labels_beside_the_truth(method):
    found = cross_val_predict(QueryClassifier(QUERY), X, TRUTH, cv=2, method=method, params={"labels": CONCEPTS})
    assert roc_auc_score(TRUTH, found[:, 1] if method == "predict_proba" else found) > 0.75


def test_cross_val_predict_with_the_concepts_as_y():
    assert accuracy_score(TRUTH, cross_val_predict(QueryClassifier(QUERY), X, CONCEPTS, cv=KFold(2))) > 0.8
    with pytest.raises(VisualgebraError, match="params={'labels': frame}"):
        cross_val_predict(QueryClassifier(QUERY), X, CONCEPTS, cv=KFold(2), method="predict_proba")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_the_truth_scores_the_same(world, spelling):
    y, estimator = SPELLINGS[spelling], QueryClassifier(QUERY, algebra=world.algebra)
    right = world.algebra.compile(QUERY).predict(X) == TRUTH
    assert accuracy_score(y, cross_val_predict(estimator, X, y, cv=2)) == right.mean() > 0.85
    assert cross_val_score(estimator, X, y, cv=[(np.arange(9), np.arange(150))], scoring="accuracy") == right.mean()
    assert estimator.fit(X).score(X, y) == estimator.score(X, y[:, None]) == right.mean()


@pytest.mark.parametrize("y", [TRUTH + 1, np.where(TRUTH, "boot", "other"), np.arange(150) % 3 - 1])
def test_other_classes_are_refused(world, y):
    with pytest.raises(VisualgebraError, match="-1 and 1"):
        QueryClassifier(QUERY, algebra=world.algebra).fit(X).score(X, y)


def test_columns_in_another_order_are_refused(world):
    frame = pd.DataFrame(X).add_prefix("e")
    estimator = QueryClassifier(QUERY, algebra=world.algebra).fit(frame, TRUTH)
    assert estimator.feature_names_in_.tolist() == frame.columns.tolist()
    assert estimator.score(frame, TRUTH) > 0.85
    for call in (estimator.predict, estimator.predict_proba, estimator.decision_function):
        with pytest.raises(ValueError, match="same order"):
            call(frame.iloc[:, ::-1])
    assert not hasattr(estimator.fit(X, TRUTH), "feature_names_in_")
