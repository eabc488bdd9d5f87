"""`export`: vectors for another search engine."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.options import add_session_options, open_session
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError


def add_options(parser: ArgumentParser) -> None:
    add_session_options(parser)
    add = parser.add_argument
    add("query", metavar="QUERY")
    add("--out", "-o", type=Path, required=True, metavar="DIR")
    add("--query-only", action="store_true", help="leave out the image vectors, which serve every query of one model")


def run(arguments: Namespace) -> None:
    from visualgebra.search.export import export

    if arguments.method not in (None, "neural"):
        raise VisualgebraError(f"only the method 'neural' gives one vector to export, not {arguments.method!r}")
    session = open_session(arguments, method="neural")
    session.check(arguments.query)
    classifier = session.compile(arguments.query)
    _ = classifier.coef_  # which a query with facts or examples lacks, and says why
    export(classifier.leaves, classifier.query, lambda: session.index, arguments.out, query_only=arguments.query_only)
    print(printable(f"exported {classifier.query} to {arguments.out}"))
