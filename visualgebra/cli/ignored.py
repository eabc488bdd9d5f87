"""Saying which of the options that a command was given would have no effect, and why."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from visualgebra.errors import warn

if TYPE_CHECKING:
    from visualgebra.labels.labels import Labels

_ROLES = "attribute object single_valued multi_valued"
_READING = f"{_ROLES} columns facts absent encoding separator"
_OPERATORS = "operators word_vectors antonyms"
_FITTING = f"{_OPERATORS} composer adapter"


def warn_of_ignored(arguments: Namespace, labels: "Labels | None", source: str | None = None) -> None:
    """`source` is what the folder holds: "photos", "embeddings" or "index"."""
    flags = dict(arguments.flags)
    for names, reason in _idle(arguments, labels, source):
        if idle := [flags.pop(name) for name in names.split() if name in flags]:
            warn(f"{', '.join(idle)} {'are' if idle[1:] else 'is'} ignored: {reason}")


def _idle(arguments: Namespace, labels: "Labels | None", source: str | None) -> Iterator[tuple[str, str]]:
    """Options, and why they do nothing here. An option is blamed on the first reason that names it."""
    command, given = arguments.command, vars(arguments).get
    if command == "index":
        yield f"labels {_READING}" + " id_column" * (source != "embeddings"), "index only embeds, and fit learns"
    if not arguments.labels and command != "serve":
        unread = " id_column" * (source != "embeddings")
        yield f"{_READING} {_OPERATORS} adapter predicted{unread}", "there are no --labels"
    if arguments.model and command not in ("fit", "index"):
        draws = command in ("evaluate", "suggest", "audit", "serve") or given("precision")
        yield f"{_FITTING} {_ROLES}" + " seed" * (not draws), "the saved --model is used as it was fitted"
        obeyed = command in ("search", "tag", "explain", "audit") and not given("predicted")
        needed = obeyed or command in ("evaluate", "suggest", "serve") or given("precision") or given("unlabelled")
        if labels is not None and not needed and (command == "export" or not labels.fact_columns):
            yield f"labels id_column {_READING}", "the saved --model is used as it was fitted"
    if labels is not None and labels.object is None:
        yield _OPERATORS, "phrases need --attribute and --object"
    if command in ("search", "tag", "explain", "audit", "evaluate", "suggest") and not given("complexity"):
        yield "method" * (command == "suggest" and not given("html")), "suggest always reasons with exact"
        yield "composer" * (given("method") != "neural" and not given("form")), "only --method neural has a composer"
    if source == "photos":
        yield "ids vector_column images", f"{arguments.folder} holds photos, not embeddings"
    elif source == "embeddings":
        yield "ray regions", f"{arguments.folder} is embedded already"
    elif source == "index":
        yield "ray regions backbone index ids vector_column", f"{arguments.folder} is an index already"
    if command == "search" and (arguments.null or arguments.format == "paths"):
        yield "details" + " format" * (arguments.format != "paths"), "only paths are printed"
    if command == "explain" and arguments.image:
        yield "image_option", f"the image is {arguments.image}"
    if command == "evaluate" and arguments.complexity:
        yield "queries query html method", "--complexity tries every method on random queries"
    elif command == "evaluate":
        yield "count", "it is for --complexity"
