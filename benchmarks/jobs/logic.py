"""Reading queries and reasoning about them, beside SymPy and dd, a binding of the decision diagram library CUDD."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import combinations
from operator import and_, eq, or_
from pathlib import Path
from typing import Any

import dd
import sympy
from sympy.logic.inference import satisfiable as sympy_satisfiable

import visualgebra as v
from jobs.inputs import WORDS, queries, random_book, random_query
from jobs.race import Race, Races, job
from visualgebra.language.semantics import interpret

ASSUMED = ["car -> NOT bed", "skis -> NOT surfboard", "toaster -> NOT zebra", "keyboard AND mouse -> tv OR laptop"]
SYMBOLS = {word: sympy.Symbol(word) for word in WORDS}


def each(work: Callable[..., object], *columns: Iterable[object]) -> Callable[[], list[object]]:
    return lambda: list(map(work, *columns))


def in_symbols(text: str) -> str:
    return text.replace(" AND ", " & ").replace(" OR ", " | ").replace("NOT ", "~")


def by_sympy(text: str) -> Any:
    return sympy.parse_expr(in_symbols(text), dict(SYMBOLS))


def manager() -> Any:
    bdd = dd.BDD()
    bdd.declare(*WORDS)
    return bdd


def diagram(bdd: Any, query: v.Expression) -> Any:
    return interpret(
        query,
        lambda atom, positive: bdd.var(atom.name) if positive else ~bdd.var(atom.name),
        lambda parts: reduce(and_, parts, bdd.true),
        lambda parts: reduce(or_, parts, bdd.false),
    )


@job(30, "queries")
def reading(size: int, _: Path) -> Races:
    rng = random.Random(0)
    texts = [random_query(rng, 3) for _ in range(size)]
    trees, formulas = list(map(v.parse, texts)), each(by_sympy, texts)
    sentences = queries("show me a red {} or a blue {} next to a {}, with two {} and without any {}", WORDS)
    yield Race("`parse`", each(v.parse, texts), "SymPy's `parse_expr`", formulas)
    yield Race("`read_query`, of the same", each(v.read_query, texts), "SymPy's `parse_expr`", formulas)
    english = [next(sentences) for _ in texts]
    meant = [str(v.read_query(text).query) for text in english]
    yield Race("`read_query`, of English", each(v.read_query, english), "its formal text", each(v.read_query, meant))
    made, truth = [tree.to_sympy() for tree in trees], {word: rng.random() < 0.5 for word in WORDS}
    values = {SYMBOLS[word]: sympy.true if value else sympy.false for word, value in truth.items()}
    sympy.core.cache.clear_cache()
    yield Race("`to_sympy`", each(v.Expression.to_sympy, trees), "SymPy's `parse_expr`", formulas)
    yield Race("`from_sympy`", each(v.from_sympy, made), "SymPy's `parse_expr`", formulas)
    yield Race("printing a query", each(str, trees), "SymPy", each(str, made))
    ours, theirs = each(lambda tree: tree.evaluate(truth), trees), each(lambda f: bool(f.xreplace(values)), made)
    yield Race("`Expression.evaluate`", ours, "SymPy's `xreplace`", theirs, agree=eq)
    renamed = {SYMBOLS["dog"]: SYMBOLS["cat"] | SYMBOLS["bird"]}
    ours = each(lambda tree: tree.substitute({"dog": "cat OR bird"}), trees)
    yield Race("`Expression.substitute`", ours, "SymPy's `subs`", each(lambda f: f.subs(renamed), made))
    names = [rng.sample(WORDS, 4) for _ in texts]
    ours = each(lambda four: v.Concept(four[0]) & ~v.Concept(four[1]) | v.at_least(1, four[2:]), names)
    theirs = each(lambda four: SYMBOLS[four[0]] & ~SYMBOLS[four[1]] | SYMBOLS[four[2]] | SYMBOLS[four[3]], names)
    yield Race("building a query with `&`, `~` and `at_least`", ours, "SymPy", theirs)


def clause_pair(rng: random.Random) -> tuple[str, str]:
    """Return ten clauses of two names each, and the same by De Morgan's laws."""
    names = rng.sample(WORDS, 20)
    pairs = list(zip(names[::2], names[1::2], strict=True))
    dual = " OR ".join(f"(NOT {b} AND NOT {a})" for a, b in reversed(pairs))
    return " AND ".join(f"({a} OR {b})" for a, b in pairs), f"NOT ({dual})"


@job(1, "pair")
def equivalence(size: int, _: Path) -> Races:
    """SymPy is given its trees, and asks in each direction, which is a hundred times as quick as by XOR."""
    rng = random.Random(0)
    firsts, seconds = zip(*(clause_pair(rng) for _ in range(size)), strict=True)

    def same(a: Any, b: Any) -> bool:
        sympy.core.cache.clear_cache()
        return not (sympy_satisfiable(a & ~b) or sympy_satisfiable(b & ~a))

    ours = "`equivalent`, of texts of ten clauses", each(v.equivalent, firsts, seconds)
    theirs = "SymPy's `satisfiable`", each(same, *(list(map(by_sympy, texts)) for texts in (firsts, seconds)))
    yield Race(*ours, *theirs, aim=1 / 200, repeats=5, agree=eq)


@job(30, "queries")
def deciding(size: int, _: Path) -> Races:
    rng, bdd = random.Random(0), manager()
    firsts, seconds = ([random_query(rng, count) for _ in range(size)] for count in (8, 2))

    def node(text: str) -> Any:
        return bdd.add_expr(in_symbols(text))

    node("dog")  # builds its parser
    theirs = each(lambda a: node(a) != bdd.false, firsts)
    yield Race("`satisfiable`", each(v.satisfiable, firsts), "dd", theirs, agree=eq)
    theirs = each(lambda a, b: node(a) <= node(b), firsts, seconds)
    yield Race("`implies`", each(v.implies, firsts, seconds), "dd", theirs, agree=eq)
    theirs = each(lambda a, b: bdd.pick(bdd.apply("xor", node(a), node(b))), firsts, seconds)
    yield Race("`counterexample`", each(v.counterexample, firsts, seconds), "dd", theirs)


@job(10, "queries")
def normal_forms(size: int, _: Path) -> Races:
    rng = random.Random(0)
    texts = [f"{random_query(rng, 3, WORDS[:6])} OR {random_query(rng, 2, WORDS[:6])}" for _ in range(size)]
    for ours, form in ((v.simplify, None), (v.to_cnf, "cnf"), (v.to_dnf, "dnf"), (v.complexity, "cnf")):
        theirs = each(lambda text, form=form: sympy.simplify_logic(by_sympy(text), form), texts)
        yield Race(f"`{ours.__name__}`", each(ours, texts), "SymPy's `simplify_logic`", theirs)


def findings_by_dd(rules: v.Rules) -> set[tuple[str, str, str | None]]:
    """Return what `lint` finds, with no examples, from a diagram of each rule."""
    bdd = manager()
    possible, false = reduce(and_, (diagram(bdd, v.parse(text)) for text in ASSUMED)), bdd.false
    nodes = {name: diagram(bdd, query) & possible for name, query in rules.items()}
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


@job(50, "rules")
def rule_books(size: int, _: Path) -> Races:
    book, other = random_book(size), random_book(size, 1)
    theirs = each(lambda text: sympy.parse_expr(in_symbols(text)), book.values())
    yield Race("`Rules`", lambda: v.Rules(book, ASSUMED), "SymPy's `parse_expr`", theirs)
    old, new = v.Rules(book, ASSUMED), v.Rules(book | dict(list(other.items())[::10]), ASSUMED)

    def same_findings(frame: Any, found: set) -> bool:
        return {tuple(row[:3]) for row in frame.to_numpy().tolist()} == found

    yield Race("`Rules.lint`", old.lint, "dd", lambda: findings_by_dd(old), grows=100, agree=same_findings)

    def changed() -> dict[str, object]:
        bdd = manager()
        possible = reduce(and_, (diagram(bdd, v.parse(text)) for text in ASSUMED))
        differences = {n: bdd.apply("xor", diagram(bdd, old[n]), diagram(bdd, new[n])) & possible for n in book}
        return {name: bdd.pick(node) for name, node in differences.items() if node != bdd.false}

    yield Race("`Rules.diff`", lambda: old.diff(new), "dd", changed, agree=lambda a, b: {*a["rule"]} == {*b})
