"""`check`: the labels that are likeliest to be wrong."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.labelling import add_rules_option
from visualgebra.cli.options import add_workspace_options, open_workspace, whole_number
from visualgebra.cli.output import TABLES, write_rows, write_sheet
from visualgebra.errors import VisualgebraError, log
from visualgebra.storage.outputs import GALLERY, SHEET
from visualgebra.workspace.options import Workload

OUTPUTS = {"out": SHEET, "html": GALLERY}


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser, methods=False)
    add_rules_option(parser)
    add = parser.add_argument
    add("-k", type=whole_number, default=20, metavar="N", help="how many labels")
    add("--format", choices=TABLES, default="table", help="how to print the rows")
    add("--html", type=Path, metavar="FILE", help="also write a gallery of their images")
    add("--out", "-o", type=Path, metavar="FILE", help="also write a sheet in which to correct them")


def run(arguments: Namespace) -> None:
    import pandas as pd

    from visualgebra.search.label_errors import COLUMNS, find_suspects, write_suspects
    from visualgebra.workspace.model_cache import starting_algebra

    workspace = open_workspace(arguments, Workload())
    if workspace.labels is None:
        raise VisualgebraError("check looks for mistakes in labels: give --labels")
    rules = workspace.named.rules() if workspace.named else None
    if rules is not None:
        _ = rules.against(workspace.labels.vocabulary).assumptions  # a mistake in them should not wait for the fits
    algebra = starting_algebra(workspace.options, workspace.device)  # which has learned from none of the answers
    suspects = find_suspects(algebra, workspace.index, workspace.labels, arguments.k, rules, boxes=bool(arguments.html))
    for each in suspects:
        if each.clashes:
            log.info("%s is labelled both %s and %s, which exclude each other", each.id, each.concept, each.alternative)
        if each.breaks:
            log.info("the labels of %s break the assumption %s", each.id, each.breaks)
    if arguments.html:
        write_suspects(arguments.html, suspects, workspace.index.folder)
    if arguments.out:
        sheet = dict.fromkeys(
            (each.id, name, "") for each in suspects for name in (each.concept, each.alternative) if name
        )
        write_sheet(arguments.out, pd.DataFrame(list(sheet), columns=["id", "concept", "value"], dtype=object))
        log.info("fill in the value column with 1 or 0, and give the file with --labels after your own")
    write_rows(arguments.format, COLUMNS, [each.row for each in suspects])
