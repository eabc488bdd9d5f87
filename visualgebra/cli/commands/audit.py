"""`audit`: a random sample to check, and what its answers say of the whole folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.labelling import add_rules_option
from visualgebra.cli.options import (
    add_detections_option,
    add_predicted_option,
    add_workspace_options,
    open_workspace,
    share,
    within,
)
from visualgebra.cli.output import TABLES, write_rows, write_sheet
from visualgebra.cli.readings import announce
from visualgebra.errors import VisualgebraError, log
from visualgebra.search.audit.sheet import read_sheet
from visualgebra.search.gallery import Card, Section, write_gallery
from visualgebra.storage.outputs import GALLERY, SHEET
from visualgebra.workspace.options import Workload

OUTPUTS = {"out": SHEET, "html": GALLERY}


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add_predicted_option(parser)
    add_detections_option(parser)
    add_rules_option(parser)
    parser.add_argument("query", metavar="QUERY", help="the query, in quotes")
    add = parser.add_argument_group("drawing a sample").add_argument
    add(
        "-k", type=within(int, 1, float("inf"), "a whole number from 1 up"), metavar="N", help="its size (default: 100)"
    )
    add("--out", "-o", type=Path, metavar="FILE", help="default: stdout")
    add("--html", type=Path, metavar="FILE", help="also write a gallery of those images")
    add = parser.add_argument_group("estimating from its answers").add_argument
    add("--audit", type=Path, metavar="FILE", help="the sample, with its match column filled in")
    add("--threshold", type=share, action="append", metavar="P", help="may repeat (default: 0.25, 0.5 and 0.75)")
    add("--format", choices=TABLES, help="how to print the estimate")


def run(arguments: Namespace) -> None:
    if arguments.audit and (arguments.k or arguments.out or arguments.html):
        raise VisualgebraError("-k, --out and --html draw a new sample, and --audit reads one: give one or the other")
    if not arguments.audit and (arguments.threshold or arguments.format):
        raise VisualgebraError("--threshold and --format are for the estimate: give the answers, with --audit FILE")
    sheet = arguments.audit and read_sheet(arguments.audit)
    workspace = open_workspace(arguments, Workload(queries=[arguments.query]), uses_labels=not arguments.predicted)
    workspace.check(arguments.query)
    index, classifier = workspace.index, workspace.compile(arguments.query)
    announce(workspace.read(arguments.query), classifier.notes)
    if arguments.audit:
        estimate = classifier.estimate(index, sheet)
        for note in estimate.notes:
            log.warning("note: %s", note)
        log.info("from %s answers about %s images, with 95%% intervals:", f"{estimate.answers:,}", f"{len(index):,}")
        table = estimate.to_frame(arguments.threshold) if arguments.threshold else estimate.to_frame()
        write_rows(arguments.format or "table", list(table.columns), table.to_numpy().tolist())
        return
    sample = classifier.audit(index, k=arguments.k or 100, seed=arguments.seed)
    write_sheet(arguments.out, sample)
    if arguments.html:
        cards = [Card(name, index.file(name), None, {}, title="") for name in sample["id"]]
        note = "In the order of the sample. The probabilities are hidden, so that they do not sway you."
        write_gallery(arguments.html, [Section(f"Does it match {classifier.query}?", cards, [note])])
    log.info("from the top down, write 1 or 0 in the match column; then run this again with --audit FILE")
