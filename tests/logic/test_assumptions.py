"""The logic under assumptions, against truth tables and against sets of objects."""

from itertools import product
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from visualgebra import (
    QueryError,
    Rules,
    counterexample,
    equivalent,
    implies,
    parse,
    satisfiable,
    simplify,
    to_cnf,
    to_dnf,
)
from visualgebra.labels.vocabulary import Term, Vocabulary

NAMES = "pqrst"
ROWS = [dict(zip(NAMES, row, strict=True)) for row in product([False, True], repeat=len(NAMES))]


def formulas(atoms, most=5):
    operators = st.sampled_from(["AND", "OR", "XOR", "->", "AND NOT"])
    return st.recursive(
        st.sampled_from(atoms), lambda each: st.builds("({} {} {})".format, each, operators, each), max_leaves=most
    )


@given(formulas(NAMES), formulas(NAMES), st.lists(formulas(NAMES, 3), max_size=3), st.permutations(NAMES))
def test_against_truth_tables(first, second, assumed, order):
    kind, broad = order[:2]
    lines = [*assumed, f"{kind} IS A {broad}"]
    rows = [row for row in ROWS if row[broad] >= row[kind] and all(parse(each).evaluate(row) for each in assumed)]
    if not rows:
        with pytest.raises(QueryError, match="contradict"):
            Rules(assume=lines)
        return
    rules = Rules({"first": first}, assume=lines)
    a, b = ([parse(each).evaluate(row) for row in rows] for each in (first, second))
    assert satisfiable("first", given=rules) == any(a)
    assert implies("first", second, given=rules) == all(y for x, y in zip(a, b, strict=True) if x)
    assert equivalent("first", second, given=rules) == (a == b)
    if (values := counterexample("first", second, given=rules)) is not None:
        assert any(values.items() <= row.items() for row, x, y in zip(rows, a, b, strict=True) if x != y)
    for form in (simplify, to_cnf, to_dnf):
        assert [form("first", given=rules).evaluate(row) for row in rows] == a


def holds(atom, objects):
    """Each object is the set of the words that are true of it."""
    subject, _, least = atom.removeprefix("count(").partition(") >= ")
    return sum(set(subject.split()) <= each for each in objects) >= int(least or 1)


ATOMS = [form.format(noun) for noun in ("puppy", "dog", "animal") for form in ("{}", "red {}", "count({}) >= 2")]
OBJECTS = [
    {*kinds, *colour}
    for kinds in (["animal"], ["dog", "animal"], ["puppy", "dog", "animal"])
    for colour in ([], ["red"])
]
WORLDS = [{atom: holds(atom, objects) for atom in ATOMS} for n in range(4) for objects in product(OBJECTS, repeat=n)]
PUPPIES = Rules(assume="puppy IS A dog")


@given(formulas(ATOMS))
def test_no_real_photo_is_ruled_out(query):
    if not satisfiable(query, given=PUPPIES):
        assert not any(map(parse(query).evaluate, WORLDS))


@pytest.mark.parametrize(("narrow", "broad"), list(product(ATOMS, ATOMS)))
def test_one_atom_implies_another_just_where_objects_say_so(narrow, broad):
    assert implies(narrow, broad, given=PUPPIES) == all(world[broad] for world in WORLDS if world[narrow])


@pytest.mark.parametrize(
    ("narrow", "broad"),
    [
        ("dogs", "animals"),
        ("sofa", "furniture"),
        ("boy", "person"),
        ("dog[area > 0.5]", "animal[area > 0.5]"),
        ("person[near dog]", "person[near animal]"),
        ("count(dog OR car) > 1", "count(animal OR car) > 1"),
        ("apple", "food"),
        ("red old dog", "red animal"),
        ("dog on sofa", "animal on furniture"),
        ("count(animal) < 2", "count(dog) < 2"),
        ("dog running on the beach", "animal"),
    ],
)
def test_the_shipped_broad_words(narrow, broad):
    assert implies(narrow, broad)
    assert not implies(broad, narrow)


@pytest.mark.parametrize(
    ("narrow", "broad"), [("orange", "fruit"), ("fly", "insect"), ("dog", "pet"), ("bird", "wildlife")]
)
def test_a_kind_that_does_not_always_hold(narrow, broad):
    assert not implies(narrow, broad)


def test_a_label_or_a_rule_has_no_shipped_kinds():
    def labels(*names):
        return SimpleNamespace(vocabulary=Vocabulary([Term(name, name) for name in names], open_words=True))

    assert not implies("dog", "animal", given=labels("Animals"))
    assert implies("dog", "animal", given=labels("Dogs"))
    assert not implies("dog", "animal", given=Rules({"animal": "animal AND NOT toy"}, assume="NOT toy"))


def test_kinds_of_other_shapes():
    rules = Rules(assume=["crimson is a red", "pugs or poodles are dogs", "leather boots IS A treat", "there is a sky"])
    for narrow, broad in [("crimson pug", "red animal"), ("red leather boots", "red treat"), ("TRUE", "sky")]:
        assert implies(narrow, broad, given=rules)
    assert not implies("boots", "treat", given=rules)


def test_a_contradiction_names_just_the_lines_that_clash(tmp_path):
    lines = [
        "assume: x OR y",
        "assume: young",
        "young: puppy",
        "assume: z",
        "assume: puppy IS A dog",
        "assume: NOT dog",
    ]
    (tmp_path / "book").write_text("\n".join(lines))
    with pytest.raises(QueryError) as error:
        Rules.read(tmp_path / "book")
    assert [line.partition(", ")[2] for line in str(error.value).splitlines()[1:]] == [
        "line 2: young",
        "line 5: puppy IS A dog",
        "line 6: NOT dog",
    ]
