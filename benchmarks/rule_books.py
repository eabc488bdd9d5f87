"""`lint` of random rule books, beside SymPy and dd (CUDD) on the same book. dd's findings must be ours."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import Any, TypeVar

import dd
import pandas as pd  # noqa: F401 (so that `lint` is not timed with its import)
import sympy
from common import arguments, table
from sympy.logic.inference import satisfiable as sympy_satisfiable

from visualgebra import Expression, Rules, parse
from visualgebra.language.nouns import NOUNS
from visualgebra.language.semantics import interpret

T = TypeVar("T")
WORDS = [noun for noun in NOUNS if " " not in noun]
ASSUMED = ["car -> NOT bed", "skis -> NOT surfboard", "toaster -> NOT zebra", "keyboard AND mouse -> tv OR laptop"]


def random_book(size: int, seed: int) -> dict[str, str]:
    """Return rules of two to four clauses. Every fifth builds on another, and every twentieth rewords one."""
    rng, book = random.Random(seed), dict[str, str]()
    for number in range(size):
        clauses = [
            " OR ".join(rng.choice(["", "", "NOT "]) + word for word in rng.sample(WORDS, rng.choice([1, 1, 2, 3])))
            for _ in range(rng.randint(2, 4))
        ]
        if number % 20 == 19:
            query = f"NOT NOT ({rng.choice(list(book.values()))})"
        else:
            query = " AND ".join(f"({clause})" for clause in clauses)
            query = f"rule{rng.randrange(number)} {rng.choice(['AND', 'OR'])} ({query})" if number % 5 == 3 else query
        book[f"rule{number}"] = query
    return book


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def by_dd(queries: dict[str, Expression]) -> set[tuple[str, str, str | None]]:
    """Return the findings, with no examples, from a diagram of each rule."""
    bdd = dd.BDD()
    bdd.declare(*WORDS)

    def diagram(query: Expression) -> Any:
        return interpret(
            query,
            lambda atom, positive: bdd.var(atom.name) if positive else ~bdd.var(atom.name),
            lambda parts: reduce(and_, parts, bdd.true),
            lambda parts: reduce(or_, parts, bdd.false),
        )

    possible, false = reduce(and_, (diagram(parse(each)) for each in ASSUMED)), bdd.false
    nodes = {name: diagram(query) & possible for name, query in queries.items()}
    live = {name: node for name, node in nodes.items() if node not in (false, possible)}
    found = {(name, "never" if nodes[name] == false else "always", None) for name in nodes.keys() - live.keys()}
    firsts = {node: name for name, node in reversed(live.items())}
    found |= {(name, "same as", firsts[node]) for name, node in live.items() if firsts[node] != name}
    for (first, a), (second, b) in combinations(live.items(), 2):
        if (both := a & b) == false:
            found |= {(first, "excludes", second), (second, "excludes", first)}
        elif (both == a) != (both == b):
            found.add((first, "implies", second) if both == a else (second, "implies", first))
    return found


def by_sympy(queries: dict[str, Expression], limit: float) -> float:
    """Return the time that all the pairs would take, from as many random ones as fit in the `limit`."""
    formulas, possible = (
        [query.to_sympy() for query in queries.values()],
        parse(" AND ".join(f"({each})" for each in ASSUMED)).to_sympy(),
    )
    rng, start, done = random.Random(0), time.process_time(), 0
    while (spent := time.process_time() - start) < limit:
        a, b = rng.sample(formulas, 2)
        for question in (a & b, a & ~b, ~a & b):
            sympy_satisfiable(sympy.And(question, possible))
        done += 1
    return spent / done * len(formulas) * (len(formulas) - 1) / 2


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--limit", type=float, default=3, help="seconds of SymPy's time for each book")
    options, rows = parser.parse_args(), []
    Rules(random_book(5, 1), ASSUMED).lint()  # loads the grammar and the dictionary
    for size in options.sizes:
        book = random_book(size, 0)
        rules, reading = timed(lambda book=book: Rules(book, ASSUMED))
        found, ours = timed(rules.lint)
        theirs, dd_time = timed(lambda rules=rules: by_dd(dict(rules)))
        assert {tuple(row[:3]) for row in found.to_numpy().tolist()} == theirs
        seconds = (reading, ours, dd_time, by_sympy(dict(rules), options.limit))
        rows.append([f"{size:,}", f"{len(found):,}", *(f"{each:,.2f}" for each in seconds)])
    (table("CPU seconds", ["rules", "findings", "reading", "lint", "dd", "SymPy (estimated)"], rows))


if __name__ == "__main__":
    main()
