"""`export`: a classifier to take away, as an ONNX file or as vectors for another search engine."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from visualgebra.backbones.backbone import find
from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.options import add_workspace_options, open_workspace
from visualgebra.cli.readings import remark_on, remark_on_rule
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError, log
from visualgebra.logic.rules import Rules
from visualgebra.storage.outputs import ONNX
from visualgebra.workspace.options import Workload

OUTPUTS = {"onnx": ONNX}


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add = parser.add_argument
    add("query", nargs="?", metavar="QUERY", help="the query, in quotes")
    add("--queries", type=Path, metavar="FILE", help="for --onnx: a file of 'name: query' lines, in place of QUERY")
    to = parser.add_mutually_exclusive_group(required=True).add_argument
    to("--onnx", type=Path, metavar="FILE", help="write the classifier that search runs, with its backbone")
    to("--out", "-o", type=Path, metavar="DIR", help="write the query as one vector, and the images' vectors")
    add("--query-only", action="store_true", help="leave out the image vectors, which serve every query of one model")


def run(arguments: Namespace) -> None:
    if (arguments.query is None) == (arguments.queries is None):
        raise VisualgebraError("give either a QUERY or --queries")
    if arguments.onnx:
        _to_onnx(arguments)
    else:
        _to_vectors(arguments)


def _to_onnx(arguments: Namespace) -> None:
    from visualgebra.export.module import require_visible
    from visualgebra.export.onnx_file import require_onnx

    require_onnx()
    warn_if_given(arguments, "query_only", "an ONNX file holds no image vectors")
    rules = Rules.of(arguments.queries) if arguments.queries else None
    workload = Workload(rules=rules) if rules is not None else Workload(queries=[arguments.query])
    workspace = open_workspace(arguments, workload, uses_seed=False, uses_labels=False)
    if rules is not None:
        workspace.check_rules(rules)
    else:
        require_visible(workspace.check(arguments.query))
    index = workspace.index
    backbone = workspace.backbone if workspace.source == "photos" else find(index.fingerprint)
    inputs, regions = "embeddings" if backbone is None else "pixels", index.regions is not None
    if rules is not None:
        vocabulary = workspace.knowledge.vocabulary
        for name, rule in rules.against(vocabulary).checked(workspace.compile).items():
            require_visible(rule.checked.query)  # the labels' facts are known here, and not to the model
            remark_on_rule(name, rule)
        workspace.algebra.to_onnx(arguments.onnx, rules, inputs=inputs, backbone=backbone, regions=regions)
        what = f"the queries of {arguments.queries}"
    else:
        classifier = workspace.compile(arguments.query)
        remark_on(workspace.read(arguments.query), classifier.notes)
        classifier.to_onnx(arguments.onnx, inputs=inputs, backbone=backbone, regions=regions)
        what = str(classifier.query)
    print(printable(f"exported {what} to {arguments.onnx}, which takes {inputs}"))


def _to_vectors(arguments: Namespace) -> None:
    from visualgebra.export.vectors import export

    if arguments.queries:
        raise VisualgebraError("--out takes one QUERY: several can share a file with --onnx")
    if arguments.method not in (None, "neural"):
        raise VisualgebraError(f"only the method 'neural' gives one vector to export, not {arguments.method!r}")
    workload = Workload(queries=[arguments.query])
    workspace = open_workspace(arguments, workload, uses_seed=False, uses_labels=False, method="neural")
    workspace.check(arguments.query)
    remark_on(workspace.read(arguments.query))
    classifier = workspace.compile(arguments.query)
    vector = np.append(classifier.coef_[0], classifier.intercept_)
    model, query = classifier.model, classifier.query
    export(model, query, vector, lambda: workspace.index, arguments.out, query_only=arguments.query_only)
    if arguments.method is None:
        log.info("note: this vector scores as search does with --method neural. --onnx exports the default search")
    print(printable(f"exported {query} to {arguments.out}"))
