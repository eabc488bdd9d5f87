"""`suggest`: the images worth labelling next."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.options import add_session_options, open_session, whole_number
from visualgebra.display.text import write_csv
from visualgebra.errors import VisualgebraError, log


def add_options(parser: ArgumentParser) -> None:
    add_session_options(parser)
    add = parser.add_argument
    add("queries", nargs="+", metavar="QUERY")
    add("-k", type=whole_number, default=20, metavar="N", help="how many images")
    add("--out", "-o", type=Path, metavar="FILE", help="default: stdout")
    add("--html", type=Path, metavar="FILE", help="also write a gallery of those images")


def run(arguments: Namespace) -> None:
    if arguments.out and arguments.out.exists():
        raise VisualgebraError(f"{arguments.out} exists, and may hold your answers: choose another name")
    session = open_session(arguments)
    for query in arguments.queries:
        session.check(query)
    index, algebra = session.index, session.algebra
    wanted = algebra.suggest(index, arguments.queries, labels=session.labels, k=arguments.k)
    header, rows = list(wanted.columns), wanted.itertuples(index=False, name=None)
    if arguments.out:
        with arguments.out.open("w", newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
            write_csv(file, header, rows)
    else:
        write_csv(sys.stdout, header, rows)
    if arguments.html:
        classifier, chosen = (algebra.compile(arguments.queries[0]), index.rows(list(dict.fromkeys(wanted["id"]))))
        probabilities = classifier.predict_proba(index.embeddings[chosen])[:, 1]
        notes = ["The images to label, the most useful first."]
        classifier.results(index, chosen, probabilities, notes=notes).to_html(arguments.html)
    log.info("fill in the value column with 1 or 0, leave it empty where unsure, and add the file with --labels")
