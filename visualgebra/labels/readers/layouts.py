"""From a table to entries: which column names the images, and what every other one says about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.entries import ConceptLabels, distinct, mask_of
from visualgebra.labels.readers import cells
from visualgebra.labels.readers.fact_columns import FactReader
from visualgebra.labels.readers.splitting import spelling_key
from visualgebra.language.names import normalize_name
from visualgebra.language.printing import shorten
from visualgebra.tables.ids import ID_NAMES, find_column, read_ids, unguard
from visualgebra.tables.table import Column, Table, clean

MAX_CONCEPTS = 100_000
_CONCEPT_NAMES = {"concept", "attribute", "label", "tag", "name", "variable", "property", "column", "labelname"}
_VALUE_NAMES = {"value", "present", "is present", "answer", "truth"}


@dataclass(frozen=True)
class _Part:
    """A column of answers, and the image and the line of each."""

    column: Column
    images: np.ndarray
    lines: np.ndarray
    yes_or_no: bool = False  # known from other rows, however few this part has


def read_entries(
    table: Table,
    id_column: str | None,
    columns: Mapping[str, str | None] | None,
    absent: str,
    facts: FactReader | None = None,
) -> tuple[list[str], list[ConceptLabels]]:
    """`columns` limits the columns that are read, and may fix their kinds. Guesses go to `table.notes`.

    `facts` is offered each column first.
    """
    position, ids, images = read_ids(table, id_column)
    rows = np.flatnonzero(images >= 0)
    others = [
        column if len(rows) == len(images) else column.take(rows)
        for at, column in enumerate(table.columns)
        if at != position and column.name and not column.name.startswith(("Unnamed: ", "__index_level_"))
    ]
    kept_images, kept_lines = images[rows], table.lines[rows]
    parts = [_Part(column, kept_images, kept_lines) for column in others]
    asked_for_both = columns is not None and {normalize_name(part.column.name) for part in parts} & set(
        map(normalize_name, columns)
    )
    pivoted = None if asked_for_both else _pivot(table, parts, repeats=len(rows) > len(ids))
    if pivoted and len(parts) > 2:
        table.notes.append(f"{table.source} has rows of id, concept and value; its other columns were left out")
    parts = pivoted or [part for part in parts if not all(map(cells.is_blank, part.column.cells)) or columns]
    kinds: dict[int, str] = {}
    stated = set()
    names = [part.column.name for part in parts]
    wanted = set(map(normalize_name, columns or ()))
    looked_up = {
        at
        for at, part in enumerate(parts)
        if facts and facts.takes(table, ids, part.column, part.images, part.lines, wanted=wanted)
    }
    for name, kind in (columns or {}).items():
        if kind not in (None, *cells.KINDS):
            raise DataError(f"unknown kind {kind!r} for the column {name!r}: use {', '.join(cells.KINDS)}")
        if (at := find_column(names, name, table.source)) in looked_up:
            continue
        guess = cells.guess_kind(parts[at].column, unique_ids=len(rows) == len(ids))
        kinds[at] = kind or (guess if guess in cells.KINDS else "category")
        stated |= {at} if kind or guess not in cells.KINDS else set()
    for at, part in enumerate(parts if columns is None else []):
        if at in looked_up:
            continue
        kind = "yesno" if part.yes_or_no else cells.guess_kind(part.column, unique_ids=len(rows) == len(ids))
        if normalize_name(part.column.name) in ID_NAMES and len(part.column.cells) == len(ids) and kind != "yesno":
            kind = "ids"
        if kind == "nested objects":
            raise DataError(
                f"{table.source}: {shorten(part.column.name, 60)!r} holds nested objects, in no format that can be "
                "read. Export it as COCO, or name the plain columns that you want with --columns"
            )
        if kind in cells.KINDS:
            kinds[at] = kind
        else:
            table.notes.append(f"left out the column {part.column.name!r}: it holds {kind} (override: --columns)")
    if not kinds and not looked_up:
        reasons = "".join(f"; {note}" for note in briefly(table.notes))
        raise DataError(f"{table.source} has no column of labels beside {table.columns[position].name!r}{reasons}")
    seen: dict[str, str] = {}
    for name in (names[at] for at in kinds):
        if normalize_name(name) in seen:
            raise DataError(
                f"{table.source}: the columns {seen[normalize_name(name)]!r} and {name!r} have the same name"
            )
        seen[normalize_name(name)] = name

    reader = _Reader(table, ids, absent, only_column=len(parts) == 1 or pivoted is not None)
    answers = {at: _answers(parts[at].column) for at, kind in kinds.items() if kind == "yesno"}
    used = {code for at, codes in answers.items() for code in codes[np.unique(parts[at].column.codes)].tolist()}
    if {cells.MINUS, cells.FALSE} <= used:
        table.notes.append(f"{table.source} has both 0 and -1, so -1 was read as unknown")
    entries: list[ConceptLabels] = []
    for at, kind in kinds.items():
        if kind == "yesno":
            answers[at][answers[at] == cells.MINUS] = cells.UNKNOWN if cells.FALSE in used else cells.FALSE
            entries.append(reader.yes_or_no(parts[at], answers[at]))
        else:
            entries += reader.values(parts[at], kind, stated=at in stated)
    _check_size(table, len(entries))
    return ids, entries


def briefly(notes: Sequence[str]) -> list[str]:
    """Notes that fit on a screen together."""
    kept = [note if len(note) <= 500 else f"{note[:300]} … {note[-150:]}" for note in notes]
    left_out = [note for note in kept if note.startswith("left out the column")]
    if len(left_out) > 6:
        kept = [note for note in kept if note not in set(left_out[5:])]
        kept.append(f"left out {len(left_out) - 5:,} more columns that hold no labels (override: --columns)")
    return kept if len(kept) <= 16 else [*kept[:15], f"and {len(kept) - 15:,} more notes"]


def _check_size(table: Table, concepts: int) -> None:
    if concepts > MAX_CONCEPTS:
        raise DataError(
            f"{table.source} names {concepts:,} concepts, past the limit of {MAX_CONCEPTS:,}: "
            "drop the rare ones, or choose columns with --columns"
        )


def _note_spellings(table: Table, column: str, groups: Iterable[Iterable[str]]) -> None:
    if mixed := [names for group in groups if len(names := list(group)) > 1]:
        shown = "; ".join(", ".join(repr(shorten(name, 40)) for name in names[:4]) for names in mixed[:3])
        more = f"; and {len(mixed) - 3:,} more" if len(mixed) > 3 else ""
        table.notes.append(f"near spellings in {column!r} were read as one: {shown}{more}")


def _usual(spellings: Counter[str]) -> str:
    """The spelling with the least decoration, and of those the commonest."""
    return max(spellings, key=lambda name: (normalize_name(name) == spelling_key(name), spellings[name]))


def _answers(column: Column) -> np.ndarray:
    return np.array([cells.answer(cell) for cell in column.cells], np.int8)


def _pivot(table: Table, parts: list[_Part], *, repeats: bool) -> list[_Part] | None:
    """Rows of id, concept and value, as one part for each concept. Other columns need both to be named so."""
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
            _check_size(table, len(concept.column.cells))
            yes_or_no = cells.guess_kind(value.column, unique_ids=False) == "yesno"
            order = np.argsort(concept.column.codes, kind="stable")
            by_name: dict[str, tuple[Counter[str], list[np.ndarray]]] = {}
            for rows in np.split(order, np.flatnonzero(np.diff(concept.column.codes[order])) + 1):
                if name := unguard(clean(str(concept.column.cells[concept.column.codes[rows[0]]]))):
                    spellings, groups = by_name.setdefault(spelling_key(name), (Counter(), []))
                    spellings[name] += len(rows)
                    groups.append(rows)
            _note_spellings(table, concept.column.name, (spellings for spellings, _ in by_name.values()))
            merged = ((_usual(names), np.sort(np.concatenate(groups))) for names, groups in by_name.values())
            return [
                _Part(value.column.take(rows, name), value.images[rows], value.lines[rows], yes_or_no)
                for name, rows in merged
            ]
    return None


def _varies_within_an_image(concept: _Part, value: _Part) -> bool:
    kinds = [cells.guess_kind(part.column, unique_ids=False) for part in (concept, value)]
    answers = len(np.unique(value.images.astype(np.int64) * len(value.column.cells) + value.column.codes))
    return kinds == ["category", "yesno"] and answers > len(np.unique(value.images))


@dataclass
class _Reader:
    table: Table
    ids: list[str]
    absent: str
    only_column: bool

    def _contradiction(self, part: _Part, first: int, second: int, fix: str = "") -> DataError:
        first, second = sorted((first, second))
        said = [shorten(str(part.column.cells[part.column.codes[row]]), 60) for row in (first, second)]
        return DataError(
            f"{self.table.source}, {self.table.unit}s {part.lines[first]} and {part.lines[second]}: "
            f"{self.ids[part.images[first]]} has both {said[0]!r} and {said[1]!r} for {part.column.name!r}{fix}"
        )

    def yes_or_no(self, part: _Part, by_cell: np.ndarray) -> ConceptLabels:
        answers, name = by_cell[part.column.codes], part.column.name
        if (answers == cells.OTHER).any():
            row = int((answers == cells.OTHER).argmax())
            raise DataError(
                f"{self.table.source}, {self.table.unit} {part.lines[row]}: {name!r} is a yes/no column, but holds "
                f"{shorten(str(part.column.cells[part.column.codes[row]]), 60)!r}. "
                f"Correct it, or pass --columns '{name}:category'"
            )
        true, false = (part.images[answers == code] for code in (cells.TRUE, cells.FALSE))
        positives, negatives = distinct(true), distinct(false)
        answered = np.concatenate([positives, negatives])
        if len(distinct(answered)) < len(answered):
            same = part.images == np.intersect1d(true, false)[0]
            yes, no = (int((same & (answers == code)).argmax()) for code in (cells.TRUE, cells.FALSE))
            raise self._contradiction(part, yes, no)
        column, _, value = (text.strip() for text in name.partition("="))
        one_hot = bool(column and value)
        known = mask_of(answered, len(self.ids))
        return ConceptLabels(column if one_hot else name, value if one_hot else None, positives, known)

    def values(self, part: _Part, kind: str, *, stated: bool) -> Iterator[ConceptLabels]:
        column = part.column
        split = cells.values_of(column, kind if stated or kind == "words" else None)
        listed = kind != "category" or cells.is_tag_name(column.name)
        blank = np.array([cells.is_blank(cell) for cell in column.cells])
        counts = np.bincount(column.codes, minlength=len(column.cells)).tolist()
        named: dict[str, tuple[Counter[str], list[int]]] = {}
        keys = {value: spelling_key(value) for value in {value for values in split for value in values}}
        first_value = np.zeros(len(column.cells), np.int32)
        for code in np.flatnonzero(~blank).tolist():
            for value in split[code]:
                spellings, codes = named.get(keys[value]) or named.setdefault(keys[value], (Counter(), []))
                spellings[value] += counts[code]
                codes.append(code)
                first_value[code] = codes[0]
        _check_size(self.table, len(named))
        _note_spellings(self.table, column.name, (spellings for spellings, _ in named.values()))
        rows = np.flatnonzero(~blank[column.codes])
        if not listed:
            said = np.zeros(len(self.ids), np.int32)
            said[part.images[rows]] = first_value[column.codes[rows]]
            differing = rows[said[part.images[rows]] != first_value[column.codes[rows]]]
            listed = len(differing) > 0
            if listed and not self.only_column:
                last = rows[part.images[rows] == part.images[differing[0]]][-1]
                fix = f". If it can have several values, pass --columns '{column.name}:tags'"
                raise self._contradiction(part, int(differing[0]), int(last), fix)
        # An empty cell is an empty list of tags, but an unknown category.
        empty = np.array([cell == "" for cell in column.cells]) & (
            cells.is_tag_list_name(column.name) and not any(isinstance(cell, tuple) for cell in column.cells)
        )
        known = mask_of(part.images[(~blank | empty)[column.codes]], len(self.ids))
        order = np.argsort(column.codes, kind="stable")
        starts = np.searchsorted(column.codes[order], np.arange(len(column.cells) + 1))
        for spellings, codes in named.values():
            positives = distinct(np.concatenate([part.images[order[starts[c] : starts[c + 1]]] for c in codes]))
            if len(positives):
                only_positives = listed and self.absent == "unknown"
                mask = mask_of(positives, len(self.ids)) if only_positives else known
                yield ConceptLabels(column.name, _usual(spellings), positives, mask)
