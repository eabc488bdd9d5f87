"""IMPLIES, IFF, NAND, NOR and XNOR."""

from itertools import product
from types import SimpleNamespace

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from visualgebra import Concept, Phrase, QueryError, equivalent, from_sympy, parse, read_query
from visualgebra.labels.vocabulary import Term, Vocabulary

SYMPY = {"AND": sympy.And, "OR": sympy.Or, "XOR": sympy.Xor, "NAND": sympy.Nand, "NOR": sympy.Nor}
SYMPY |= dict.fromkeys(["->", "IMPLIES", "→"], sympy.Implies)
SYMPY |= dict.fromkeys(["<->", "IFF", "↔", "XNOR"], sympy.Equivalent)
FORMULAS = st.recursive(
    st.sampled_from([(name, sympy.Symbol(name)) for name in "pqr"]),
    lambda parts: st.builds(
        lambda a, word, b: (f"({a[0]} {word} {b[0]})", SYMPY[word](a[1], b[1])),
        parts,
        st.sampled_from(list(SYMPY)),
        parts,
    ),
    max_leaves=5,
)


@given(FORMULAS)
def test_every_operator_agrees_with_sympy(formula):
    text, oracle = formula
    queries = [parse(text), read_query(text).query, from_sympy(oracle), from_sympy(parse(text).to_sympy())]
    for row in product([False, True], repeat=3):
        values = dict(zip("pqr", row, strict=True))
        assert {query.evaluate(values) for query in queries} == {bool(oracle.subs(values))}


@pytest.mark.parametrize(
    ("typed", "means"),
    [
        ("p OR q -> r AND s", "NOT (p OR q) OR r AND s"),
        ("p -> q -> r", "NOT p OR NOT q OR r"),
        ("p -> q <-> r", "NOT ((NOT p OR q) XOR r)"),
        ("p NAND q OR r", "NOT (p AND q) OR r"),
        ("p AND q NOR r", "NOT (p AND q OR r)"),
        ("NOT p XNOR q OR r", "NOT (NOT p XOR q) OR r"),
        ("bicycle->helmet", "NOT bicycle OR helmet"),
        ('p<->(q)->"r s"', 'NOT (p XOR (NOT q OR "r s"))'),
        ('p->"r s"', 'NOT p OR "r s"'),
        ("price<5->red car", "NOT price<5 OR red car"),
        ("AT MOST 1 OF (p -> q, r)", "AT MOST 1 OF (NOT p OR q, r)"),
        ("land=NOR OR NAND", 'land="NOR" OR "NAND"'),
    ],
)
def test_precedence(typed, means):
    assert equivalent(typed, means)
    assert equivalent(str(parse(typed)), means)


@pytest.mark.parametrize(
    ("typed", "means"),
    [
        ("NEITHER cat NOR dog NOR bird", "NOT (cat OR dog OR bird)"),
        ("neither (cat OR bird) NOR dog", "NOT (cat OR dog OR bird)"),
        ("cat[x > 0.5] NOR dog", "NOT (cat[x > 0.5] OR dog)"),
        ("(cat OR bird)[x > 0.5] NOR dog[red]", "NOT (cat[x > 0.5] OR bird[x > 0.5] OR red dog)"),
        ("cat[x > 0.5] IMPLIES dog", "NOT cat[x > 0.5] OR dog"),
        ("no cats NOR dogs", "NOT (cat OR dog)"),
        ("two dogs -> no cat", "NOT count(dog) = 2 OR NOT cat"),
        ("dog without leash IMPLIES cat or bird", "NOT dog OR leash OR cat OR bird"),
    ],
)
def test_among_everyday_words(typed, means):
    assert equivalent(typed, means)
    assert equivalent(parse(typed), means)


@pytest.mark.parametrize("read", [parse, read_query])
@pytest.mark.parametrize("text", ["p NAND q NAND r", "p AND q NAND r", "p NOR q OR r", "p XOR q XNOR r", "p<->q<->r"])
def test_a_chain_needs_brackets(read, text):
    with pytest.raises(QueryError, match=r"needs brackets.*\(column"):
        read(text)


@pytest.mark.parametrize("text", ["p ->", "-> p", "p NAND", "p -> OR q", "p => q", "p <=> q", "p --> q", "p <- q"])
def test_a_mistake_is_refused(text):
    with pytest.raises(QueryError):
        read_query(text)


def test_lower_case_and_labels_stay_names():
    assert parse("p nand q").words == ("p", "nand", "q")
    labels = SimpleNamespace(vocabulary=Vocabulary([Term(name, name) for name in ("cheap NAND chip", "in->out")]))
    for name in ("cheap NAND chip", "in->out"):
        assert read_query(name, labels).query == read_query(parse(name), labels).query == Concept(name)


@pytest.mark.parametrize("name", ["NAND", "IFF", "a->b", "a→b=c"])
def test_such_a_name_reads_back(name):
    assert parse(str(Concept(name))) == Concept(name)
    assert parse(str(Phrase("red", name, "car"))).words == ("red", name, "car")


def test_in_python():
    a, b = Concept("a"), Concept("b")
    assert (a >> b) == ("a" >> b) == (a >> "b") == parse("a -> b")
