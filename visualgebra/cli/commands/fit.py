"""`fit`: learn from labels, and save the model."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.options import add_session_options, open_session
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError, log


def add_options(parser: ArgumentParser) -> None:
    add_session_options(parser)


def run(arguments: Namespace) -> None:
    if not (arguments.labels and arguments.model):
        raise VisualgebraError("fit needs --labels FILE to learn from, and --model DIR to save in")
    session = open_session(arguments, model=None, whole_fit=True)
    if not session.learns:
        raise VisualgebraError(
            "the labels hold only facts, which are never learned: search with --labels, and no model"
        )
    algebra = session.algebra
    if getattr(algebra, "from_cache", False):  # a new fit has been reported
        log.info("%s", algebra.report_)
    algebra.save(arguments.model)
    print(printable(f"{len(algebra.concepts_):,} concepts, saved in {arguments.model}"))
