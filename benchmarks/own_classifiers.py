"""`Algebra.from_classifiers` on CUB's unknown expressions, beside the product rule on the same classifiers."""

import warnings

import numpy as np
from common import arguments, by_metric, say, table
from cub import METRICS, Task
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from visualgebra import Algebra, Concept, Expression, Index, Labels
from visualgebra.evaluation import pooled_metrics
from visualgebra.language.semantics import interpret
from visualgebra.papers.baselines import truth_table
from visualgebra.papers.splits import normal_forms

STRENGTHS = (0.001, 0.003, 0.01, 0.03)


def logistic_regressions(task: Task, x: np.ndarray, is_training: np.ndarray) -> dict[str, Pipeline]:
    """Return a classifier for each primitive. A tenth of them choose C, by their loss on the validation images."""
    truths = {name: task.labels.truth(Concept(name)) for name in task.primitives}

    def fit(name: str, c: float) -> Pipeline:
        pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=300))
        return pipeline.fit(x[is_training], truths[name][is_training])

    def loss(c: float) -> float:
        names = task.primitives[::10]
        return sum(log_loss(truths[name][~is_training], fit(name, c).predict_proba(x[~is_training])) for name in names)

    say("C =", c := min(STRENGTHS, key=loss))
    return {name: fit(name, c) for name in task.primitives}


def product_rule(query: Expression, probabilities: dict[str, np.ndarray]) -> np.ndarray:
    """Return a query's logits from scikit-learn's probabilities alone."""
    found = interpret(
        query,
        lambda atom, positive: probabilities[atom.name] if positive else 1 - probabilities[atom.name],
        lambda parts: np.prod(parts, 0),
        lambda parts: 1 - np.prod(1 - np.array(parts), 0),
    )
    return np.log(found) - np.log1p(-found)


def main() -> None:
    options = arguments(__doc__).parse_args()
    warnings.filterwarnings("ignore", "one hyperplane cannot")
    folder = options.data / "cub"
    labels = Labels.read(folder / "labels.csv")
    index = Index.from_embeddings(np.load(folder / "resnet18.npy"), labels.ids)
    rows = []
    for operator in ("and", "or"):
        task = Task(folder, operator, labels, index, quick=options.quick)
        x, is_training = task.index.embeddings.astype(np.float32), ~np.isin(task.index.ids, task.validation)
        classifiers = logistic_regressions(task, x, is_training)
        algebra, test = Algebra.from_classifiers(classifiers, x[is_training]), task.test.embeddings.astype(np.float64)
        probabilities = {name: each.predict_proba(test)[:, 1] for name, each in classifiers.items()}
        cases = {operator.upper(): task.unknown}
        if operator == "or":
            cases["CNF, c=10"] = normal_forms(task.unknown_pairs, 10, 1000, np.random.default_rng([0, 10]))
        for case, queries in cases.items():
            logits = {"product rule": np.stack([product_rule(query, probabilities) for query in queries], 1)}
            logits |= {each: algebra.decision_function(test, queries, method=each) for each in ("exact", "neural")}
            truth = truth_table(task.test_labels, queries)
            for method, found in logits.items():
                rows.append([case, method, *by_metric([pooled_metrics(truth, found)], METRICS)])
                say(*rows[-1])
    header = ["expressions", "method", "pooled MAP", "AUC", "EER", "mean AP", "ECE"]
    table("scikit-learn's classifiers, composed: unknown expressions on test images", header, rows)


if __name__ == "__main__":
    main()
