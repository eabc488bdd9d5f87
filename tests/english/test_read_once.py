"""A `Reading` stands in for its text, and a plain Boolean text skips the everyday passes."""

import pickle
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import queries

from visualgebra import QueryError, Reading, equivalent, parse, read_query
from visualgebra.english import reading as reading_module
from visualgebra.english.parsing import parse_english
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.fact_names import FactName
from visualgebra.language.lexicon import ANY_NAME


@pytest.fixture
def parsed(monkeypatch):
    """The texts that have been parsed."""
    texts = []
    monkeypatch.setattr(reading_module, "parse_english", lambda *args: texts.append(args[0]) or parse_english(*args))
    return texts


def vocabulary(*names, **options):
    return Vocabulary([Term(name, name) for name in names], open_words=True, **options)


@pytest.mark.parametrize("text", ["dog AND NOT cat", "red car without peple", "two dogs, cats", "dog in 2018"])
def test_a_reading_is_not_parsed_again(parsed, text):
    reading = vocabulary("dog").read(text)
    assert parsed[0] == text
    parsed.clear()
    other = vocabulary("dog", regions=True)
    again, bound = other.read(pickle.loads(pickle.dumps(reading))), other.bind(reading)
    assert parsed == []
    assert again == other.read(text) and bound == again.query and again.written == text


@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("no entry", vocabulary("no entry")),
        ("heel over 3", vocabulary(facts=[FactName("heel", "number")])),
        ("no name", vocabulary(facts=[FactName("brand", "one of", ["No Name"])])),
        ("shiny or suede boots", Vocabulary([Term("suede", "a", role="object")], open_words=True)),
    ],
)
def test_other_names_overrule_a_reading(text, other):
    reading = vocabulary().read(text)
    assert other.read(reading) == other.read(text) != reading


def test_a_reading_keeps_what_it_learned_from_the_index():
    reading = read_query("dog in Rome", index=SimpleNamespace(ids=["Rome/a.jpg"], fact_values=dict))
    assert "dog AND path=Rome" in map(str, read_query(reading).alternatives)


def test_the_logic_takes_readings():
    assert equivalent(read_query("dog without cat"), Reading(parse("NOT (cat OR NOT dog)")))


@pytest.mark.parametrize(
    ("text", "needs"), [("TRUE", set()), ("width > 5", {"facts"}), ("like=a.jpg AND dog", {"embeddings", "model"})]
)
def test_needs(text, needs):
    assert vocabulary().read(text).needs == needs


def tree_or_error(text):
    try:
        return parse_english(text, ANY_NAME).tree
    except QueryError as error:
        return str(error).partition("\n")[0]


WORDS = "a two photos all june black white has is both unless please only of x2 without today nobody taken width"


@given(queries(WORDS.split()))
def test_a_plain_boolean_reads_as_the_everyday_passes_read_it(query):
    text = str(query).replace('"', "")
    assert tree_or_error(text) == tree_or_error(text + " ")  # the space makes it no plain Boolean


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["a", "(a", "b)", "NOT b", "(NOT (b))", "é_1", "TRUE", "not", "OR", "2"]), min_size=1))
def test_mistakes_and_keywords_are_left_to_the_grammar(operands):
    text = " AND ".join(operands)
    assert tree_or_error(text) == tree_or_error(text + " ")
