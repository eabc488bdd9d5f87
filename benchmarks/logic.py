"""Equivalence, normal forms and compiling, on five families of growing queries, beside SymPy and dd (CUDD).

It also measures the sizes up to which SymPy makes our normal forms, and how soon what is too large is refused.
"""

from __future__ import annotations

import gc
import multiprocessing
import random
import signal
import time
from collections.abc import Callable
from functools import partial, reduce
from multiprocessing.connection import Connection
from operator import and_, or_
from pathlib import Path
from typing import Any

import dd
import sympy
from common import OUT, arguments, table
from matplotlib.figure import Figure
from sympy.core.cache import clear_cache
from sympy.logic.inference import satisfiable as sympy_satisfiable

from visualgebra import (
    And,
    Concept,
    Count,
    Expression,
    LimitError,
    Not,
    Or,
    Xor,
    at_least,
    at_most,
    equivalent,
    parse,
    satisfiable,
    simplify,
    to_cnf,
    to_dnf,
)
from visualgebra.language.semantics import threshold
from visualgebra.logic.diagram import Diagram
from visualgebra.logic.sympy_bridge import minimal_dnf
from visualgebra.logic.theory import Theory

SIZES = (4, 8, 16, 32, 64, 128, 200)
_LEAST_TIME = 0.15  # quicker work is repeated, as the CPU clock may be coarse
Pair = tuple[Expression, Expression]  # two spellings of one query
Work = Callable[[], object]
Outcome = float | str


def names(count: int) -> list[Concept]:
    return [Concept(f"c{n}") for n in range(count)]


def de_morgan(query: Expression) -> Expression:
    """Each AND and OR as the negation of its dual, with its operands reversed."""

    def visit(node: Expression, below: list[Expression]) -> Expression:
        dual = {And: Or, Or: And}.get(type(node))
        return ~dual(*map(Not, below[::-1])) if dual else node.with_operands(below)

    return query.fold(visit)


def pairs(size: int) -> Pair:
    query = Or(*(f"a{n} AND b{n}" for n in range(size)))
    return query, de_morgan(query)


def counts(size: int) -> Pair:
    """Half of the names, and the same split on the first of them."""
    first, *rest = names(size)
    return at_least(size // 2, first, rest), first & at_least(size // 2 - 1, rest) | at_least(size // 2, rest)


def parities(size: int) -> Pair:
    """A chain, and the same shuffled, with one link in ANDs and ORs."""
    a, b, *rest = random.Random(size).sample(names(size), size)
    return Xor(*names(size)), Xor(a & ~b | ~a & b, *rest)


def random_cnfs(size: int) -> Pair:
    """Three clauses of three literals for each name, and the same with the first clause split on another name."""
    rng, variables = random.Random(size), names(size)
    first, *rest = (Or(*(rng.choice([v, ~v]) for v in rng.sample(variables, 3))) for _ in range(3 * size))
    other = next(name for name in variables if name not in first.atoms())
    return And(first, *rest), And(*rng.sample(rest, len(rest)), first | other, first | ~other)


def real(data: Path, size: int) -> Pair:
    """An OR of the scenes' queries, and its De Morgan rewrite."""
    query = Or(*(data / "scenes" / "queries.txt").read_text(encoding="utf-8").splitlines()[:size])
    return query, de_morgan(query)


def by_dd(*queries: Expression) -> list[Any]:
    """Diagrams in one manager, which reorders its variables as it does by default."""
    manager = dd.BDD()
    manager.configure(reordering=True)
    variables = {atom: f"v{n}" for n, atom in enumerate(And(*queries).atoms())}
    manager.declare(*variables.values())
    every, some = (lambda parts: reduce(and_, parts, manager.true), lambda parts: reduce(or_, parts, manager.false))

    def visit(node: Expression, below: list[Any]) -> Any:
        match node:
            case Not():
                return ~below[0]
            case And() | Or():
                return every(below) if isinstance(node, And) else some(below)
            case Xor():
                return reduce(partial(manager.apply, "xor"), below)
            case Count("AT LEAST", number):
                return threshold(number, below, every, some)
        return manager.var(variables[node])

    return [query.fold(visit) for query in queries]


def require(answer: bool) -> None:
    if not answer:
        raise AssertionError("the two spellings were found to differ")


def contenders(first: Expression, second: Expression, *, dnf: bool) -> dict[tuple[str, str], Callable[[], Work]]:
    """For each task and tool, what prepares its work. Converting a query to SymPy is not timed."""

    def in_sympy(task: Callable[..., object], *queries: Expression) -> Work:
        return partial(task, *(query.to_sympy() for query in queries))

    return {
        ("equivalence", "ours"): lambda: lambda: require(equivalent(first, second)),
        ("equivalence", "SymPy"): lambda: in_sympy(lambda a, b: require(not sympy_satisfiable(a ^ b)), first, second),
        ("equivalence", "dd"): lambda: lambda: require(len(set(by_dd(first, second))) == 1),
        ("normal form", "ours"): lambda: partial(to_dnf if dnf else to_cnf, first),
        ("normal form", "SymPy"): lambda: in_sympy(sympy.to_dnf if dnf else sympy.to_cnf, first),
        ("compiling", "ours"): lambda: partial(Diagram, first, Theory()),
        ("compiling", "dd"): lambda: partial(by_dd, first),
    }


def timed(prepare: Callable[[], Work], limit: float) -> Outcome:
    """CPU seconds in a process of its own, so that code in C can be stopped."""

    def child(pipe: Connection) -> None:
        signal.setitimer(signal.ITIMER_PROF, limit)
        start = time.process_time()
        try:
            work = prepare()
            signal.setitimer(signal.ITIMER_PROF, limit)
            start, repeats = time.process_time(), 0
            while (took := time.process_time() - start) < _LEAST_TIME:
                clear_cache()
                work()
                repeats += 1
            pipe.send(took / repeats)
        except LimitError:
            pipe.send(f"refused in {time.process_time() - start:.2f} s")

    gc.freeze()  # or a collection in the child would copy all of the parent's memory, on the contender's clock
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child, args=(theirs,))
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"a contender failed with status {process.exitcode}")
    return ours.recv() if ours.poll() else f"over {limit:g} s"


def shown(outcome: Outcome) -> str:
    return outcome if isinstance(outcome, str) else f"{1000 * outcome:,.{int(outcome < 0.01)}f} ms"


def summary(line: dict[int, float], ours: dict[int, float]) -> str:
    at = max(line.keys() & ours.keys(), default=None)
    if at is None:
        return str(max(line, default="none"))
    ratio = float(f"{line[at] / ours[at]:.2g}")
    return f"{max(line)} ({shown(ours[at]) if line is ours else f'{ratio:,g}× at {at}'})"


def race(families: dict[str, Callable[[int], Pair]], sizes: tuple[int, ...], limit: float) -> None:
    """A contender that runs out of time, or refuses, tries no larger query."""
    figure = Figure(figsize=(3 * len(families), 8), layout="constrained")
    grid, rows = figure.subplots(3, len(families), sharex=True, sharey=True), []
    for column, (family, make) in zip(grid.T, families.items(), strict=True):
        times: dict[tuple[str, str], dict[int, float]] = {}
        stopped = set()
        for size in sizes:
            for key, prepare in contenders(*make(size), dnf=make is random_cnfs).items():
                outcome = "" if key in stopped else timed(prepare, limit)
                times.setdefault(key, {}).update({} if isinstance(outcome, str) else {size: outcome})
                stopped |= {key} if isinstance(outcome, str) else set()
        for axes, task in zip(column, dict.fromkeys(task for task, _ in times), strict=True):
            ours, cells = times[task, "ours"], []
            for colour, tool in enumerate(("ours", "SymPy", "dd")):
                line = times.get((task, tool), {})
                axes.plot(list(line), list(line.values()), f"C{colour}o-", markersize=4, label=tool)
                cells.append(summary(line, ours) if (task, tool) in times else "")
            axes.set(title=f"{family}: {task}", xscale="log", yscale="log")
            axes.set_xticks(sizes, map(str, sizes))
            axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
            axes.grid(alpha=0.3)
            rows.append([family, task, *cells])
    title = f"The largest size done in {limit:g} s (our time; a peer's over ours, at the largest that both did)"
    table(title, ["family", "task", "ours", "SymPy", "dd"], rows)
    figure.supxlabel("size")
    figure.supylabel(f"CPU seconds; a line ends where the next size took over {limit:g} s or was refused")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    OUT.mkdir(exist_ok=True)
    figure.savefig(OUT / "logic.png", dpi=70)


def sympy_sizes(limit: float) -> None:
    rng, rows = random.Random(0), []
    for size in (6, 7, 8):
        true = [row for row in range(1 << size) if rng.random() < 0.75]
        rows.append([f"minimising {size} names", shown(timed(lambda: partial(minimal_dnf, size, true, []), limit))])  # noqa: B023
    for size in (7, 8, 9, 10):
        outcome = timed(lambda: partial(sympy.to_cnf, pairs(size)[0].to_sympy()), limit)  # noqa: B023
        rows.append([f"multiplying out {size * 2**size:,} literals", shown(outcome)])
    table("SymPy on either side of the sizes at which our own code takes over", ["work", "time"], rows)


def large_cases(limit: float) -> None:
    holes = [[f"p{pigeon}h{hole}" for hole in range(13)] for pigeon in range(14)]
    pigeons = And(*(Or(*row) for row in holes), *(at_most(1, hole) for hole in zip(*holes, strict=True)))
    redundant = Or(*(f"x{n} AND y{n} AND k OR x{n} AND NOT y{n} AND k" for n in range(1000)))
    ordered = Or(*(f"a{n}" for n in range(200))) & pairs(200)[0]
    cases = {
        "simplify, 2,001 names": partial(simplify, redundant),
        "a diagram of 200 pairs, with each first name listed before": partial(Diagram, ordered, Theory()),
        "220 of 440 against its dual": partial(
            equivalent, at_least(220, names(440)), at_most(220, map(Not, names(440)))
        ),
        "220 of 440 against its split": partial(equivalent, *counts(440)),
        "a CNF of 2^40 clauses": partial(to_cnf, pairs(40)[0]),
        "11 of 22 to SymPy": at_least(11, names(22)).to_sympy,
        "a diagram of a random CNF of 128 names": partial(Diagram, random_cnfs(128)[0], Theory()),
        "14 pigeons in 13 holes": partial(satisfiable, pigeons),
        "20,000 nested brackets": partial(parse, "(" * 20_000 + "a" + ")" * 20_000),
    }
    rows = [[name, shown(timed(lambda work=work: work, limit))] for name, work in cases.items()]
    table("Large queries", ["case", "outcome"], rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--limit", type=float, default=5, help="CPU seconds for one contender on one query")
    options = parser.parse_args()
    equivalent(to_cnf("a XOR b"), "b"), sympy_satisfiable(sympy.Symbol("a"))  # loads what they need
    families = {"De Morgan pairs": pairs, "counts": counts, "XOR chains": parities, "random CNFs": random_cnfs}
    race(families | {"real queries": partial(real, options.data)}, SIZES[: 2 if options.quick else None], options.limit)
    sympy_sizes(5)
    large_cases(30)


if __name__ == "__main__":
    main()
