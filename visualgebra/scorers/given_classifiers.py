"""A model made of linear classifiers that were trained elsewhere."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.metrics import sigmoid
from visualgebra.errors import DataError
from visualgebra.index.arrays import as_matrix, spread_sample
from visualgebra.index.index import Index
from visualgebra.labels.readers import cells
from visualgebra.labels.vocabulary import MIN_EXAMPLES, Term
from visualgebra.language.names import normalize_name
from visualgebra.scorers.concept import ConceptScorer
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.fitting import with_scorers
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.training_data import TrainingData
from visualgebra.scorers.whole_image.classifiers import WholeImageClassifiers
from visualgebra.scorers.whole_image.fitting import Fitted
from visualgebra.scorers.whole_image.layout import Layout

FEWEST_EMBEDDINGS = 20
_SAMPLE = 512  # embeddings, on which a classifier must prove to be linear
_TOLERANCE = 1e-3  # of the spread of its scores


class Linear(NamedTuple):
    """A classifier's weights with its bias last. It `is_calibrated` unless its scores are only margins, as an SVM's."""

    vector: np.ndarray
    is_calibrated: bool = True


def fingerprint_for(embeddings: Any) -> Fingerprint:
    """Return an index's fingerprint, or an unnamed one of an array's width."""
    if isinstance(embeddings, Index):
        return embeddings.fingerprint
    return Fingerprint(None, as_matrix(embeddings, "the embeddings").shape[1])


def given_model(classifiers: Mapping[str, Any], index: Index, device: torch.device) -> Model:
    """Return a model whose concepts are the `classifiers`. Its features are the embeddings, just as they are."""
    _check_names(classifiers)
    if len(index) < FEWEST_EMBEDDINGS:
        raise DataError(f"give {FEWEST_EMBEDDINGS} embeddings at least, and better a thousand, not {len(index)}")
    sample = np.asarray(spread_sample(index.embeddings, _SAMPLE), np.float64)
    given = {name: _as_linear(name, classifier, sample) for name, classifier in classifiers.items()}
    terms = [_term(name, linear, sample) for name, linear in given.items()]
    vectors = torch.tensor(np.stack([linear.vector for linear in given.values()]), dtype=torch.float32, device=device)
    unscaled = vectors.new_tensor([[1.0], [0.0]]).repeat(1, len(terms))
    encoder, length = Encoder.identity(sample.shape[1]).to(device), float(np.median(np.linalg.norm(sample, axis=1)))
    has_regions = index.regions is not None  # which the words beside the classifiers read
    model = Model(index.fingerprint, terms, encoder, report={"given": True}, has_regions=has_regions, length=length)
    model.has_objects = "boxes" in index.columns
    whole = WholeImageClassifiers(Layout(terms), Deferred(Fitted(encoder, vectors, unscaled, None, {})))
    return with_scorers(model.plus(replace(ConceptScorer.of_words(model, {}), whole=whole)), TrainingData(index))


def _check_names(classifiers: Mapping[str, Any]) -> None:
    if not isinstance(classifiers, Mapping) or not classifiers:
        raise DataError("give the classifiers by name, as in {'red': red, 'boots': boots}")
    seen: dict[str, str] = {}
    for name in classifiers:
        if not isinstance(name, str) or not normalize_name(name):
            raise DataError(f"a classifier's name must be some words, not {name!r}")
        if seen.setdefault(normalize_name(name), name) != name:
            raise DataError(f"a query cannot tell {name!r} from {seen[normalize_name(name)]!r}: rename one")


def _term(name: str, linear: Linear, sample: np.ndarray) -> Term:
    """Return a concept that counts its expected matches as examples. One with no examples is marked as uncalibrated."""
    if not linear.is_calibrated:
        return Term(name, name)
    matches = round(sigmoid(sample @ linear.vector[:-1] + linear.vector[-1]).sum())
    return Term(name, name, positives=max(matches, MIN_EXAMPLES), negatives=max(len(sample) - matches, MIN_EXAMPLES))


def _as_linear(name: str, classifier: Any, sample: np.ndarray) -> Linear:
    if isinstance(classifier, torch.nn.Linear):
        classifier = classifier.weight, 0.0 if classifier.bias is None else classifier.bias
    if isinstance(classifier, tuple | list) and len(classifier) == 2:
        return Linear(_from_weights(name, *classifier, width=sample.shape[1]))
    if not hasattr(classifier, "decision_function"):
        raise DataError(
            f"{name!r} must be a linear classifier with a decision_function, a torch.nn.Linear, or a pair of weights "
            f"and a bias, not a {type(classifier).__name__}"
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # it was fitted on a frame
        try:
            return _from_estimator(name, classifier, sample)
        except ValueError as error:  # scikit-learn's, for one that is not fitted or has another width
            raise DataError(f"{name!r} cannot score these embeddings: {error}") from error


def _from_weights(name: str, weights: Any, bias: Any, *, width: int) -> np.ndarray:
    try:
        row, offset = (torch.as_tensor(each, dtype=torch.float64).detach().cpu().numpy() for each in (weights, bias))
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"the weights and the bias of {name!r} must be numbers: {error}") from None
    if row.size != width or width not in row.shape or offset.size != 1:
        raise DataError(f"{name!r} needs {width} weights and one bias, not the shapes {row.shape} and {offset.shape}")
    if not np.isfinite(vector := np.append(row, offset)).all():
        raise DataError(f"{name!r} has a weight that is NaN or infinite")
    return vector


def _from_estimator(name: str, estimator: Any, sample: np.ndarray) -> Linear:
    """Measure an estimator's weights by its scores, so that any scaler or projection in a pipeline is folded in."""
    scores = np.asarray(estimator.decision_function(sample))
    if scores.size != len(sample):
        raise DataError(
            f"{name!r} has {scores.shape[-1]} classes. Give one yes/no classifier for each concept, such as the "
            "estimators_ of a OneVsRestClassifier"
        )
    scores, vector = scores.ravel(), _slopes(estimator.decision_function, sample)
    if not np.abs(sample @ vector[:-1] + vector[-1] - scores).max() <= _TOLERANCE * (scores.std() + 1e-3):
        raise DataError(
            f"{name!r} is not linear in the embeddings, so no weights stand for it. If it normalises them first, "
            "give the normalised embeddings, and the classifier without that step"
        )
    has_probabilities = hasattr(estimator, "predict_proba")
    is_calibrated = has_probabilities and np.allclose(estimator.predict_proba(sample)[:, 1], sigmoid(scores), atol=1e-3)
    return Linear(_sign(name, getattr(estimator, "classes_", [0, 1])) * vector, bool(is_calibrated))


def _slopes(score: Callable[[np.ndarray], Any], sample: np.ndarray) -> np.ndarray:
    """Return the weights and the bias that a function has about the sample's mean."""
    mean, step = sample.mean(0), sample.std() or 1.0
    centre, *moved = np.ravel(score(np.vstack([mean, mean + step * np.eye(len(mean))])))
    weights = (np.array(moved, np.float64) - centre) / step
    return np.append(weights, centre - weights @ mean)


def _sign(name: str, classes: Any) -> int:
    """Return 1 if the concept is the second of two classes, which is the one that a score is for, and else -1."""
    if not isinstance(classes[1], str):
        return 1
    for sign, value in ((1, str(classes[1])), (-1, str(classes[0]))):
        if normalize_name(value) == normalize_name(name) or cells.answer(value) == cells.TRUE:
            return sign
    first, second = map(str, classes)
    raise DataError(f"{name!r} tells {first!r} from {second!r}: give it the name of the class that you want")
