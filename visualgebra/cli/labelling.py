"""The label options, and the `Labels` that they stand for. Imports wait, so that the logic commands start at once."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from visualgebra.cli.idle import warn_if_given
from visualgebra.english.reading import Given, HasVocabulary, lexicon_of
from visualgebra.errors import log
from visualgebra.logic.book import Book
from visualgebra.logic.rules import Rules

if TYPE_CHECKING:
    from visualgebra.labels.labels import Labels
    from visualgebra.labels.readers.answers import Answer
    from visualgebra.tables.table import Table

ROLE_OPTIONS = "attribute object single_valued multi_valued"
READING_OPTIONS = f"{ROLE_OPTIONS} columns facts absent encoding separator"
SAVED_MODEL = "the saved --model is used as it was fitted"


def add_label_options(parser: ArgumentParser) -> None:
    """Add the options that name label files and say how to read them, and --model."""
    add = parser.add_argument_group("labels").add_argument
    add("--labels", type=Path, action="append", metavar="FILE", help="a file or folder; repeat it, and later ones win")
    add("--attribute", action="append", metavar="COL", help="a column of attributes, for phrases; may repeat")
    add("--object", metavar="COL", help="the column of objects, for phrases")
    add("--id-column", metavar="COL", help="the column that names the images, in labels or embeddings")
    kinds = "yesno, category, tags, words, soft (shares from 0 to 1) or annotator"
    add("--columns", action="append", metavar="COL[:KIND],…", help=f"read only these, as {kinds}")
    add("--facts", action="append", metavar="COL[:KIND],…", help="look these columns up, and never learn them")
    add("--absent", choices=["false", "unknown"], default="false", help="what a tag that is not listed means")
    add("--single-valued", action="append", default=[], metavar="COL", help="this column's values exclude each other")
    add("--multi-valued", action="append", default=[], metavar="COL", help="this column's values may hold together")
    add("--encoding", help="of a text file, where the guess is wrong")
    add("--separator", metavar="CHAR", help="of a text file, where the guess is wrong")
    add("--model", type=Path, metavar="DIR", help="a saved model (for fit: where to save it)")


def _with_kinds(lists: list[str] | None, kinds: tuple[str, ...]) -> dict[str, str | None]:
    columns: dict[str, str | None] = {}
    for item in (item.strip() for listed in lists or () for item in listed.split(",")):
        name, _, kind = item.rpartition(":")
        columns |= {name: kind} if name and kind in kinds else {item: None}
    return columns


def embeddings_have_id_column(arguments: Namespace) -> bool:
    """Say whether the command was given embeddings that have the column which --id-column names."""
    if not arguments.id_column or not getattr(arguments, "folder", None):
        return False
    from visualgebra.index.embedding_files import has_id_column

    return has_id_column(Path(arguments.folder), getattr(arguments, "ids", None), arguments.id_column)


def _id_column(arguments: Namespace, first: "Table") -> str | None:
    """Return the label files' id column. They need not have one that the embeddings have."""
    from visualgebra.language.names import normalize_name

    if embeddings_have_id_column(arguments):
        return arguments.id_column if normalize_name(arguments.id_column) in map(normalize_name, first.names) else None
    return arguments.id_column


def read_labels_and_answers(arguments: Namespace) -> "tuple[Labels | None, list[Answer]]":
    """Return the labels of the --labels, and apart from them the rows of any answers files.

    Answers find their photos by content and teach the model as they do in the app, so they are no plain labels.
    """
    if not arguments.labels:
        return None, []
    from visualgebra.labels.readers.answers import AnswersTable

    tables = _read_tables(arguments)
    answers = [answer for table in tables if isinstance(table, AnswersTable) for answer in table.answers]
    plain = [table for table in tables if not isinstance(table, AnswersTable)]
    return _labels_of(plain, arguments) if plain else None, answers


def _read_tables(arguments: Namespace) -> "list[Table]":
    from visualgebra.labels.readers import formats

    folder = getattr(arguments, "folder", None)
    photos = Path(folder) if folder and Path(folder).is_dir() else None
    return [formats.read_labels(path, arguments.encoding, arguments.separator, photos) for path in arguments.labels]


def _labels_of(tables: "list[Table]", arguments: Namespace) -> "Labels":
    from visualgebra.labels.labels import Labels
    from visualgebra.labels.readers.fact_columns import FACT_KINDS
    from visualgebra.labels.readers.layouts import COLUMN_KINDS

    columns = _with_kinds(arguments.columns, COLUMN_KINDS)
    if any(kind != "annotator" for kind in columns.values()):  # a column with a role is read, listed or not
        for role in filter(None, [*(arguments.attribute or ()), arguments.object]):
            if role.casefold() not in map(str.casefold, columns):
                columns[role] = None
    same = ("attribute", "object", "absent", "encoding", "separator")
    labels = Labels.read(
        tables,
        id_column=_id_column(arguments, tables[0]),
        columns=columns or None,
        facts=_with_kinds(arguments.facts, FACT_KINDS),
        single_valued=dict.fromkeys(arguments.single_valued, True) | dict.fromkeys(arguments.multi_valued, False),
        **{name: getattr(arguments, name) for name in same},
    )
    if not labels.entries:  # otherwise the fit reports these
        for note in labels.notes:
            log.info("%s", note)
    return labels


def add_rules_option(parser: ArgumentParser) -> None:
    """Add --queries, to a command that reads a rule book beside its other input."""
    meaning = "a rule book: a file of 'name: query' lines, whose names a query may use, and of assumptions"
    parser.add_argument("--queries", dest="saved_queries", type=Path, metavar="FILE", help=meaning)


def read_books(arguments: Namespace, *paths: Path) -> list[Book]:
    """Return the rule books in some files, read with the names of any labels or model."""
    lexicon = lexicon_of(read_names(arguments))
    return [Rules.of(path).against(lexicon).require_readable() for path in paths]


def read_given(arguments: Namespace) -> Given:
    """Return what the logic commands know: the names of any labels or model, and any rule book."""
    rules = arguments.saved_queries and Rules.of(arguments.saved_queries)
    return [each for each in (read_names(arguments), rules) if each is not None]


def read_names(arguments: Namespace) -> HasVocabulary | None:
    """Return what the logic commands know of the concepts: the labels, or a saved model with the labels' facts."""
    labels = _labels_of(_read_tables(arguments), arguments) if arguments.labels else None
    if labels is None:
        warn_if_given(arguments, f"{READING_OPTIONS} id_column", "there are no --labels")
    if not arguments.model:
        return labels
    from visualgebra.workspace.saved_vocabulary import saved_vocabulary

    warn_if_given(arguments, ROLE_OPTIONS, SAVED_MODEL)
    if labels is not None and not labels.fact_columns:
        warn_if_given(arguments, f"labels id_column {READING_OPTIONS}", SAVED_MODEL)
    facts = [] if labels is None else labels.vocabulary.facts.given.values()
    return SimpleNamespace(vocabulary=saved_vocabulary(arguments.model).with_facts(facts))
