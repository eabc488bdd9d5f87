"""Write the reference pages of the commands and of the Python API from the code. With `--check`, only compare them."""

import argparse
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import visualgebra
from visualgebra.cli.parser import COMMANDS

REFERENCE = Path(__file__).parents[1] / "reference"
GENERATED = "`make docs` writes this page from the code."
_SHARED = ("index", "labels", "compiling", "fitting")  # the groups of options that many commands take
_HEADER = "| argument | meaning |\n|---|---|"
_NAMES = r"^([a-z_*]+(?:, [a-z_*]+)*):"  # the parameters that a line of a docstring describes


def options_of(command: str) -> dict[str, list[argparse.Action]]:
    """Return a command's arguments by the title of their group, with the positional ones first."""
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"visualgebra.cli.commands.{command}").add_options(parser)
    return {
        str(group.title): [action for action in group._group_actions if action.help != argparse.SUPPRESS]
        for group in parser._action_groups
    }


def option_row(action: argparse.Action) -> str:
    value = action.metavar or (
        "{" + ",".join(map(str, action.choices)) + "}" if action.choices else action.dest.upper()
    )
    spelling = " ".join(filter(None, [", ".join(action.option_strings), "" if action.nargs == 0 else str(value)]))
    meaning = (action.help or "") % vars(action)
    if (
        action.nargs != 0
        and action.default is not False
        and action.default not in (None, [])
        and "default" not in meaning
    ):
        meaning += f" (default: {action.default})"
    return "| `{}` | {} |".format(
        *(cell.strip().replace("|", "\\|").replace("*", "\\*") for cell in (spelling, meaning))
    )


def commands_page() -> Iterator[str]:
    yield f"# Commands\n\n{GENERATED}"
    yield (
        "Results go to standard output. Progress, notes and the reading of the query go to standard error, and `-q` "
        "turns those off. A mistake in the input gives one message and the exit status 2, and a crash gives 70."
    )
    shared = {title: list(map(option_row, options_of("search")[title])) for title in _SHARED}
    for command, summary in COMMANDS.items():
        groups = options_of(command)
        own = [option_row(action) for title, group in groups.items() if title not in shared for action in group]
        yield f"## {command}\n\n{summary[0].upper()}{summary[1:]}."
        yield "\n".join([_HEADER, *own])
        if links := [f"[{title}](#options-for-{title})" for title in shared if title in groups]:
            yield f"It also takes the options for: {', '.join(links)}."
    for title, rows in shared.items():
        yield f"## Options for {title}"
        yield "\n".join([_HEADER, *rows])


def markdown(docstring: str) -> str:
    """Return a docstring with its examples fenced, and its sections as lists."""
    blocks = []
    for block in docstring.split("\n\n"):
        title, _, body = block.partition("\n")
        if block.startswith(">>>"):
            block = f"```pycon\n{block}\n```"
        elif title == "Returns:":
            block = f"**Returns:** {' '.join(body.split())}"
        elif title == "Args:" or re.match(_NAMES, block):
            items = re.split(r"\n(?=\S)", textwrap.dedent(block.removeprefix("Args:\n")))
            block = "\n".join(re.sub(_NAMES, r"- `\1`:", " ".join(item.split())) for item in items)
        blocks.append(block)
    return "\n\n".join(blocks)


def signature(function: Any) -> str:
    """Return a function's parameters with their defaults, and without their types."""
    parameters = [
        each.replace(annotation=each.empty, default=each.default if " at 0x" not in repr(each.default) else ...)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


def entries(name: str, thing: Any, level: int) -> Iterator[str]:
    """Yield the section of a function, a class or a module, with those of its public members."""
    if not (docstring := inspect.getdoc(thing)) or Protocol in getattr(thing, "__bases__", ()):
        return
    yield f"{'#' * level} `{name}`"
    if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, BaseException | str)):
        yield f"`{name}{signature(thing)}`"
    yield markdown(docstring)
    if inspect.isclass(thing):
        inherited = {member for base in thing.__mro__[1:] for member in vars(base)}
        for member, value in vars(thing).items():
            is_method = isinstance(value, property | cached_property | classmethod) or inspect.isfunction(value)
            is_new = member not in inherited or not issubclass(thing, visualgebra.Expression)
            if is_method and is_new and member[0] != "_" and getattr(value, "__name__", member) == member:
                yield from entries(f"{name}.{member}", getattr(thing, member), level + 1)
    elif isinstance(thing, ModuleType):
        own = [each for each, value in vars(thing).items() if getattr(value, "__module__", "") == thing.__name__]
        for member in getattr(thing, "__all__", [each for each in own if each[0] != "_"]):
            yield from entries(f"{name}.{member}", getattr(thing, member), level + 1)


def python_page() -> Iterator[str]:
    yield f"# Python API\n\n{GENERATED} Each name is imported from `visualgebra`."
    yield (
        "The examples share a small made-up catalogue of shoes. `index` holds its embeddings, `labels` the labels of "
        "some of its images and `truth` those of all, and `algebra` is fitted on `labels`."
    )
    for name in sorted(visualgebra.__all__, key=lambda name: (name == "evaluation", name)):
        yield from entries(name, getattr(visualgebra, name), 2)


def main() -> None:
    for name, blocks in (("commands.md", commands_page()), ("api.md", python_page())):
        text, path = "\n\n".join(filter(None, blocks)) + "\n", REFERENCE / name
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            raise SystemExit(f"docs/reference/{name} is out of date: run make docs")


if __name__ == "__main__":
    main()
