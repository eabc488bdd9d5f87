"""Fitting a model: each kind of leaf in turn adds what it can learn."""

from dataclasses import replace

import numpy as np
import torch

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.common.kernels import to_tensor
from visualgebra.index.arrays import spread_sample
from visualgebra.index.index import Index
from visualgebra.index.training_images import TrainingImages
from visualgebra.language.names import name_key
from visualgebra.scorers.lesson import label_checksum
from visualgebra.scorers.model import Model
from visualgebra.scorers.modules.encoder import Encoder
from visualgebra.scorers.registry import KINDS
from visualgebra.scorers.scorer import FitJob
from visualgebra.scorers.training_data import TrainingSet

TRAINING_VERSION = 5  # part of a cached model's key: raise it whenever `fit` would learn something else
STAGES = 7  # the most times that a fit moves its progress bar on
_NO_BACKBONE = Fingerprint(None, 0)


def fit_model(job: FitJob, data: TrainingSet, device: torch.device) -> Model:
    """Return the model that a job's labels teach. With no labels and no text, it knows only facts and examples."""
    index, fingerprint = job.index, job.index.fingerprint
    if fingerprint.reads_text:  # labels may be few, and every image says how words vary
        encoder = standardising(spread_sample(index.embeddings), device)
    elif job.labels is not None:
        encoder = standardising(index.embeddings[job.rows], device)
    else:
        fingerprint, encoder = _NO_BACKBONE, Encoder(0).to(device)
    model = Model(
        fingerprint, data.vocabulary.terms, encoder, report=data.report, has_regions=index.regions is not None
    )
    for kind in KINDS:
        model = kind.fit(model, job)
    seen = TrainingImages.of(index, job.rows)
    if len(stated := job.stated[1]):
        seen = seen.plus(index, stated)
    return replace(model, trained_on=seen, label_checksums=_label_checksums(model, job))


def _label_checksums(model: Model, job: FitJob) -> dict[str, str]:
    """Return a checksum of each concept's label files, by which `update` can tell that only answers are new."""
    if job.labels is None:
        return {}
    return {
        key: label_checksum(job.rows, entry.from_files.targets())
        for term, entry in zip(model.terms, job.labels.entries, strict=True)
        if (key := name_key(term.name)) in model.learned and entry.from_files.answers
    }


def blank_model(device: torch.device) -> Model:
    """Return a model with no concepts, which is enough for facts and example images."""
    return fit_model(FitJob(Index(np.empty((0, 0), np.float16), [], _NO_BACKBONE)), TrainingSet(), device)


def standardising(embeddings: np.ndarray, device: torch.device) -> Encoder:
    """Return an encoder that gives some stored embeddings a mean of 0 and a deviation near 1."""
    return Encoder.standardising(to_tensor(embeddings, device))
