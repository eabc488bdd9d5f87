"""`equiv`: whether two queries mean the same."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.labelling import add_label_options, read_given
from visualgebra.common.terminal import printable
from visualgebra.language.expression import atoms
from visualgebra.logic.sat import counterexample
from visualgebra.logic.theory import bind_all


def add_options(parser: ArgumentParser) -> None:
    add_label_options(parser)
    parser.add_argument("first", metavar="A")
    parser.add_argument("second", metavar="B")


def run(arguments: Namespace) -> int:
    given = read_given(arguments)
    values = counterexample(arguments.first, arguments.second, given=given)
    if values is None:
        print("equivalent")
        return 0
    _, (first, second) = bind_all(given, arguments.first, arguments.second)
    print("not equivalent. Where")
    for atom in atoms(first, second):
        print(printable(f"  {atom} is {str(atom.evaluate(values)).lower()}"))
    holds = first.evaluate(values)
    print("the first is true and the second false." if holds else "the first is false and the second true.")
    return 1
