"""`evaluate` and `suggest`."""

from __future__ import annotations

import sys
from argparse import Namespace

import numpy as np

from visualgebra.cli.output import write_rows
from visualgebra.cli.workspace import Workspace
from visualgebra.display.text import write_csv
from visualgebra.errors import VisualgebraError, log
from visualgebra.held_out import COLUMNS


def evaluate(arguments: Namespace) -> None:
    workspace, queries = Workspace(arguments), [*arguments.queries, *arguments.query]
    if workspace.labels is None:
        raise VisualgebraError("evaluate measures against labels: give --labels")
    if arguments.complexity:
        from visualgebra.evaluation.comparison import complexity_study, plot_complexity

        settings = workspace.algebra if arguments.model else workspace.unfitted()
        table = complexity_study(
            workspace.index, workspace.labels, algebra=settings, count=arguments.count, seed=arguments.seed
        )
        if arguments.plot:
            plot_complexity(table, arguments.plot)
        write_rows(arguments.format, list(table.columns), table.itertuples(index=False, name=None))
        return
    if arguments.html and not queries:
        raise VisualgebraError("galleries of errors need a query")
    for query in queries:
        workspace.check(query)
    evaluation = workspace.algebra.evaluate(workspace.index, workspace.labels, queries)
    log.info("%s", evaluation.basis)
    if arguments.plot:
        evaluation.plot(arguments.plot)
    if arguments.html:
        evaluation.to_html(arguments.html)
    write_rows(arguments.format, COLUMNS, evaluation.rows())


def suggest(arguments: Namespace) -> None:
    if arguments.out and arguments.out.exists():
        raise VisualgebraError(f"{arguments.out} exists, and may hold your answers: choose another name")
    workspace = Workspace(arguments)
    for query in arguments.queries:
        workspace.check(query)
    index, algebra = workspace.index, workspace.algebra
    wanted = algebra.suggest(index, arguments.queries, labels=workspace.labels, k=arguments.k)
    header, rows = list(wanted.columns), wanted.itertuples(index=False, name=None)
    if arguments.out:
        with arguments.out.open("w", newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
            write_csv(file, header, rows)
    else:
        write_csv(sys.stdout, header, rows)
    if arguments.html:
        classifier, chosen = (algebra.compile(arguments.queries[0]), index.rows(list(dict.fromkeys(wanted["id"]))))
        probabilities = classifier.predict_proba(np.asarray(index.embeddings[chosen]))[:, 1]
        classifier.results(index, chosen, probabilities, notes=["The images to label, the most useful first."]).to_html(
            arguments.html
        )
    log.info("fill in the value column with 1 or 0, leave it empty where unsure, and add the file with --labels")
