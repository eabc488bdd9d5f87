"""`export`: vectors for another search engine."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from visualgebra.cli.options import add_workspace_options, open_workspace
from visualgebra.cli.readings import remark_on
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError
from visualgebra.workspace.options import Task


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add = parser.add_argument
    add("query", metavar="QUERY")
    add("--out", "-o", type=Path, required=True, metavar="DIR")
    add("--query-only", action="store_true", help="leave out the image vectors, which serve every query of one model")


def run(arguments: Namespace) -> None:
    from visualgebra.search.export import export

    if arguments.method not in (None, "neural"):
        raise VisualgebraError(f"only the method 'neural' gives one vector to export, not {arguments.method!r}")
    task = Task(queries=[arguments.query])
    workspace = open_workspace(arguments, task, uses_seed=False, uses_labels=False, method="neural")
    workspace.check(arguments.query)
    remark_on(workspace.read(arguments.query))
    classifier = workspace.compile(arguments.query)
    vector = np.append(classifier.coef_[0], classifier.intercept_)
    export(
        classifier.model,
        classifier.query,
        vector,
        lambda: workspace.index,
        arguments.out,
        query_only=arguments.query_only,
    )
    print(printable(f"exported {classifier.query} to {arguments.out}"))
