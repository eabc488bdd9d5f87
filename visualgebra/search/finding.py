"""The one ranker. `search`, the commands and the app all get their order and their notes here."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from visualgebra.common.metrics import sigmoid
from visualgebra.compiler.methods import EXACT
from visualgebra.errors import LimitError
from visualgebra.index.copies import Copies
from visualgebra.index.index import Index
from visualgebra.language.attribute_words import is_attribute_word
from visualgebra.language.expression import Expression, all_of
from visualgebra.language.names import quote
from visualgebra.language.printing import shorten
from visualgebra.logic.sat import can_hold
from visualgebra.scorers.fact.cases import comparisons
from visualgebra.search.informed import FEW, InformedQuery
from visualgebra.search.notes import is_impossible, notes_of
from visualgebra.search.ordering import NEVER, Found, Note, best_first, copies_note, missing_notes
from visualgebra.search.places import Box, boxes_of
from visualgebra.search.ranking import candidates
from visualgebra.search.results import Results, results_at, shown_parts
from visualgebra.search.scanning import Scan

_LONGEST_NOUN = 2  # words
ABSENT = 0.1  # a word that is under this probability in every image is said to be in none
_MOST_WORDS = 12
_NO_REGIONS = (
    "the model was fitted on regions, but this index has none: whole images are scored, which is less accurate"
)


def find(
    informed: InformedQuery,
    index: Index,
    k: int | None = None,
    least: float | None = None,
    allowed: np.ndarray | None = None,
    *,
    precise: bool = True,
) -> Found:
    """Return the best `k` of the `allowed` images that have a probability of `least` or more, with all their notes.

    An image that labels or facts rule out is never returned, and of a photo's copies only the best is. Without
    `precise`, the scores stay in single precision, which is far quicker where every image is wanted.
    """
    scan, notes, why_empty = Scan(informed.model, index), notes_of(informed), None
    if is_impossible(informed):
        why_empty, k = f"{NEVER}: {shorten(informed.query)}", 0
    found = rank(informed, scan, k, least, allowed, precise=precise)
    notes += found.notes
    if k != 0:
        notes += filter(None, [copies_note(index, found.rows), missing_tags_note(informed, scan, allowed)])
    if informed.model.vocabulary.regions and index.regions is None:
        notes.append(_NO_REGIONS)
    if k != 0 and found.probabilities.max(initial=0) < ABSENT:
        why_empty = found.why_empty or _absent_words(informed, scan)
    if why_empty and why_empty not in notes:
        notes.append(why_empty)
    return found._replace(notes=notes, why_empty=why_empty)


def rank(
    informed: InformedQuery,
    scan: Scan,
    k: int | None,
    least: float | None,
    allowed: np.ndarray | None,
    *,
    precise: bool = True,
) -> Found:
    """Do the ranking of `find`. Its only notes are on what facts and labels did."""
    index, known = scan.index, informed.known

    def predict(query: Expression, rows: np.ndarray) -> np.ndarray:
        if precise:
            return scan.logits(informed.compiled(query), rows, precise=True)
        return informed.predict(query, scan, rows, precise=False)

    def unlabelled(query: Expression, flags: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return those of the flagged rows that could be results, with their logits and the model's own."""
        compiled = informed.compiled(query)
        is_few = flags is not None and FEW * flags.sum() <= len(index) and compiled.constant is None
        if is_few or (k is None and not least and compiled.constant is not False):
            rows = np.arange(len(index)) if flags is None else np.flatnonzero(flags)
        else:
            rows = candidates(scan, compiled, Copies.of(index).enough_for(k), least, flags)
        predicted = predict(query, rows)
        return rows, predicted if compiled.constant is None else predicted * np.inf, predicted

    if known.labels is None and not informed.has_facts:
        return Found(*best_first(index, *unlabelled(informed.query, allowed), k, least), [])
    parts = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]
    has_label, left_out, doubted = np.zeros(len(index), bool), 0, 0
    missing: dict[str, None] = {}
    rows = np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)
    if informed.boxed is not None:
        logits = informed.logits(index, rows)
        parts.append((rows[kept := logits > -np.inf], logits[kept], logits[kept]))
        left_out, missing = int(np.isnan(logits).sum()), {each.field: None for each in comparisons(informed.query)}
        for atom in informed.query.atoms() if known.labels is not None else ():
            has_label[rows] |= atom.needs != "facts" and ~np.isnan(known.truth(atom, index, rows))
    for case in informed.split(index, rows) if informed.boxed is None else ():
        labelled, logits = informed.settle(case, scan)
        if case.missing and (np.isnan(logits) | (logits == 0)).any():
            left_out, doubted = left_out + int(np.isnan(logits).sum()), doubted + int((logits == 0).sum())
            missing |= dict.fromkeys(case.missing)
        if (kept := (logits >= 0) & ~labelled).any():
            flags = np.zeros(len(index), bool)
            flags[case.rows[kept]] = True
            parts.append(unlabelled(case.surely, flags))
        if (kept := (logits >= 0) & labelled).any():
            rows, logits = case.rows[kept], logits[kept]
            has_label[rows] = True
            logits[logits == 0] = informed.with_labels(case.surely, scan, rows[logits == 0], precise=precise)
            parts.append((rows, logits, predict(case.surely, rows)))
    rows, logits, predicted = (np.concatenate(column) for column in zip(*parts, strict=True))
    rows, probabilities = best_first(index, rows, logits, predicted, k, least)
    notes = [*missing_notes(left_out, doubted, " or ".join(missing)), *known.facts.doubts(informed.query, index)]
    if given := int(has_label[rows].sum()):
        advice = ": --unlabelled passes over them, and --predicted ranks by the model alone"
        notes.append(Note(f"labels settle some of the query for {given:,} of these {len(rows):,} images", advice))
    return Found(rows, probabilities, notes, notes[0] if left_out and not len(rows) else None)


def results_of(
    informed: InformedQuery,
    index: Index,
    rows: np.ndarray,
    probabilities: np.ndarray,
    notes: Sequence[str],
    title: str | None = None,
) -> Results:
    """Return `Results` for some rows. Each part's probability and place is worked out only if it is asked for."""
    parts = shown_parts(informed.query)

    def details(limit: int) -> dict[str, np.ndarray]:
        # Rounded as a ranking's logits are, so that they do not depend on how many rows are asked for.
        logits = {name: informed.part(atom, EXACT).logits(index, rows[:limit]) for name, atom in parts.items()}
        return {name: sigmoid(each.astype(np.float32).astype(np.float64)) for name, each in logits.items()}

    def known(limit: int) -> dict[str, np.ndarray]:
        truths = informed.known.truth_of_parts(list(parts.values()), index, rows[:limit])
        return {atom.title: truth for atom, truth in truths}

    def boxes(limit: int) -> list[dict[str, Box]]:
        return boxes_of(Scan(informed.model, index), parts, rows[:limit], informed.boxed, informed.known)

    return results_at(index, rows, probabilities, title or shorten(informed.query, 500), notes, details, known, boxes)


def missing_tags_note(informed: InformedQuery, scan: Scan, allowed: np.ndarray | None = None) -> Note | None:
    """Return a note if images that the model finds likely are ruled out only because a table lists no tag for them."""
    known = informed.known
    if known.labels is None or known.labels.without_missing_tags is known.labels:
        return None
    lenient = informed.knowing(known.with_labels(known.labels.without_missing_tags))
    likely = rank(lenient, scan, None, 0.5, allowed, precise=False).rows
    hidden = likely[informed.logits(scan.index, likely) == -np.inf]
    if not len(hidden):
        return None
    images = "1 image" if len(hidden) == 1 else f"{len(hidden):,} images"
    return Note(
        f"without --absent unknown, a tag that is not listed counts as false. That rules out {images} which the "
        f"model finds likely, such as {scan.index.ids[hidden[0]]}"
    )


def _absent_words(informed: InformedQuery, scan: Scan) -> Note | None:
    """Return a note if the query needs an unlabelled object that no image shows.

    An attribute alone and a long text are left out, as they rank images far better than they give a probability.
    """
    model, query = informed.model, informed.query
    objects = dict.fromkeys(atom.concepts[-1] for atom in query.atoms() if atom.concepts)
    words = [word for word in objects if word.key not in model.learned and not is_attribute_word(word.name)]
    words = [word for word in words if not informed.known.is_detected(word)]
    if not model.vocabulary.open_words or not len(scan.index) or len(words) > _MOST_WORDS:
        return None
    alone = InformedQuery(query, model, EXACT, informed.known.without_labels())
    words = [word for word in words if len(word.name.split()) <= _LONGEST_NOUN and not model.leaf(word).is_relative]
    best = {word: float(rank(alone.part(word), scan, 1, None, None).probabilities[0]) for word in words}
    absent = [word for word in words if best[word] < ABSENT]
    with suppress(LimitError):
        if absent and not can_hold(all_of([query, *(~word for word in absent)]), model.theory):
            names, highest = " or ".join(quote(word.name) for word in absent), max(best[word] for word in absent)
            advice = ". The nearest images are listed only if you ask for a number of them (-k)"
            return Note(f"no image seems to show {names}: the likeliest has a probability of {highest:.2f}", advice)
    return None
