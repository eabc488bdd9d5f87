"""Labels: what is true, false or unknown of each image."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visualgebra.errors import DataError
from visualgebra.index.matching import match_ids
from visualgebra.labels.boxes import Boxes, join_boxes
from visualgebra.labels.entries import (
    Basis,
    ConceptLabels,
    as_answers,
    distinct_bases,
    is_statement,
    moved,
    reduce_known,
    rests_on,
    without,
)
from visualgebra.labels.facts import Fact, as_fact, merge_facts
from visualgebra.labels.merging import is_suggestion, merge, merge_chosen
from visualgebra.labels.readers.answers import AnswersTable
from visualgebra.labels.readers.box_rows import require_no_scores
from visualgebra.labels.readers.boxed_labels import read_with_boxes
from visualgebra.labels.readers.fact_columns import FactReader
from visualgebra.labels.readers.layouts import briefly, read_entries
from visualgebra.labels.readers.object_tables import ObjectTable
from visualgebra.labels.single_valued import clashes, exclusive_columns, is_single_valued
from visualgebra.labels.truth import Truths
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.expression import Expression, Query
from visualgebra.language.names import normalize_name
from visualgebra.storage.checksums import digest
from visualgebra.tables.ids import find_column
from visualgebra.tables.table import Table

if TYPE_CHECKING:
    from visualgebra.index.index import Index

Columns = Sequence[str] | Mapping[str, str | None] | str | None
Names = str | Sequence[str] | None


class Labels:
    """What is true, false or unknown of each image. Make them with `Labels.read` or `Labels.from_frame`.

    ids: the images, in order.
    entries: what is known of each concept. Answers about phrases and whole queries are kept apart, in `statements`.
    attribute, object: the columns that form phrases.
    single_valued: by column, whether its values exclude each other, where the guess is overruled.
    notes: what was guessed or left out in reading.
    boxes: None, or the `rows`, `corners`, `classes`, `flags` and `boxed` of the objects' boxes.
    fact_columns: the columns that are looked up and never learned.

    >>> import pandas
    >>> frame = pandas.DataFrame({"image": ["a", "b", "c"], "red": [1, 0, None], "kind": ["hat", "hat", "sock"]})
    >>> Labels.from_frame(frame).truth("red OR sock")
    array([1., 0., 1.], dtype=float32)
    """

    def __init__(
        self,
        ids: list[str],
        entries: Sequence[ConceptLabels],
        *,
        attribute: Names = None,
        object: str | None = None,
        single_valued: Mapping[str, bool] | None = None,
        notes: Sequence[str] = (),
        boxes: Boxes | None = None,
        fact_columns: Sequence[Fact] = (),
    ) -> None:
        self.boxes, self.fact_columns = boxes, list(fact_columns)
        self.ids, self.notes = ids, list(notes)
        self.entries = [entry for entry in entries if not is_statement(entry.column)]
        self.statements = [entry for entry in entries if is_statement(entry.column)]
        self.first_names: dict[str, str] = {}  # the word that each renamed concept started as, by its `concept_key`
        self.chosen = np.zeros(len(ids), bool)  # the images that have labels only because a model asked for them
        columns = list(dict.fromkeys(entry.column for entry in entries))

        def column(name: str) -> str:
            return columns[find_column(columns, name, "the label file")]

        self.attribute = [column(name) for name in ([attribute] if isinstance(attribute, str) else attribute or [])]
        self.object = None if object is None else column(object)
        self.single_valued = {column(name): bool(value) for name, value in (single_valued or {}).items()}
        if bool(self.attribute) != bool(self.object) or self.object in self.attribute:
            raise DataError("phrases need both roles, in different columns: give --attribute and --object together")

    @classmethod
    def read(
        cls,
        path: str | Path | Sequence[str | Path | Table],
        *,
        id_column: str | None = None,
        columns: Columns = None,
        attribute: Names = None,
        object: str | None = None,
        absent: str = "false",
        single_valued: Mapping[str, bool] | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        facts: Columns = None,
        images: str | Path | None = None,
    ) -> Labels:
        """Read a table, another tool's export or a folder, and return its labels.

        path: a file or folder, or several, the later ones correcting the earlier.
        id_column: the column that names the images. By default it is guessed.
        columns: the only columns to read, or a mapping from them to "yesno", "category", "tags", "words", "soft"
            (shares between 0 and 1) or "annotator" (who gave each row, so that the majority counts).
        attribute, object: the columns that form phrases. Boxes with attributes need neither.
        absent: "unknown" stops a tag that is not listed from counting as false. A keyword that a photo lacks
            never rules it out of a search.
        single_valued: by column, whether its values exclude each other. By default it is guessed.
        encoding, separator: of a text file. By default they are guessed.
        facts: the columns that are looked up and never learned, or a mapping from them to kinds. Numbers and dates are
            facts without being listed.
        images: the photos' folder, if it is not beside the file. Boxes in pixels need it where the file has no image
            sizes, or a photo lies sideways.

        >>> _ = Path("pets.csv").write_text("image,tags\\na.jpg,dog;wet\\nb.jpg,cat")
        >>> Labels.read("pets.csv").concepts
        ['dog', 'wet', 'cat']
        """
        from visualgebra.labels.readers.formats import read_labels

        paths = [path] if isinstance(path, str | Path) else path
        options = encoding, separator, None if images is None else Path(images)
        tables = [each if isinstance(each, Table) else read_labels(Path(each), *options) for each in paths]
        for given, table in zip(paths, tables, strict=True):
            if given is not table and not (columns or facts):
                require_no_scores(table)
        if absent not in ("false", "unknown"):
            raise DataError(f"absent must be 'false' or 'unknown', not {absent!r}")
        if not tables:
            raise DataError("no label file was given")
        # An answers file may have no answer that stands.
        tables = [table for table in tables if len(table.lines) or not is_suggestion(table)] or tables
        kinds, reader = _kinds(columns), FactReader(_kinds(facts) or {})
        ids, entries, boxes = _read_table(tables[0], id_column, _for_first(kinds, tables), absent, reader)
        reader.add_file(ids, ids)
        chosen = np.full(len(ids), is_suggestion(tables[0]))
        for table in tables[1:]:  # the options name the first file's columns, and apply here where they can
            has = set(map(normalize_name, table.names))
            shared = {name: kind for name, kind in (kinds or {}).items() if normalize_name(name) in has}
            own_id = id_column if id_column and normalize_name(id_column) in has else None
            new_ids, new_entries, new_boxes = _read_table(table, own_id, shared or None, absent, reader)
            exclusive = exclusive_columns(entries, single_valued, boxes)
            ids, entries, corrected = merge(ids, entries, new_ids, new_entries, exclusive)
            chosen = merge_chosen(chosen, ids, new_ids, is_suggestion(table))
            table.notes += clashes(table.source, ids, entries, exclusive)
            boxes = join_boxes(boxes, new_boxes, new_ids, ids, entries)
            reader.add_file(new_ids, ids)
            if corrected:
                table.notes.append(f"{table.source} corrects {corrected:,} earlier labels")
        if attribute is None and object is None:
            attribute, object = _roles([table.roles for table in tables if table.roles], entries)
        notes = briefly([note for table in tables for note in table.notes] + reader.finish(tables[0].source))
        roles: dict[str, Any] = {"attribute": attribute, "object": object, "single_valued": single_valued}
        labels = cls(ids, entries, **roles, notes=notes, boxes=boxes, fact_columns=reader.facts)
        labels.chosen = chosen
        for table in tables:
            labels.first_names |= table.first_names if isinstance(table, AnswersTable) else {}
        return labels

    @classmethod
    def from_frame(cls, frame: Any, **options: Any) -> Labels:
        """Return the labels in a data frame of pandas, Polars, Arrow, DuckDB or Spark.

        frame: laid out like a label file. A pandas index that is not just row numbers counts as a column.
        options: as for `read`.

        >>> import pandas
        >>> Labels.from_frame(pandas.DataFrame({"image": ["a.jpg", "b.jpg"], "kind": ["hat", "sock"]}))
        Labels(2 images, 2 concepts)
        """
        from visualgebra.labels.readers.formats import read_frame

        images = options.pop("images", None)
        table = read_frame(frame, None if images is None else Path(images))
        if not (options.get("columns") or options.get("facts")):
            require_no_scores(table)
        return cls.read([table], **options)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Labels({len(self):,} images, {len(self.entries):,} concepts)"

    @property
    def _all_entries(self) -> list[ConceptLabels]:
        return [*self.entries, *self.statements]

    @property
    def concepts(self) -> list[str]:
        return [term.name for term in self.vocabulary.terms]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """One term for each entry, in the same order."""
        by_column = defaultdict(list)
        for entry in self.entries:
            by_column[entry.column].append(entry)
        boxed = self.boxes.counterparts(self.entries) if self.boxes else {}
        of_boxes = {entry.column for entry in self.entries if entry.key in boxed}
        single = {name: name not in of_boxes and is_single_valued(entries) for name, entries in by_column.items()}
        single |= self.single_valued
        uses = Counter(normalize_name(entry.value or entry.column) for entry in self.entries)
        terms = []
        for entry in self.entries:
            words = entry.value or entry.column
            terms.append(
                Term(
                    name=words if uses[normalize_name(words)] == 1 else f"{entry.column}={entry.value or 'yes'}",
                    column=entry.column,
                    value=entry.value,
                    role="object"
                    if entry.column == self.object
                    else "attribute"
                    if entry.column in self.attribute
                    else None,
                    single_valued=single[entry.column] and entry.value is not None,
                    positives=len(entry.positives),
                    negatives=entry.answers - len(entry.positives),
                )
            )
        return Vocabulary(terms, regions=self.boxes is not None, facts=[fact.described for fact in self.fact_columns])

    @cached_property
    def checksum(self) -> str:
        entries = [*self.entries, *self.statements, *(entry.unanswered for entry in self.entries if entry.unanswered)]
        names = [[entry.column, entry.value] for entry in entries]
        arrays = [digest(entry.positives.astype(np.int64), np.packbits(entry.known)) for entry in entries]
        arrays += [digest(list(entry.key), entry.shares) for entry in entries if entry.shares is not None]
        arrays += [digest(each) for each in distinct_bases(entries) if (each == Basis.NO_KEYWORD).any()]
        others = filter(None, [self.boxes and self.boxes.checksum, self.first_names])
        return digest(self.ids, names, arrays, self.attribute, self.object, self.single_valued, *others)

    def truth(self, query: Query, index: Index | None = None) -> np.ndarray:
        """Return 1, 0 or NaN (unknown) for each of `ids`, in three-valued logic.

        query: text or an expression. A phrase needs one box where there are boxes, and is else the AND of its words.
        index: gives a value for each of its images instead, in its order, to line up with `predict_proba(index)`. An
            image that has no labels is unknown.

        >>> labels.truth("red OR NOT red")[:2]
        array([1., 1.], dtype=float32)
        """
        truth = self.truth_of_bound(self.vocabulary.bind(query))
        if index is None:
            return truth
        rows, ordered = self._rows_in(index.ids), np.full(len(index.ids), np.nan, np.float32)
        ordered[rows[rows >= 0]] = truth[rows >= 0]
        return ordered

    @cached_property
    def truths(self) -> Truths:
        return Truths(self.ids, self.entries, self.vocabulary, self.boxes, self.fact_columns)

    def box_truth(self, name: str, vocabulary: Vocabulary | None = None) -> np.ndarray:
        """Return 1, 0 or NaN for each of `boxes`: all NaN for a concept that is labelled on whole images only.

        name: a concept.
        vocabulary: a model's, where the name is spelled its way.

        >>> _ = Path("boxes.csv").write_text("file,width,height,class,xmin,ymin,xmax,ymax\\na.jpg,8,8,car,0,0,4,4")
        >>> cars = Labels.read("boxes.csv")
        >>> cars.box_truth("car").tolist(), cars.boxes.corners.tolist()
        ([1.0], [[0.0, 0.0, 0.5, 0.5]])
        """
        truth = self.truths.of_boxes(self.truths.entry(name, vocabulary or self.vocabulary))
        return np.full(len(self.boxes or ()), np.nan, np.float32) if truth is None else truth

    def _has_column(self, column: str | None) -> bool:
        return any(entry.column == column for entry in self.entries)

    def truth_of_bound(self, bound: Expression, vocabulary: Vocabulary | None = None) -> np.ndarray:
        """Return the `truth` of a query whose words are already bound to concepts.

        bound: such a query.
        vocabulary: the one that it was bound to, if that is a model's.
        """
        return self.truths.of_query(bound, vocabulary or self.vocabulary)

    def targets(self, name: str, vocabulary: Vocabulary | None = None) -> np.ndarray:
        """Return what a model should learn for each of `ids`: a soft label's share, else 1, 0 or NaN (unknown).

        name: a concept.
        vocabulary: a model's, where the name is spelled its way.
        """
        return self.truths.entry(name, vocabulary or self.vocabulary).targets()

    def answered(self) -> np.ndarray:
        """Return the rows that have any label."""
        return np.flatnonzero(reduce_known(np.logical_or, self.entries, np.zeros(len(self), bool)))

    def stated(self) -> np.ndarray:
        """Return the rows that have an answer about any statement."""
        return np.flatnonzero(reduce_known(np.logical_or, self.statements, np.zeros(len(self), bool)))

    def select(self, ids: Iterable[str]) -> Labels:
        """Return the labels of some images. Every concept stays.

        ids: the images, in the order wanted.
        """
        wanted = list(ids)
        rows = match_ids(wanted, self.ids)
        if (rows < 0).any():
            name = wanted[int(rows.argmin())]
            raise DataError(
                f"{name!r} is selected twice" if wanted.count(name) > 1 else f"there are no labels for {name!r}"
            )
        return self.take(rows, wanted)

    def take(self, rows: np.ndarray, ids: list[str] | None = None) -> Labels:
        """Return the labels at some rows. Every concept stays.

        rows: distinct positions, in the order wanted.
        ids: new names for those images.

        >>> labels.take(np.array([2, 0]), ["a.jpg", "b.jpg"]).ids
        ['a.jpg', 'b.jpg']
        """
        position = np.full(len(self), -1)
        position[rows] = np.arange(len(rows))
        entries = moved(self._all_entries, position, len(rows))
        boxes = self.boxes and self.boxes.moved(position, len(rows))
        facts = [fact.take(rows) for fact in self.fact_columns]
        taken = self._with([self.ids[row] for row in rows.tolist()] if ids is None else ids, entries, boxes, facts)
        taken.chosen = self.chosen[rows]
        return taken

    def join(self, other: Labels) -> Labels:
        """Return these labels with those of `other`, which win where the two differ."""
        exclusive = exclusive_columns(self.entries, self.single_valued, self.boxes)
        ids, entries, _ = merge(self.ids, self._all_entries, other.ids, other._all_entries, exclusive)
        rows = match_ids(other.ids if other.fact_columns else [], ids)
        facts = merge_facts(self.fact_columns, other.fact_columns, rows, len(ids))
        joined = self._with(ids, entries, join_boxes(self.boxes, other.boxes, other.ids, ids, entries), facts)
        joined.chosen = merge_chosen(self.chosen, ids, other.ids, other.chosen)
        joined.first_names = self.first_names | other.first_names
        if other.boxes and other.object and not self.object:
            attribute, joined.object = _roles([(other.attribute, other.object)], entries)
            joined.attribute = attribute or []
        return joined

    def like(self, vocabulary: Vocabulary) -> Labels:
        """Return these labels with a model's roles and single-valued columns, which a few images might not show.

        vocabulary: the model's.
        """
        terms = [term for term in vocabulary.terms if self._has_column(term.column)]
        attributes, objects = (
            list(dict.fromkeys(str(term.column) for term in terms if term.role == role))
            for role in ("attribute", "object")
        )
        roles: dict[str, Any] = {"attribute": attributes, "object": objects[0]} if attributes and objects else {}
        single = {str(term.column): term.single_valued for term in terms}
        other = Labels(
            self.ids, self._all_entries, **roles, single_valued=single, boxes=self.boxes, fact_columns=self.fact_columns
        )
        other.first_names = self.first_names
        return other

    def only_facts(self, also: Iterable[str] = ()) -> Labels:
        """Return these labels without their concepts. As `known`, they supply facts and replace no prediction.

        The columns named in `also` become facts, if they were read as concepts.
        """
        wanted = set(map(normalize_name, also)) - {normalize_name(fact.name) for fact in self.fact_columns}
        by_column = defaultdict(list)
        for entry in self.entries if wanted else ():
            if normalize_name(entry.column) in wanted:
                by_column[entry.column].append(entry)
        if self._all_entries:
            return Labels(self.ids, [], fact_columns=[*self.fact_columns, *map(as_fact, by_column.values())])
        return self

    @cached_property
    def without_missing_keywords(self) -> Labels:
        """The labels that may replace a prediction. Whether a photo shows what its keywords omit is unknown here."""
        return self._without(Basis.NO_KEYWORD)

    @cached_property
    def without_missing_tags(self) -> Labels:
        """These labels as `absent="unknown"` would have read a table's tags."""
        return self._without(Basis.NO_TAG)

    def _without(self, basis: Basis) -> Labels:
        return self.with_entries(without(self.entries, basis)) if rests_on(self.entries, basis) else self

    def with_entries(self, entries: Sequence[ConceptLabels]) -> Labels:
        """Return the same images, boxes, facts and statements with other concepts.

        entries: what is known of each of those.
        """
        other = self._with(self.ids, [*entries, *self.statements], self.boxes, self.fact_columns)
        other.chosen = self.chosen
        return other

    def _with(self, ids: list[str], entries: list[ConceptLabels], boxes: Boxes | None, facts: list[Fact]) -> Labels:
        roles: dict[str, Any] = {"attribute": self.attribute, "object": self.object}
        other = Labels(
            ids, entries, **roles, single_valued=self.single_valued, notes=self.notes, boxes=boxes, fact_columns=facts
        )
        other.first_names = self.first_names
        return other

    def align(self, index_ids: Sequence[str]) -> tuple[Labels, np.ndarray, list[str]]:
        """Match these labels to the images of an index, by path, else by file name, else by stem.

        index_ids: the index's ids.

        Returns the labels that matched, under the index's ids; their rows in it; and the ids that it lacks.

        >>> matched, rows, missing = labels.align(["other.jpg", "trips/0-00002.jpg"])
        >>> matched.ids, rows.tolist()
        (['trips/0-00002.jpg'], [1])
        """
        rows = self._rows_in(index_ids)
        found = np.flatnonzero(rows >= 0)
        matched = self.take(found, [index_ids[row] for row in rows[found].tolist()])
        return matched, rows[found], [self.ids[position] for position in np.flatnonzero(rows < 0).tolist()]

    def _rows_in(self, index_ids: Sequence[str]) -> np.ndarray:
        """Return each image's row in an index, or -1."""
        rows = match_ids(self.ids, index_ids)
        if (rows < 0).all():
            raise DataError(
                f"no label matches an image: the labels have ids like {next(iter(self.ids), None)!r}, and the images "
                f"ids like {next(iter(index_ids), None)!r}. If another column holds the ids, pass --id-column"
            )
        return rows


def _kinds(columns: Columns) -> Mapping[str, str | None] | None:
    listed = [columns] if isinstance(columns, str) else columns
    return listed if listed is None or isinstance(listed, Mapping) else dict.fromkeys(listed)


def _for_first(kinds: Mapping[str, str | None] | None, tables: Sequence[Table]) -> Mapping[str, str | None] | None:
    """Leave out the named columns that only a later file has."""
    first, later = ({normalize_name(name) for each in part for name in each.names} for part in (tables[:1], tables[1:]))
    if not kinds:
        return kinds
    return {name: kind for name, kind in kinds.items() if normalize_name(name) not in later - first} or None


def _read_table(
    table: Table, id_column: str | None, kinds: Mapping[str, str | None] | None, absent: str, facts: FactReader
) -> tuple[list[str], list[ConceptLabels], Boxes | None]:
    if isinstance(table, ObjectTable) and table.objects:
        return read_with_boxes(table, id_column, kinds, absent, facts)
    ids, entries = read_entries(table, id_column, kinds, absent, facts)
    return ids, as_answers(entries, len(ids)) if is_suggestion(table) else entries, None


def _roles(
    stated: Sequence[tuple[str | list[str], str]], entries: Sequence[ConceptLabels]
) -> tuple[list[str] | None, str | None]:
    """Return the roles that formats fix, as far as their columns were read."""
    read = {normalize_name(entry.column): entry.column for entry in entries}
    named = [name for names, _ in stated for name in ([names] if isinstance(names, str) else names)]
    attributes = list(dict.fromkeys(read[key] for key in map(normalize_name, named) if key in read))
    objects = [read[key] for key in (normalize_name(name) for _, name in stated) if key in read]
    return (attributes, objects[0]) if attributes and objects else (None, None)
