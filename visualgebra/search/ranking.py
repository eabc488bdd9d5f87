"""The best images for a compiled query: a quick screen with a running top k, then an exact look at what is left."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Sequence

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.query import CompiledQuery
from visualgebra.compiler.screening import screen
from visualgebra.errors import DataError, warn
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.search.cached_scores import Columns
from visualgebra.search.scanning import Scan, growing_spans, needed_leaves, spans

_MARGIN = 0.02  # in logits: more than the screen's rounding could ever move an image


def allowed_rows(index: Index, only: Iterable[str] | None, exclude: Iterable[str] | None) -> np.ndarray | None:
    """Return a flag for each image, or None if all are allowed. Ids are matched as those of labels are."""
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
            row[span] = query.join(found[wanted]).cpu().numpy()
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


def best_first(
    index: Index, rows: np.ndarray, logits: np.ndarray, predicted: np.ndarray, k: int | None, least: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best `k` of some rows that have a probability of `least` or more, and those probabilities.

    Equal `logits` are ordered by the model's own `predicted` ones, and then by id. Both are rounded to single
    precision first, so that equal images tie exactly.
    """
    logits, predicted = (each.astype(np.float32).astype(np.float64) for each in (logits, predicted))
    order = np.flatnonzero(sigmoid(logits) >= (least or 0))
    order = order[np.lexsort((-predicted[order], -logits[order]))]
    first, second = logits[order], predicted[order]
    starts = np.flatnonzero(np.r_[True, (first[1:] != first[:-1]) | (second[1:] != second[:-1]), True])
    for at in np.flatnonzero(np.diff(starts) > 1).tolist():
        tied = slice(starts[at], starts[at + 1])
        order[tied] = sorted(order[tied].tolist(), key=lambda position: index.ids[rows[position]])
    return rows[order[:k]], sigmoid(logits[order[:k]])
