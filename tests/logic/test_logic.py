import pickle
import random
import subprocess
import sys
from functools import reduce

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from oracles import assignments, holds, queries, rewritten, table

from visualgebra import (
    Concept,
    VisualgebraError,
    at_least,
    complexity,
    counterexample,
    equivalent,
    implies,
    parse,
    satisfiable,
    simplify,
    to_cnf,
    to_dnf,
)
from visualgebra.language.expression import And, Atom, Constant, Not, Or, signed
from visualgebra.logic.canonical import canonical
from visualgebra.logic.diagram import Diagram
from visualgebra.logic.theory import Theory

NAMES = ["a", "b", "c", "S", "lambda", "hot dog", "dog"]
WORLDS = assignments(NAMES)
QUERIES = queries(NAMES)
PADDING = [Concept(f"p{i}") for i in range(13)]


@given(QUERIES, QUERIES)
def test_decisions_agree_with_truth_tables(a, b):
    left, right = table(a, WORLDS), table(b, WORLDS)
    assert satisfiable(a) == any(left)
    assert equivalent(a, b) == (left == right)
    assert implies(a, b) == all(y for x, y in zip(left, right, strict=True) if x)
    if (values := counterexample(a, b)) is not None:
        assert holds(a, values) != holds(b, values)


@given(QUERIES, st.sampled_from(WORLDS))
def test_evaluate_and_sympy_agree_with_the_oracle(query, world):
    assert query.evaluate(world) is holds(query, world)
    assert bool(query.to_sympy().subs({sympy.Symbol(name): value for name, value in world.items()})) == holds(
        query, world
    )


def groups(form, outer, inner):
    """The groups of a normal form, after checking that it is one."""
    if isinstance(form, Constant):
        return []
    found = form.operands if isinstance(form, outer) else [form]
    for group in found:
        for literal in group.operands if isinstance(group, inner) else [group]:
            assert isinstance(literal.operands[0] if isinstance(literal, Not) else literal, Atom)
    return found


@given(QUERIES)
def test_normal_forms_keep_the_meaning_and_the_bounds(query):
    size, cnf, dnf, simple = complexity(query), to_cnf(query), to_dnf(query), simplify(query)
    assert table(cnf, WORLDS) == table(dnf, WORLDS) == table(simple, WORLDS) == table(query, WORLDS)
    assert len(groups(cnf, And, Or)) <= size.cnf_clauses
    assert len(groups(dnf, Or, And)) <= size.dnf_terms
    assert complexity(simple).literals <= size.literals


@given(queries(NAMES, max_leaves=6), st.booleans())
def test_normal_forms_past_twelve_names(query, padded):
    wide = query & And(*PADDING)
    worlds = [world | {name.name: True for name in PADDING} | {"p3": padded} for world in WORLDS[::3]]
    cnf, dnf = to_cnf(wide), to_dnf(wide)
    groups(cnf, And, Or), groups(dnf, Or, And)
    assert table(cnf, worlds) == table(dnf, worlds) == table(simplify(wide), worlds) == table(wide, worlds)


@pytest.mark.parametrize(
    ("query", "simple"),
    [("a OR (a AND b)", "a"), ("a OR NOT a", "TRUE"), ("NOT NOT (b AND b)", "b"), ("a XOR b", "a XOR b")],
)
def test_simplify(query, simple):
    assert simplify(query) == parse(simple)


@given(QUERIES)
def test_the_canonical_form_depends_on_meaning_alone(query):
    form, positive = canonical(query, Theory())
    assert table(signed(form, positive), WORLDS) == table(query, WORLDS)
    assert canonical(to_cnf(query) & (Concept("z") | ~Concept("z")), Theory()) == (form, positive)
    assert canonical(~to_dnf(query), Theory()) == (form, not positive)


@given(QUERIES, st.integers(0, 1000))
def test_the_canonical_form_of_a_large_query_ignores_how_it_is_written(query, seed):
    wide = Or(*(And(*PADDING[i : i + 2], ~PADDING[i - 3]) for i in range(12)), query & PADDING[0])
    form, positive = canonical(wide, Theory())
    assert canonical(rewritten(wide, random.Random(seed)), Theory()) == (form, positive)
    assert canonical(~wide, Theory()) == (form, not positive)
    assert equivalent(signed(form, positive), wide)


def test_with_no_labels_the_logic_knows_a_phrase_from_a_compound():
    assert implies("red car", "car") and implies("big red old wet wooden chair", "wet chair")
    assert not implies("hot dog", "dog")


@pytest.mark.parametrize("text", ["Dogs AND leather ankle boots", "t-shirt OR <=50K", "width=wide AND a.jpg", "age>30"])
def test_with_no_labels_names_come_back_as_they_were_typed(text):
    for result in (to_cnf(text), to_dnf(text), simplify(text)):
        assert (str(result), [atom.name for atom in result.atoms()]) == (text, [a.name for a in parse(text).atoms()])
    assert parse(text).evaluate(counterexample(text, "FALSE"))


def large_queries():
    names = [Concept(f"c{i}") for i in range(10_000)]
    nested = "".join(f"c{i} {'AND' if i % 2 else 'OR'} (" for i in range(500)) + "x" + ")" * 500
    return {
        "ors": lambda: parse(" OR ".join(map(str, names))),
        "brackets": lambda: parse(nested),
        "loop": lambda: reduce(lambda query, name: query | name, names),
        "alternating": lambda: reduce(
            lambda query, i: query & names[i] if i % 2 else query | names[i], range(1, 10_000), names[0]
        ),
        "nots": lambda: parse("NOT " * 5000 + "a"),
    }


@pytest.mark.parametrize("kind", large_queries())
def test_large_queries_do_not_recurse(kind):
    query = large_queries()[kind]()
    copy = parse(str(query))
    assert copy == query == pickle.loads(pickle.dumps(query))
    assert hash(copy) == hash(query)
    assert not equivalent(query, copy & Concept("other"))
    assert abs(Diagram(query, Theory()).root) > 1
    assert canonical(query, Theory())[0] == canonical(~copy, Theory())[0]


def test_a_long_chain_is_its_own_normal_form():
    chain = Or(*(Concept(f"c{i}") for i in range(10_000)))
    assert to_cnf(chain) == to_dnf(chain) == chain


def test_what_is_too_large_is_refused_with_the_limit():
    pairs = Or(*(Concept(f"a{i}") & Concept(f"b{i}") for i in range(40)))
    assert complexity(pairs).cnf_clauses == 2**40
    with pytest.raises(VisualgebraError, match="limit of 10,000"):
        to_cnf(pairs)
    rng = random.Random(0)
    tangle = Or(*(And(*(f"c{i}" for i in rng.sample(range(100), 4))) for _ in range(60)))
    with pytest.raises(VisualgebraError, match="limit of 5,000 steps"):
        Diagram(tangle, Theory(), 5000)
    with pytest.raises(VisualgebraError, match="limit of 50,000"):
        satisfiable(at_least(500, [f"c{i}" for i in range(1000)]))


def test_the_logic_never_imports_torch():
    script = (
        "import sys, visualgebra as v; from visualgebra.cli.main import main\n"
        "q = v.parse('a XOR b'); v.to_cnf(q), v.to_dnf(q), v.simplify(q), v.complexity(q), v.implies(q, 'a')\n"
        "assert main(['equiv', 'a', 'b']) == 1 and main(['normalize', 'a | b', '--form', 'dnf']) == 0\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
