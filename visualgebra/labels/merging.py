"""Joining the entries of two label files."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.index.matching import match_ids
from visualgebra.labels.entries import ConceptLabels, FewRows, mask_of, moved
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.language.names import normalize_name
from visualgebra.storage.checksums import digest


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
    merged = moved(entries, np.arange(len(ids)), len(ids))
    masks: dict[str, np.ndarray | FewRows] = {}  # entries with the same rows go on sharing one mask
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
        known = ~np.isnan(truth)
        if (key := digest(known)) not in masks:
            masks[key] = mask_of(np.flatnonzero(known), len(ids))
        state = np.flatnonzero(truth == 1), masks[key]
        if same:
            merged[same[0]] = ConceptLabels(merged[same[0]].column, merged[same[0]].value, *state)
        else:
            merged.append(ConceptLabels(columns.get(normalize_name(new.column), new.column), new.value, *state))
    return ids, merged, corrected
