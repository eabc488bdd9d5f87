"""Joining the entries of two label files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.index.matching import match_ids
from visualgebra.labels.entries import Basis, ConceptLabels, FewRows, moved
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.labels.single_valued import by_column, settle
from visualgebra.language.names import normalize_name
from visualgebra.storage.checksums import digest
from visualgebra.tables.table import Table


def merge(
    ids: list[str],
    entries: list[ConceptLabels],
    new_ids: list[str],
    new_entries: list[ConceptLabels],
    exclusive: Container[str] = (),
) -> tuple[list[str], list[ConceptLabels], int]:
    """Add a later file. Each file speaks only of its own images and concepts, and the later one wins.

    In the `exclusive` columns, a later value replaces the earlier one.
    Returns the ids, the entries, and how many labels were corrected.
    """
    rows = match_ids(new_ids, ids)
    ids = list(ids)
    for position, (name, row) in enumerate(zip(new_ids, rows.tolist(), strict=True)):
        old = ids[row] if row >= 0 else ""
        if not old or (
            old != name
            and is_image_name(old)
            and is_image_name(name)
            and Path(old).suffix.lower() != Path(name).suffix.lower()
        ):
            rows[position] = len(ids)  # a.jpg and a.png are two images
            ids.append(name)
    merged = moved(entries, np.arange(len(ids)), len(ids))
    masks: dict[str, np.ndarray | FewRows] = {}  # entries with the same rows go on sharing one mask
    bases: dict[str, np.ndarray] = {}
    columns = {normalize_name(entry.column): entry.column for entry in entries}
    by_words = defaultdict(list)
    for position, entry in enumerate(entries):
        by_words[normalize_name(entry.value or entry.column)].append(position)
    corrected = 0
    answered: dict[int, np.ndarray] = {}  # by position in `merged`, the rows that the later file speaks of

    def entry_of(
        column: str,
        value: str | None,
        targets: np.ndarray,
        basis: np.ndarray | None,
        unanswered: ConceptLabels | None = None,
    ) -> ConceptLabels:
        entry = replace(ConceptLabels.from_targets(column, value, targets), basis=basis)
        return replace(entry, mask=masks.setdefault(digest(entry.known), entry.mask), unanswered=unanswered)

    def laid_over(old: ConceptLabels | None, new: ConceptLabels) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the joint targets and their basis. A missing keyword corrects nothing."""
        targets = np.full(len(ids), np.nan, np.float32) if old is None else old.targets()
        given = ~np.isnan(later := new.targets()) & (~new.resting_on(Basis.NO_KEYWORD) | np.isnan(targets[rows]))
        targets[rows[given]] = later[given]
        basis = np.zeros(len(ids), np.int8) if old is None or old.basis is None else old.basis.copy()
        basis[rows[given]] = Basis.STATED if new.basis is None else new.basis[given]
        return targets, bases.setdefault(digest(basis), basis) if basis.any() else None

    for new in new_entries:
        options = by_words[normalize_name(new.value or new.column)]
        same = [at for at in options if normalize_name(entries[at].column) == normalize_name(new.column)]
        if not same and len(options) == 1:
            sides = (new, entries[options[0]])
            same = options if any(side.value is None or is_tag_name(side.column) for side in sides) else []
        at, old = (same[0], merged[same[0]]) if same else (len(merged), None)
        column = old.column if old else columns.get(normalize_name(new.column), new.column)
        value, (targets, basis), unanswered = (old or new).value, laid_over(old, new), None
        if old:
            corrected += int(((old.targets() - 0.5) * (targets - 0.5) < 0).sum())
        if new.unanswered or (old and old.unanswered):
            unanswered = entry_of(column, value, *laid_over(old and old.from_files, new.from_files))
        if column in exclusive:
            answered[at] = rows[~np.isnan(new.targets())]
        merged[at : at + 1] = [entry_of(column, value, targets, basis, unanswered)]
    for column in {merged[at].column for at in answered}:
        values = [at for at, entry in enumerate(merged) if entry.column == column and entry.value is not None]
        spoken = [answered.get(at, rows[:0]) for at in values]
        truths = settle(by_column(entries)[column], [merged[at] for at in values], spoken)
        by_answers = any(merged[at].unanswered for at in values)
        for at, truth in zip(values, truths, strict=True):
            entry = merged[at]
            merged[at] = entry_of(column, entry.value, truth, entry.basis, entry.from_files if by_answers else None)
    return ids, merged, corrected


def is_suggestion(table: Table) -> bool:
    """Say whether a table has just the columns that `suggest` writes."""
    return list(map(normalize_name, table.names)) == ["id", "concept", "value"]


def merge_chosen(chosen: np.ndarray, ids: list[str], new_ids: list[str], new_chosen: np.ndarray | bool) -> np.ndarray:
    """Say for each of the merged `ids` whether a model chose it in every file that has it."""
    merged = np.pad(chosen, (0, len(ids) - len(chosen)), constant_values=True)
    merged[match_ids(new_ids, ids)] &= new_chosen
    return merged
