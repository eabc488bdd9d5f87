"""`normalize`: a query's normal form."""

from argparse import ArgumentParser, Namespace

from visualgebra.cli.labelling import add_label_options, add_rules_option, read_given
from visualgebra.cli.readings import remark_on
from visualgebra.common.terminal import printable
from visualgebra.english.reading import read_query
from visualgebra.logic.normal_forms import to_cnf, to_dnf
from visualgebra.logic.simplification import simplify

FORMS = {"cnf": to_cnf, "dnf": to_dnf, "simplified": simplify}


def add_options(parser: ArgumentParser) -> None:
    add_label_options(parser)
    add_rules_option(parser)
    parser.add_argument("query", metavar="QUERY", help="the query, in quotes")
    parser.add_argument("--form", choices=FORMS, default="simplified", help="the form to print")


def run(arguments: Namespace) -> None:
    given = read_given(arguments)
    print(printable(str(FORMS[arguments.form](arguments.query, given=given))))
    remark_on(read_query(arguments.query, given))
