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
    "lint": "check a rule book: exit 1 for a rule that never or always matches, repeats one, or misspells one",
    "diff": "compare two rule books: exit 1 if a meaning has changed, with a photo that shows it",
    "normalize": "print a query's normal form",
    "cache": "list what is cached, with its folder and size, or clear it",
}


def parse_arguments(argv: Sequence[str]) -> Namespace:
    """Return a command line's arguments. `flags` has the spelling of each option that was given, by its name."""
    parser = ArgumentParser(
        prog="visualgebra", description="Turn a query such as 'leather boots AND NOT ankle' into an image classifier."
    )
    parser.add_argument("--version", action="version", version=f"visualgebra {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    name = parser.parse_args(argv[:1]).command
    module, command = import_module(f"visualgebra.cli.commands.{name}"), commands.choices[name]
    command.set_defaults(run=module.run, outputs=getattr(module, "OUTPUTS", {}))
    command.add_argument("-q", "--quiet", action="store_true", help="no progress or notes on stderr")
    module.add_options(command)
    arguments, rest = command.parse_known_intermixed_args(argv[1:])
    if rest:
        hint = "" if rest[0].startswith("-") else " (a query of several words needs quotes)"
        command.error(printable(f"unrecognized arguments: {' '.join(rest)}{hint}"))
    changed = (each for each in command._actions if getattr(arguments, each.dest, None) not in (each.default, None, []))
    arguments.flags = {each.dest: _spelling(each, getattr(arguments, each.dest)) for each in changed}
    return arguments


def _spelling(action: Action, value: object) -> str:
    return action.option_strings[-1 if value is False else 0] if action.option_strings else str(action.metavar)
