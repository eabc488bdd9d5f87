"""Answering a query of facts alone. The commands do so with no model, and so need not import torch."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.errors import LimitError, warn
from visualgebra.index.index import Index
from visualgebra.language.expression import FALSE, TRUE, Expression
from visualgebra.language.printing import shorten
from visualgebra.logic.sat import can_hold
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.search.ordering import NEVER, best_first, copies_note, missing_notes
from visualgebra.search.results import Results, results_at, shown_parts


def logits_by_facts(
    facts: FactLookup, query: Expression, index: Index, rows: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Return an infinite logit for each row, or NaN where it hangs on a missing fact; and the names of those facts."""
    logits, missing = np.empty(len(index)), list[str]()
    for case in facts.split(query, index, rows):
        logits[case.rows] = np.inf if case.surely == TRUE else -np.inf if case.possibly == FALSE else np.nan
        missing += case.missing
    return logits[rows], list(dict.fromkeys(missing))


def find_by_facts(
    facts: FactLookup, query: Expression, index: Index, k: int | None, allowed: np.ndarray | None
) -> Results:
    """Return the first `k` of the `allowed` images that match, in order of id."""
    rows = np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)
    logits, missing = logits_by_facts(facts, query, index, rows)
    matches, left_out = logits > 0, int(np.isnan(logits).sum())
    rows, probabilities = best_first(index, rows[matches], logits[matches], logits[matches], k, None)
    notes = [*missing_notes(left_out, 0, " or ".join(missing)), *facts.doubts(query, index)]
    notes += filter(None, [copies_note(index, rows)])
    why_empty = notes[0] if left_out and not matches.any() else None
    with suppress(LimitError):
        if not matches.any() and not can_hold(query, facts.vocabulary.theory):
            why_empty = f"{NEVER}: {shorten(query)}"
    if why_empty:
        warn(why_empty)
    parts = shown_parts(query)

    def truths(limit: int) -> dict[str, np.ndarray]:
        return {name: sigmoid(logits_by_facts(facts, atom, index, rows[:limit])[0]) for name, atom in parts.items()}

    return results_at(index, rows, probabilities, shorten(query, 500), list(map(str, notes)), truths, truths)
