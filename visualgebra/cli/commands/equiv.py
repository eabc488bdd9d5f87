"""`equiv`: whether two queries mean the same."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.labelling import add_label_options, add_rules_option, read_given
from visualgebra.cli.readings import announce, remark_on
from visualgebra.common.terminal import printable
from visualgebra.english.reading import Given, read_query
from visualgebra.language.expression import Expression, atoms
from visualgebra.logic.sat import counterexample


def add_options(parser: ArgumentParser) -> None:
    add_label_options(parser)
    add_rules_option(parser)
    parser.add_argument("first", metavar="A", help="a query, in quotes")
    parser.add_argument("second", metavar="B", help="the query to compare it with")


def _read(name: str, text: str, given: Given | None) -> Expression:
    """Return a query, and print how it was read, since a misreading may be why two queries differ."""
    reading = read_query(text, given)
    if str(reading.query) == text:
        remark_on(reading)
    else:
        announce(reading, name=name)
    return reading.query


def run(arguments: Namespace) -> int:
    given = read_given(arguments)
    values = counterexample(arguments.first, arguments.second, given=given)
    if values is None:
        print("equivalent")
        return 0
    first, second = (_read(name, getattr(arguments, name), given) for name in ("first", "second"))
    print("not equivalent. Where")
    for atom in atoms(first, second):
        print(printable(f"  {atom.as_typed()} is {str(atom.evaluate(values)).lower()}"))
    holds = first.evaluate(values)
    print("the first is true and the second false." if holds else "the first is false and the second true.")
    return 1
