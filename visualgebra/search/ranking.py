"""The best images for a compiled query: a quick screen with a running top k, then an exact look at what is left."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence

import numpy as np

from visualgebra.compiler.query import CompiledQuery
from visualgebra.compiler.screening import quick_logits, screen
from visualgebra.search.cached_scores import Columns
from visualgebra.search.scanning import Scan, growing_spans, needed_leaves, spans

_MARGIN = 0.02  # in logits: more than the screen's rounding could ever move an image


def score_all(scan: Scan, queries: Sequence[CompiledQuery], rows: np.ndarray | None = None) -> np.ndarray:
    """Return the logits of every image, or of some rows: rows × queries. A leaf that queries share is scored once."""
    leaves, count = needed_leaves(queries), len(scan.index if rows is None else rows)
    places = {leaf: place for place, leaf in enumerate(leaves)}
    own = [[places[leaf] for leaf in needed_leaves([query])] for query in queries]
    read = Columns(scan, leaves).tensor if rows is None else lambda span: scan.leaves(leaves, rows[span]).double()
    logits = np.empty((len(queries), count))
    for span in spans(count, len(leaves) + max((query.formula.size for query in queries), default=0)):
        found = read(span)
        for row, query, wanted in zip(logits, queries, own, strict=True):
            row[span] = quick_logits(query.formula, found[wanted])[0] if wanted else query.join(found[:0]).cpu().numpy()
    return logits.T


def candidates(
    scan: Scan, query: CompiledQuery, k: int | None, least: float | None, allowed: np.ndarray | None
) -> np.ndarray:
    """Return the `allowed` rows that could be among the best `k`, and could have a probability of `least` or more."""
    index = scan.index
    if query.constant is False or k == 0:
        return np.empty(0, np.int64)
    if query.constant:
        everything = range(len(index)) if allowed is None else np.flatnonzero(allowed).tolist()
        return np.array(
            heapq.nsmallest(len(index) if k is None else k, everything, key=index.ids.__getitem__), np.int64
        )
    leaves, margin = list(query.leaves), _MARGIN
    if len(leaves) == 1 and (quick := leaves[0].rough(index)):
        read, cut = (lambda span: [np.concatenate([quick[0](piece) for piece in index.pieces(span)])]), spans
        margin += 2 * quick[1]
    else:
        columns = Columns(scan, leaves)
        read, cut = columns.arrays, growing_spans if columns.all_cached else spans
    least = min(least or 0, 1 - 1e-15)
    floor = (math.log(least) - math.log1p(-least) if least > 1e-28 else -math.inf) - margin
    rows, scores = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
    held = 0

    def prune() -> None:
        nonlocal rows, scores, floor, held
        all_rows, all_scores = np.concatenate(rows), np.concatenate(scores)
        if k and len(all_scores) >= k:
            floor = max(floor, float(np.partition(all_scores, -k)[-k]) - margin)
        rows, scores = [all_rows[all_scores >= floor]], [all_scores[all_scores >= floor]]
        held = 0

    for span in cut(len(index), len(leaves) + query.formula.size):
        found, rough = screen(query.formula, query.necessary, read(span), floor)
        kept = slice(None) if allowed is None else allowed[found + span.start]
        rows.append(found[kept] + span.start)
        scores.append(rough[kept])
        held += len(found)
        if k and held > max(k, len(rows[0])):
            prune()
    prune()
    return rows[0]
