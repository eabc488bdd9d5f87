"""Deciding equivalence, beside SymPy and boolean.py, and how soon what is too large is refused."""

from __future__ import annotations

import argparse
import signal
from collections.abc import Callable
from functools import partial

import boolean
import sympy
from common import seconds, table
from sympy.logic.inference import satisfiable

from visualgebra import VisualgebraError, at_least, equivalent, parse, to_cnf
from visualgebra import satisfiable as ours_satisfiable
from visualgebra.logic.diagram import Diagram
from visualgebra.logic.theory import Theory

SIZES = (2, 4, 6, 8, 10, 20, 50, 100, 200, 500)


def pair(c: int, *, same: bool) -> tuple[str, str]:
    """An OR of c two-name ANDs, and its De Morgan rewrite, in which one literal may be turned over."""
    clauses = [f"(~a{n} | {'~' if same or n != c // 2 else ''}b{n})" for n in range(c)]
    return " | ".join(f"(a{n} & b{n})" for n in range(c)), f"~({' & '.join(reversed(clauses))})"


def by_sympy(first: str, second: str) -> Callable[[], bool]:
    difference = sympy.Xor(parse(first).to_sympy(), parse(second).to_sympy())
    return lambda: not satisfiable(difference)


def by_boolean(first: str, second: str) -> Callable[[], bool]:
    """boolean.py has no solver: its way is to simplify both sides and compare them."""
    algebra = boolean.BooleanAlgebra()
    return lambda: algebra.parse(first).literalize().simplify() == algebra.parse(second).literalize().simplify()


def timed(decide: Callable[[], bool], expected: bool, limit: int) -> float | str:
    def interrupt(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(limit)
    try:
        answers = []
        first = seconds(lambda: answers.append(decide()))
        signal.alarm(0)
        return "wrong" if answers != [expected] else seconds(decide, 7) if first < 0.3 else first
    except TimeoutError:
        return f"over {limit} s"
    finally:
        signal.alarm(0)


def refusals() -> None:
    pairs = " OR ".join(f"a{n} AND b{n}" for n in range(40))
    holes = [[f"p{p}h{h}" for h in range(13)] for p in range(14)]
    pigeons = " AND ".join(
        [
            *(f"({' OR '.join(row)})" for row in holes),
            *(f"AT MOST 1 OF ({', '.join(hole)})" for hole in zip(*holes, strict=True)),
        ]
    )
    cases = {
        "a CNF of 2^40 clauses": partial(to_cnf, pairs),
        "an exponential diagram": lambda: Diagram(
            parse(f"({' OR '.join(f'a{n}' for n in range(40))}) AND ({pairs})"), Theory()
        ),
        "AT LEAST 500 OF 1,000": partial(ours_satisfiable, at_least(500, [f"c{n}" for n in range(1000)])),
        "14 pigeons in 13 holes": partial(ours_satisfiable, pigeons),
        "20,000 nested brackets": partial(parse, "(" * 20_000 + "a" + ")" * 20_000),
        "a million characters": partial(parse, "a OR " * 200_000 + "a"),
    }
    rows = []
    for name, work in cases.items():
        outcome = ["answered"]

        def attempt(work: Callable[[], object] = work, outcome: list[str] = outcome) -> None:
            try:
                work()
            except VisualgebraError:
                outcome[0] = "refused"

        took = seconds(attempt)
        rows.append([name, outcome[0], f"{took:.2f}"])
    table("Past the limits", ["case", "outcome", "seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--limit", type=int, default=20, help="seconds for a peer; one that runs out tries no larger case"
    )
    limit = parser.parse_args().limit
    equivalent("a", "b")
    for same in (True, False):
        rows, spent = [], set()
        for c in SIZES:
            texts = pair(c, same=same)
            ours = timed(partial(equivalent, *texts), same, limit)
            row = [c, f"{1000 * ours:.2f}", f"{1e6 * ours / c:.0f}"]
            for peer in (by_sympy, by_boolean):
                took = "" if peer in spent else timed(peer(*texts), same, limit)
                if isinstance(took, str):
                    spent.add(peer)
                row.append(took if isinstance(took, str) else f"{took / ours:,.1f}×")
            rows.append(row)
        header = ["c", "ours (ms, parsing included)", "µs / c", "SymPy / ours", "boolean.py / ours"]
        table("Equivalent" if same else "One literal differs", header, rows)
    refusals()


if __name__ == "__main__":
    main()
