"""`fit`: learn from labels, and save the model."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.options import add_workspace_options, open_workspace
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError
from visualgebra.workspace.options import Workload


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)


def run(arguments: Namespace) -> None:
    if not (arguments.labels and arguments.model):
        raise VisualgebraError("fit needs --labels FILE to learn from, and --model DIR to save in")
    workspace = open_workspace(arguments, Workload(), model=None)
    if not workspace.learns and not workspace.has_answers:
        raise VisualgebraError(
            "the labels hold only facts, which are never learned: search with --labels, and no model"
        )
    algebra = workspace.algebra
    algebra.save(arguments.model)
    print(printable(f"{len(algebra.concepts_):,} concepts, saved in {arguments.model}"))
