"""`tag`: a column for each named query."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.options import open_session
from visualgebra.cli.output import TABLES, write_rows
from visualgebra.cli.selection import Selection, add_selection_options, announce
from visualgebra.language.rules import compile_rules


def add_options(parser: ArgumentParser) -> None:
    add_selection_options(parser)
    parser.add_argument("queries", type=Path, metavar="QUERIES")
    parser.add_argument("--format", choices=TABLES, default="csv")


def run(arguments: Namespace) -> None:
    from visualgebra.search.ranking import allowed_rows

    session = open_session(arguments)
    selection = Selection(arguments, session)
    compile_rules(arguments.queries, session.check)
    compiled = compile_rules(arguments.queries, session.algebra.compile)
    for name, classifier in compiled.items():
        announce(classifier, name)
    thresholds = selection.thresholds(list(compiled.values()))
    allowed = allowed_rows(session.index, selection.only, selection.excluded())
    table = session.algebra.tag(session.index, arguments.queries)
    if None not in thresholds:
        for name, matches in (table[list(compiled)] >= thresholds).astype(int).items():
            table.insert(table.shape[1], f"is_{name}", matches, allow_duplicates=True)
    table = table if allowed is None else table[allowed]
    write_rows(arguments.format, list(table.columns), table.itertuples(index=False, name=None))
