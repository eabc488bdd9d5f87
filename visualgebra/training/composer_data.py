"""What a composition module learns from: expressions of mixed depth, and what each should score."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from visualgebra.common.metrics import sigmoid
from visualgebra.common.randomness import seeded
from visualgebra.compiler.exact import compile_exact
from visualgebra.compiler.leaves import Leaves
from visualgebra.compiler.neural import form_of, leaf_vectors, open_phrases
from visualgebra.compiler.program import Batch, as_index
from visualgebra.errors import DataError, log
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.language import expression as ast
from visualgebra.language.expression import Atom, Concept, Expression, Phrase
from visualgebra.models.model import DeferredComposer, Model
from visualgebra.models.words import EVERYDAY_WORDS
from visualgebra.modules.composition import Composition
from visualgebra.modules.plans import Plan
from visualgebra.modules.reference import Reference
from visualgebra.modules.settings import Composer
from visualgebra.training import composition_training
from visualgebra.training.composition_training import TrainingExpressions
from visualgebra.training.training_set import TrainingSet

_IMAGES = 1536  # enough to measure a covariance and to follow `exact`
_DIRECTIONS = 32
_LABELLED_IMAGES = 20_000
_SIZES = (2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 8, 12)


def random_tree(literals: Sequence[Expression], rng: np.random.Generator) -> Expression:
    """A random tree of ANDs and ORs with these leaves."""
    parts = list(literals)
    while len(parts) > 1:
        at = int(rng.integers(len(parts) - 1))
        left, right = parts[at : at + 2]
        parts[at : at + 2] = [left & right if rng.random() < (0.4 if len(parts) > 2 else 0.65) else left | right]
    return parts[0]


def _atoms(model: Model) -> tuple[list[Atom], np.ndarray]:
    """The concepts and seen phrases, with a chance of being drawn that favours the common ones."""
    terms = model.layout.terms
    weighted: list[tuple[Atom, float]] = [(Concept(term.name), term.positives + 1) for term in terms]
    if model.gates is not None:
        for attribute, target in model.gates.counts.nonzero().tolist():
            words = terms[model.layout.attributes[attribute]].name, terms[model.layout.objects[target]].name
            weighted.append((Phrase(*words), float(model.gates.counts[attribute, target]) / 2))
    # The module belongs to no concept, so any will teach it.
    if model.text is not None and len(terms) < len(spare := EVERYDAY_WORDS[::3]):
        weighted += [(Concept(word), 10) for word in spare if not model.vocabulary.lookup(word)]
    weights = np.sqrt([weight for _, weight in weighted])
    return [atom for atom, _ in weighted], weights / weights.sum()


def sample_expressions(model: Model, count: int, rng: np.random.Generator) -> list[Expression]:
    atoms, chances = _atoms(model)
    drawn = (rng.choice(len(atoms), min(len(atoms), rng.choice(_SIZES)), False, chances) for _ in range(count))
    return [random_tree([ast.signed(atoms[at], rng.random() > 0.25) for at in chosen], rng) for chosen in drawn]


def training_expressions(
    leaves: Leaves, settings: Composer, expressions: Sequence[Expression]
) -> tuple[TrainingExpressions, list[Expression]]:
    """The plans of those expressions that need composing, with no targets yet, and what each plan computes."""
    plans, meanings = [], []
    for bound in expressions:
        form, positive = form_of(bound, leaves.theory, settings)
        form = open_phrases(form, leaves.theory, settings)
        if not isinstance(form, ast.Constant) and (plan := Plan.of(form, own_or=settings.own_or)).steps:
            plans.append(plan)
            meanings.append(ast.signed(bound, positive))
    atoms = {atom.key: atom for plan in plans for atom in plan.atoms}
    places = {key: row for row, key in enumerate(atoms)}
    rows = [[places[atom.key] for atom in plan.atoms] for plan in plans]
    vectors = leaf_vectors(list(atoms.values()), leaves) if atoms else leaves.model.raw[:0]
    return TrainingExpressions(plans, rows, vectors, vectors.new_zeros(0, 0)), meanings


def true_targets(labels: Labels, meanings: Sequence[Expression], model: Model) -> torch.Tensor:
    rows = [labels.truth_of_bound(each, model.vocabulary).astype(np.float16) for each in meanings]
    return torch.from_numpy(np.stack(rows)).to(model.device)


def prepare_composer(
    model: Model,
    settings: Composer,
    index: Index,
    data: TrainingSet,
    expressions: Sequence[Expression] | None,
    *,
    seed: int,
    needed: bool,
    progress: bool,
) -> Composition | DeferredComposer:
    """A trained composer or, where it is not `needed` yet, what it takes to train the same one later.

    A model stores neither labels, expressions nor code, so a composer that depends on any of them cannot wait.
    """
    rows, labels = data.for_composer(index)
    if settings.loss == "distil" and model.text is not None:  # labels may be few, and all images shape such a model
        rows = np.arange(len(index))
    order = np.random.default_rng(seed).permutation(len(rows))[
        : _IMAGES if settings.loss == "distil" else _LABELLED_IMAGES
    ]
    deferred = DeferredComposer(
        settings, seed, np.asarray(index.embeddings[rows[order]]), partial(train_composer, progress=progress)
    )
    if settings.loss != "distil" and labels is not None:
        return train_composer(model, deferred, labels.take(order), expressions, progress=progress)
    if needed or expressions is not None or not isinstance(settings.network, str) or settings.loss != "distil":
        return train_composer(model, deferred, None, expressions, progress=progress)
    return deferred


def train_composer(
    model: Model,
    job: DeferredComposer,
    labels: Labels | None = None,
    expressions: Sequence[Expression] | None = None,
    *,
    progress: bool = False,
) -> Composition:
    """`labels` are those of the job's images, in order. Given `expressions`, it sees no others."""
    leaves, settings = Leaves(model), job.settings
    log.info("training the composer")
    with seeded(job.seed) as rng:
        composition = Composition(settings, model.encoder.width).to(model.device)
        features = leaves.features(job.embeddings)
        composition.measure(features[: 4 * _IMAGES])
        drawn = (
            sample_expressions(model, min(2000, 100 + 2 * settings.steps), rng) if expressions is None else expressions
        )
        if settings.loss != "distil":
            drawn = [
                e for e in drawn if all(model.row(word) is not None for atom in ast.atoms(e) for word in atom.words)
            ]
        examples, meanings = training_expressions(leaves, settings, drawn)
        if settings.calibrate:
            count = _DIRECTIONS * (settings.network == "gated") if settings.directions is None else settings.directions
            composition.reference = Reference.of(features[:_IMAGES], examples.leaves, count)
        if meanings:
            if labels is None:
                examples.targets = _exact_targets(leaves, meanings, job.embeddings[:_IMAGES])
            else:
                examples.targets = true_targets(labels, meanings, model)
            composition_training.train(composition, examples, features, rng, progress=progress)
        elif expressions is not None:
            raise DataError("the composer has nothing to learn from: give expressions that join two concepts or more")
    return composition.requires_grad_(False).eval()


def _exact_targets(leaves: Leaves, meanings: Sequence[Expression], embeddings: np.ndarray) -> torch.Tensor:
    teacher = Batch([compile_exact(meaning, leaves) for meaning in meanings])
    logits = teacher.logits(as_index(embeddings, leaves.model.fingerprint))
    return torch.from_numpy(sigmoid(logits.T.astype(np.float32))).to(leaves.model.device)
