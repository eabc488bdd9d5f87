"""Picking out the columns of a table that are facts, and reading them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.matching import match_ids
from visualgebra.labels.facts import Fact, Values, merge_facts
from visualgebra.labels.quantities import QUANTITY_KINDS, Quantities, guess_quantity
from visualgebra.labels.readers import cells
from visualgebra.labels.readers.columns import note_spellings, usual_spelling
from visualgebra.labels.spelling import spelling_key
from visualgebra.language.dates import read_date
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import read_number
from visualgebra.tables.ids import find_column
from visualgebra.tables.table import Column, Table

FACT_KINDS = (*QUANTITY_KINDS, *cells.KINDS)
_MOST_CATEGORIES = 30  # more distinct numbers or dates than this are not learned
_NOTHING = frozenset({"none", "nat", "tbd", "tba", "0000-00-00"})


class FactReader:
    """Gathers the facts of label files in turn. `asked` has the columns that a user named, with any kinds."""

    def __init__(self, asked: Mapping[str, str | None]) -> None:
        self.facts: list[Fact] = []
        self.latest: list[Fact] = []  # of the file that is being read
        self.asked = asked
        self._kinds = {normalize_name(name): kind for name, kind in asked.items()}
        self._columns: list[str] = []
        self._shares: list[str] = []

    def takes(
        self, table: Table, ids: list[str], column: Column, images: np.ndarray, lines: np.ndarray, *, wanted: set[str]
    ) -> bool:
        """Read a column if it holds a fact, and say whether that is all. Those `wanted` as labels stay."""
        self._columns.append(column.name)
        name = normalize_name(column.name)
        sample = [cell for cell in column.cells[:100] if isinstance(cell, str)]
        numeric = any(cells.answer(cell) == cells.OTHER and (read_number(cell) or read_date(cell)) for cell in sample)
        earlier = next((fact for fact in self.facts if normalize_name(fact.name) == name), None)
        if name not in self._kinds and not numeric and earlier is None:
            return False
        reader = _FactColumn(table, ids, column, images, lines)
        guess = cells.guess_kind(column, unique_ids=len(images) == len(ids))
        if name in self._kinds:
            fact: Fact | None = reader.named(self._kinds[name] or _kind_of(earlier), guess)
        else:
            fact = reader.found(guess, earlier, wanted=name in wanted)
        if fact is not None:
            self.latest.append(fact)
            if guess == "shares" and name not in self._kinds and name not in wanted:
                self._shares.append(column.name)
        return bool(fact and not fact.learned)

    def add_file(self, own_ids: list[str], ids: list[str]) -> None:
        """Add the latest file's facts, once its `own_ids` have joined the other `ids`."""
        if self.facts or self.latest:
            rows = np.arange(len(ids)) if own_ids is ids else match_ids(own_ids, ids)
            self.facts, self.latest = merge_facts(self.facts, self.latest, rows, len(ids)), []

    def finish(self, source: str) -> list[str]:
        """Refuse a named column that no file has, and say which columns are facts."""
        for name in self.asked:
            find_column(self._columns, name, source)
        kinds = {"number": "measurements", "date": "dates", "one of": "category", "any of": "tags", "yesno": "yes/no"}
        listed = (fact.described for fact in self.facts if not fact.learned)
        names = ", ".join(f"{fact.name} ({kinds[fact.kind]})" for fact in listed)
        notes = [f"facts, looked up and never learned: {names}"] if names else []
        return notes + [cells.about_shares(name) for name in self._shares[:3]]


def _kind_of(fact: Fact | None) -> str | None:
    return fact.described.kind if fact and fact.described.kind in ("number", "date") else None


class _FactColumn:
    """A column, with the image (a position in `ids`) and the line of each of its rows."""

    def __init__(self, table: Table, ids: list[str], column: Column, images: np.ndarray, lines: np.ndarray) -> None:
        self.table, self.ids, self.name = table, ids, column.name
        blank = np.array([cells.is_blank(cell) or str(cell).lower() in _NOTHING for cell in column.cells], bool)
        rows = np.flatnonzero(~blank[column.codes])
        self.column, self.images, self.lines = column.take(rows), images[rows], lines[rows]

    def _guess(self) -> tuple[str, float]:
        texts = [cell if isinstance(cell, str) else "" for cell in self.column.cells]
        return guess_quantity(self.name, texts, np.bincount(self.column.codes).tolist())

    def found(self, guess: str, earlier: Fact | None, *, wanted: bool) -> Fact | None:
        """Return the fact, if this column, which nobody named, holds a number or a date for each image.

        `guess` is the kind that it has as labels. A cell that cannot be read is an error once a query needs it.
        """
        if earlier is not None and not earlier.learned:
            self._refuse_conflict()
            return self._fact(self._quantities(earlier.described.kind), learned=wanted)
        kind, share = self._guess()
        enough = 0.5 if guess in ("measurements", "dates") else 0.8  # such a column is no use as labels
        if share < enough or guess == "file names" or self._conflict() is not None:
            return None
        few = len(self.column.cells) <= _MOST_CATEGORIES and guess in ("category", "yesno")
        classes = cells.is_class_name(self.name) and guess != "shares"
        return self._fact(self._quantities(kind), learned=wanted or few or classes)

    def named(self, kind: str | None, guess: str) -> Fact:
        """Return the fact that a user asked for, of that `kind` or the likeliest."""
        if kind not in (None, *FACT_KINDS):
            raise DataError(f"unknown kind {kind!r} for the fact {self.name!r}: use {', '.join(FACT_KINDS)}")
        if kind is None:
            quantity, share = self._guess()
            kind = guess if guess == "yesno" else quantity if share >= 0.5 else guess
        if kind in ("tags", "words"):
            return self._tags(kind)
        self._refuse_conflict()
        if kind in QUANTITY_KINDS:
            _ = (quantities := self._quantities(kind)).read
            return self._fact(quantities)
        if kind == "yesno":
            return self._yes_or_no()
        return self._fact(list(map(tuple, self._values("category"))))

    def _values(self, kind: str) -> list[list[str]]:
        """Return the values in each distinct cell. Near spellings become one, as they do in a column of labels."""
        by_cell, counts = cells.values_of(self.column, kind), np.bincount(self.column.codes).tolist()
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for values, rows in zip(by_cell, counts, strict=True):
            for value in values:
                spellings[spelling_key(value)][value] += rows
        note_spellings(self.table, self.name, spellings.values())
        usual = {key: usual_spelling(each) for key, each in spellings.items()}
        return [list(dict.fromkeys(usual[spelling_key(value)] for value in values)) for values in by_cell]

    def _codes(self) -> np.ndarray:
        codes = np.full(len(self.ids), -1, np.int32)
        codes[self.images] = self.column.codes
        return codes

    def _conflict(self) -> int | None:
        """Return a row that says something else of its image than a later one does."""
        differs = self._codes()[self.images] != self.column.codes
        return int(differs.argmax()) if differs.any() else None

    def _refuse_conflict(self) -> None:
        if (row := self._conflict()) is not None:
            pair = [row, np.flatnonzero(self.images == self.images[row])[-1]]
            said = " and ".join(repr(self.column.cells[code]) for code in self.column.codes[pair])
            raise DataError(
                f"{self.table.source}, {self.table.unit}s {self.lines[pair[0]]} and {self.lines[pair[1]]}: "
                f"{self.ids[self.images[row]]} has both {said} for {self.name!r}"
            )

    def _fact(self, part: Quantities | Values, *, learned: bool = False) -> Fact:
        return Fact(self.name, (part,), self._codes(), learned)

    def _first_lines(self) -> np.ndarray:
        return self.lines[np.unique(self.column.codes, return_index=True)[1]]

    def _quantities(self, kind: str) -> Quantities:
        texts = [cell if isinstance(cell, str) else ", ".join(cell) for cell in self.column.cells]
        return Quantities(self.name, kind, texts, f"{self.table.source}, {self.table.unit}", self._first_lines())

    def _yes_or_no(self) -> Fact:
        answers = [cells.answer(cell) for cell in self.column.cells]
        if cells.OTHER in answers:
            at = answers.index(cells.OTHER)
            raise DataError(
                f"{self.table.source}, {self.table.unit} {self._first_lines()[at]}: {self.name!r} is a yes/no column, "
                f"but holds {self.column.cells[at]!r}. Correct it, or pass --facts '{self.name}:category'"
            )
        meanings = {cells.FALSE: 0, cells.TRUE: 1, cells.MINUS: -1 if cells.FALSE in answers else 0}
        by_cell = np.array([*(meanings.get(answer, -1) for answer in answers), -1], np.int32)
        return Fact(self.name, ([("no",), ("yes",)],), by_cell[self._codes()])

    def _tags(self, kind: str) -> Fact:
        by_cell = self._values(kind)
        by_image: dict[int, list[str]] = defaultdict(list)
        for image, code in zip(self.images.tolist(), self.column.codes.tolist(), strict=True):
            by_image[image] += by_cell[code]
        distinct: dict[tuple[str, ...], int] = {}
        codes = np.full(len(self.ids), -1, np.int32)
        for image, tags in by_image.items():
            codes[image] = distinct.setdefault(tuple(dict.fromkeys(tags)), len(distinct))
        return Fact(self.name, (list(distinct),), codes)
