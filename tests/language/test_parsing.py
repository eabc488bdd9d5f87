import json
import operator
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import queries

from visualgebra import Attribute, Concept, Not, VisualgebraError, at_least, exactly, parse
from visualgebra.language.expression import Count, Phrase
from visualgebra.language.parsing import MAX_LENGTH, MAX_NESTING


def tree(node):
    if isinstance(node, Concept):
        return node.name
    if isinstance(node, Phrase):
        return ["phrase", *node.words]
    head = f"{node.bound} {node.number}" if isinstance(node, Count) else type(node).__name__.lower()
    return [head, *map(tree, node.operands)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nothing OR origami", ["or", "nothing", "origami"]),
        ("a OR b XOR c AND NOT d", ["or", "a", ["xor", "b", ["and", "c", ["not", "d"]]]]),
        ("a^b&!c", ["xor", "a", ["and", "b", ["not", "c"]]]),
        ("(a AND b) AND (c AND a)", ["and", "a", "b", "c", "a"]),
        ("x NOT y NOT z OR w", ["or", ["and", "x", ["not", "y"], ["not", "z"]], "w"]),
        ("NOT(a)", ["not", "a"]),
        ("mother of pearl", ["phrase", "mother", "of", "pearl"]),
        ("exactly 2 of them", ["phrase", "exactly", "2", "of", "them"]),
        ("at  Least 2 of(a, b c, NOT d)", ["AT LEAST 2", "a", ["phrase", "b", "c"], ["not", "d"]]),
        ("true AND TRUE", ["and", "true", ["constant"]]),
        ("(red OR dark blue) hat", ["or", ["phrase", "red", "hat"], ["phrase", "dark", "blue", "hat"]]),
        ("kids' shoes OR men’s", ["or", ["phrase", "kids'", "shoes"], "men’s"]),
        ("'men's wear' OR „Größe 5“", ["or", "men's wear", "Größe 5"]),
        ('"Heel Height" = "5in & over"', "Heel Height=5in & over"),
        ("blurry=TRUE", "blurry=TRUE"),
        ("cafe\u0301\u00a0AND\u3000b", ["and", "café", "b"]),
    ],
)
def test_trees(text, expected):
    assert tree(parse(text)) == expected


@pytest.mark.parametrize(
    ("text", "words", "column"),
    [
        ("  ", "the query is empty", 0),
        ("x OR AND y", "a doubled operator", 5),
        ("x &&& y", "a doubled operator", 4),
        ("x XOR", "nothing after XOR", 2),
        ("(x AND) OR y", "nothing after AND", 3),
        ("NOT", "nothing after NOT", 0),
        ("(AND x)", "nothing before AND", 1),
        ("x AND ((y)", "an unclosed bracket", 6),
        ("(x))", "a stray bracket", 3),
        ("x AND ( )", "empty brackets", 6),
        ("x 'tall", "an unclosed quote", 2),
        ("x OR “”", "an empty name", 5),
        ("(x, y)", "write AND for both, or OR", 2),
        ("AT MOST 1 OF (x,)", "nothing after the comma", 15),
        ("靴 -y", "write NOT", 3),
        ("red (x AND y) OR z", "only OR may stand inside a phrase", 7),
        ("x = ", "a name on each side", 2),
        ("x != y", "NOT column=value", 2),
    ],
)
def test_errors_show_the_query_a_caret_and_the_cause(text, words, column):
    with pytest.raises(VisualgebraError, match=words) as error:
        parse(text)
    _, shown, caret = str(error.value).split("\n")
    assert shown == f"  {text}"
    assert caret.index("^") - 2 == column


def test_an_error_names_its_line():
    with pytest.raises(VisualgebraError, match="line 2, column 5"):
        parse("a AND\nb   )")


def test_shared_cases(shared):
    for line in (shared / "cases" / "queries.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        if "tree" in case:
            assert tree(parse(case["query"])) == case["tree"]
        else:
            with pytest.raises(VisualgebraError, match=case["error"].split(":")[0]):
                parse(case["query"])


AWKWARD = ["AND", "not", "TRUE", "at", "least", "2", "of", "=", "a=", "=b", "a=OR", "\\", '"', "'", "-", " ", "\n"]
NAMES = st.text(min_size=1) | st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=3).map("".join)


@given(NAMES, NAMES, NAMES)
def test_any_names_survive_printing(a, b, c):
    query = Attribute(a)(Concept(b)) & ~Concept(c) | exactly(1, Concept(a), Attribute(c)(Concept(a)))
    assert parse(str(query)) == query
    assert parse(str(Concept(a))).name == Concept(a).name


@given(queries(["a", "b", "red hat", '"x y"']))
def test_any_tree_survives_printing_and_pickling(query):
    for copy in (parse(str(query)), pickle.loads(pickle.dumps(query))):
        assert tree(copy) == tree(query)
        assert copy == query
        assert hash(copy) == hash(query)


@given(st.lists(st.sampled_from([*AWKWARD, *"()(),|^!“’", "x", " y ", "EXACTLY 1 OF ("]), max_size=8).map("".join))
def test_any_text_parses_or_raises_our_error(text):
    try:
        query = parse(text)
    except VisualgebraError as error:
        assert str(error).endswith("^")
    else:
        assert parse(str(query)) == query


def test_python_builds_the_same_trees():
    query = Attribute("leather")(Concept("boots")) & (Concept("zipper") | Concept("buckle"))
    assert query == parse("LEATHER boots AND (zipper OR buckle)")
    assert query != parse("leather boots AND (buckle OR zipper)")
    assert at_least(2, ["a", "b"], Concept("c") ^ "d") == parse("AT LEAST 2 OF (a, b, c XOR d)")
    assert Concept("Straße") == Concept("STRASSE")
    assert Concept("a b") != parse("a b")


def test_an_expression_is_immutable_and_has_no_truth_value():
    with pytest.raises(AttributeError):
        Concept("a").name = "b"
    with pytest.raises(VisualgebraError, match="a & b"):
        _ = Concept("a") and Concept("b")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a" * (MAX_LENGTH + 1), "length limit"),
        ("(" * (MAX_NESTING + 1) + "a" + ")" * (MAX_NESTING + 1), "nesting limit"),
        ("(a OR b) " * 40, "limit of 10,000 phrases"),
    ],
    ids=["length", "nesting", "phrases"],
)
def test_limits_are_named(text, limit):
    with pytest.raises(VisualgebraError, match=limit):
        parse(text)


@pytest.mark.parametrize("join", [operator.and_, operator.or_, operator.xor])
def test_a_count_without_its_brackets_says_what_it_lacks(join):
    with pytest.raises(VisualgebraError, match="put a comparison in brackets"):
        join(2, Concept("cat"))


def test_fold_visits_each_node_with_the_results_of_its_operands():
    def count_nots(node, below):
        match node:
            case Not():
                return 1 + sum(below)
            case _:
                return sum(below)

    assert parse("NOT (a OR NOT b AND c)").fold(count_nots) == 2
