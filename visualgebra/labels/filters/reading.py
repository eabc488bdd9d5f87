"""Binding a query to the columns of a frame, which are read by the same code as a label file's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np

from visualgebra.errors import DataError, LimitError, QueryError
from visualgebra.labels.filters.columns import (
    MAX_TEXTS,
    FrameColumn,
    columns_of,
    require_one_row_each,
    stand_in,
    with_values,
)
from visualgebra.labels.filters.conditions import Engine, Outcomes, condition, of_date, of_number
from visualgebra.labels.labels import Labels
from visualgebra.labels.readers import cells
from visualgebra.language.expression import Atom, Concept, Expression, Phrase, all_of, replace_atoms, signed
from visualgebra.language.facts import Comparison
from visualgebra.language.names import normalize_name
from visualgebra.language.numbers import read_number
from visualgebra.tables.ids import ID_NAMES

# What an error says of the table that stands in for the frame, or of a model, and so would mislead.
_OF_THE_STAND_IN = re.compile(
    r"^the frame, rows? [\d and]+: |(?<=') in row \d+| beside 'row number'|\. A word with no.*"
)


def condition_on(frame: Any, query: Expression, engine: Engine, options: Mapping[str, Any]) -> Any:
    """Return the condition that a query is true of a row of a Narwhals `frame`. `options` are as for `Labels.read`."""
    columns = columns_of(frame)
    named = [each for each in columns if normalize_name(each.name) in ID_NAMES]
    named = [each for each in named if each.kind == "text" or each.name.lower().endswith("id")]
    ids = min(named, key=lambda column: ID_NAMES.index(normalize_name(column.name)), default=None)
    options = dict(options)
    if id_column := options.pop("id_column", None):
        ids = next((column for column in columns if column.name == id_column), None)
    bound = _bind(frame, query, [each for each in columns if each is not ids or each.kind != "text"], options)
    tags = [bound.column_of(atom) for atom in bound.query.atoms() if not isinstance(atom, Comparison)]
    is_untouched = isinstance(frame, nw.LazyFrame) and not any(column.is_complete for column in tags)
    if ids is not None and tags and not is_untouched:
        require_one_row_each(frame, ids.name)
    return condition(bound.query, lambda atom: bound.outcomes(atom, engine), engine)


def _bind(frame: Any, query: Expression, columns: list[FrameColumn], options: Mapping[str, Any]) -> _Bound:
    """Look at as little as will do: the types alone, else the columns that the query names, else all of them."""
    text = normalize_name(" ".join(word for atom in query.atoms() for word in atom.typed))
    named = [column for column in columns if normalize_name(column.name) in text]
    read: dict[str, FrameColumn] = {}
    for some in () if options else ([], named):
        read |= {column.name: with_values(frame, column) for column in some}
        with suppress(QueryError, DataError):
            if (bound := _Bound(query, [read.get(column.name, column) for column in named], {})).is_settled:
                return bound
    whole = [read.get(column.name) or with_values(frame, column) for column in columns]
    try:
        return _Bound(query, whole, options)
    except LimitError:
        raise
    except (QueryError, DataError) as error:
        message = _OF_THE_STAND_IN.sub("", str(error))
        large = {each.name for each in whole if each.kind in ("text", "list") and not each.is_complete}
        others = set(frame.collect_schema()) - {each.name for each in whole}
        if unread := sorted(large | {name for name in others if normalize_name(name) in text}):
            message += (
                f". Not read: {', '.join(map(repr, unread))}. A column needs to hold yes or no, numbers, "
                f"dates, or texts or lists of texts with at most {MAX_TEXTS:,} distinct values, and not to be the ids"
            )
        error.args = (message,)
        raise


class _Bound:
    """A `query` that is bound to some columns."""

    def __init__(self, query: Expression, columns: Sequence[FrameColumn], options: Mapping[str, Any]) -> None:
        self.columns = [column for column in columns if column.values]
        table, first_rows = stand_in(self.columns)
        self._rows = {column.name: rows for column, rows in zip(self.columns, first_rows, strict=True)}
        self._labels = Labels.read([table], **options)
        self._reading = self._labels.vocabulary.read(query)
        self.query = replace_atoms(self._reading.query, _as_words)
        self._truths = {atom.key: self._truth(atom) for atom in self.query.atoms()}

    @property
    def is_settled(self) -> bool:
        """Whether the frame's other columns, and the values that were not looked at, could not change the reading."""
        for atom in self.query.atoms():
            column = self.column_of(atom)
            if atom.typed != atom.words or cells.MINUS in map(cells.answer, column.cells[:30]):
                return False  # a plural may be a tag elsewhere, and -1 is unknown only where some column has a 0
            is_guess = column.kind == "number" and not column.is_complete and len(column.values) == 2
            if is_guess and not (isinstance(atom, Comparison) and atom.range("date") is None):
                return False  # whole numbers may be dates, as 20240615 is
        return not self._reading.notes

    def column_of(self, atom: Atom) -> FrameColumn:
        if isinstance(atom, Comparison):
            names = [atom.field]
        elif type(atom) is Concept:
            entry = self._labels.truths.entry(atom.name, self._labels.vocabulary)
            names = [f"{entry.column}={entry.value}", entry.column]
        else:
            raise QueryError(f"{atom} is about the objects in a picture, and a row of a table has only tags and facts")
        by_name = {normalize_name(column.name): column for column in self.columns}
        for name in map(normalize_name, names):
            if name in by_name:
                return by_name[name]
        raise QueryError(f"{atom}: the frame has no column {names[-1]!r}")

    def _truth(self, atom: Atom) -> np.ndarray:
        """Return 1, 0 or NaN for each of the cells of an atom's column."""
        rows = self._rows[self.column_of(atom).name]
        return self._labels.truth_of_bound(atom)[rows]

    def outcomes(self, atom: Atom, engine: Engine) -> Outcomes:
        column, truth = self.column_of(atom), self._truths[atom.key]
        true, false = ([value for value, each in zip(column.values, truth, strict=False) if each == t] for t in (1, 0))
        if isinstance(atom, Comparison):
            if column.kind in ("date", "time") and atom.kind == "date":
                return of_date(column, atom, engine)
            if column.kind == "number" and atom.kind == "number" and (amount := read_number(atom.value)):
                return of_number(column, atom.relation, amount.readings["."], engine)
        elif column.kind == "number" and not column.is_complete and len(true) == 1:  # one of many class numbers
            return of_number(column, "=", float(true[0]), engine)
        if not column.is_complete and column.kind != "boolean":
            raise QueryError(f"{atom}: {column.name!r} is not stored as what it holds. Cast it to numbers or dates")
        if column.kind == "list":
            lacks = engine.among(column, true, positive=False) if truth[-2] == 0 else engine.any_of([])
            return engine.among(column, true), lacks
        others = [value for value, each in zip(column.values, truth, strict=False) if each != 0]
        is_value = column.kind == "text" and len(others) < len(false)
        is_false = engine.among(column, others, positive=False) if is_value else engine.among(column, false)
        if truth[-1] == 0:  # in a column named like `tags`, an empty cell is an empty list
            is_false = engine.any_of([is_false, engine.is_missing(column)])
        return engine.among(column, true), is_false


def _as_words(atom: Atom) -> Expression:
    """Return a phrase as the AND of its words, which is what it means where there are no boxes."""
    if not isinstance(atom, Phrase):
        return atom
    return all_of([signed(Concept(word), at not in atom.negated) for at, word in enumerate(atom.words)])
