"""Choosing the segments of an updated index: which stay as they are, and which are merged or dropped."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from visualgebra.index.segments import KEYS, Segment, column_of

MAX_SEGMENTS = 12
MAX_GAPS = 256  # or one in 64 rows, past which a scan has to copy most of a segment
SPARE_DAYS = 30  # after which a segment that is mostly spare rows loses them

# What becomes of *spare* rows: those of photos that have left the folder, or are ignored.
SparePolicy = Literal["keep", "expire", "evict"]


class Arrangement(NamedTuple):
    segments: list[Segment]
    locations: np.ndarray | None
    evicted: list[Segment]


def arrange(
    segments: Sequence[Segment], own: int, locations: np.ndarray, names: Sequence[str], policy: SparePolicy
) -> Arrangement:
    """Return the layout of an index whose rows are at `locations` among some `segments`.

    The first `own` of those are stored in its folder. The columns `names` of all other rows go into a new segment.
    """
    now, numbers = int(time.time()), locations[:, 0]
    live = column_of(segments, "digests", locations)[:]
    small = _small([len(segment.columns["sizes"]) for segment in segments[:own]])
    result, moved, evicted = list[Segment](), locations.copy(), []
    # Only segments with the same columns are merged: for each set of columns, their numbers and their spare rows.
    merged = defaultdict(list, {frozenset((*names, *KEYS)): list(range(own, len(segments)))})
    spares = defaultdict[frozenset[str], list[np.ndarray]](list)
    for number, segment in enumerate(segments[:own]):
        digests, columns, is_here = segment.columns["digests"], frozenset(segment.columns), numbers == number
        rows = np.setdiff1d(np.arange(len(digests)), locations[is_here, 1])
        rows = rows[~np.isin(digests[rows], live[live != b""])] if len(rows) else rows
        spare = np.column_stack([np.full(len(rows), number), rows])
        since = segment.spare_since if len(rows) == segment.spare else now
        gaps = np.count_nonzero(np.diff(locations[is_here, 1]) != 1)
        is_scattered = policy != "keep" and gaps > max(MAX_GAPS, len(digests) // 64)
        if len(rows) and policy == "evict":
            evicted.append(_segment(segments, columns, spare))
            merged[columns].append(number)
        elif policy == "expire" and 2 * len(rows) > len(digests) and now - since > SPARE_DAYS * 86_400:
            merged[columns].append(number)
        elif number in small or is_scattered or not (len(rows) or is_here.any()):
            merged[columns].append(number)
            spares[columns].append(spare)
        else:
            moved[is_here, 0] = len(result)
            result.append(replace(segment, spare=len(rows), spare_since=since))
    for columns, group in merged.items():
        members = np.flatnonzero(np.isin(numbers, group))
        if len(taken := np.concatenate([locations[members], *spares[columns]])):
            moved[members] = np.column_stack([np.full(len(members), len(result)), np.arange(len(members))])
            extra = len(taken) - len(members)
            result.append(replace(_segment(segments, columns, taken), spare=extra, spare_since=now if extra else 0))
    is_plain = len(result) == 1 and np.array_equal(moved[:, 1], np.arange(len(result[0].columns["sizes"])))
    return Arrangement(result, None if is_plain else moved, evicted)


def _segment(segments: Sequence[Segment], names: frozenset[str], locations: np.ndarray) -> Segment:
    return Segment({name: column_of(segments, name, locations) for name in names})


def _small(lengths: list[int]) -> set[int]:
    """Return the segments to merge once there are too many: all but those that outweigh the smaller ones together.

    >>> sorted(_small([50_000, 900, *[1] * 10]))
    [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__) if len(lengths) >= MAX_SEGMENTS else []
    while len(order) > 2 and 2 * lengths[order[-1]] > sum(lengths[number] for number in order):
        order.pop()
    return set(order)
