"""Fitting, evaluating and checking labels, beside scikit-learn's logistic regression for each concept."""

from __future__ import annotations

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from jobs import inputs
from jobs.inputs import CONCEPTS
from jobs.race import Cost, Race, Races, job, measure
from visualgebra import Algebra, Composer, Index, Labels, QueryClassifier

CALIBRATED = "scikit-learn, calibrated on five folds"
PENALISED = LogisticRegression(C=0.01)


def standardised(embeddings: np.ndarray) -> np.ndarray:
    return StandardScaler().fit_transform(embeddings.astype(np.float32))


def calibrated(embeddings: np.ndarray, truth: pd.DataFrame) -> list[CalibratedClassifierCV]:
    """Return a classifier for each column that has five examples of each kind. Its penalty is not searched for."""
    x, columns = standardised(embeddings), truth.to_numpy().T
    return [CalibratedClassifierCV(PENALISED).fit(x, y) for y in columns if np.bincount(y, minlength=2).min() >= 5]


@job(500, "labelled vectors")
def tags(size: int, scratch: Path) -> Races:
    embeddings = inputs.vectors(size)
    index, frame = Index.from_embeddings(embeddings, inputs.ids(size)), inputs.tags(embeddings)
    labels, folds = Labels.from_frame(frame), measure(lambda: calibrated(embeddings, frame[CONCEPTS]))
    yield Race("`fit`, of 12 concepts", lambda: Algebra().fit(index, labels), CALIBRATED, folds)
    estimator = QueryClassifier("c0 AND NOT c1", adapter=False)
    ours = "`QueryClassifier`, with no adapter", lambda: estimator.fit(embeddings, frame[CONCEPTS]).predict(embeddings)
    yield Race(*ours, CALIBRATED, folds)
    algebra, x = Algebra(adapter=False).fit(index, labels), embeddings.astype(np.float32)
    yield Race("`evaluate`, on folds", lambda: algebra.evaluate(index, labels, "c0 OR c1"), CALIBRATED, folds)
    changed = Labels.from_frame(frame.assign(c0=frame["c0"][::-1].to_numpy()))
    ours, theirs = (lambda: algebra.update(index, changed, "c0")), (lambda: calibrated(embeddings, frame[["c0"]]))
    yield Race("`update`, of one concept", ours, CALIBRATED, theirs)
    mine = {name: LogisticRegression(C=0.01).fit(x[:1000], frame[name][:1000]) for name in CONCEPTS}
    yield Race("`from_classifiers`", lambda: Algebra.from_classifiers(mine, x), CALIBRATED, folds)
    yield Race("`Algebra.save`", lambda: algebra.save(scratch / "model"), "50 ms", Cost(0.05))
    yield Race("`Algebra.load`", lambda: Algebra.load(scratch / "model"), "50 ms", Cost(0.05), grows=1)
    yield Race("pickling an algebra", lambda: pickle.loads(pickle.dumps(algebra)), "50 ms", Cost(0.05))


@job(40, "steps")
def composer(size: int, _: Path) -> Races:
    """The default is 400 steps."""
    embeddings, algebra = inputs.vectors(2000), inputs.fitted()
    index, frame = Index.from_embeddings(embeddings, inputs.ids(2000)), inputs.tags(embeddings)
    labels, settings = Labels.from_frame(frame), Composer(steps=size)
    ours, theirs = partial(algebra.fit_composer, index, labels, composer=settings), frame[CONCEPTS]
    yield Race("`fit_composer`", ours, f"{CALIBRATED}, for the concepts", lambda: calibrated(embeddings, theirs))


@job(10, "classes")
def classes(size: int, _: Path) -> Races:
    rng, kinds = np.random.default_rng(0), np.arange(1500) % size
    x = (rng.normal(size=(size, 64))[kinds] + rng.normal(size=(len(kinds), 64))).astype(np.float32)
    index = Index.from_embeddings(x, inputs.ids(len(x)))
    labels = Labels.from_frame(pd.DataFrame({"image": index.ids, "kind": [f"c{kind}" for kind in kinds]}))
    ours, theirs = (lambda: Algebra().fit(index, labels)), (lambda: cross_val_predict(LogisticRegression(), x, kinds))
    yield Race("`fit`, of one column on 1,500 vectors", ours, "scikit-learn, on five folds", theirs)


@job(300, "labelled vectors")
def phrases(size: int, _: Path) -> Races:
    """Ten attributes and ten objects, which add up in the embedding."""
    rng = np.random.default_rng(0)
    pairs, centres = rng.integers(10, size=(2, size)), 0.2 * rng.normal(size=(2, 10, inputs.WIDTH))
    x = (centres[0, pairs[0]] + centres[1, pairs[1]] + inputs.vectors(size)).astype(np.float32)
    index = Index.from_embeddings(x, inputs.ids(size))
    frame = pd.DataFrame({"image": index.ids, "look": [f"a{n}" for n in pairs[0]], "kind": [f"o{n}" for n in pairs[1]]})
    labels = Labels.from_frame(frame, attribute="look", object="kind")
    folds = measure(lambda: calibrated(x, pd.get_dummies(frame[["look", "kind"]], dtype=int)))
    yield Race("`fit`, of attributes and objects", lambda: Algebra().fit(index, labels), CALIBRATED, folds)
    algebra = Algebra(adapter=False).fit(index, labels, validation=0.2)
    weights = rng.normal(size=(inputs.WIDTH, 100)).astype(np.float32)

    def best_pairs() -> pd.DataFrame:
        best = np.argsort(-(index.embeddings.astype(np.float32) @ weights))[:, :5].ravel()
        names = {name: frame[name].to_numpy()[best] for name in ("look", "kind")}
        return pd.DataFrame({"id": np.repeat(np.array(index.ids, object), 5), **names})

    yield Race("`describe`", lambda: algebra.describe(index), "NumPy, with a classifier for each pair", best_pairs)
    algebra.operator("a0")  # trains the operators
    ours = "`edit`", lambda: algebra.edit(index, index.ids[0], remove=frame["look"][0], add="a1")
    yield Race(*ours, "50 ms", Cost(0.05))


@job(60, "labelled photos")
def scenes(size: int, _: Path) -> Races:
    """The peer reads whole images only, and no text. It is far less accurate: see the section on everyday photos."""
    index, truth = inputs.scenes(3000), pd.read_csv(inputs.tags_file(size), index_col=0)
    tags, boxes = Labels.read(inputs.tags_file(size)), Labels.read(inputs.boxes_file(size))
    Algebra().fit(index, Labels.read(inputs.boxes_file(20)))  # embeds the words
    folds = measure(lambda: calibrated(index.embeddings[:size], truth))
    yield Race("`fit`, of everyday photos' tags", lambda: Algebra().fit(index, tags), CALIBRATED, folds)
    yield Race("`fit`, of their boxes", lambda: Algebra().fit(index, boxes), CALIBRATED, folds)
    x = standardised(index.embeddings[:size])

    def out_of_fold() -> list[np.ndarray]:
        usable = (y for y in truth.to_numpy().T if y.sum() >= 5)
        return [cross_val_predict(PENALISED, x, y, method="predict_proba") for y in usable]

    ours = "`find_label_errors`, of their boxes", lambda: Algebra().find_label_errors(index, boxes)
    yield Race(*ours, "scikit-learn's predictions on five folds, which cleanlab needs", out_of_fold)


@job(3000, "photos")
def no_labels(size: int, _: Path) -> Races:
    index = inputs.scenes(size)
    yield Race("`fit`, with no labels", lambda: Algebra().fit(index), "0.25 s", Cost(0.25))
