"""`tag`: a column for each named query."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.output import TABLES, write_rows
from visualgebra.cli.readings import remark_on_rule
from visualgebra.cli.selection import Selection, add_selection_options
from visualgebra.errors import log
from visualgebra.language.printing import shorten
from visualgebra.logic.rules import Rules
from visualgebra.workspace.options import Workload


def add_options(parser: ArgumentParser) -> None:
    add_selection_options(parser)
    parser.add_argument("queries", type=Path, metavar="QUERIES", help="a file of 'name: query' lines")
    parser.add_argument("--format", choices=TABLES, default="csv", help="how to print the rows")


def run(arguments: Namespace) -> None:
    from visualgebra.search.ranking import allowed_rows
    from visualgebra.search.tagging import bind_rules

    book = Rules.of(arguments.queries)
    selection = Selection(arguments, Workload(rules=book))
    workspace = selection.workspace
    workspace.check_rules(book)
    compile, known = workspace.compile, workspace.knowledge
    rules = book.against(known.vocabulary).checked(compile)
    for (name, rule), whole in zip(rules.items(), bind_rules(list(rules.values()), known), strict=True):
        log.info("%s: %s", name, shorten(whole, 500))
        remark_on_rule(name, rule)
    thresholds = selection.thresholds([compile(r.named) if selection.measured else r.checked for r in rules.values()])
    allowed = allowed_rows(workspace.index, selection.only, selection.excluded())
    table = workspace.algebra.tag(workspace.index, book, known=workspace.known, detections=workspace.detections)
    if None not in thresholds:
        for name, matches in (table[list(rules)] >= thresholds).astype(int).items():
            matches = matches.astype(object).where(table[name].notna())
            table.insert(table.shape[1], f"is_{name}", matches, allow_duplicates=True)
    table = table if allowed is None else table[allowed]
    for name in rules:
        if missing := int(table[name].isna().to_numpy().sum()):
            log.info("note: %s is empty for %s of the images, as it hangs on a missing fact", name, f"{missing:,}")
    write_rows(arguments.format, list(table.columns), table.itertuples(index=False, name=None))
