"""The best images for a program: a quick screen with a running top k, then an exact look at what is left."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from visualgebra.compiler.neural import Hyperplane
from visualgebra.compiler.scoring import Batch, HalfScorer, Program, Scorer, embeddings_of
from visualgebra.errors import DataError, warn
from visualgebra.index.index import Index, blocks
from visualgebra.index.matching import match_ids
from visualgebra.metrics import sigmoid
from visualgebra.models.model import Model
from visualgebra.search import cached_scores

_MARGIN = 0.02  # in logits: more than the screen's rounding could ever move an image


def allowed_rows(index: Index, only: Iterable[str] | None, exclude: Iterable[str] | None) -> np.ndarray | None:
    """A flag for each image, or None for all. Ids meet the index's as labels do."""
    if only is None and exclude is None:
        return None
    allowed = np.full(len(index), only is None)
    for name, listed in (("only", only), ("exclude", exclude)):
        if listed is None:
            continue
        ids = list(dict.fromkeys([listed] if isinstance(listed, str) else map(str, listed)))
        rows = match_ids(ids, index.ids)
        if name == "only" and ids and (rows < 0).all():
            raise DataError(
                f"no id to keep is in the index: {ids[0]!r} against ids like {next(iter(index.ids), None)!r}"
            )
        if (rows < 0).any():
            warn(f"{(rows < 0).sum():,} of the ids for '{name}' are not in the index, such as {ids[rows.argmin()]!r}")
        allowed[rows[rows >= 0]] = name == "only"
    return allowed


def score_index(model: Model, programs: Sequence[Program], x: object) -> np.ndarray:
    """The logits, images × programs, of an index or of raw embeddings."""
    batch, embeddings = Batch(programs), embeddings_of(x, model)
    if not isinstance(x, Index):
        return batch.of_embeddings(model, embeddings)
    logits = np.empty((len(x), len(programs)))
    for start, size, parts in cached_scores.scan(model, batch.leaves, x, batch.block_rows):
        logits[start : start + size] = batch.logits(parts, size)
    return logits


def _scan(model: Model, program: Program, index: Index) -> tuple[Iterator[tuple[int, int, list[np.ndarray]]], float]:
    """The quickest source of the leaves' logits, as `cached_scores.scan` gives them, and a margin for its rounding."""
    rows, embeddings = Batch([program]).block_rows, np.asarray(index.embeddings)
    if isinstance(program, Hyperplane) and not model.encoder.hidden and model.device.type == "cpu":
        scorer = HalfScorer(Scorer(model, program.leaves), embeddings)
        if scorer.error < 0.25:
            scanned = ((start, len(block), list(scorer(block))) for start, block in blocks(embeddings, rows))
            return scanned, _MARGIN + 2 * scorer.error
    return cached_scores.scan(model, program.leaves, index, rows), _MARGIN


def _screen(
    model: Model, program: Program, index: Index, k: int | None, least: float, allowed: np.ndarray | None
) -> np.ndarray:
    """The rows that could be among the best `k`, and could have a logit of `least` or more."""
    scanned, margin = _scan(model, program, index)
    floor = least - margin
    rows, scores = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
    held = 0

    def prune() -> None:
        nonlocal rows, scores, floor, held
        all_rows, all_scores = np.concatenate(rows), np.concatenate(scores)
        if k and len(all_scores) >= k:
            floor = max(floor, float(np.partition(all_scores, -k)[-k]) - margin)
        rows, scores = [all_rows[all_scores >= floor]], [all_scores[all_scores >= floor]]
        held = 0

    for start, _, parts in scanned:
        found, rough = program.screen(parts, floor)
        kept = slice(None) if allowed is None else allowed[found + start]
        rows.append(found[kept] + start)
        scores.append(rough[kept])
        held += len(found)
        if k and held > max(k, len(rows[0])):
            prune()
    prune()
    return rows[0]


def rank(
    model: Model,
    program: Program,
    index: Index,
    k: int | None,
    min_probability: float | None,
    allowed: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and probabilities, best first, ties by id.

    The final scores come from the stored vectors in double precision. So equal images tie exactly, and
    neither the cache nor the size of a block can change the order.
    """
    embeddings = embeddings_of(index, model)
    if program.constant is False or k == 0:
        return np.empty(0, np.int64), np.empty(0)
    if program.constant:
        everything = range(len(index)) if allowed is None else np.flatnonzero(allowed).tolist()
        first = heapq.nsmallest(len(index) if k is None else k, everything, key=index.ids.__getitem__)
        return np.array(first, np.int64), np.ones(len(first))
    least = np.clip(min_probability or 0, 0, 1 - 1e-15)
    floor = float(np.log(least) - np.log1p(-least)) if least > 1e-28 else -np.inf
    rows = _screen(model, program, index, k, floor, allowed)
    batch = Batch([program])
    parts = (embeddings[part] for _, part in blocks(rows))
    logits = np.concatenate([[], *(batch.of_embeddings(model, part, precise=True)[:, 0] for part in parts)])
    logits = logits.astype(np.float32).astype(np.float64)
    probabilities = sigmoid(logits)
    keys = [(-logit, index.ids[row]) for logit, row in zip(logits.tolist(), rows.tolist(), strict=True)]
    order = sorted(np.flatnonzero(probabilities >= (min_probability or 0)).tolist(), key=keys.__getitem__)[:k]
    return rows[order], probabilities[order]
