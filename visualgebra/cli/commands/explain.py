"""`explain`: how a query is read, and why an image scores as it does."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.labelling import add_rules_option
from visualgebra.cli.options import add_detections_option, add_predicted_option, add_workspace_options, open_workspace
from visualgebra.workspace.options import Workload


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add_predicted_option(parser)
    add_detections_option(parser)
    add_rules_option(parser)
    parser.add_argument("query", metavar="QUERY", help="the query, in quotes")
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="an image's id")


def run(arguments: Namespace) -> None:
    workload = Workload(queries=[arguments.query], only_those=True)
    workspace = open_workspace(arguments, workload, uses_seed=False, uses_labels=not arguments.predicted)
    workspace.check(arguments.query)
    classifier, image = workspace.compile(arguments.query), arguments.image
    print(classifier.explain(workspace.index, image) if image else classifier.explain())
