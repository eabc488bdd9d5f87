"""`fit`: learn from labels, and save the model."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.options import add_session_options, open_session
from visualgebra.display.text import printable
from visualgebra.errors import VisualgebraError, log


def add_options(parser: ArgumentParser) -> None:
    add_session_options(parser)


def run(arguments: Namespace) -> None:
    if not (arguments.labels and arguments.model):
        raise VisualgebraError("fit needs --labels FILE to learn from, and --model DIR to save in")
    algebra = open_session(arguments, model=None).algebra
    if getattr(algebra, "from_cache", False):  # a new fit has been reported
        log.info("%s", algebra.report_)
    algebra.save(arguments.model)
    print(printable(f"{len(algebra.concepts_):,} concepts, saved in {arguments.model}"))
