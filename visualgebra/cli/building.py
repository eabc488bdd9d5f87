"""`index`, `fit` and `export`."""

from __future__ import annotations

from argparse import Namespace

from visualgebra.cli.workspace import Workspace
from visualgebra.display.text import printable
from visualgebra.errors import VisualgebraError


def index(arguments: Namespace) -> None:
    built = Workspace(arguments, needs_text=False).index
    skipped = f", {len(built.skipped):,} skipped" if built.skipped else ""
    print(printable(f"{len(built):,} images{skipped}, indexed in {built.path}"))


def fit(arguments: Namespace) -> None:
    if not (arguments.labels and arguments.model):
        raise VisualgebraError("fit needs --labels FILE to learn from, and --model DIR to save in")
    workspace = Workspace(arguments, use_model=False)
    _ = workspace.labels  # a bad label file should not cost an hour of embedding
    workspace.algebra.save(arguments.model)
    print(printable(f"{len(workspace.algebra.concepts_):,} concepts, saved in {arguments.model}"))


def export(arguments: Namespace) -> None:
    from visualgebra.search.export import export as write

    if arguments.method not in (None, "neural"):
        raise VisualgebraError(f"only the method 'neural' gives one vector to export, not {arguments.method!r}")
    arguments.method = "neural"
    workspace = Workspace(arguments)
    workspace.check(arguments.query)
    classifier = workspace.algebra.compile(arguments.query)
    write(classifier, None if arguments.query_only else workspace.index, arguments.out)
    print(printable(f"exported {classifier.query} to {arguments.out}"))
