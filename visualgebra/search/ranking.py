"""The best images for a program: a quick screen with a running top k, then an exact look at what is left."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from visualgebra.backbones.backbone import Fingerprint
from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.program import Batch, Program, as_index
from visualgebra.errors import DataError, warn
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.search.cached_scores import cached_scorer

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


def score(programs: Sequence[Program], x: object, fingerprint: Fingerprint) -> np.ndarray:
    """The logits, images × programs, of an index or of raw embeddings."""
    batch, index = Batch(programs), as_index(x, fingerprint)
    if index is not x:
        return batch.logits(index)
    read, logits = cached_scorer(batch.leaves, index)[0], np.empty((len(index), len(programs)))
    for span in batch.spans(len(index)):
        logits[span] = batch.combine(read(span), span)
    return logits


def _screen(program: Program, index: Index, k: int | None, least: float, allowed: np.ndarray | None) -> np.ndarray:
    """The rows that could be among the best `k`, and could have a logit of `least` or more."""
    quick = program.leaves[0].rough(index) if len(program.leaves) == 1 else None
    read, cached = (
        ((lambda span: list(quick[0](index, span))), False) if quick else cached_scorer(program.leaves, index)
    )
    margin = _MARGIN + 2 * (quick[1] if quick else 0)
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

    for span in Batch([program]).spans(len(index), growing=cached):
        found, rough = program.screen(read(span), floor)
        kept = slice(None) if allowed is None else allowed[found + span.start]
        rows.append(found[kept] + span.start)
        scores.append(rough[kept])
        held += len(found)
        if k and held > max(k, len(rows[0])):
            prune()
    prune()
    return rows[0]


def rank(
    program: Program, index: Index, k: int | None, min_probability: float | None, allowed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and probabilities, best first, ties by id.

    The final scores come from the stored vectors in double precision. So equal images tie exactly, and
    neither the cache nor the size of a block can change the order.
    """
    if program.constant is False or k == 0:
        return np.empty(0, np.int64), np.empty(0)
    if program.constant:
        everything = range(len(index)) if allowed is None else np.flatnonzero(allowed).tolist()
        first = heapq.nsmallest(len(index) if k is None else k, everything, key=index.ids.__getitem__)
        return np.array(first, np.int64), np.ones(len(first))
    least = np.clip(min_probability or 0, 0, 1 - 1e-15)
    floor = float(np.log(least) - np.log1p(-least)) if least > 1e-28 else -np.inf
    rows = _screen(program, index, k, floor, allowed)
    logits = Batch([program]).logits(index, rows, precise=True)[:, 0].astype(np.float32).astype(np.float64)
    probabilities = sigmoid(logits)
    keys = [(-logit, index.ids[row]) for logit, row in zip(logits.tolist(), rows.tolist(), strict=True)]
    order = sorted(np.flatnonzero(probabilities >= (min_probability or 0)).tolist(), key=keys.__getitem__)[:k]
    return rows[order], probabilities[order]
