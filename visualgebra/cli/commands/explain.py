"""`explain`: how a query is read, and why an image scores as it does."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.options import (
    add_predicted_option,
    add_saved_queries_option,
    add_workspace_options,
    open_workspace,
)
from visualgebra.workspace.options import Task


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add_predicted_option(parser)
    add_saved_queries_option(parser)
    parser.add_argument("query", metavar="QUERY", help="the query, in quotes")
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="an image's id")
    parser.add_argument("--image", dest="image_option", metavar="IMAGE", help="the same, as an option")


def run(arguments: Namespace) -> None:
    if arguments.image:
        warn_if_given(arguments, "image_option", f"the image is {arguments.image}")
    task = Task(queries=[arguments.query], only_those=True)
    workspace = open_workspace(arguments, task, uses_seed=False, uses_labels=not arguments.predicted)
    workspace.check(arguments.query)
    classifier, image = workspace.compile(arguments.query), arguments.image or arguments.image_option
    print(classifier.explain(workspace.index, image) if image else classifier.explain())
