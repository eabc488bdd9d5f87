"""`evaluate`: accuracy on labels that the fit did not see."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.options import add_workspace_options, open_workspace, whole_number
from visualgebra.cli.output import TABLES, write_rows
from visualgebra.cli.readings import remark_on
from visualgebra.errors import VisualgebraError, log
from visualgebra.storage.outputs import GALLERY, PLOT
from visualgebra.workspace.options import Workload

OUTPUTS = {"plot": PLOT, "html": GALLERY}


def add_options(parser: ArgumentParser) -> None:
    add_workspace_options(parser)
    add = parser.add_argument
    add("queries", nargs="*", metavar="QUERY", help="queries to measure, beside every labelled concept")
    add("--complexity", action="store_true", help="instead, accuracy and time of each method as random queries grow")
    add("--count", type=whole_number, default=100, help="with --complexity: queries of each size")
    meaning = "with --complexity: hold the share of true images level, or draw each clause at random, as the paper does"
    add("--sampling", choices=["level", "paper"], default="level", help=meaning)
    meaning = "with --complexity: a file of 'name: query' lines, to measure in place of random queries"
    add("--queries", dest="rules", type=Path, metavar="FILE", help=meaning)
    add("--format", choices=TABLES, default="table", help="how to print the rows")
    add("--plot", type=Path, metavar="FILE", help="plot precision against recall, or complexity (.png, .svg, .pdf)")
    add("--html", type=Path, metavar="FILE", help="write galleries of true and false positives and negatives")


def run(arguments: Namespace) -> None:
    from visualgebra.evaluation.held_out import COLUMNS
    from visualgebra.workspace.model_cache import cached_evaluation, starting_algebra

    queries = arguments.queries
    if arguments.complexity:
        warn_if_given(arguments, "queries html method", "--complexity tries every method on random queries")
        if arguments.rules:
            warn_if_given(arguments, "count sampling", "no queries are drawn, as --queries gives them")
        workspace = open_workspace(arguments, Workload())
    else:
        warn_if_given(arguments, "count sampling rules", "it is for --complexity")
        workspace = open_workspace(arguments, Workload(queries=queries))
    if (labels := workspace.labels) is None:
        raise VisualgebraError("evaluate measures against labels: give --labels")
    if arguments.complexity:
        from visualgebra.evaluation import complexity_study, plot_complexity

        settings = starting_algebra(workspace.options, workspace.device)
        methods = ["exact", "neural", *(["neural-cnf", "neural-dnf"] if arguments.form else ["independent"])]
        how = {"algebra": settings, "methods": methods, "count": arguments.count, "seed": arguments.seed}
        table = complexity_study(workspace.index, labels, sampling=arguments.sampling, rules=arguments.rules, **how)
        if arguments.plot:
            plot_complexity(table, arguments.plot)
        if arguments.format != "json":  # a list of a hundred queries fits in no cell
            table = table.drop(columns="drawn")
        write_rows(arguments.format, list(table.columns), table.itertuples(index=False, name=None))
        return
    if arguments.html and not queries:
        raise VisualgebraError("galleries of errors need a query")
    for query in queries:
        workspace.check(query)
        remark_on(workspace.read(query))
    # To a saved model the answers are the truth that it is measured against, so it must not learn from them.
    algebra = starting_algebra(workspace.options, workspace.device) if arguments.model else workspace.algebra
    evaluation = cached_evaluation(algebra, workspace.index, labels, queries)
    log.info("%s", evaluation.basis)
    if arguments.plot:
        evaluation.plot(arguments.plot)
    if arguments.html:
        evaluation.to_html(arguments.html)
    write_rows(arguments.format, COLUMNS, evaluation.rows())
