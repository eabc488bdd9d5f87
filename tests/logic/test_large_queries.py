"""Ordinary queries that are large in one way or another."""

import os
import signal
import threading
import warnings

import pytest
from hypothesis import given, settings
from oracles import queries

from visualgebra import And, Concept, Not, Or, at_least, at_most, complexity, equivalent, parse, satisfiable, simplify
from visualgebra.errors import VisualgebraWarning
from visualgebra.logic.diagram import Diagram
from visualgebra.logic.theory import Theory


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [3, 7, 200])
def test_simplify_works_at_any_size(size):
    query = Or(*(f"x{n} AND y{n} AND k OR x{n} AND NOT y{n} AND k" for n in range(size)))
    short = And("k", Or(*(f"x{n}" for n in range(size))))
    for long, expected in ((query, short), (~query, ~short), (query | "z", short | "z")):
        simple = simplify(long)
        assert equivalent(simple, expected)
        assert complexity(simple).literals == complexity(expected).literals


def test_simplify_says_when_it_could_not_minimise():
    ring = Or(*(f"c{n} AND NOT c{(n + 1) % 20} AND c{(n + 7) % 20}" for n in range(20)))
    with pytest.warns(VisualgebraWarning, match="not minimised"):
        assert equivalent(simplify(ring), ring)


@settings(max_examples=25)
@given(queries(list("abcdefg"), 8), queries(list("ghijklm"), 8))
def test_simplify_keeps_the_meaning_of_a_large_query(first, second):
    query = first & And(*"mnopqrs") | second & And(*"atuvwxy")
    with warnings.catch_warnings(action="ignore"):
        assert equivalent(simplify(query), query)


@pytest.mark.parametrize("wide", ["{p}", "({p}) AND ({q})", "r AND (s OR t AND ({p}))"])
def test_the_diagram_finds_an_order_that_keeps_pairs_together(wide):
    p, q = (" OR ".join(f"{letter}{n}" for n in range(40)) for letter in "pq")
    pairs = " OR ".join(f"p{n} AND q{n}" for n in range(40))
    assert len(Diagram(parse(f"({wide.format(p=p, q=q)}) AND ({pairs})"), Theory()).nodes) < 2000


def test_counts_against_their_other_spellings():
    names = [Concept(f"c{n}") for n in range(60)]
    half = at_least(30, names)
    assert equivalent(half, at_most(30, map(Not, names)))
    assert not equivalent(half, at_most(29, map(Not, names)))
    assert equivalent(half, names[0] & at_least(29, names[1:]) | at_least(30, names[1:]))


def test_ctrl_c_stops_a_solve_and_still_works_afterwards():
    holes = [[f"p{pigeon}h{hole}" for hole in range(13)] for pigeon in range(14)]
    pigeons = And(*(Or(*row) for row in holes), *(at_most(1, hole) for hole in zip(*holes, strict=True)))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.15, os.kill, [os.getpid(), signal.SIGINT]).start()
                satisfiable(pigeons)
    finally:
        signal.signal(signal.SIGINT, before)
