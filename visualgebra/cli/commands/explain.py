"""`explain`: how a query is read, and why an image scores as it does."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.options import add_predicted_option, add_session_options, open_session


def add_options(parser: ArgumentParser) -> None:
    add_session_options(parser)
    add_predicted_option(parser)
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="an image's id")
    parser.add_argument("--image", dest="image_option", metavar="IMAGE", help="the same, as an option")


def run(arguments: Namespace) -> None:
    session = open_session(arguments)
    session.limit_to([arguments.query])
    session.check(arguments.query)
    classifier, image = session.compile(arguments.query), arguments.image or arguments.image_option
    print(classifier.explain(session.index, image) if image else classifier.explain())
