"""Conditions in brackets: how they are read and printed, and what the logic knows of them."""

import pickle
import random

import pandas as pd
import pytest
from boxed_worlds import query, random_box

from visualgebra import (
    Attribute,
    Concept,
    Field,
    Labels,
    LimitError,
    Number,
    QueryError,
    Relation,
    equivalent,
    from_sympy,
    implies,
    parse,
    read_query,
    satisfiable,
    simplify,
)


@pytest.mark.parametrize(
    ("made", "text"),
    [
        (Concept("person").where("area<0.01"), "person[area < 0.01]"),
        (Concept("dog").where(Field("x") >= 0.5).where(~Attribute("red")), "dog[x >= 0.5 AND NOT red]"),
        (parse("red car OR bus").where("score > 90%"), "red car[score > 0.9] OR bus[score > 0.9]"),
        (Concept("a [b]").where('inside "c]"[y<1]'), '"a [b]"[inside "c]"[y < 1]]'),
        (Number("dog OR cat[truncated]") >= 2, "count(dog OR cat[truncated]) >= 2"),
        (Number(Concept("object").where("NOT near object")) == 1, "count(object[NOT near object]) = 1"),
        (Relation("above")("dog[area > 0.1]", "red cat[x < 0.5]"), "dog[area > 0.1] above red cat[x < 0.5]"),
    ],
)
def test_python_and_text_give_one_query(made, text):
    assert str(pickle.loads(pickle.dumps(made))) == text == str(read_query(made).query) == str(read_query(text).query)
    assert parse(text) == made and equivalent(from_sympy(made.to_sympy()), made)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("dog [truncated]", "dog[truncated]"),
        ("(dog or cat)[x>0.5][red]", "dog[x > 0.5 AND red] OR cat[x > 0.5 AND red]"),
        ("red (dog[x > 0.5] OR cat)", "red dog[x > 0.5] OR red cat"),
        ("person[overlaps (bicycle OR a horse)]", "person[overlaps bicycle OR overlaps horse]"),
        ("two teddy bears[to the left of dog] without cats[x > 0.5]!", None),
        ("red or blue car[area < 0.1] -dog[red]", "(red car[area < 0.1] OR blue car[area < 0.1]) AND NOT dog[red]"),
        ("dog[red]AND cat", "dog[red] AND cat"),
        ("cat->dog[red]", "NOT cat OR dog[red]"),
        ("count(red objects) > 1", "count(object[red]) > 1"),
        ("size[cm] > 3", "size[cm] > 3"),
    ],
)
def test_brackets_among_everyday_words(text, meant):
    meant = meant or 'count("teddy bears"[left of dog]) = 2 AND NOT cats[x > 0.5]'
    assert str(read_query(text).query) == meant == str(read_query(meant).query)


def test_a_label_or_a_fact_of_the_same_spelling_wins():
    columns = {"size[cm]": [2, 5.5], "dog[red]": [1, 0], "heel [high]": [0, 1], "object": [1, 0], "boots": [1, 1]}
    labels = Labels.from_frame(pd.DataFrame({"image": ["a", "b"], "code": ["x[2]", "y[1]"], **columns}), facts=["code"])
    expected = {"size[cm] > 3": 1, "dog[red]": 0, "heel [high] boots": 1, "code=x[2]": 0, "code=y[1]": 1}
    expected |= {"count(object) >= 1": 0, "count(dog[red]) = 0": 1}
    for text, row in expected.items():
        for form in (text, parse(text), str(labels.vocabulary.bind(text))):
            assert labels.truth(form).tolist() == [row == 0, row == 1], text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dog[area > 0.1", "unclosed bracket"),
        ("dog[overlaps]", "nothing after 'overlaps'"),
        ("dog[]", "empty brackets"),
        ("dog[area > 500]", "share from 0 to 1"),
        ("dog[width > 0.5]", "brackets compare area, x, y and score"),
        ("dog[red AND]", "nothing after AND"),
        ("dog[count(cat) > 1]", "cannot stand in brackets"),
        ("dog[x > 0.5] sleeping", "only a relation"),
        ("dog overlaps cat[x > 0.5]", r"as in dog\[overlaps cat\[x > 0.5\]\]"),
        ("near cat[x > 0.5]", "needs brackets"),
        ("person[without helmet]", "brackets take AND, OR and NOT"),
        ("person[overlaps bicycle OR car]", r"write person\[overlaps car\]"),
        ("(dog AND cat)[x > 0.5]", "brackets follow one noun"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(QueryError, match=message):
        read_query(text)


def test_a_word_is_substituted_in_and_before_brackets():
    replaced = parse("pet[near pet[x > 0.5]] AND count(pet OR bird) > 1").substitute({"pet": "red cat"})
    assert str(replaced) == "red cat[near red cat[x > 0.5]] AND count(red cat OR bird) > 1"
    assert str(parse("pet[x > 0.5]").substitute({"pet": "cat OR dog"})) == "cat[x > 0.5] OR dog[x > 0.5]"


def test_nesting_has_a_limit():
    with pytest.raises(LimitError, match="limit of 8 levels"):
        parse("dog[near " * 5000 + "cat" + "]" * 5000)


def test_what_the_logic_knows():
    assert implies("dog[area > 0.2]", "dog[area > 0.1] AND dog") and not implies("dog[area > 0.1]", "dog[area > 0.2]")
    assert not satisfiable("count(car) = 1 AND red car AND (NOT red) car")
    assert satisfiable("count(car) = 2 AND red car AND (NOT red) car") and not satisfiable("dog[x > 0.5 AND x < 0.4]")
    assert equivalent("dog[red AND NOT old]", "red (NOT old) dog") and equivalent("dog[above cat]", "cat below dog")
    assert equivalent("dog[x > 0.5] OR dog[x <= 0.5]", "dogs") and equivalent("count(dog OR cat) >= 1", "cat OR dog")
    assert implies("count(dog[area > 0.2]) >= 3", "count(dog[area > 0.1] OR cat) > 2 AND count(object) > 1")
    assert implies("hat[inside person]", "hat[near person] AND person") and not implies("dog[NOT near cat]", "cat")
    assert not implies("dog[x > 0.5] AND dog[y > 0.5]", "dog[x > 0.5 AND y > 0.5]")
    assert str(simplify("dog[area > 0.2] AND dog[area > 0.1]")) == "dog[area > 0.2]"


@pytest.mark.parametrize("seed", range(60))
def test_the_logic_never_rules_out_a_picture(seed):
    rng = random.Random(seed)
    texts, tests = zip(*(query(rng, 0) for _ in range(4)), strict=True)
    worlds = ([random_box(rng) for _ in range(rng.randrange(7))] for _ in range(60))
    for outcome in {tuple(holds(world) for holds in tests) for world in worlds}:
        text = " AND ".join(f"{'' if true else 'NOT '}({text})" for text, true in zip(texts, outcome, strict=True))
        assert satisfiable(text), text
    read = read_query(text).query
    assert read_query(str(read)).query == read == pickle.loads(pickle.dumps(read))
