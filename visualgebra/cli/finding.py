"""`search`, `tag` and `explain`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np

from visualgebra.classifier import Classifier
from visualgebra.cli.output import write_paths, write_rows
from visualgebra.cli.workspace import Workspace
from visualgebra.display.text import Row
from visualgebra.errors import DataError, VisualgebraError, log
from visualgebra.index.index import blocks
from visualgebra.language.printing import shorten
from visualgebra.language.rules import compile_rules
from visualgebra.metrics import sigmoid
from visualgebra.search import ranking


def _prepare(arguments: Namespace) -> Workspace:
    workspace = Workspace(arguments)
    if arguments.precision is not None and not arguments.labels:
        raise VisualgebraError("--precision is measured on labelled images: give --labels too")
    _ = workspace.listed  # a missing list should not cost an hour of embedding
    return workspace


def _announce(classifier: Classifier, name: str = "query") -> None:
    log.info("%s: %s", name, shorten(str(classifier.query), 500))
    for note in classifier.notes:
        log.info("note: %s", note)


def _thresholds(workspace: Workspace, classifiers: Sequence[Classifier]) -> list[float | None]:
    arguments = workspace.arguments
    if arguments.precision is None or workspace.labels is None:
        return [arguments.min_probability] * len(classifiers)
    evaluation = workspace.algebra.evaluate(workspace.index, workspace.labels, [each.query for each in classifiers])
    thresholds: list[float | None] = []
    failures = []
    for position, name in enumerate(evaluation.names[: len(classifiers)]):
        try:
            found = evaluation.threshold(arguments.precision, position)
        except DataError as error:
            failures.append(str(error))
            continue
        log.info("%s: threshold %.3f gives precision %.2f at recall %.2f, %s", shorten(name), *found, evaluation.basis)
        thresholds.append(found.probability)
    if failures:
        raise DataError("\n".join(failures))
    return thresholds


def search(arguments: Namespace) -> None:
    workspace = _prepare(arguments)
    workspace.check(arguments.query)
    index, classifier = workspace.index, workspace.algebra.compile(arguments.query)
    _announce(classifier)
    (threshold,) = _thresholds(workspace, [classifier])
    results = classifier.search(index, k=arguments.k, min_probability=threshold, **workspace.filters())
    if arguments.html:
        results.to_html(arguments.html)
        log.info("gallery: %s", arguments.html)
    if arguments.format == "paths" or arguments.null:
        as_typed = index.folder == arguments.folder.resolve()
        write_paths(arguments.folder if as_typed else index.folder, results.ids, null=arguments.null)
    else:
        write_rows(arguments.format, ["id", "probability"], results)


def tag(arguments: Namespace) -> None:
    workspace = _prepare(arguments)
    compile_rules(arguments.queries, workspace.check)
    index, algebra = workspace.index, workspace.algebra
    compiled = compile_rules(arguments.queries, algebra.compile)
    for name, classifier in compiled.items():
        _announce(classifier, name)
    thresholds = _thresholds(workspace, list(compiled.values()))
    allowed = ranking.allowed_rows(index, **workspace.filters())
    logits = ranking.score_index(algebra.model_, [each.program for each in compiled.values()], index)
    flags = [] if None in thresholds else [f"is_{name}" for name in compiled]

    def rows() -> Iterator[Row]:
        for _, part in blocks(np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)):
            probabilities = sigmoid(logits[part])
            matches = (probabilities >= np.array(thresholds)).astype(int) if flags else probabilities[:, :0]
            for row, values, marks in zip(part.tolist(), probabilities.tolist(), matches.tolist(), strict=True):
                yield index.ids[row], *values, *marks

    write_rows(arguments.format, ["id", *compiled, *flags], rows())


def explain(arguments: Namespace) -> None:
    workspace = Workspace(arguments)
    workspace.check(arguments.query)
    classifier, image = workspace.algebra.compile(arguments.query), arguments.image or arguments.image_option
    print(classifier.explain(workspace.index, image) if image else classifier.explain())
