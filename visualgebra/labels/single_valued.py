"""Columns whose values exclude each other: how they are told, and what a correction of one value means."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from visualgebra.labels.boxes import Boxes
from visualgebra.labels.entries import Basis, ConceptLabels, reduce_known, rests_on
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.language.names import normalize_name

# A column is single-valued once chance would have put two of its values on this many images, and none has two.
_EXPECTED_COLLISIONS = 5
_MISTAKEN_COLLISIONS = 0.1  # up to this share of what chance would give, images with two values are taken for mistakes


def values_per_image(entries: Sequence[ConceptLabels]) -> np.ndarray:
    return np.bincount(np.concatenate([entry.positives for entry in entries]), minlength=len(entries[0].known))


def is_single_valued(entries: Sequence[ConceptLabels]) -> bool:
    """Return whether no image has two of a column's values, although chance would have given several two.

    Keywords never are: that each photo has only one says nothing of what else it shows.
    """
    if len(entries) < 2 or rests_on(entries, Basis.NO_KEYWORD) or values_per_image(entries).max(initial=0) > 1:
        return False
    return _collisions_by_chance(entries) >= _EXPECTED_COLLISIONS


def is_nearly_single_valued(entries: Sequence[ConceptLabels]) -> bool:
    """Return whether so few images have two of a column's values that those are likely mistakes."""
    if len(entries) < 2 or rests_on(entries, Basis.NO_KEYWORD):
        return False
    collisions = int((values_per_image(entries) > 1).sum())
    return _collisions_by_chance(entries) >= max(_EXPECTED_COLLISIONS, collisions / _MISTAKEN_COLLISIONS)


def _collisions_by_chance(entries: Sequence[ConceptLabels]) -> float:
    """Return how many images would have two values or more, if each value fell on its images at random."""
    rows = int(reduce_known(np.logical_and, entries, entries[0].known).sum())
    shares = np.array([len(entry.positives) / max(1, entry.answers) for entry in entries]).clip(0, 1 - 1e-9)
    none = np.prod(1 - shares)
    return float(rows * (1 - none - none * (shares / (1 - shares)).sum()))


def by_column(entries: Sequence[ConceptLabels]) -> dict[str, list[ConceptLabels]]:
    """Return the entries of each column that has values."""
    columns = defaultdict(list)
    for entry in entries:
        if entry.value is not None:
            columns[entry.column].append(entry)
    return columns


def exclusive_columns(
    entries: Sequence[ConceptLabels], stated: Mapping[str, bool] | None, boxes: Boxes | None
) -> set[str]:
    """Return the columns in which a later value replaces an earlier one.

    In a file too short to tell, a column counts if each row has one value.
    """
    of_boxes = boxes.counterparts(entries) if boxes else {}
    said = {normalize_name(name): value for name, value in (stated or {}).items()}

    def has_one_each(values: Sequence[ConceptLabels]) -> bool:
        return len(values) > 1 and bool((values_per_image(values) == values[0].known).all())

    return {
        name
        for name, values in by_column([entry for entry in entries if entry.key not in of_boxes]).items()
        if said.get(normalize_name(name), is_single_valued(values) or (has_one_each(values) and not is_tag_name(name)))
    }


def clashes(source: str, ids: Sequence[str], entries: Sequence[ConceptLabels], exclusive: Container[str]) -> list[str]:
    """Return a note for each of those columns in which a later file has left an image with several values."""
    counts = {name: values_per_image(values) for name, values in by_column(entries).items() if name in exclusive}
    return [
        f"{source} gives {ids[int(count.argmax())]!r} several values of {name!r}, where every image had one at most"
        for name, count in counts.items()
        if count.max() > 1
    ]


def settle(
    before: Sequence[ConceptLabels], after: Sequence[ConceptLabels], answered: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield the truth of each of a column's values `after` a later file, which `answered` these rows of each.

    A value that it affirms ousts the others. Where it only denies the value that an image had, the others, which
    were false because of that one, become unknown.
    """
    affirmed = np.concatenate(
        [e.positives[np.isin(e.positives, rows)] for e, rows in zip(after, answered, strict=True)]
    )
    has_value = values_per_image(after) > 0
    had_value = np.concatenate([entry.positives for entry in before])
    denied = had_value[~has_value[had_value]]
    for entry, rows in zip(after, answered, strict=True):
        truth = entry.targets()
        truth[affirmed[~np.isin(affirmed, rows)]] = 0
        truth[denied[~np.isin(denied, rows)]] = np.nan
        truth[np.isnan(truth) & has_value] = 0
        yield truth
