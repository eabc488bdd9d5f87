"""Joining the facts of two label files."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from visualgebra.backbones.images import is_image_name
from visualgebra.index.matching import match_ids
from visualgebra.labels.readers.cells import is_tag_name
from visualgebra.labels.readers.layouts import Fact
from visualgebra.language.names import loose


def merge(
    ids: list[str], facts: list[Fact], new_ids: list[str], new_facts: list[Fact]
) -> tuple[list[str], list[Fact], int]:
    """Add a later file. Each file speaks only of its own images and concepts, and the later one wins.

    Returns the ids, the facts, and how many labels were corrected.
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
    masks = {id(fact.known): fact.known for fact in facts}
    masks = {key: np.pad(mask, (0, len(ids) - len(mask))) for key, mask in masks.items()}
    merged = [replace(fact, known=masks[id(fact.known)]) for fact in facts]
    columns = {loose(fact.column): fact.column for fact in facts}
    by_words = defaultdict(list)
    for position, fact in enumerate(facts):
        by_words[loose(fact.value or fact.column)].append(position)
    corrected = 0
    for new in new_facts:
        options = by_words[loose(new.value or new.column)]
        same = [at for at in options if loose(facts[at].column) == loose(new.column)]
        if not same and len(options) == 1:
            sides = (new, facts[options[0]])
            same = options if any(side.value is None or is_tag_name(side.column) for side in sides) else []
        truth = merged[same[0]].truth() if same else np.full(len(ids), np.nan, np.float32)
        answers, places = new.truth()[new.known], rows[new.known]
        corrected += int((truth[places] == 1 - answers).sum())
        truth[places] = answers
        state = {"positives": np.flatnonzero(truth == 1), "known": ~np.isnan(truth)}
        if same:
            merged[same[0]] = Fact(merged[same[0]].column, merged[same[0]].value, **state)
        else:
            merged.append(Fact(columns.get(loose(new.column), new.column), new.value, **state))
    return ids, merged, corrected
