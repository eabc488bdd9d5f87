"""`equiv` and `normalize`. Neither imports torch."""

from __future__ import annotations

from argparse import Namespace
from types import SimpleNamespace

from visualgebra.display.text import printable
from visualgebra.language.expression import atoms
from visualgebra.logic.normal_forms import simplify, to_cnf, to_dnf
from visualgebra.logic.sat import counterexample
from visualgebra.logic.theory import Given, bind_all


def _given(arguments: Namespace) -> Given | None:
    if arguments.model:
        from visualgebra.labels.vocabulary import Term, Vocabulary
        from visualgebra.storage import store

        terms = [Term(**term) for term in store.read_manifest(arguments.model, "model")["concepts"]]
        return SimpleNamespace(vocabulary=Vocabulary(terms))
    if arguments.labels:
        from visualgebra.cli.labelling import read_labels

        return read_labels(arguments)
    return None


def equiv(arguments: Namespace) -> int:
    given = _given(arguments)
    values = counterexample(arguments.first, arguments.second, given=given)
    if values is None:
        print("equivalent")
        return 0
    _, (first, second) = bind_all(given, arguments.first, arguments.second)
    print("not equivalent. Where")
    for atom in atoms(first, second):
        print(printable(f"  {atom} is {str(values[atom.name]).lower()}"))
    print(
        "the first is true and the second false."
        if first.evaluate(values)
        else "the first is false and the second true."
    )
    return 1


def normalize(arguments: Namespace) -> None:
    convert = {"cnf": to_cnf, "dnf": to_dnf, "simplified": simplify}[arguments.form]
    print(printable(str(convert(arguments.query, given=_given(arguments)))))
