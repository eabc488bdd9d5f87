"""Fitted models in the user's cache, so that a repeated command does not fit again."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from visualgebra.algebra import Algebra, Queries, open_cached, store_cached
from visualgebra.backbones.word_vectors import read_antonyms
from visualgebra.compiler.composer.fitting import trained_composer
from visualgebra.compiler.composer.networks import Composition, DeferredComposer
from visualgebra.compiler.methods import find_method
from visualgebra.errors import StoreError, log
from visualgebra.index.index import Index, blocks
from visualgebra.labels.labels import Labels
from visualgebra.scorers.fitting import TRAINING_VERSION
from visualgebra.scorers.settings import Composer, Operators, to_json
from visualgebra.scorers.shipped import shipped_weights
from visualgebra.scorers.training_data import typical_of
from visualgebra.storage import store
from visualgebra.storage.cache import cache_folder, is_entry
from visualgebra.storage.checksums import digest
from visualgebra.workspace.options import Options

if TYPE_CHECKING:
    from visualgebra.evaluation.held_out import Evaluation

_KEPT_MODELS = 40


class Keys(NamedTuple):
    """The checksums of all that shapes a model. `of_labels` leaves out the images that only some models read."""

    of_labels: str
    of_folder: str


def model_keys(algebra: Algebra, index: Index, labels: Labels | None) -> Keys:
    """Return where the cache would have an unfitted algebra's model."""
    operators = to_json(Operators.of(algebra.operators))
    composer = algebra.composer and to_json(Composer.of(algebra.composer))
    parts: list[Any] = [TRAINING_VERSION, asdict(index.fingerprint), operators, composer]
    parts += [algebra.adapter, algebra.primitives, algebra.seed]
    parts += [each.numpy() for each in shipped_weights(index.fingerprint, algebra.pretrained).values()]
    if operators["word_vectors"] not in (None, "text"):
        status = Path(operators["word_vectors"]).stat()
        parts += [status.st_size, status.st_mtime_ns]
    read = np.zeros(0, np.int64)
    if labels is not None:
        matched, read, _ = labels.align(index.ids)
        parts += [labels.checksum, labels.notes, matched.ids, repr([f.described for f in labels.fact_columns])]
        parts += [read] if index.digests is None else []  # which a model then knows its labels by
    folder: list[str | None] = []
    if index.fingerprint.reads_text or index.regions is not None:
        folder, typical = [index.checksum, index.regions_checksum], typical_of(index, labels)
        if typical is None:
            return Keys(key := digest(*parts, folder), key)
        read = np.concatenate([read, typical])
    arrays = [index.embeddings, *(array for name, array in index.row_arrays().items() if name != "stamps")]
    key = digest(*parts, [digest(array[part]) for array in arrays for _, part in blocks(read, 1024)])
    return Keys(key, digest(key, folder) if folder else key)


def recall_model(
    algebra: Algebra, keys: Keys, index: Index | None = None, labels: Labels | None = None
) -> Algebra | None:
    """Return the model that the cache has under some `keys`, with the method and device of the unfitted `algebra`."""
    if (path := next((path for path in map(_place, keys[::-1]) if store.holds(path, "model")), None)) is None:
        return None
    try:
        found = open_cached(path, algebra, index, labels)
    except StoreError as error:
        log.info("fitting again: %s", error)
        return None
    with suppress(OSError):
        path.touch()
    found.method, found.progress = algebra.method, algebra.progress
    return _with_composer(found, keys)


def remember_model(algebra: Algebra, keys: Keys) -> None:
    """Keep a fitted model, and drop the oldest ones. A failure costs only time, so it is no error."""
    has_read_folder = algebra.model_.corrections or isinstance(algebra.model_.composer, Composition)
    path = _place(keys.of_folder if has_read_folder else keys.of_labels)
    try:
        store_cached(algebra, path)
        ours = [each for each in path.parent.iterdir() if is_entry(each) and store.is_ours(each, "model")]
        for old in sorted(ours, key=lambda each: -each.stat().st_mtime_ns)[_KEPT_MODELS:]:
            store.discard(old, "model")
    except (StoreError, OSError) as error:
        log.warning("the model is not cached: %s", error)


def cached_fit(algebra: Algebra, index: Index, labels: Labels | None) -> tuple[Algebra, bool]:
    """Return the unfitted `algebra` fitted on some labels, and whether it came from the cache."""
    keys = model_keys(algebra, index, labels)
    if (found := recall_model(algebra, keys, index, labels)) is not None:
        return found, True
    remember_model(algebra.fit(index, labels), keys)
    return algebra, False


def fit_fold(algebra: Algebra, index: Index, labels: Labels) -> Algebra:
    """Return an algebra with these settings that is fitted on some labels, from the cache if it is there."""
    return cached_fit(algebra, index, labels)[0]


def cached_evaluation(algebra: Algebra, index: Index, labels: Labels, queries: Queries) -> Evaluation:
    """Return what `algebra.evaluate` does, but fit no fold that the cache has."""
    return algebra._evaluate(index, labels, queries, None, fit_fold)


def starting_algebra(options: Options, device: str) -> Algebra:
    """Return the saved model that some options name, or else an unfitted `Algebra` with their settings."""
    method = find_method(options.method, options.form).name if options.method or options.form else None
    if options.model is not None:
        return load_saved(options.model, method, device)
    antonyms = read_antonyms(options.antonyms) if options.antonyms else ()
    return Algebra(
        method=method or "exact",
        composer=options.composer,
        operators=replace(Operators.of(options.operators), word_vectors=options.word_vectors, antonyms=antonyms),
        adapter=options.adapter,
        pretrained=options.pretrained,
        device=device,
        seed=options.seed,
        progress=options.progress,
    )


def load_saved(path: Path, method: str | None, device: str | None) -> Algebra:
    """Open a saved model. It is never changed, so a composer that it deferred is kept in the cache once trained."""
    algebra = Algebra.load(path, device=device)
    algebra.method = method or algebra.method
    if not _lacks_composer(algebra):
        return algebra
    key = digest(TRAINING_VERSION, store.read_manifest(path, "model"))
    return recall_model(algebra, Keys(key, key)) or _with_composer(algebra, Keys(key, key))


def _lacks_composer(algebra: Algebra) -> bool:
    return find_method(algebra.method).composes and isinstance(algebra.model_.composer, DeferredComposer)


def _with_composer(algebra: Algebra, keys: Keys) -> Algebra:
    """Train a deferred composer if the algebra's method needs it, and cache the result."""
    if _lacks_composer(algebra):
        trained_composer(algebra.model_)
        remember_model(algebra, keys)
    return algebra


def _place(key: str) -> Path:
    return cache_folder() / "models" / key
