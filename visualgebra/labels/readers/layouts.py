"""From a table to entries: which column names the images, and what every other one says about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.entries import Basis, ConceptLabels, mask_of
from visualgebra.labels.readers import cells, votes
from visualgebra.labels.readers.columns import AnswerColumn, ColumnReader, check_size, note_spellings, usual_spelling
from visualgebra.labels.readers.fact_columns import FactReader
from visualgebra.labels.spelling import spelling_key
from visualgebra.language.names import normalize_name
from visualgebra.language.printing import shorten
from visualgebra.tables.ids import ID_NAMES, find_column, read_ids, unguard
from visualgebra.tables.table import Table, clean

COLUMN_KINDS = (*cells.KINDS, "soft", "annotator")
_CONCEPT_NAMES = {"concept", "attribute", "label", "tag", "name", "variable", "property", "column", "labelname"}
_VALUE_NAMES = {"value", "present", "is present", "answer", "truth"}

Kinds = Mapping[str, str | None]  # the columns that a user named, each with its kind if that was given too


def read_entries(
    table: Table, id_column: str | None, columns: Kinds | None, absent: str, facts: FactReader | None = None
) -> tuple[list[str], list[ConceptLabels]]:
    """Return a table's ids and its concepts. What was guessed goes to `table.notes`.

    `columns` limits the columns that are read, and may fix their kinds. `facts` is offered each column first.
    """
    for name, kind in (columns or {}).items():
        if kind not in (None, *COLUMN_KINDS):
            raise DataError(f"unknown kind {kind!r} for the column {name!r}: use {', '.join(COLUMN_KINDS)}")
    table = votes.with_a_row_for_each_annotator(table, columns or {})
    position, ids, images = read_ids(table, id_column)
    rows = np.flatnonzero(images >= 0)
    others = [
        column if len(rows) == len(images) else column.take(rows)
        for at, column in enumerate(table.columns)
        if at != position and column.name and not column.name.startswith(("Unnamed: ", "__index_level_"))
    ]
    # The columns are read for each ballot. Without annotators, an image is its own ballot.
    others, ballots, image_of = votes.find_ballots(table, others, images[rows], columns or {}, facts)
    columns = {name: kind for name, kind in columns.items() if kind != "annotator"} or None if columns else columns
    lines, repeats = table.lines[rows], len(rows) > len(image_of)
    parts = [AnswerColumn(column, ballots, lines) for column in others]
    pivoted, columns = _pivot_unless_named(table, parts, columns, repeats=repeats)
    parts = pivoted or [part for part in parts if not all(map(cells.is_blank, part.column.cells)) or columns]
    looked_up = _offer_as_facts(table, ids, parts, image_of, columns or {}, facts) if facts else set()
    if columns is None:
        kinds, stated = _guessed_kinds(table, parts, looked_up, len(image_of), repeats=repeats), set[int]()
    else:
        kinds, stated = _named_kinds(table, parts, looked_up, columns, repeats=repeats)
    if not kinds and not looked_up:
        reasons = "".join(f"; {note}" for note in briefly(table.notes))
        raise DataError(f"{table.source} has no column of labels beside {table.columns[position].name!r}{reasons}")
    _require_distinct_names(table, [parts[at].column.name for at in kinds])

    reader = ColumnReader(table, [ids[image] for image in image_of.tolist()], len(parts) == 1 or pivoted is not None)
    entries = reader.read(parts, kinds, stated)
    if len(image_of) > len(ids):
        entries, agreement = votes.majority(entries, image_of, len(ids))
        table.notes.append(f"{table.source}: {agreement}")
    bases = {name: np.full(len(ids), _basis_of(table, name), np.int8) for name in reader.tag_columns}
    for at, entry in enumerate(entries):
        if entry.column in bases and absent == "unknown":
            entries[at] = replace(entry, mask=mask_of(entry.positives, len(ids)))
        elif entry.column in bases:
            entries[at] = replace(entry, basis=bases[entry.column])
    return ids, entries


def _basis_of(table: Table, tag_column: str) -> Basis:
    """Return why a tag that a column does not list is false. Whoever drew boxes was asked for every class."""
    if tag_column in table.keyword_columns:
        return Basis.NO_KEYWORD
    return Basis.STATED if getattr(table, "objects", None) else Basis.NO_TAG


def _offer_as_facts(
    table: Table, ids: list[str], parts: list[AnswerColumn], image_of: np.ndarray, columns: Kinds, facts: FactReader
) -> set[int]:
    """Return the positions of the parts that are facts and nothing else."""
    kinds = {normalize_name(name): kind for name, kind in columns.items()}
    return {
        at
        for at, part in enumerate(parts)
        if kinds.get(normalize_name(part.column.name)) != "soft"
        and facts.takes(table, ids, part.column, image_of[part.images], part.lines, wanted=set(kinds))
    }


def _named_kinds(
    table: Table, parts: list[AnswerColumn], looked_up: set[int], columns: Kinds, *, repeats: bool
) -> tuple[dict[int, str], set[int]]:
    """Return the kind of each part that a user named, by its position, and the positions whose kind is no guess."""
    kinds, stated = {}, set()
    names = [part.column.name for part in parts]
    for name, kind in columns.items():
        if (at := find_column(names, name, table.source)) in looked_up:
            continue
        guess = cells.guess_kind(parts[at].column, unique_ids=not repeats)
        if guess == "shares" and kind is None:
            table.notes.append(cells.about_shares(names[at]))
        kinds[at] = kind or (guess if guess in cells.KINDS else "category")
        if kind or guess not in cells.KINDS:
            stated.add(at)
    return kinds, stated


def _guessed_kinds(
    table: Table, parts: list[AnswerColumn], looked_up: set[int], size: int, *, repeats: bool
) -> dict[int, str]:
    """Return the kind of each part that holds labels, by its position, and note the others."""
    kinds = {}
    for at, part in enumerate(parts):
        if at in looked_up:
            continue
        name = part.column.name
        kind = "yesno" if part.yes_or_no else cells.guess_kind(part.column, unique_ids=not repeats)
        if normalize_name(name) in ID_NAMES and len(part.column.cells) == size and kind != "yesno":
            kind = "ids"
        if kind == "nested objects":
            raise DataError(
                f"{table.source}: {shorten(name, 60)!r} holds nested objects, in no format that can be "
                "read. Export it as COCO, or name the plain columns that you want with --columns"
            )
        if kind in cells.KINDS:
            kinds[at] = kind
        elif kind == "shares":
            table.notes.append(f"left out the column {name!r}: {cells.about_shares(name)}")
        else:
            table.notes.append(f"left out the column {name!r}: it holds {kind} (override: --columns)")
    return kinds


def _require_distinct_names(table: Table, names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (key := normalize_name(name)) in seen:
            raise DataError(f"{table.source}: the columns {seen[key]!r} and {name!r} have the same name")
        seen[key] = name


def briefly(notes: Sequence[str]) -> list[str]:
    """Return the notes, shortened so that they fit on a screen together."""
    kept = [note if len(note) <= 500 else f"{note[:300]} … {note[-150:]}" for note in notes]
    left_out = [note for note in kept if note.startswith("left out the column")]
    if len(left_out) > 6:
        kept = [note for note in kept if note not in set(left_out[5:])]
        kept.append(f"left out {len(left_out) - 5:,} more columns that hold no labels (override: --columns)")
    return kept if len(kept) <= 16 else [*kept[:15], f"and {len(kept) - 15:,} more notes"]


def _pivot_unless_named(
    table: Table, parts: list[AnswerColumn], columns: Kinds | None, *, repeats: bool
) -> tuple[list[AnswerColumn] | None, Kinds | None]:
    """Return the result of `_pivot`, and the columns to read. A soft value column makes every concept soft."""
    kinds = {normalize_name(name): kind for name, kind in (columns or {}).items()}
    all_soft = any(kinds == {name: "soft"} for name in _VALUE_NAMES)
    if not all_soft and any(normalize_name(part.column.name) in kinds for part in parts):
        return None, columns
    pivoted = _pivot(table, parts, repeats=repeats)
    if pivoted and len(parts) > 2:
        table.notes.append(f"{table.source} has rows of id, concept and value; its other columns were left out")
    return pivoted, {part.column.name: "soft" for part in pivoted} if pivoted and all_soft else columns


def _pivot(table: Table, parts: list[AnswerColumn], *, repeats: bool) -> list[AnswerColumn] | None:
    """Turn rows of id, concept and value into a part for each concept. Among other columns, both must be named so."""
    for concept, value in permutations(parts, 2) if len(parts) <= 12 else ():
        hints = [
            normalize_name(concept.column.name) in _CONCEPT_NAMES,
            normalize_name(value.column.name) in _VALUE_NAMES,
        ]
        if len(parts) > 2:
            found = all(hints) and (repeats or normalize_name(concept.column.name) == "concept")
        else:
            found = all(hints) or (repeats and (hints[1] or _varies_within_an_image(concept, value)))
        if found and all(isinstance(cell, str) for cell in concept.column.cells):
            check_size(table, len(concept.column.cells))
            if not any(hints):
                name = concept.column.name
                fix = f"if it says who gave each row, pass --columns '{name}:annotator'"
                table.notes.append(f"{table.source}: each value of {name!r} was read as a concept; {fix}")
            yes_or_no = cells.guess_kind(value.column, unique_ids=False) == "yesno"
            order = np.argsort(concept.column.codes, kind="stable")
            by_name: dict[str, tuple[Counter[str], list[np.ndarray]]] = {}
            for rows in np.split(order, np.flatnonzero(np.diff(concept.column.codes[order])) + 1):
                if name := unguard(clean(str(concept.column.cells[concept.column.codes[rows[0]]]))):
                    spellings, groups = by_name.setdefault(spelling_key(name), (Counter(), []))
                    spellings[name] += len(rows)
                    groups.append(rows)
            note_spellings(table, concept.column.name, (spellings for spellings, _ in by_name.values()))
            merged = ((usual_spelling(names), np.sort(np.concatenate(groups))) for names, groups in by_name.values())
            return [
                AnswerColumn(value.column.take(rows, name), value.images[rows], value.lines[rows], yes_or_no)
                for name, rows in merged
            ]
    return None


def _varies_within_an_image(concept: AnswerColumn, value: AnswerColumn) -> bool:
    kinds = [cells.guess_kind(part.column, unique_ids=False) for part in (concept, value)]
    answers = len(np.unique(value.images.astype(np.int64) * len(value.column.cells) + value.column.codes))
    return kinds == ["category", "yesno"] and answers > len(np.unique(value.images))
