"""Where each image of an index is in some labels."""

from weakref import WeakKeyDictionary

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.index import Index
from visualgebra.index.matching import match_ids
from visualgebra.labels.labels import Labels

_positions: WeakKeyDictionary[Labels, WeakKeyDictionary[Index, np.ndarray]] = WeakKeyDictionary()


def positions(labels: Labels, index: Index) -> np.ndarray:
    """Return each image's position in the labels, or -1. The answer is kept while the labels and the index live."""
    by_index = _positions.setdefault(labels, WeakKeyDictionary())
    if index not in by_index:
        rows = match_ids(labels.ids, index.ids)
        if len(labels) and len(index) and (rows < 0).all():
            raise DataError(
                f"no label matches an image: the labels have ids like {labels.ids[0]!r}, and the images ids like "
                f"{index.ids[0]!r}. If another column holds the ids, pass --id-column"
            )
        by_index[index] = np.full(len(index), -1)
        by_index[index][rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return by_index[index]


def at_rows(truth: np.ndarray, labels: Labels, index: Index, rows: np.ndarray) -> np.ndarray:
    """Move a `truth`, which has a value for each labelled image, to some `rows` of an index. The rest are NaN."""
    return np.append(truth, np.float32("nan"))[positions(labels, index)[rows]]
