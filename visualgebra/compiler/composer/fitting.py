"""Training a model's composer: at once, or when `neural` is first used."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import RLock

import numpy as np
import torch

from visualgebra.common.randomness import seeded
from visualgebra.compiler.composer import training as composition_training
from visualgebra.compiler.composer.examples import exact_targets, sample_expressions, training_expressions, true_targets
from visualgebra.compiler.composer.imitations import imitations
from visualgebra.compiler.composer.networks import Composition, DeferredComposer
from visualgebra.compiler.composer.reference import Reference
from visualgebra.errors import DataError, log
from visualgebra.labels.labels import Labels
from visualgebra.language.expression import Expression, atoms
from visualgebra.scorers.deferred import Deferred
from visualgebra.scorers.model import Model
from visualgebra.scorers.settings import Composer
from visualgebra.scorers.training_data import TrainingData

_IMAGES = 3072  # enough to measure a covariance
_LABELLED_IMAGES = 20_000
_DIRECTIONS = 32
_TRAINING = RLock()  # so that two threads do not both train one composer


def prepare_composer(
    model: Model,
    settings: Composer,
    data: TrainingData,
    expressions: Sequence[Expression] | None,
    *,
    seed: int,
    needed: bool,
    progress: bool,
) -> Composition | DeferredComposer:
    """Return a trained composer or, where it is not `needed` yet, what it takes to train the same one later.

    A model stores neither labels, expressions nor code, so a composer that depends on any of them cannot wait.
    """
    embeddings, order = drawn_images(model, settings, data, seed)  # now, or the model would hold on to the index
    deferred, labels = deferred_composer(model, settings, lambda: embeddings, seed, progress), data.not_held_out[1]
    distils = settings.loss == "distil"
    if distils and not needed and expressions is None and isinstance(settings.network, str):
        return deferred
    return _train(model, deferred, None if distils or labels is None else (embeddings, labels.take(order)), expressions)


def drawn_images(model: Model, settings: Composer, data: TrainingData, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the embeddings that a composer learns from, and their positions among those that it may."""
    rows, distils = data.not_held_out[0], settings.loss == "distil"
    if distils and model.vocabulary.open_words:  # labels may be few, and all images shape such a model
        rows = np.arange(len(data.index))
    order = np.random.default_rng(seed).permutation(len(rows))[: _IMAGES if distils else _LABELLED_IMAGES]
    return np.asarray(data.index.embeddings[rows[order]]), order


def deferred_composer(
    model: Model, settings: Composer, embeddings: Callable[[], np.ndarray], seed: int, progress: bool = False
) -> DeferredComposer:
    """Return a composer that waits. Its `embeddings` are not read until it is trained or saved."""
    made_up = Deferred(train=lambda: imitations(model.encoder.features(embeddings()), model, seed))
    return DeferredComposer(settings, seed, made_up, progress, terms=None if model.corrections else model.terms)


def trained_composer(model: Model) -> Composition | None:
    """Return a model's composer. One that was deferred is trained now, and takes its place in the model."""
    with _TRAINING:
        if not isinstance(job := model.composer, DeferredComposer):
            return job
        as_fitted = model if job.terms is None else replace(model, terms=job.terms, corrections={})
        composer = _train(as_fitted, job, None, None)
        composer.has_photos, model.composer = job.has_photos, composer
        return composer


def _train(
    model: Model,
    job: DeferredComposer,
    labelled: tuple[np.ndarray, Labels] | None,
    expressions: Sequence[Expression] | None,
) -> Composition:
    """Train on some `labelled` embeddings, or else on the job's own. Given `expressions`, it sees no others."""
    settings = job.settings
    log.info("training the composer")
    with seeded(job.seed) as rng:
        made_up = job.features.get().to(model.device, torch.float32)
        features = made_up if labelled is None else model.encoder.features(labelled[0])
        centre = features.mean(0) if model.encoder.is_identity else None
        composition = Composition(settings, model.encoder.width, centre=centre).to(model.device)
        composition.measure(features[: 2 * _IMAGES])
        drawn = expressions
        if drawn is None:
            drawn = sample_expressions(model, min(2000, 100 + 2 * settings.steps), rng)
        if settings.loss != "distil":
            drawn = [each for each in drawn if _is_labelled(each, model)]
        examples, meanings = training_expressions(model, settings, drawn)
        if settings.calibrate:
            usual = _DIRECTIONS if settings.network == "gated" else 0
            count = usual if settings.directions is None else settings.directions
            composition.reference = Reference.of(made_up, examples.leaves, count)
        if meanings:
            if labelled is None:
                examples.targets = exact_targets(features, meanings, model)
            else:
                examples.targets = true_targets(labelled[1], meanings, model)
            composition_training.train(composition, examples, features, rng, progress=job.progress)
        elif expressions is not None:
            raise DataError("the composer has nothing to learn from: give expressions that join two concepts or more")
    return composition.requires_grad_(False).eval()


def _is_labelled(query: Expression, model: Model) -> bool:
    return all(concept.key in model.learned for atom in atoms(query) for concept in atom.concepts)
