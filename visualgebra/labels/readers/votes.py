"""Several people's labels of the same images, turned into one: the majority counts, and a tie is unknown."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from visualgebra.labels.entries import ConceptLabels, FewRows, mask_of
from visualgebra.labels.readers import cells
from visualgebra.labels.readers.fact_columns import FactReader
from visualgebra.language.names import normalize_name
from visualgebra.tables.ids import find_column
from visualgebra.tables.table import Column, Table

_ROLES = "annotator|rater|label+er|reviewer|coder|voter|tagger|grader|turker|assessor|evaluator"
_ID = " ?(?:id|name|number|email)"
_SURELY = re.compile(rf"(?:{_ROLES})(?:{_ID})?|worker ?id|(?:annotated|label+ed|rated|completed|reviewed|tagged) by")
# These may as well be something in the photo, or its owner.
_MAYBE = re.compile(rf"(?:worker|judge|user|expert|reader|observer|participant|contributor|who)(?:{_ID})?")
_ONE_OF_SEVERAL = re.compile(rf"(.*?) ?\b((?:{_ROLES}|vote)(?: ?\d+| [a-z]))\b ?(.*)")


def is_annotator_name(name: str) -> bool:
    """Say whether a column of this name can only tell who gave a row's labels."""
    return bool(_SURELY.fullmatch(normalize_name(name)))


def with_a_row_for_each_annotator(table: Table, columns: Mapping[str, str | None]) -> Table:
    """Turn columns such as `dog_rater1` and `dog_rater2` into the columns `annotator` and `dog`."""
    found = {name: parts for name in table.names if (parts := _ONE_OF_SEVERAL.fullmatch(normalize_name(name)))}
    annotators = list(dict.fromkeys(parts[2] for parts in found.values()))
    if len(annotators) < 2 or set(map(normalize_name, found)) & set(map(normalize_name, columns)):
        return table
    records = []
    for line, row in zip(table.lines.tolist(), table.records(), strict=True):
        shared = {name: cell for name, cell in row.items() if name not in found}
        by_annotator = {who: shared | {"annotator": who} for who in annotators}
        for name, parts in found.items():
            by_annotator[parts[2]][f"{parts[1]} {parts[3]}".strip() or "label"] = row[name]
        records += [(line, record) for record in by_annotator.values()]
    long = Table.from_records(table.source, records)
    return replace(table, columns=long.columns, lines=long.lines)


def find_ballots(
    table: Table, others: list[Column], images: np.ndarray, columns: Mapping[str, str | None], facts: FactReader | None
) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """Return the columns without the annotators', each row's ballot, and each ballot's image.

    A ballot is all that one annotator says of one image. A column that a user asks for is read like any other.
    """
    size = int(images.max(initial=-1)) + 1
    names = [column.name for column in others]
    stated = [others[find_column(names, name, table.source)] for name, kind in columns.items() if kind == "annotator"]
    asked = set(map(normalize_name, [*columns, *(facts.asked if facts else ())]))
    for column in stated or [column for column in others if normalize_name(column.name) not in asked]:
        surely = bool(stated) or is_annotator_name(column.name)
        if not surely and not _MAYBE.fullmatch(normalize_name(column.name)):
            continue
        pairs, ballots = np.unique(images.astype(np.int64) * len(column.cells) + column.codes, return_inverse=True)
        several = len(pairs) > size
        if surely or (several and cells.guess_kind(column, unique_ids=False) != "yesno"):
            if not several:
                table.notes.append(f"left out the column {column.name!r}: it names annotators (override: --columns)")
            return [other for other in others if other is not column], ballots, pairs // len(column.cells)
    return others, images, np.arange(size)


def majority(entries: Sequence[ConceptLabels], images: np.ndarray, size: int) -> tuple[list[ConceptLabels], str]:
    """Return the labels of `size` images, and a sentence on how well the annotators agree.

    A row of `entries` is a ballot, and `images` has the image of each. Where every ballot has one value of a column,
    the value with the most votes wins. Otherwise each concept is voted on by itself. Shares are averaged.
    """
    several = np.bincount(images, minlength=size) > 1
    disputed, tied = np.zeros(size, bool), np.zeros(size, bool)
    most_votes = _most_votes(entries, images, size)
    decided, masks = [], dict[bytes, np.ndarray | FewRows]()
    for entry in entries:
        if entry.shares is not None:
            given = ~np.isnan(entry.shares)
            with np.errstate(invalid="ignore"):
                mean = np.bincount(images[given], entry.shares[given], size) / np.bincount(images[given], None, size)
            decided.append(ConceptLabels.from_targets(entry.column, entry.value, mean))
            continue
        asked, yes = (np.bincount(images[rows], minlength=size) for rows in (entry.known, entry.positives))
        if entry.value is not None and entry.column in most_votes:
            most, leaders = most_votes[entry.column]
            true, false = (yes == most) & (yes > 0) & (leaders == 1), (asked > 0) & ((yes < most) | (yes == 0))
        else:
            true, false = 2 * yes > asked, 2 * yes < asked
        disputed |= (yes > 0) & (yes < asked)
        tied |= (asked > 0) & ~true & ~false
        mask = masks.setdefault(np.packbits(true | false).tobytes(), mask_of(np.flatnonzero(true | false), size))
        decided.append(replace(entry, positives=np.flatnonzero(true), mask=mask))
    agreed, count = int((several & ~disputed).sum()), int(several.sum())
    return decided, (
        f"{count:,} images have several annotators, whose majority was read. Agreement: all agree on {agreed:,} "
        f"({agreed / max(1, count):.0%}), and {int(tied.sum()):,} have a tie, which is unknown"
    )


def _most_votes(entries: Sequence[ConceptLabels], images: np.ndarray, size: int) -> dict[str, tuple[np.ndarray, ...]]:
    """Return each image's highest vote and how many values have it, for the columns with one value on each ballot."""
    columns: dict[str, list[ConceptLabels]] = {}
    for entry in entries:
        if entry.value is not None:
            columns.setdefault(entry.column, []).append(entry)
    found: dict[str, tuple[np.ndarray, ...]] = {}
    for name, values in columns.items():
        chosen = np.bincount(np.concatenate([entry.positives for entry in values]), minlength=len(images))
        if (chosen == values[0].known).all():
            most, leaders = np.zeros(size, int), np.zeros(size, int)
            for entry in values:
                yes = np.bincount(images[entry.positives], minlength=size)
                most, leaders = np.maximum(most, yes), np.where(yes > most, 1, leaders + (yes == most))
            found[name] = (most, leaders)
    return found
