"""Joining the entries of two label files."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.index.matching import match_ids
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.labels.readers.layouts import ConceptLabels
from visualgebra.language.names import normalize_name


def merge(
    ids: list[str], entries: list[ConceptLabels], new_ids: list[str], new_entries: list[ConceptLabels]
) -> tuple[list[str], list[ConceptLabels], int]:
    """Add a later file. Each file speaks only of its own images and concepts, and the later one wins.

    Returns the ids, the entries, and how many labels were corrected.
    """
    rows = match_ids(new_ids, ids)
    ids = list(ids)
    for position, name in enumerate(new_ids):
        old = ids[rows[position]] if rows[position] >= 0 else ""
        if not old or (
            is_image_name(old) and is_image_name(name) and Path(old).suffix.lower() != Path(name).suffix.lower()
        ):
            rows[position] = len(ids)  # a.jpg and a.png are two images
            ids.append(name)
    masks = {id(entry.known): entry.known for entry in entries}
    masks = {key: np.pad(mask, (0, len(ids) - len(mask))) for key, mask in masks.items()}
    merged = [replace(entry, known=masks[id(entry.known)]) for entry in entries]
    columns = {normalize_name(entry.column): entry.column for entry in entries}
    by_words = defaultdict(list)
    for position, entry in enumerate(entries):
        by_words[normalize_name(entry.value or entry.column)].append(position)
    corrected = 0
    for new in new_entries:
        options = by_words[normalize_name(new.value or new.column)]
        same = [at for at in options if normalize_name(entries[at].column) == normalize_name(new.column)]
        if not same and len(options) == 1:
            sides = (new, entries[options[0]])
            same = options if any(side.value is None or is_tag_name(side.column) for side in sides) else []
        truth = merged[same[0]].truth() if same else np.full(len(ids), np.nan, np.float32)
        answers, places = new.truth()[new.known], rows[new.known]
        corrected += int((truth[places] == 1 - answers).sum())
        truth[places] = answers
        state = {"positives": np.flatnonzero(truth == 1), "known": ~np.isnan(truth)}
        if same:
            merged[same[0]] = ConceptLabels(merged[same[0]].column, merged[same[0]].value, **state)
        else:
            merged.append(ConceptLabels(columns.get(normalize_name(new.column), new.column), new.value, **state))
    return ids, merged, corrected
