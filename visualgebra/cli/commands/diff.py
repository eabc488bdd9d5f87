"""`diff`: the rules whose meaning differs between two rule books."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.labelling import add_label_options, read_books
from visualgebra.cli.output import TABLES, write_rows
from visualgebra.errors import log
from visualgebra.logic.changes import Change, changes


def add_options(parser: ArgumentParser) -> None:
    add_label_options(parser)
    parser.add_argument("old", type=Path, metavar="OLD", help="a rule book")
    parser.add_argument("new", type=Path, metavar="NEW", help="its later form")
    parser.add_argument("--format", choices=TABLES, default="table", help="how to print the rows")


def run(arguments: Namespace) -> int:
    found = changes(*read_books(arguments, arguments.old, arguments.new))
    if found or arguments.format != "table":
        write_rows(arguments.format, Change._fields, ([cell or "" for cell in each] for each in found))
    else:
        log.info("every rule means what it did")
    return int(bool(found))
