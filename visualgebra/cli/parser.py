"""The list of commands. Each is a module of `commands` with `add_options` and `run`, imported only when chosen."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module

from visualgebra import __version__
from visualgebra.common.terminal import printable

COMMANDS = {
    "demo": "draw a small image set, fit on it and run some queries",
    "serve": "search, teach and export in a browser",
    "search": "rank a folder's images by a query",
    "index": "embed a folder's new and changed images",
    "fit": "learn the labelled concepts, and save the model",
    "tag": "score a file of 'name: query' lines on every image",
    "explain": "show how a query is read, and an image's probability at each node",
    "evaluate": "measure concepts and queries on images that the fit did not see",
    "check": "list the labels that are likeliest to be wrong",
    "suggest": "write a label file of the images that would help a query most",
    "audit": "draw a random sample to check, and from its answers count the matches",
    "export": "write queries as an ONNX file, or one as vectors for a vector database",
    "equiv": "exit 0 if two queries mean the same, else 1 with a case that tells them apart",
    "normalize": "print a query's normal form",
}


def parse_arguments(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="visualgebra", description="Turn a query such as 'leather boots AND NOT ankle' into an image classifier."
    )
    parser.add_argument("--version", action="version", version=f"visualgebra {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    actions: list[Action] = []
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"visualgebra.cli.commands.{name}")
            command.set_defaults(run=module.run, outputs=getattr(module, "OUTPUTS", {}))
            command.add_argument("-q", "--quiet", action="store_true", help="no progress or notes on stderr")
            module.add_options(command)
            command.set_defaults(command=name)
            actions = command._actions
    # argparse gives up on an optional positional once an option has come before it, so those are gathered here.
    arguments, rest = parser.parse_known_args(argv)
    if rest and not any(word.startswith("-") for word in rest):
        if isinstance(getattr(arguments, "queries", None), list):
            arguments.queries, rest = [*arguments.queries, *rest], []
        for name in ("query", "image"):
            if rest and getattr(arguments, name, "") is None:
                setattr(arguments, name, rest.pop(0))
    if rest:
        parser.error(printable(f"unrecognized arguments: {' '.join(rest)} (a query of several words needs quotes)"))
    # The options that were given, each as it is spelled.
    changed = (each for each in actions if getattr(arguments, each.dest, None) not in (each.default, None, []))
    arguments.flags = {each.dest: _spelling(each, getattr(arguments, each.dest)) for each in changed}
    return arguments


def _spelling(action: Action, value: object) -> str:
    return action.option_strings[-1 if value is False else 0] if action.option_strings else str(action.metavar)
