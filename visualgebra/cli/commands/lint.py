"""`lint`: the mistakes in a rule book, and how its rules relate."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.labelling import add_label_options, read_books
from visualgebra.cli.output import TABLES, write_rows
from visualgebra.errors import log
from visualgebra.logic.lint import FAULTS, Finding, findings


def add_options(parser: ArgumentParser) -> None:
    add_label_options(parser)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a rule book, or several, each on its own")
    parser.add_argument("--format", choices=TABLES, default="table", help="how to print the rows")


def run(arguments: Namespace) -> int:
    books = dict(zip(arguments.files, read_books(arguments, *arguments.files), strict=True))
    found = [(str(path), each) for path, book in books.items() for each in findings(book)]
    skipped = int(len(books) == 1)  # one file needs no column for its name
    if found or arguments.format != "table":
        rows = ([path, *(cell or "" for cell in each)][skipped:] for path, each in found)
        write_rows(arguments.format, ("file", *Finding._fields)[skipped:], rows)
    faults = sum(each.finding in FAULTS for _, each in found)
    log.info("rules: %s, likely mistakes: %s", f"{sum(len(book.rules) for book in books.values()):,}", f"{faults:,}")
    return int(faults > 0)
