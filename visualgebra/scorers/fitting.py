"""Fitting a model: first its concepts, and then each scorer that builds on them."""

from dataclasses import replace

import numpy as np
import torch

from visualgebra.backbones.devices import choose_device
from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.kernels import to_tensor
from visualgebra.index.index import Index
from visualgebra.index.training_images import TrainingImages
from visualgebra.language.names import name_key
from visualgebra.scorers.concept import ConceptScorer
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.registry import SCORERS
from visualgebra.scorers.training_data import TrainingData, label_checksums

TRAINING_VERSION = 12  # part of a cached model's key: raise it whenever `fit` would learn something else
STAGES = 7  # the most times that a fit moves its progress bar on
_NO_BACKBONE = Fingerprint(None, 0)


def fit_model(data: TrainingData, device: torch.device) -> Model:
    """Return the model that some labels teach. With no labels and no text, it knows only facts and examples."""
    index, fingerprint = data.index, data.index.fingerprint
    if fingerprint.reads_text:  # labels may be few, and unlabelled images say how words vary
        encoder = standardising(index.embeddings[data.typical], device)
    elif data.labels is not None:
        encoder = standardising(index.embeddings[data.rows], device)
    else:
        fingerprint, encoder = _NO_BACKBONE, Encoder(0).to(device)
    model = Model(fingerprint, data.terms, encoder, report=data.report, has_regions=index.regions is not None)
    model.has_objects, model.first_names = "boxes" in index.columns, data.given.first_names if data.given else {}
    model = with_scorers(ConceptScorer.fitted(model, data), data)
    return replace(model, trained_on=TrainingImages.of(index, data.rows), label_checksums=_label_checksums(model, data))


def with_scorers(model: Model, data: TrainingData) -> Model:
    """Return a model that has its concepts, with all the other scorers too."""
    return model.plus(*(scorer.fit(model, data) for scorer in SCORERS))


def _label_checksums(model: Model, data: TrainingData) -> dict[str, str]:
    """Return a checksum of each concept's label files, by which `update` can tell that only answers are new."""
    if data.labels is None:
        return {}
    return {
        key: label_checksums(data.index, data.rows, entry.from_files.targets())
        for term, entry in zip(model.terms, data.labels.entries, strict=True)
        if (key := name_key(term.name)) in model.learned and entry.from_files.answers
    }


def blank_model(device: str | torch.device | None) -> Model:
    """Return a model with no concepts, which is enough for facts and example images."""
    model = fit_model(TrainingData(Index(np.empty((0, 0), np.float16), [], _NO_BACKBONE)), choose_device(device))
    model.embedding_device = device
    return model


def standardising(embeddings: np.ndarray, device: torch.device) -> Encoder:
    """Return an encoder that gives some stored embeddings a mean of 0 and a deviation near 1."""
    return Encoder.standardising(to_tensor(embeddings, device))
