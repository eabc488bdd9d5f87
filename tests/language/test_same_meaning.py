"""Equal expressions mean the same, and printing or pickling one keeps its meaning."""

import pickle
from contextlib import suppress
from itertools import combinations, product

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import visualgebra
from visualgebra import (
    And,
    Attribute,
    Concept,
    Field,
    Labels,
    Like,
    Number,
    Phrase,
    QueryError,
    Relation,
    at_least,
    counterexample,
    equivalent,
    parse,
    read_query,
)
from visualgebra.english.reading import bind
from visualgebra.language.conditions import within
from visualgebra.language.expression import Expression
from visualgebra.language.lexicon import ANY_NAME, Lexicon, Term

pytestmark = pytest.mark.filterwarnings("ignore:the query was read as")

# Words that run together, or that a sentence may take for its own.
BEFORE = ["red", "dark", "blue", "hot", "sleeping", "teddy", "two", "no", "foo", "dog", "toy", "lace up", "a", "on"]
NOUNS = ["cat", "dogs", "dog", "bear", "photo", "running", "beach", "bar", "only", "wine glass"]
LABELLED = Lexicon(
    [Term("sleeping", "pose", "sleeping", "attribute"), *(Term(name, "kind", name, "object") for name in NOUNS[:4:2])],
    open_words=True,
    regions=True,
)


def meaning(query, lexicon=ANY_NAME):
    """The bound tree in the names that a model would be asked for, which no method of comparing can blur."""
    try:
        bound = bind(query, lexicon)
    except QueryError:
        return "refused"

    def shape(node, below=()):
        if node.operands:
            flat = [each for part in below for each in (part[1] if part[0] == type(node).__name__ else [part])]
            return type(node).__name__, flat
        kind = "Concept" if isinstance(node, Concept) else type(node).__name__  # a comparison may be a label
        return kind, getattr(node, "key", str(node)), [shape(part) for part in getattr(node, "parts", ())]

    return bound.fold(shape)


def spelled(words, forms):
    return " ".join(form.format(word) for form, word in zip(forms, words, strict=False))


def spellings(words):
    """The same words as a tree in every way: bare, in brackets, in quotes, and through each builder."""
    built = [Phrase(*words), Attribute(words[0])(Phrase(*words[1:]) if words[2:] else Concept(words[1]))]
    return built + [parse(spelled(words, forms)) for forms in product(FORMS, repeat=len(words))]


FORMS = ["{}", "({})", '"{}"']
RUNS = st.tuples(*map(st.sampled_from, [BEFORE, NOUNS])) | st.tuples(*map(st.sampled_from, [BEFORE, BEFORE, NOUNS]))
THINGS = st.one_of(
    st.sampled_from(NOUNS).map(Concept),
    RUNS.map(lambda words: Phrase(*words)),
    st.builds(spelled, RUNS, st.tuples(*[st.sampled_from(FORMS)] * 3)).map(parse),
)
TEXTS = ["pets except (cats or dogs)", "dog without cat", "two dogs", "man riding horse", "price under $1,000"]
TEXTS += ["dog -> red or blue car", "cat NAND sleeping dog", "cat <-> (sleeping) dog", "cat NOR dog"]
CONDITIONS = ["area < 0.1", "red OR NOT wet", "near (sleeping) cat", "on dog[x > 0.5] -> sleeping"]


@st.composite
def atoms(draw):
    first, second = draw(THINGS), draw(THINGS)
    makers = [
        lambda: first,
        lambda: Number(first) >= 2,
        lambda: Relation(draw(st.sampled_from(["on", "left of"])))(first, second),
        lambda: (~Attribute(draw(st.sampled_from(BEFORE))))(first),
        lambda: first.where(draw(st.sampled_from(CONDITIONS))),
        lambda: Number(first.where(draw(st.sampled_from(CONDITIONS)))) == 1,
        lambda: parse(f"person[NOT overlaps {first}] AND count({first} OR {second}) > 1"),
        lambda: parse(draw(st.sampled_from(TEXTS))),
        lambda: And(draw(st.sampled_from(TEXTS)), "cat"),
        lambda: read_query(first).query,
        lambda: draw(st.sampled_from([Field("price") < 100, Field("camera") == "Canon R5", Like("A.jpg")])),
    ]
    with suppress(QueryError):
        return draw(st.sampled_from(makers))()
    return assume(False)


def _joined(parts):
    operators = [And, Expression.__or__, Expression.__xor__, lambda a, b: a & ~b, lambda a, b: at_least(1, a, b)]
    operators.append(Expression.__rshift__)
    return st.builds(lambda join, first, second: join(first, second), st.sampled_from(operators), parts, parts)


QUERIES = st.recursive(atoms(), _joined, max_leaves=3)


@settings(max_examples=25, derandomize=True)
@given(RUNS)
def test_equal_expressions_mean_the_same(words):
    for first, second in combinations(spellings(words), 2):
        if first == second:
            assert hash(first) == hash(second)
            assert all(meaning(first, each) == meaning(second, each) for each in (ANY_NAME, LABELLED))


@settings(max_examples=25, derandomize=True)
@given(RUNS)
def test_only_brackets_that_change_nothing_are_dropped(words):
    words = [word.replace(" ", "-") for word in words]
    for text in (spelled(words, forms) for forms in product(FORMS[:2], repeat=len(words))):
        assert meaning(parse(text)) == meaning(text), text


@settings(max_examples=150, derandomize=True)
@given(QUERIES)
def test_what_prints_reads_back_with_its_meaning(query):
    expected = meaning(query)
    assume(expected != "refused")
    assert meaning(str(query)) == meaning(parse(str(query))) == expected
    assert meaning(pickle.loads(pickle.dumps(query))) == expected
    for lexicon in (ANY_NAME, LABELLED):
        if meaning(query, lexicon) != "refused":
            assert meaning(str(bind(query, lexicon)), lexicon) == meaning(query, lexicon)


@settings(max_examples=30, derandomize=True)
@given(QUERIES)
def test_every_node_that_fold_meets_is_public(query):
    assume(meaning(query) != "refused")
    for tree in (query, read_query(query).query):
        assert tree.fold(lambda node, below: all(below) and type(node).__name__ in visualgebra.__all__)
        assert {type(each).__name__ for atom in tree.atoms() for each in within(atom)} <= set(visualgebra.__all__)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (parse("sleeping cat"), Attribute("sleeping")(Concept("cat"))),
        (parse("foo bar"), Phrase("foo", "bar")),
        (parse("dog without cat"), Phrase("dog", "without", "cat")),
        (parse("pets except (cats or dogs)"), parse("pets except cats OR pets except dogs")),
        (parse("like=A.jpg"), parse("like=a.jpg")),
    ],
    ids=str,
)
def test_what_differs_in_meaning_is_not_equal(first, second):
    assert not equivalent(first, second)
    assert first != second and str(first) != str(second)


@pytest.mark.parametrize("words", [("sleeping", "cat"), ("foo", "bar")])
def test_a_counterexample_tells_a_phrase_from_its_bare_words(words):
    first, second = parse(" ".join(words)), Phrase(*words)
    values = counterexample(first, second)
    assert first.evaluate(values) != second.evaluate(values)


def test_brackets_that_change_nothing_do_not_count():
    assert parse("red car") == Phrase("red", "car") == Attribute("red")("car") == parse('(red) "car"')
    for noun in ("teddy bear", "sports car"):
        assert str(Attribute("red")(noun)) == f"red {noun}"
    assert parse("size=8") != parse("size = 8")  # only the second rules out size=9
    assert parse("width < 5M") != parse("width < 5m")


@pytest.mark.parametrize(
    ("query", "mapping", "expected"),
    [
        ("dogs AND NOT puppy", {"dog": "cat"}, "cat AND NOT puppy"),
        ("dog", {"dogs": "cat"}, "cat"),
        ("dog OR dogs", {"dog": "a", "dogs": "b"}, "a OR b"),
        ("red dog AND red car", {"dog": "cat OR old bird"}, "(red cat OR red old bird) AND red car"),
        ("red (NOT old) dogs", {"red": "blue OR green", "old": "wet"}, "blue (NOT wet) dogs OR green (NOT wet) dogs"),
        ("big red dogs", {"red dog": "fox", "dog": "cat"}, "big fox"),
        ("count(red dogs) > 1", {"dog": "cat"}, "count(red cat) > 1"),
        ("two dogs", {"dog": "cat"}, "count(cat) = 2"),
        ("dog left of a cat", {"dog": "cat", "cat": "dog"}, "cat left of dog"),
        ("dogs[tiny AND near dog]", {"dog": "cat", "tiny": "area < 0.01"}, "cat[area < 0.01 AND near cat]"),
        ("count(dogs) > 1", {"dog": "cat OR bird"}, "count(cat OR bird) > 1"),
        ("dog -> leash", {"dog": "cat"}, "NOT cat OR leash"),
        ("pets except (cats or dogs)", {"dog": "bird"}, "pets AND NOT (cats OR bird)"),
        ('hot dog OR "dog bowl" OR two cats', {"dog": "cat"}, 'hot dog OR "dog bowl" OR two cats'),
        ("sleeping dog", {"sleeping dog": "a", "dog": "b"}, "a"),
    ],
)
def test_substitute_reaches_a_word_wherever_it_stands(query, mapping, expected):
    assert str(parse(query).substitute(mapping)) == expected


@pytest.mark.parametrize(
    ("query", "mapping"),
    [
        ("red dog", {"dog": "car AND NOT person"}),
        ("red dog", {"red": False}),
        ("orange car", {"orange": "apple"}),
        ("count(dog) > 1", {"dog": "cat AND bird"}),
        ("dog[red]", {"red": "count(cat) > 1"}),
        ("man riding horse", {"horse": "camel"}),
        ("sleeping wombat", {"wombat": "cat"}),
    ],
)
def test_substitute_refuses_by_name_what_cannot_stand_there(query, mapping):
    with pytest.raises(QueryError, match="cannot substitute inside") as raised:
        parse(query).substitute(mapping)
    assert query in str(raised.value)


def test_evaluate_sends_a_frame_to_filter():
    frame = pd.DataFrame({"image": ["a"], "dog": [True], "cat": [False]})
    with pytest.raises(QueryError, match=r"query\.filter\(frame\)"):
        parse("dog").evaluate(frame)
    assert parse("dog AND NOT cat").evaluate(frame.iloc[0]) == Labels.from_frame(frame).truth("dog AND NOT cat")[0]
