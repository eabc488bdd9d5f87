"""From one column of cells to the concepts that it names, with what is known of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from visualgebra.errors import DataError
from visualgebra.labels.entries import ConceptLabels, distinct, is_statement, mask_of
from visualgebra.labels.readers import cells
from visualgebra.labels.spelling import spelling_key
from visualgebra.language.names import normalize_name
from visualgebra.language.printing import shorten
from visualgebra.tables.table import Column, Table

MAX_CONCEPTS = 100_000


@dataclass(frozen=True)
class AnswerColumn:
    """A column of answers, and the image and the line of each."""

    column: Column
    images: np.ndarray
    lines: np.ndarray
    yes_or_no: bool = False  # known from other rows, however few this part has


def check_size(table: Table, concepts: int) -> None:
    if concepts > MAX_CONCEPTS:
        raise DataError(
            f"{table.source} names {concepts:,} concepts, past the limit of {MAX_CONCEPTS:,}: "
            "drop the rare ones, or choose columns with --columns"
        )


def note_spellings(table: Table, column: str, groups: Iterable[Iterable[str]]) -> None:
    if mixed := [names for group in groups if len(names := list(group)) > 1]:
        shown = "; ".join(", ".join(repr(shorten(name, 40)) for name in names[:4]) for names in mixed[:3])
        more = f"; and {len(mixed) - 3:,} more" if len(mixed) > 3 else ""
        table.notes.append(f"near spellings in {column!r} were read as one: {shown}{more}")


def usual_spelling(spellings: Counter[str]) -> str:
    """Return the spelling with the least decoration, and of those the commonest."""
    return max(spellings, key=lambda name: (normalize_name(name) == spelling_key(name), spellings[name]))


@dataclass
class ColumnReader:
    """Reads the columns of one table. A part's `images` are positions in `ids`."""

    table: Table
    ids: list[str]
    only_column: bool
    tag_columns: set[str] = field(default_factory=set)  # of those read so far, the ones that list what is present

    def read(self, parts: Sequence[AnswerColumn], kinds: Mapping[int, str], stated: set[int]) -> list[ConceptLabels]:
        """Return the concepts of the parts that have a kind. Those `stated` are split only as their kind says."""
        answers = {
            at: np.array([cells.answer(cell) for cell in parts[at].column.cells], np.int8)
            for at, kind in kinds.items()
            if kind == "yesno"
        }
        used = {code for at, codes in answers.items() for code in codes[np.unique(parts[at].column.codes)].tolist()}
        if {cells.MINUS, cells.FALSE} <= used:
            self.table.notes.append(f"{self.table.source} has both 0 and -1, so -1 was read as unknown")
        entries: list[ConceptLabels] = []
        for at, kind in kinds.items():
            if kind == "yesno":
                answers[at][answers[at] == cells.MINUS] = cells.UNKNOWN if cells.FALSE in used else cells.FALSE
                entries.append(self._yes_or_no(parts[at], answers[at]))
            elif kind == "soft":
                entries.append(self._shares(parts[at]))
            else:
                entries += self._values(parts[at], kind, stated=at in stated)
        check_size(self.table, len(entries))
        return entries

    def _bad_cell(self, part: AnswerColumn, row: int, kind: str, fix: str) -> DataError:
        cell = shorten(str(part.column.cells[part.column.codes[row]]), 60)
        place = f"{self.table.source}, {self.table.unit} {part.lines[row]}"
        return DataError(f"{place}: {part.column.name!r} is {kind}, but holds {cell!r}. {fix}")

    def _contradiction(self, part: AnswerColumn, first: int, second: int, fix: str = "") -> DataError:
        first, second = sorted((first, second))
        said = [shorten(str(part.column.cells[part.column.codes[row]]), 60) for row in (first, second)]
        return DataError(
            f"{self.table.source}, {self.table.unit}s {part.lines[first]} and {part.lines[second]}: "
            f"{self.ids[part.images[first]]} has both {said[0]!r} and {said[1]!r} for {part.column.name!r}{fix}"
        )

    def _yes_or_no(self, part: AnswerColumn, by_cell: np.ndarray) -> ConceptLabels:
        answers, name = by_cell[part.column.codes], part.column.name
        if (answers == cells.OTHER).any():
            row = int((answers == cells.OTHER).argmax())
            other = "category" if cells.share(part.column.cells[part.column.codes[row]]) is None else "soft"
            raise self._bad_cell(part, row, "a yes/no column", f"Correct it, or pass --columns '{name}:{other}'")
        true, false = (part.images[answers == code] for code in (cells.TRUE, cells.FALSE))
        positives, negatives = distinct(true), distinct(false)
        answered = np.concatenate([positives, negatives])
        if len(distinct(answered)) < len(answered):
            same = part.images == np.intersect1d(true, false)[0]
            yes, no = (int((same & (answers == code)).argmax()) for code in (cells.TRUE, cells.FALSE))
            raise self._contradiction(part, yes, no, ". If these are votes, add a column named 'annotator'")
        return ConceptLabels(*_column_and_value(name), positives, mask_of(answered, len(self.ids)))

    def _shares(self, part: AnswerColumn) -> ConceptLabels:
        by_cell = [cells.share(cell) for cell in part.column.cells]
        if None in by_cell:
            row = int((part.column.codes == by_cell.index(None)).argmax())
            raise self._bad_cell(part, row, "a soft column", "Write a share between 0 and 1, or a percentage with %")
        shares = np.array(by_cell, np.float32)[part.column.codes]
        rows, targets = np.flatnonzero(~np.isnan(shares)), np.full(len(self.ids), np.nan, np.float32)
        targets[part.images[rows]] = shares[rows]
        if len(differing := rows[targets[part.images[rows]] != shares[rows]]):
            last = rows[part.images[rows] == part.images[differing[0]]][-1]
            raise self._contradiction(part, int(differing[0]), int(last))
        return ConceptLabels.from_targets(*_column_and_value(part.column.name), targets)

    def _values(self, part: AnswerColumn, kind: str, *, stated: bool) -> Iterator[ConceptLabels]:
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
        check_size(self.table, len(named))
        note_spellings(self.table, column.name, (spellings for spellings, _ in named.values()))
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
        if listed:
            self.tag_columns.add(column.name)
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
                yield ConceptLabels(column.name, usual_spelling(spellings), positives, known)


def _column_and_value(name: str) -> tuple[str, str | None]:
    """Split a yes/no column's name such as `colour=red` into a column and one of its values."""
    column, _, value = (text.strip() for text in name.partition("="))
    return (column, value) if column and value and not is_statement(name) else (name, None)
