"""`equiv`: whether two queries mean the same."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.labelling import add_label_options, add_rules_option, read_given
from visualgebra.cli.readings import announce, remark_on
from visualgebra.common.terminal import printable
from visualgebra.english.reading import Reading, read_query
from visualgebra.logic.examples import shortest_example
from visualgebra.logic.sat import counterexample
from visualgebra.logic.theory import bind_all


def add_options(parser: ArgumentParser) -> None:
    add_label_options(parser)
    add_rules_option(parser)
    parser.add_argument("first", metavar="A", help="a query, in quotes")
    parser.add_argument("second", metavar="B", help="the query to compare it with")


def _announce(name: str, text: str, reading: Reading) -> None:
    """Print how a query was read, since a misreading may be why two queries differ."""
    if str(reading.query) == text:
        remark_on(reading)
    else:
        announce(reading, name=name)


def run(arguments: Namespace) -> int:
    given, texts = read_given(arguments), {"first": arguments.first, "second": arguments.second}
    if counterexample(*texts.values(), given=given) is None:
        print("equivalent")
        return 0
    for name, text in texts.items():
        _announce(name, text, read_query(text, given))
    theory, (first, second) = bind_all(given, *texts.values())
    sides = {"true and the second false": first & ~second, "false and the second true": ~first & second}
    examples = {side: found for side, query in sides.items() if (found := shortest_example(query, theory)) is not None}
    side = min(examples, key=lambda side: len(examples[side].shown))
    print("not equivalent. Where")
    for atom, value in examples[side].shown:
        print(printable(f"  {atom.as_typed()} is {str(value).lower()}"))
    if examples[side].is_cut or not examples[side].shown:
        print("  every other name is false" if examples[side].is_cut else "  anything is shown")
    print(f"the first is {side}.")
    return 1
