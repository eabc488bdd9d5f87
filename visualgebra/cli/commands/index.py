"""`index`: embed a folder."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.labelling import READING_OPTIONS, add_label_options
from visualgebra.cli.options import add_index_options, warn_of_index_options, workspace_options
from visualgebra.common.terminal import printable
from visualgebra.workspace.options import Task
from visualgebra.workspace.workspace import Workspace


def add_options(parser: ArgumentParser) -> None:
    add_index_options(parser)
    add_label_options(parser)


def run(arguments: Namespace) -> None:
    workspace = Workspace(workspace_options(arguments), task=Task("index"))
    unread = "" if workspace.source == "embeddings" else "id_column"
    warn_if_given(arguments, f"labels {READING_OPTIONS} {unread}", "index only embeds, and fit learns")
    warn_of_index_options(arguments, workspace)
    built = workspace.index
    skipped = f", {len(built.skipped):,} skipped" if built.skipped else ""
    print(printable(f"{len(built):,} images{skipped}, indexed in {built.path}"))
