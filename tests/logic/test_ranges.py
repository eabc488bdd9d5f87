"""Comparisons as trees, and what the logic knows of their ranges."""

import operator
import pickle
from datetime import date

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from visualgebra import (
    Concept,
    Field,
    Like,
    equivalent,
    from_sympy,
    implies,
    parse,
    satisfiable,
    simplify,
    to_cnf,
    to_dnf,
)
from visualgebra.language.expression import atoms

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


@pytest.mark.parametrize(
    ("tree", "text"),
    [
        (Field("price") < 100, "price < 100"),
        (Field("price") >= -1.5, "price >= -1.5"),
        (Field("price") != 5, "NOT price = 5"),
        (Field("heel height") <= 3, '"heel height" <= 3'),
        (Field("taken") > date(2024, 6, 1), "taken > 2024-06-01"),
        (Field("taken") < "June 2024", 'taken < "June 2024"'),
        (Field("path") == "my trips/*", 'path="my trips/*"'),
        (Like("A (1).jpg"), 'like="A (1).jpg"'),
    ],
)
def test_python_and_text_give_one_tree(tree, text):
    assert (str(tree), parse(text)) == (text, tree)
    assert str(pickle.loads(pickle.dumps(tree))) == text
    assert from_sympy(tree.to_sympy()) == tree


def test_sympys_relations_are_comparisons():
    price = sympy.Symbol("price")
    assert equivalent(from_sympy(sympy.Lt(50, price) & sympy.Ne(price, 99.5)), "price > 50 AND NOT price = 99.5")


def test_a_name_with_a_relation_in_it_parses_as_before():
    for name in ["age>30", "<=50K", "a>b", "Size=<10", "h=a<5", "x<1<2"]:
        assert (parse(name), str(parse(name))) == (Concept(name), name)
    assert satisfiable("size=8 AND size=9")


def test_dates_are_periods():
    assert implies("price < 50", "price <= 100") and not implies("price <= 100", "price < 100")
    assert equivalent("taken > 2024-06", "taken >= 2024-07-01")
    assert equivalent("added = 2024", "added >= 2024-01 AND added < 2025-01")
    assert not satisfiable("price<5 AND price=7")


COMPARISONS = st.builds("{} {} {}".format, st.sampled_from("xxy"), st.sampled_from(list(RELATIONS)), st.integers(1, 3))
QUERIES = st.recursive(
    COMPARISONS | st.just("a"),
    lambda parts: st.builds("({} {} {})".format, parts, st.sampled_from(["AND", "OR", "XOR", "AND NOT"]), parts),
    max_leaves=6,
)


def table(query):
    """The query's truth on a grid that is finer than its numbers."""
    tree, grid = parse(query), [step / 2 for step in range(1, 8)]
    rows = []
    for point in ({"x": x, "y": y, "a": a} for x in grid for y in grid for a in (False, True)):
        spelled = {atom.name: atom.name.split() for atom in atoms(tree)}
        values = {n: RELATIONS[w[1]](point[w[0]], int(w[2])) if w[1:] else point[n] for n, w in spelled.items()}
        rows.append(tree.evaluate(values))
    return rows


@given(QUERIES, QUERIES)
def test_the_logic_agrees_with_arithmetic(first, second):
    rows = table(first)
    assert implies(first, second) == all(map(operator.le, rows, table(second)))
    for rewrite in (simplify, to_cnf, to_dnf):
        assert table(rewrite(first)) == rows
