"""`suggest`: the images worth labelling next."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.options import add_workspace_options, open_workspace, whole_number
from visualgebra.cli.output import write_sheet
from visualgebra.cli.readings import announce
from visualgebra.errors import log
from visualgebra.search.gallery import Card, Section, write_gallery
from visualgebra.storage.outputs import GALLERY, SHEET
from visualgebra.workspace.options import Workload

OUTPUTS = {"out": SHEET, "html": GALLERY}


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser, methods=False)
    add = parser.add_argument
    add("queries", nargs="+", metavar="QUERY", help="the query to improve, or several")
    add("-k", type=whole_number, default=20, metavar="N", help="how many images")
    add("--out", "-o", type=Path, metavar="FILE", help="default: stdout")
    add("--html", type=Path, metavar="FILE", help="also write a gallery of those images")


def run(arguments: Namespace) -> None:
    workspace = open_workspace(arguments, Workload(queries=arguments.queries))
    for query in arguments.queries:
        workspace.check(query)
    index, algebra = workspace.index, workspace.algebra
    for query in arguments.queries:
        announce(workspace.read(query))
    wanted = algebra.suggest(index, arguments.queries, labels=workspace.labels, k=arguments.k)
    write_sheet(arguments.out, wanted)
    if arguments.html:
        asked = wanted.groupby("id", sort=False)["concept"].agg(lambda names: "; ".join(f"{each}?" for each in names))
        cards = [Card(name, index.file(name), None, {}, title=text) for name, text in asked.items()]
        note = "The images to label, the most useful first. Answer the question under each."
        write_gallery(arguments.html, [Section("; ".join(arguments.queries), cards, [note])])
    log.info("fill in the value column with 1 or 0, leave it empty where unsure, and add the file with --labels")
