"""`tag`: a column for each named query."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from visualgebra.cli.output import TABLES, write_rows
from visualgebra.cli.readings import remark_on_rule
from visualgebra.cli.selection import Selection, add_selection_options
from visualgebra.common.metrics import sigmoid
from visualgebra.errors import log
from visualgebra.language.printing import shorten
from visualgebra.logic.rules import Rules
from visualgebra.scorers.fact.lookup import FactLookup
from visualgebra.search.by_facts import logits_by_facts
from visualgebra.search.ordering import allowed_rows
from visualgebra.workspace.options import Workload


def add_options(parser: ArgumentParser) -> None:
    add_selection_options(parser)
    parser.add_argument("queries", type=Path, metavar="QUERIES", help="a file of 'name: query' lines")
    parser.add_argument("--format", choices=TABLES, default="csv", help="how to print the rows")


Tags = dict[str, tuple[np.ndarray, float | None]]  # each rule's probabilities, and its threshold


def _by_facts(book: Rules, selection: Selection, facts: FactLookup) -> Tags:
    tags: Tags = {}
    for name, rule in book.against(facts.vocabulary).checked(facts.vocabulary.read).items():
        index, whole = selection.workspace.index, facts.vocabulary.read(rule.query).query
        log.info("%s: %s", name, shorten(whole, 500))
        remark_on_rule(name, rule)
        logits = logits_by_facts(facts, whole, index, np.arange(len(index)))[0]
        tags[name] = sigmoid(logits), selection.arguments.min_probability
    return tags


def _by_model(book: Rules, selection: Selection) -> Tags:
    from visualgebra.search.tagging import bind_rules

    workspace = selection.workspace
    compile, known = workspace.compile, workspace.knowledge
    rules = book.against(known.vocabulary).checked(compile)
    for (name, rule), whole in zip(rules.items(), bind_rules(list(rules.values()), known), strict=True):
        log.info("%s: %s", name, shorten(whole, 500))
        remark_on_rule(name, rule)
    thresholds = selection.thresholds([compile(r.named) if selection.measured else r.checked for r in rules.values()])
    table = workspace.algebra.tag(workspace.index, book, known=workspace.known, detections=workspace.detections)
    return {name: (table[name].to_numpy(), least) for name, least in zip(rules, thresholds, strict=True)}


def run(arguments: Namespace) -> None:
    book = Rules.of(arguments.queries)
    selection = Selection(arguments, Workload(rules=book))
    workspace = selection.workspace
    workspace.check_rules(book)
    tags = _by_facts(book, selection, facts) if (facts := workspace.facts_alone) else _by_model(book, selection)
    index = workspace.index
    allowed = allowed_rows(index, selection.only, selection.excluded())
    rows = np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)
    header, columns = ["id", *tags], [[index.ids[row] for row in rows.tolist()]]
    columns += [probabilities[rows].tolist() for probabilities, _ in tags.values()]
    has_thresholds = all(least is not None for _, least in tags.values())
    for name, (probabilities, least) in tags.items():
        is_missing = np.isnan(probabilities[rows])
        if missing := int(is_missing.sum()):
            log.info("note: %s is empty for %s of the images, as it hangs on a missing fact", name, f"{missing:,}")
        if has_thresholds:
            header.append(f"is_{name}")
            columns.append(
                np.where(is_missing, np.nan, (probabilities[rows] >= least).astype(int).astype(object)).tolist()
            )
    write_rows(arguments.format, header, zip(*columns, strict=True))
