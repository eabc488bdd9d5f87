import pickle

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import assignments, queries, table
from sympy.logic import boolalg

from visualgebra import (
    And,
    Concept,
    LimitError,
    Or,
    Phrase,
    QueryError,
    at_least,
    equivalent,
    from_sympy,
    parse,
    to_cnf,
    to_dnf,
)

NAMES = ["a", "S", "lambda", "hot dog", "(NOT red) car"]
WORLDS = assignments(NAMES)
A, B, C = sympy.symbols("a b c")


@settings(max_examples=40)
@given(queries(NAMES, max_leaves=6))
def test_from_sympy_undoes_to_sympy(query):
    assert table(from_sympy(query.to_sympy()), WORLDS) == table(query, WORLDS)


@settings(max_examples=60)
@given(st.text(min_size=1) | st.sampled_from(["lace up", "a AND b", '"x"', "(NOT a) b", "TRUE", "a=b c"]))
def test_any_name_comes_back_as_what_it_was(name):
    for atom in (Concept(name), Phrase(name, "car"), Phrase("red", name, negated=[0])):
        assert from_sympy(pickle.loads(pickle.dumps((~atom).to_sympy()))) == ~atom
        assert atom.to_sympy().subs({sympy.Symbol(atom.name): True}) == sympy.true


@pytest.mark.parametrize("kind", ["Implies", "Equivalent", "ITE", "Nand", "Nor", "Xnor"])
def test_sympys_other_operators(kind):
    boolean = getattr(boolalg, kind)(*[A, B | ~C, C][: 2 if kind == "Implies" else 3])
    for world in assignments("abc"):
        assert from_sympy(boolean).evaluate(world) == bool(boolean.subs(world))


@pytest.mark.parametrize(
    ("boolean", "words"),
    [
        (A + B, "Booleans of symbols"),
        (C & (A > B), "a > b"),
        ("a & b", "not str"),
        (A & ~sympy.Symbol("A"), "one concept"),
    ],
)
def test_what_is_no_query_is_refused(boolean, words):
    with pytest.raises(QueryError, match=words):
        from_sympy(boolean)


def test_a_count_too_large_for_sympy_is_refused():
    with pytest.raises(LimitError, match="limit of 200,000"):
        at_least(11, [f"c{n}" for n in range(22)]).to_sympy()


@pytest.mark.parametrize(("pairs", "maker"), [(3, "SOPform"), (5, "to_cnf"), (8, "to_cnf"), (9, None)])
def test_sympy_makes_the_normal_forms_up_to_a_size(pairs, maker, monkeypatch):
    called = []
    for name in ("SOPform", "to_cnf"):
        real = getattr(sympy, name)
        monkeypatch.setattr(sympy, name, lambda *args, name=name, real=real: called.append(name) or real(*args))
    query = Or(*(f"a{n} AND b{n}" for n in range(pairs)))
    form = to_cnf(query)
    assert called == ([maker] if maker else [])
    assert len(form.operands) == 2**pairs
    assert equivalent(form, query)


def test_sympys_form_loses_what_it_can_spare():
    others = And(*"cdefgh")
    assert to_dnf(parse("a AND b OR a AND NOT b OR a AND z") & others) == "a" & others


def test_sympy_is_given_a_parity_in_the_shape_that_suits_the_form():
    parity = parse(" XOR ".join("abcdefgh"))
    assert len(to_cnf(parity).operands) == len(to_dnf(parity).operands) == 128
