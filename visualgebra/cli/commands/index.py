"""`index`: embed a folder."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.ignored import warn_of_ignored
from visualgebra.cli.labelling import add_label_options
from visualgebra.cli.options import add_index_options, session_options
from visualgebra.common.terminal import printable
from visualgebra.workspace.workspace import Session


def add_options(parser: ArgumentParser) -> None:
    add_index_options(parser)
    add_label_options(parser)


def run(arguments: Namespace) -> None:
    session = Session(session_options(arguments), queried=False)
    warn_of_ignored(arguments, None, session.source)
    built = session.index
    skipped = f", {len(built.skipped):,} skipped" if built.skipped else ""
    print(printable(f"{len(built):,} images{skipped}, indexed in {built.path}"))
