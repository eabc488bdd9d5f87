"""`index`: embed a folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.options import add_index_options, warn_of_index_options, workspace_options
from visualgebra.common.terminal import printable
from visualgebra.index.ignoring import unignore
from visualgebra.workspace.workspace import Workspace


def add_options(parser: ArgumentParser) -> None:
    add_index_options(parser)
    parser.add_argument("--unignore", action="append", metavar="GLOB", help="forget an earlier --ignore")
    parser.add_argument("--id-column", metavar="COL", help="for embeddings: the column that names the images")
    parser.add_argument("--model", type=Path, metavar="DIR", help="embed with this saved model's backbone")


def run(arguments: Namespace) -> None:
    unignore(arguments.folder, arguments.unignore)
    workspace = Workspace(workspace_options(arguments))
    if workspace.source != "embeddings":
        warn_if_given(arguments, "id_column", f"{arguments.folder} is not a file of embeddings")
    warn_of_index_options(arguments, workspace)
    built = workspace.index
    skipped = f", {len(built.skipped):,} skipped" if built.skipped else ""
    print(printable(f"{len(built):,} images{skipped}, indexed in {built.path}"))
